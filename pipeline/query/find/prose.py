"""Select products by their label's prose, and by the conditions mined from it."""

from typing import Literal

from pipeline.query.database import SELECTED_IDS_SQL
from pipeline.query.find.selection import ProductSelection, SearchScope

SET_IDS_SQL = f"SELECT DISTINCT set_id FROM products WHERE product_id IN {SELECTED_IDS_SQL}"
LABEL_PRODUCTS_SQL = (
    f"SELECT product_id, set_id, name FROM products WHERE kit_id IS NULL AND set_id IN {SELECTED_IDS_SQL}"
)


def select_by_effect(
    option: Literal["causes", "treats"], scope: SearchScope, condition: str
) -> ProductSelection:
    """Select products whose label states that they cause or treat `condition`, according to `option`."""
    # Deferred import: only these options need the concepts.
    from pipeline.query.effects.condition_search import find_effects
    from pipeline.storage.text_triples import open_text_triples

    text_triples = open_text_triples(scope.text_triples_path, scope.tables_directory)
    matches = find_effects(text_triples, option, condition, _fetch_set_ids(scope))
    rows = scope.database.fetch_rows(LABEL_PRODUCTS_SQL, ids={set_id for set_id, _ in matches.effects})
    concepts, sentences = {}, {}
    for product_id, set_id, name in rows:
        if effect := matches.effects.get((set_id, name)):
            frequency = "" if effect.frequency is None else f" ({effect.frequency * 100:.3g}%)"
            concepts[product_id], sentences[product_id] = effect.concept + frequency, effect.evidence
    return ProductSelection(
        set(concepts), [matches.summary], {option: concepts, f"{option}_evidence": sentences}
    )


def select_by_text(section: str | None, scope: SearchScope, text: str) -> ProductSelection:
    """Select products whose label has a sentence that matches `text`, in `section` unless it is None."""
    # Deferred import: only this option needs SQLite and the section names.
    from pipeline.query.text.search import search_text

    matches = search_text(scope.database, text, section, _fetch_set_ids(scope))
    sections, sentences = {}, {}
    for product_id, set_id, _ in scope.database.fetch_rows(LABEL_PRODUCTS_SQL, ids=set(matches)):
        sentences[product_id], sections[product_id] = matches[set_id]
    return ProductSelection(set(sentences), columns={"text_section": sections, "text_evidence": sentences})


def _fetch_set_ids(scope: SearchScope) -> set[str] | None:
    """Return the labels of the candidates of `scope`, or None if every product is a candidate."""
    if scope.candidate_ids is None:
        return None
    return set(scope.database.fetch_column(SET_IDS_SQL, ids=scope.candidate_ids))
