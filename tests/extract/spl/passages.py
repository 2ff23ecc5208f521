"""Convert invented sections to `sections` rows in memory."""

from extract.spl.document import create_parser, parse_document
from extract.spl.sections import build_sections_table
from extract.spl.text import build_marked_text, load_stylesheet, render_prose, replace_mark_characters
from tests.extract.spl.builders import build_label

TEXT_STYLESHEET = load_stylesheet()


def read_passages(*bodies):
    """Return the rows of one label for each of `bodies`, which are the XML of its sections."""
    rendered_labels = []
    for index, body in enumerate(bodies):
        xml = build_label(sections=body).encode()
        root = parse_document(xml, create_parser())
        replace_mark_characters(root, xml)
        rendered_labels.append(render_prose(root, f"set-{index}", TEXT_STYLESHEET))
    table = build_sections_table(build_marked_text(rendered_labels))
    table.validate(full=True)
    return table.to_pylist()
