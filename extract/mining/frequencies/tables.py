"""Read the frequency of each reaction in a table, from the text of its rows."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from extract.mining.frequencies.arms import (
    PLACEBO_PATTERN,
    SUBSET_PATTERN,
    DrugNames,
    Frequency,
    build_frequency,
)
from extract.mining.frequencies.columns import (
    COHORT_SIZE_PATTERN,
    PERCENT_PATTERN,
    ColumnPairs,
    RateColumn,
    merge_header_rows,
    pair_columns,
)
from extract.mining.words import compute_key

# A footnote's text, its mark, or a bullet. "[12%]" is a value.
ANNOTATION_PATTERN = re.compile(r"\[[^\]|]*[^\W\d]{3}[^\]|]*\]|\^[\w,]*|[*†‡§¶#®™]|•(?: \d\.(?= ))?")
NUMBER_REGEX = r"[<>≤≥\u02c2\u02c3]?(?:\d[\d,]*(?:\.\d+)?|\.\d+)"
# Without spaces: "12", "12%", "24(7.5)", "7.5%(24)", "24/320(7.5%)".
VALUE_PATTERN = re.compile(
    rf"(?=[\d<>≤≥\u02c2\u02c3.(])(?:(?P<outer>{NUMBER_REGEX}%?)(?:/\d[\d,]*)?)?"
    rf"(?:[(\[](?P<inner>{NUMBER_REGEX}%?)(?:/\d[\d,]*)?[)\]]%?)?"
)
# An entry of a table's legend: "CBX = celecoxib". "N" is the number of patients.
LEGEND_ENTRY_PATTERN = re.compile(r"\b(?!N\b)([A-Z]{1,6}) ?= ?([A-Za-z]{4,})")
MISSING_VALUE_PATTERN = re.compile(r"(?i)[-\u2010-\u2015]*|n/?[ar]")
COHORT_ROW_PATTERN = re.compile(
    r"(?i)\W*(?:n|(?:total )?(?:no|number)\W+of (?:patients|subjects)(?: \w+)?)\W*"
)
BODY_SYSTEM_PATTERN = re.compile(
    r"(?i)(?:(?:body|as|a|whole|general|and|systems?|disorders?|conditions|central|peripheral|autonomic|nervous"
    r"|gastro-?intestinal|digestive|cardiovascular|cardiac|vascular|respiratory|upper|thoracic|mediastinal|skin"
    r"|appendages|subcutaneous|tissue|musculo-?skeletal|connective|metabolic|metabolism|nutrition(?:al)?|special"
    r"|senses|psychiatric|urogenital|urinary|renal|reproductive|breast|hemic|blood|lymphatic|infections"
    r"|infestations|eye|ear|labyrinth|administration|site|investigations|dermatologic(?:al)?|other"
    r"|hematologic(?:al)?|neurologic(?:al)?|endocrine|immune|genitourinary|miscellaneous)\b\W*)+"
)
# The words of a row's name that do not narrow its reaction.
NEUTRAL_WORDS = frozenset(
    compute_key(
        "any all total overall nos nec grades type event reaction adverse patient subject with of the in "
        "symptom at least one a an number n no incidence , : . %"
    ).split()
)
MAX_ROUNDING_ERROR = 1  # percentage points


class TableRow(NamedTuple):
    """`frequencies` is keyed by name. `header` is that of the row's part of the table."""

    header: str
    frequencies: dict[str, Frequency]

    def get_frequency(self, tail: str) -> Frequency | None:
        """Return the frequency of the name `tail`. "Severe rash" and "rash/itch" are not "rash"."""
        tail_words = _extract_words(tail)
        matches = {
            frequency for name, frequency in self.frequencies.items() if tail_words in _list_readings(name)
        }
        return matches.pop() if len(matches) == 1 else None


@lru_cache(maxsize=1024)
def parse_table(
    row_texts: tuple[str, ...], caption: str, drug_names: DrugNames, stored_header: str = ""
) -> list[TableRow]:
    """Return one `TableRow` for each of `row_texts`, whose cells are joined by "|".

    `stored_header` is the table's `table_header`. It is replaced where the rows show a better one.
    """
    rows = [[cell.strip() for cell in ANNOTATION_PATTERN.sub("", text).split("|")] for text in row_texts]
    table_rows = [TableRow(stored_header, {})] * len(rows)
    legend = dict(LEGEND_ENTRY_PATTERN.findall(" ".join(text for text in row_texts if "=" in text)))
    for header_indices, body_indices in _split_parts(rows, drug_names):
        header_rows, titles = _align_header(
            [rows[index] for index in header_indices], rows, body_indices, drug_names
        )
        value_indices = _find_value_columns([rows[index] for index in body_indices])
        headings = merge_header_rows(header_rows)
        stub_levels = [level for levels in headings[: min(value_indices, default=0)] for level in levels]
        title = " ".join([ANNOTATION_PATTERN.sub("", caption), *titles, *stub_levels])
        column_levels = tuple(
            (index, _expand_levels(headings[index], legend) if index < len(headings) else ())
            for index in value_indices
        )
        column_pairs = pair_columns(column_levels, title, drug_names)
        column_pairs = _infer_units(column_pairs, [rows[index] for index in body_indices], title)
        is_first_part = 0 in (*header_indices[:1], *body_indices[:1])
        header = " | ".join(" > ".join(levels) for levels in headings).lstrip()
        if is_first_part and _names_arms(stored_header, drug_names):
            header = stored_header
        is_subset_group = False
        for index in body_indices:
            cells = rows[index]
            if len(set(cells)) == 1:
                is_subset_group = len(cells[0]) < 100 and bool(SUBSET_PATTERN.search(cells[0]))
            frequencies = {} if is_subset_group else dict(_read_row(cells, value_indices, column_pairs))
            table_rows[index] = TableRow(header, frequencies)
    return table_rows


def _expand_levels(levels: tuple[str, ...], legend: Mapping[str, str]) -> tuple[str, ...]:
    """Replace each abbreviation in the headings `levels` with its long form in `legend`."""
    return tuple(
        re.sub(r"\b[A-Z]+\b", lambda match: legend.get(match[0], match[0]), level) for level in levels
    )


def _split_parts(rows: list[list[str]], drug_names: DrugNames) -> Iterator[tuple[list[int], list[int]]]:
    """Yield the indices of the header rows and of the body rows. A row that names arms starts a new part."""
    header_indices: list[int] = []
    body_indices: list[int] = []
    for index, cells in enumerate(rows):
        has_value = any(map(_is_value, cells[1:])) and not COHORT_ROW_PATTERN.fullmatch(cells[0])
        if body_indices and not has_value and _names_arms(" ".join(cells[1:]), drug_names):
            yield header_indices, body_indices
            header_indices, body_indices = [], []
        (body_indices if has_value or body_indices else header_indices).append(index)
    yield header_indices, body_indices


def _names_arms(text: str, drug_names: DrugNames) -> bool:
    return bool(
        PLACEBO_PATTERN.search(text) or COHORT_SIZE_PATTERN.search(text) or drug_names.score_match(text)
    )


def _align_header(
    header_rows: list[list[str]], rows: list[list[str]], body_indices: list[int], drug_names: DrugNames
) -> tuple[list[list[str]], list[str]]:
    """Return the `header_rows` that have one cell per column, and the text of those that span the table."""
    width = max((len(rows[index]) for index in body_indices), default=0)
    aligned_rows, titles = [], []
    for cells in header_rows:
        texts = set(filter(None, cells))
        if COHORT_ROW_PATTERN.fullmatch(cells[0]):
            cells = ["", *(f"N={cell}" if cell.isdigit() else cell for cell in cells[1:])]
        elif len(cells) == width - 1 and (COHORT_SIZE_PATTERN.search(cells[0]) or cells[0] in ("%", "(%)")):
            cells = ["", *cells]  # the cell above the names is missing
        if len(cells) >= width and (len(texts) > 1 or not cells[0]):
            aligned_rows.append(cells)
        elif len(set(filter(None, cells[1:]))) > 1 and _names_arms(" ".join(cells), drug_names):
            return [], []  # the arms cannot be assigned to columns
        elif len(text := " ".join(sorted(texts))) < 300 and not text.endswith("."):  # not a note
            titles.append(text)
    return aligned_rows, titles


def _find_value_columns(body_rows: list[list[str]]) -> list[int]:
    """Return the indices of the columns, after the first, in which most non-empty cells are values."""
    votes: dict[int, int] = {}
    for cells in body_rows:
        for index, cell in enumerate(cells[1:], 1):
            if cell != cells[0] and not MISSING_VALUE_PATTERN.fullmatch(cell):
                votes[index] = votes.get(index, 0) + (1 if _is_value(cell) else -1)
    return sorted(index for index, vote in votes.items() if vote > 0)


def _infer_units(column_pairs: ColumnPairs, body_rows: list[list[str]], title: str) -> ColumnPairs:
    """Mark as percentages the columns whose heading has no unit, if their cells show it."""

    def infer_unit(column: RateColumn) -> RateColumn:
        cells = [cells[column.cell_index] for cells in body_rows if column.cell_index < len(cells)]
        is_percentage = any(re.fullmatch(r"[\d. ]+%", cell) for cell in cells) or bool(
            PERCENT_PATTERN.search(title) and any(re.fullmatch(r"\d+\.\d+", cell) for cell in cells)
        )
        return column._replace(is_percentage=True, is_count=False) if is_percentage else column

    return [(infer_unit(drug), placebo and infer_unit(placebo)) for drug, placebo in column_pairs]


def _read_row(
    cells: list[str], value_indices: list[int], column_pairs: ColumnPairs
) -> Iterator[tuple[str, Frequency]]:
    """Yield each name in the row `cells` with the drug's highest rate. A cell can have one value per line."""
    if not column_pairs or len(cells) <= value_indices[0]:
        return
    name_cell = next(filter(None, reversed(cells[: value_indices[0]])), "")
    line_count = max(len(_split_values(cell)) for cell in cells[value_indices[0] :])
    for line_index, name in enumerate(_split_names(name_cell, line_count)):

        def read_rate(column: RateColumn | None, line_index: int = line_index) -> float | None:
            values = (
                _split_values(cells[column.cell_index]) if column and column.cell_index < len(cells) else []
            )
            return (
                _parse_percentage(values[line_index], column)
                if column and len(values) == line_count
                else None
            )

        rates = [(rate, *pair) for pair in column_pairs if (rate := read_rate(pair[0])) is not None]
        # Different rates under one heading mean that the cells' spans differ from the header's.
        is_aligned = len({(rate, drug.heading) for rate, drug, _ in rates}) == len(
            {drug.heading for _, drug, _ in rates}
        )
        if rates and is_aligned and not SUBSET_PATTERN.search(name):
            drug_rate, _, placebo_column = max(rates, key=itemgetter(0))
            yield name, build_frequency(drug_rate, read_rate(placebo_column))


def _split_names(name_cell: str, line_count: int) -> list[str]:
    """Return the `line_count` names in `name_cell`, or none if its lines do not match the values."""
    lines = [line.strip() for line in name_cell.split("\n") if line.strip()]
    names = [line for line in lines if len(lines) == 1 or not BODY_SYSTEM_PATTERN.fullmatch(line)]
    is_wrapped = any(line[0].islower() or line[0] == "(" for line in lines[1:])
    if line_count == 1:
        return [" ".join(lines if is_wrapped else names)]
    return names if len(names) == line_count and not is_wrapped else []


@lru_cache(maxsize=1 << 14)
def _split_values(cell: str) -> list[str]:
    """Return the lines of `cell` without spaces. A line in parentheses continues the previous one."""
    return re.sub(r"[^\S\n]|\n\s*(?=\()", "", cell).split()


@lru_cache(maxsize=1 << 14)
def _is_value(cell: str) -> bool:
    return any(map(VALUE_PATTERN.fullmatch, _split_values(cell)[:2])) and not re.search(r"[a-z]{2}", cell)


def _parse_percentage(value: str, column: RateColumn) -> float | None:
    """Return the percentage in `value`, or None if it is a count, a bound such as "<1", or not a number."""
    if not (match := VALUE_PATTERN.fullmatch(value)):
        return None
    outer, inner = match["outer"], match["inner"]
    if "%" in value:
        text = outer if outer and outer.endswith("%") else inner
    elif outer and inner:
        text = outer if column.is_percent_first or "." in outer else inner
        if not (column.is_percentage or _matches_cohort(outer, inner, column.cohort_size)):
            return None
    else:
        is_percentage = column.is_percentage and (inner or not column.is_count) and "/" not in value
        text = (outer or inner) if is_percentage or (outer == "0" and column.is_percentage) else None
    if not text or not re.fullmatch(r"[\d.]+%?", text):
        return None
    percentage = float(text.removesuffix("%"))
    return percentage if percentage <= 100 else None


def _matches_cohort(count: str, percentage: str, cohort_size: int | None) -> bool:
    """Return whether `count` is `percentage` percent of `cohort_size`."""
    if not (cohort_size and count.isdigit() and re.fullmatch(r"[\d.]+", percentage)):
        return False
    return abs(100 * int(count) / cohort_size - float(percentage)) < MAX_ROUNDING_ERROR


@lru_cache(maxsize=1 << 14)
def _extract_words(text: str) -> frozenset[str]:
    return frozenset(compute_key(text).split()) - NEUTRAL_WORDS - {"(", ")"}


@lru_cache(maxsize=1 << 14)
def _list_readings(name: str) -> tuple[frozenset[str], ...]:
    """Return the words of `name`: all, without its parentheticals, and without a trailing footnote letter."""
    return tuple(map(_extract_words, (name, re.sub(r"\([^()]*\)", "", name), re.sub(r"[a-h\d]$", "", name))))
