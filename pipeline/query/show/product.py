"""Return a product with its label, or the passages of one section of that label."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from extract.mining.interactions import CONTRAINDICATION_RELATION, INTERACTION_RELATION
from extract.spl.topics import find_topic
from pipeline.errors import InputError
from pipeline.query.database import TableDatabase, open_database
from pipeline.query.effects.label_effects import list_label_effects
from pipeline.query.find.ndc_list import NdcMatch, resolve_ndc
from pipeline.query.find.products import ProductRecord, fetch_products
from pipeline.query.find.ratings import fetch_ratings
from pipeline.query.find.rows import list_notes
from pipeline.query.show.details import DetailRow, fetch_details, fetch_labels
from pipeline.query.show.sections import LabelPassage, fetch_passages, list_sections, select_passages
from pipeline.query.text.section_names import resolve_topic
from pipeline.storage.connections import translate_read_errors
from pipeline.storage.links import Links, open_links
from pipeline.storage.manifests import INVENTED_NOTICE, read_manifest
from pipeline.storage.text_triples import open_text_triples

EFFECT_FIELDS = ("relation", "concept", "concept_id", "score", "evidence")
# The relations and the fields of each list of mined triples in a product's row.
MINED_LISTS = {
    "uses": (("used_to_treat", "conditions_to_prevent"), EFFECT_FIELDS),
    "contraindications": ((CONTRAINDICATION_RELATION,), EFFECT_FIELDS),
    "interactions": ((INTERACTION_RELATION,), (*EFFECT_FIELDS, "mechanism", "management")),
}
SET_ID_PATTERN = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}.*")
IDENTIFIED_PRODUCTS_QUERY = """
    SELECT DISTINCT coalesce(root_id, product_id) FROM products LEFT JOIN parts USING (product_id)
    WHERE set_id = lower($identifier) OR product_id = $identifier
"""
INGREDIENTS_NOTICE = "The prose can name other ingredients. `pipeline find NDC --check SUBSTANCE` reads both."
FORMAT_1_CHANGES_NOTICE = "Tables of format 1 omit most Recent Major Changes. Run `pipeline extract` again."
CELL_SEPARATOR_PATTERN = re.compile(r" ?\| ?")


@dataclass(frozen=True)
class ProductListings:
    """The `products` of an identifier, and a note for each of its earlier listings."""

    products: list[DetailRow]
    stale_listing_notes: list[str]


@dataclass(frozen=True, repr=False)
class ProductResult(ProductListings):
    """`rows` is `products`, or the passages of a section if one was requested. See docs/show.md.

    `mining_notice` and `stale_listing_notes` are also lines of `summary`.
    """

    rows: list[DetailRow]
    summary: str
    passages_by_label: dict[str, list[LabelPassage]]
    mining_notice: str

    def __repr__(self) -> str:
        return self.summary


def list_products(tables: Path, identifier: str, links: Path | None = None) -> ProductListings:
    """Return the products of `get_product` with only their records, labels, notes and `te_codes`."""
    with open_database(tables) as database:
        listings = _fetch_listings(database, identifier)
        products_by_id = {product["product_id"]: product for product in listings.products}
        for product_id, rating in fetch_ratings(database, open_links(links), set(products_by_id)).items():
            products_by_id[product_id]["te_codes"] = rating.te_codes
    return listings


def get_product(
    tables: Path | str,
    identifier: str,
    *,
    section: str | None = None,
    links: Path | str | None = None,
    text_triples: Path | str | None = None,
) -> ProductResult:
    """Return each product in the directory `tables` that `identifier`, an NDC, set id or product id, denotes.

    `section` is the name, title or number of a section to read. `links` and `text_triples` are the outputs of
    `link` and `mine`, or None for their default paths, which may be absent.
    """
    tables, opened_links = Path(tables), open_links(Path(links) if links else None)
    with open_database(tables) as database, ThreadPoolExecutor(1) as executor:
        listings = _fetch_listings(database, identifier)
        products, set_ids = listings.products, dict.fromkeys(row["set_id"] for row in listings.products)
        # DuckDB releases the GIL, so these queries overlap those of the prose.
        details_future = executor.submit(fetch_details, database.open_cursor(), opened_links, set(set_ids))
        passages_by_label = {set_id: fetch_passages(database, set_id) for set_id in set_ids}
        for product in products:
            product |= dict.fromkeys(MINED_LISTS)
            product["sections"] = list_sections(passages_by_label[product["set_id"]])
        if section is None:
            mining_notice = _add_mined_lists(
                database, products, tables, opened_links, Path(text_triples) if text_triples else None
            )
            rows, summary_lines = products, [INGREDIENTS_NOTICE, mining_notice]
        else:
            passages, summary_lines = _read_section(passages_by_label, section)
            if (
                find_topic(section) == "recent major changes"
                and read_manifest(tables, "tables")["format"] == 1
            ):
                summary_lines = [FORMAT_1_CHANGES_NOTICE]
            rows, mining_notice = [_build_passage_row(passage, database.invented) for passage in passages], ""
    products[:] = [details_future.result()[product["product_id"]] | product for product in products]
    if len(passages_by_label) > 1:
        summary_lines.insert(0, f"{identifier} is in {len(passages_by_label)} labels. Each is shown.")
    notes = listings.stale_listing_notes
    summary = "\n".join([*summary_lines, *notes, *[INVENTED_NOTICE] * database.invented])
    return ProductResult(products, notes, rows, summary, passages_by_label, mining_notice)


def _fetch_listings(database: TableDatabase, identifier: str) -> ProductListings:
    records, match = _resolve_identifier(database, identifier.encode(errors="replace").decode().strip())
    labels = fetch_labels(database, {record.set_id for record in records})
    return ProductListings(
        [
            _build_product_row(record, match, labels[record.set_id]) | {"invented": database.invented}
            for record in records
        ],
        [
            f"Not shown: an earlier listing of {candidate.ndc}, in label {candidate.product.set_id}."
            for candidate in (match.stale_matches if match else ())
        ],
    )


def _resolve_identifier(
    database: TableDatabase, identifier: str
) -> tuple[list[ProductRecord], NdcMatch | None]:
    """Return the products of `identifier`, newest label first, and its match if it is an NDC."""
    if product_ids := database.fetch_column(IDENTIFIED_PRODUCTS_QUERY, identifier=identifier):
        return fetch_products(database, set(product_ids)), None
    if SET_ID_PATTERN.fullmatch(identifier.lower()):
        raise InputError(f'No label or product in the tables has the id "{identifier}".')
    match = resolve_ndc(database, identifier)
    records = {candidate.product.product_id: candidate.product for candidate in match.current_matches}
    return sorted(records.values(), key=lambda record: (record.label_date or "", record.set_id))[::-1], match


def _build_product_row(record: ProductRecord, match: NdcMatch | None, label: DetailRow) -> DetailRow:
    row = label | record._asdict() | {"url": record.url}
    row["marketed"] = not row.pop("marketing_notice")
    notes = list_notes(record, match)
    if unread_version := row.pop("unread_version"):
        notes.append(f"The label may be outdated: {unread_version} could not be read")
    return row | {"note": ". ".join(notes) or None}


def _build_passage_row(passage: LabelPassage, invented: bool) -> DetailRow:
    return passage._asdict() | {
        "topic": passage.topic,
        "cells": CELL_SEPARATOR_PATTERN.split(passage.text) if passage.kind == "row" else [],
        "header_cells": CELL_SEPARATOR_PATTERN.split(passage.table_header) if passage.table_header else [],
        "invented": invented,
    }


def _add_mined_lists(
    database: TableDatabase,
    products: list[DetailRow],
    tables: Path,
    links: Links,
    text_triples_path: Path | None,
) -> str:
    """Set `MINED_LISTS` in each of `products`, and return the summary's line about them."""
    try:
        text_triples = open_text_triples(text_triples_path, tables)
    except InputError as error:
        if text_triples_path:
            raise
        return f"No uses are shown: {error}"
    with translate_read_errors(text_triples.path, "mine"), links.translate_errors():
        concepts = database.format_subquery(
            text_triples.format_concepts_query(links), text_triples.version, links.digest
        )
    list_effects = cache(
        partial(list_label_effects, database.connection, text_triples.join_links(links, f"FROM {concepts}"))
    )
    for product in products:
        for key, (relations, fields) in MINED_LISTS.items():
            if text_triples.has_interactions or key == "uses":
                product[key] = [
                    {field: getattr(effect, field) for field in fields}
                    for effect in list_effects(product["set_id"], product["name"])
                    if effect.relation in relations
                ]
    return (
        "Uses, contraindications and interactions are mined from the prose by a program, and may be wrong or "
        "incomplete. Read them with --section."
    )


def _read_section(
    passages_by_label: dict[str, list[LabelPassage]], section_name: str
) -> tuple[list[LabelPassage], list[str]]:
    """Return the passages of `section_name`, and a summary line for each label that lacks that section."""
    selections = {
        set_id: select_passages(passages, section_name) for set_id, passages in passages_by_label.items()
    }
    selected_passages = [passage for passages in selections.values() for passage in passages]
    topic = section_name if selected_passages else resolve_topic(section_name)
    summary_lines = []
    for set_id, passages in passages_by_label.items():
        if not selections[set_id]:
            topics = ", ".join(filter(None, (section["topic"] for section in list_sections(passages))))
            summary_lines.append(
                f'Label {set_id} has no section "{topic}", but may treat the subject in another. '
                f"Its sections: {topics or 'none'}."
            )
    return selected_passages, summary_lines
