"""Select products by dosage form, route, colour, shape, labeler and imprint."""

import re
from collections.abc import Iterable

from extract.substances.imprints import is_partial_imprint, is_same_imprint, split_marks
from pipeline.errors import InputError, find_nearest, format_suggestion
from pipeline.query.database import (
    CANDIDATE_SQL,
    SELECTED_IDS_SQL,
    VALUE_SEPARATOR,
    TableDatabase,
    split_values,
)
from pipeline.query.find.search_terms import SearchTerms
from pipeline.query.find.selection import ProductSelection, SearchScope, format_values

# The text that each criterion matches, and its suggestions. A form can include a route: "oral solution".
ATTRIBUTE_SQL = {
    "form": ("concat_ws(' ', form, routes::TEXT)", "form"),
    "route": ("concat(routes::TEXT)", "unnest(routes)"),
    "color": ("concat(colors::TEXT)", "lower(unnest(colors))"),
    "shape": ("concat(shape)", "lower(shape)"),
}
# Labels choose from twelve colours and a few shapes. Each pattern is replaced in a request.
APPEARANCE_SYNONYMS = {
    "color": {"grey": "gray", "violet": "purple", "light|dark|pale|off": ""},
    "shape": {
        "circle|circular": "round",
        "ellipse|elliptical": "oval",
        "caplet|oblong": "capsule",
        "triangular": "triangle",
        "rectangular": "rectangle",
        "pentagonal": "pentagon",
        "hexagonal": "hexagon",
        "octagonal": "octagon",
    },
}
APPEARANCE_COLUMNS = ("imprint", "color", "shape", "size")
# Of a kit's parts, the first that matches gives the appearance.
APPEARANCE_SQL = f"""
    SELECT DISTINCT ON (root_id) root_id, imprint, lower(nullif(array_to_string(colors, ', '), '')),
        lower(shape), printf('%.10g', size) || ' ' || size_unit
    FROM members WHERE {{}} IN {SELECTED_IDS_SQL} ORDER BY root_id, product_id
"""
LABELERS_SQL = "SELECT DISTINCT labeler FROM labels WHERE labeler IS NOT NULL"
LABELER_PRODUCTS_SQL = f"""
    SELECT product_id FROM products JOIN labels USING (set_id)
    WHERE kit_id IS NULL AND labeler IN {SELECTED_IDS_SQL}
"""
IMPRINTS_SQL = (
    f"SELECT DISTINCT imprint FROM members WHERE imprint IS NOT NULL AND {CANDIDATE_SQL} ORDER BY 1"
)


def select_by_attribute(attribute: str, scope: SearchScope, request: str) -> ProductSelection:
    """Select products whose `attribute` has each word of `request`: "tablet" includes "TABLET, COATED"."""
    text_sql, suggestion_sql = ATTRIBUTE_SQL[attribute]
    words = replace_appearance_synonyms(attribute, request)
    ids_by_text = scope.database.get_cached(_group_product_ids, text_sql)
    matching_texts = set(filter(SearchTerms(words).match_whole_words, ids_by_text))
    if not matching_texts:
        values = scope.database.fetch_column(f"SELECT DISTINCT {suggestion_sql} FROM products")
        raise _build_unknown_value_error(attribute, request, values)
    if attribute in APPEARANCE_SYNONYMS:
        return _select_with_appearance(scope, text_sql, matching_texts)
    return ProductSelection(set().union(*map(ids_by_text.__getitem__, matching_texts)))


def _group_product_ids(database: TableDatabase, text_sql: str) -> dict[str, set[str]]:
    """Return the ids of the products that have each value of `text_sql`."""
    query = f"SELECT {text_sql}, string_agg(root_id, '{VALUE_SEPARATOR}') FROM members GROUP BY 1"
    return {text: set(split_values(joined_ids)) for text, joined_ids in database.fetch_rows(query)}


def replace_appearance_synonyms(attribute: str, request: str) -> str:
    """Return `request` in lower case, with the words that labels use for the colour or shape `attribute`."""
    words = request.lower()
    for pattern, replacement in APPEARANCE_SYNONYMS.get(attribute, {}).items():
        words = re.sub(rf"\b(?:{pattern})\b", replacement, words)
    return words


def select_by_labeler(scope: SearchScope, request: str) -> ProductSelection:
    """Select products of each labeler in whose name every word of `request` starts a word."""
    terms = SearchTerms(request)
    labelers = scope.database.fetch_cached_column(LABELERS_SQL)
    matching_labelers = {labeler for labeler in labelers if terms.words and terms.match_product(labeler, "")}
    if not matching_labelers:
        raise _build_unknown_value_error("labeler", request, labelers)
    return ProductSelection(
        set(scope.database.fetch_column(LABELER_PRODUCTS_SQL, ids=matching_labelers)),
        [f"--labeler: {format_values(sorted(matching_labelers))}."],
    )


def select_by_imprint(scope: SearchScope, request: str) -> ProductSelection:
    """Select products with the imprint `request`, or if there is none, those whose imprint includes it."""
    if not (marks := split_marks(request)):
        raise InputError(f'The imprint "{request}" has no letter or digit.')
    all_same_imprints, all_longer_imprints = match_imprints(scope.database, marks)
    imprints = (
        scope.database.get_cached(_index_imprints)
        if scope.candidate_ids is None
        else dict.fromkeys(scope.database.fetch_column(IMPRINTS_SQL, ids=scope.candidate_ids))
    )
    same_imprints = imprints.keys() & all_same_imprints
    longer_imprints = [imprint for imprint in all_longer_imprints if imprint in imprints]
    selection = _select_with_appearance(scope, "imprint", same_imprints or set(longer_imprints))
    if same_imprints:
        lines = [f"Not counted: imprints with more marks, {format_values(longer_imprints)}."] * bool(
            longer_imprints
        )
        return selection.intersect(ProductSelection(summary_lines=lines))
    line = f'No imprint of these products is "{request}". '
    if all_same_imprints:
        line += "Other products have it: search by --imprint alone. "
    elif not longer_imprints and find_nearest(request, imprints):
        line += format_suggestion(request, imprints)
    line += "Showing imprints that have more marks." * bool(longer_imprints)
    notes = dict.fromkeys(selection.product_ids or (), f'The imprint has more marks than "{request}"')
    return selection.intersect(ProductSelection(summary_lines=[line.strip()], notes=notes))


def match_imprints(database: TableDatabase, marks: list[str]) -> tuple[list[str], list[str]]:
    """Return the imprints of all products that are `marks`, and those that have more marks."""
    same_imprints, longer_imprints = [], []
    candidates: Iterable[tuple[str, str]] = database.get_cached(_index_imprints).items()
    for character in set("".join(marks)):
        candidates = [candidate for candidate in candidates if character in candidate[1]]
    for imprint, _ in candidates:
        if is_same_imprint(marks, label_marks := split_marks(imprint)):
            same_imprints.append(imprint)
        elif is_partial_imprint(marks, label_marks):
            longer_imprints.append(imprint)
    return same_imprints, longer_imprints


def _index_imprints(database: TableDatabase) -> dict[str, str]:
    """Return the case-folded text of each distinct imprint, in sorted order."""
    return {imprint: imprint.casefold() for imprint in database.fetch_column(IMPRINTS_SQL, ids=None)}


def _select_with_appearance(scope: SearchScope, text_sql: str, texts: set[str]) -> ProductSelection:
    """Select products whose value of `text_sql` is one of `texts`, with the `APPEARANCE_COLUMNS`."""
    rows = scope.database.fetch_rows(APPEARANCE_SQL.format(text_sql), ids=texts)
    columns = {name: {row[0]: row[index] for row in rows} for index, name in enumerate(APPEARANCE_COLUMNS, 1)}
    return ProductSelection({row[0] for row in rows}, columns=columns)


def _build_unknown_value_error(attribute: str, request: str, values: Iterable[str | None]) -> InputError:
    suggestion = format_suggestion(request, sorted(filter(None, values)))
    return InputError(f'No product has the {attribute} "{request}". {suggestion}')
