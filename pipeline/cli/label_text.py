"""Format the passages of a label for a terminal: headings, paragraphs, lists and tables."""

from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from operator import itemgetter

from extract.spl.topics import BOXED_WARNING_TOPIC
from pipeline.cli.display import COLUMN_SEPARATOR, DisplayRow, fit_widths, join_cell_lines, wrap_lines

# A column is never narrower than its longest word, up to this length.
MAX_UNBROKEN_WORD_LENGTH = 20
# The width of a table when standard output is not a terminal, where paragraphs are not wrapped.
MAX_TABLE_WIDTH = 160


def format_passages(passages: Sequence[DisplayRow], width: int) -> Iterator[str]:
    """Yield the lines of `passages`, which are rows of `get_product`, wrapped to `width`."""
    for heading, section_passages in groupby(passages, _format_heading):
        heading_lines = wrap_lines(heading, width)
        yield from ["", *heading_lines, "=" * max(map(len, heading_lines))]
        for (_, kind), block in groupby(section_passages, itemgetter("block", "kind")):
            if kind == "row":
                yield from ["", *_format_table(list(block), min(width, MAX_TABLE_WIDTH))]
            elif kind == "item":
                yield ""
                for passage in block:
                    bullet = "  " * passage["list_depth"] + "• "
                    yield from wrap_lines(passage["text"].removeprefix("•").lstrip(), width, bullet)
            elif kind != "title":
                for passage in block:
                    yield from ["", *wrap_lines(passage["text"], width)]


def _format_heading(passage: DisplayRow) -> str:
    titles = " > ".join(filter(None, (passage["parent_titles"], passage["title"])))
    if titles and passage["topic"] == BOXED_WARNING_TOPIC:  # a terminal shows no box
        return f"[{BOXED_WARNING_TOPIC}] {titles}"
    return titles or (passage["topic"] or "untitled section").upper()


def _format_table(rows: list[DisplayRow], width: int) -> Iterator[str]:
    """Yield `rows` in aligned columns. If those exceed `width`, yield each cell with its column's name."""
    columns = list(zip_longest(*(row["cells"] for row in rows if len(row["cells"]) > 1), fillvalue=""))
    # A cell that spans columns is repeated in each, so a table can have several copies of a column.
    column_indices = [
        index
        for index, cells in enumerate(columns)
        if any(cells) and (not index or cells != columns[index - 1])
    ]
    texts = ["\n".join(columns[index]) for index in column_indices]
    widths = fit_widths(
        [max(map(len, text.split("\n"))) for text in texts],
        [min(max(map(len, text.split()), default=1), MAX_UNBROKEN_WORD_LENGTH) for text in texts],
        width,
    )
    rule = COLUMN_SEPARATOR.join("-" * column_width for column_width in widths)
    blocks = []
    for row in rows:
        cells = [*row["cells"], *[""] * len(columns)]
        if len(row["cells"]) == 1:
            blocks.append(wrap_lines(row["text"], width))
        elif 0 < len(rule) <= width:
            subrows = _split_stacked_row([cells[index] for index in column_indices])
            blocks.append(
                [
                    line
                    for subrow in subrows
                    for line in join_cell_lines(map(wrap_lines, subrow, widths, strict=True), widths)
                ]
            )
        else:
            headings = [*row["header_cells"], *[""] * len(columns)]
            pairs = dict.fromkeys((headings[index], cells[index]) for index in column_indices if cells[index])
            blocks.append(
                wrap_lines("\n".join(": ".join(filter(None, dict.fromkeys(pair))) for pair in pairs), width)
            )
    # A rule separates two rows if either has several lines, and always follows the first row.
    for index, lines in enumerate(blocks):
        if widths and (index <= 1 or len(lines) > 1 or len(blocks[index - 1]) > 1):
            yield rule[:width]
        yield from lines
    if widths:
        yield rule[:width]


def _split_stacked_row(cells: list[str]) -> list[Sequence[str]]:
    """Return one row for each line of `cells` if their lines correspond, to keep them aligned."""
    name_lines, *value_lines = [cell.split("\n") for cell in cells]
    line_counts = {len(lines) for lines in value_lines if lines != [""]}
    # An additional line in the first cell is a subheading, which has no values.
    if line_counts == {len(name_lines) - 1} and len(name_lines) > 2:
        value_lines = [["", *lines] for lines in value_lines]
    elif line_counts != {len(name_lines)}:
        return [cells]
    return list(zip_longest(name_lines, *value_lines, fillvalue=""))
