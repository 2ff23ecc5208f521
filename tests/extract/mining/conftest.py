import pyarrow as pa
import pytest

from extract.mining.batches import LabelBatch, parse_batch, score_batch
from extract.mining.conditions import classify_phrases
from extract.mining.vocabulary import build_vocabulary
from extract.spl.schemas import build_schema

SECTION_CODES = {
    "adverse": "34084-4",
    "warnings": "43685-7",
    "indications": "34067-9",
    "otc_warnings": "34071-1",
    "stop_use": "50566-9",
    "pregnancy": "42228-7",
}
KINDS_BY_PREFIX = {"* ": "item", "| ": "row"}


@pytest.fixture(scope="session")
def mine_label():
    """Mine one label. Each section is a key of `SECTION_CODES`, a title, a parent title and its lines.

    A line that starts with "* " is a list item, with "| " a table row.
    `products` has pairs of a name and a generic name.
    """

    def mine_sections(*sections, products=(("Zorbex", "zorbetin"),), otc=False, min_score=0.5):
        rows = [
            {
                "set_id": "set",
                "section": index,
                "code": SECTION_CODES[section],
                "title": title,
                "parent_titles": parent,
                "kind": KINDS_BY_PREFIX.get(line[:2], "paragraph"),
                "block": index if line[:2] in KINDS_BY_PREFIX else None,
                "text": line.lstrip("*| "),
            }
            for index, (section, title, parent, lines) in enumerate(sections)
            for line in lines
        ]
        batch = LabelBatch(
            pa.Table.from_pylist(
                [row | {"position": index} for index, row in enumerate(rows)], build_schema("sections")
            ),
            pa.Table.from_pylist(
                [
                    {"set_id": "set", "name": name, "generic_name": generic_name}
                    for name, generic_name in products
                ]
            ),
            {"set": "34390-5" if otc else "34391-3"},
        )
        parsed_batch = parse_batch(batch, build_vocabulary())
        phrases = classify_phrases(parsed_batch.keys, parsed_batch.phrase_lists, build_vocabulary())
        return score_batch((parsed_batch.payload, phrases), min_score).decode_value().triples.to_pylist()

    return mine_sections


@pytest.fixture(scope="session")
def mine_section(mine_label):
    def mine_lines(section, *lines, title=None, parent=None, **options):
        return mine_label((section, title, parent, lines), **options)

    return mine_lines


@pytest.fixture(scope="session")
def mine_tails(mine_section):
    def select_tails(*arguments, relation="side_effects", **options):
        rows = mine_section(*arguments, **options)
        return {row["tail"].lower() for row in rows if row["relation"] == relation}

    return select_tails
