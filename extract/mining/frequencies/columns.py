"""Interpret a table's header: find the drug's columns, and the placebo column of each."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby, takewhile, zip_longest
from operator import eq
from typing import NamedTuple

from extract.mining.frequencies.arms import COMPARATOR_PATTERN, PLACEBO_PATTERN, SUBSET_PATTERN, DrugNames

PERCENT_PATTERN = re.compile(r"(?i)%|\bper ?cent")
# "Incidence ≥2%" in a caption is the threshold for listing a reaction, not the unit of the cells.
THRESHOLD_PATTERN = re.compile(r"(?i)\d\s*(?:%|per ?cent)")
PERCENT_FIRST_PATTERN = re.compile(
    r"(?i)(?:%|percent\w*)(?: of \w+)?\W*\(\s*(?:n|no\.?|number)\s*(?:/\s*n\s*)?\)"
)
COUNT_PATTERN = re.compile(r"(?i)\bn\b(?!\s*[=\d^*])|\bno\.|\bnumber\b|\btotal events\b")
COHORT_SIZE_PATTERN = re.compile(r"(?i)\bn\W{0,3}=\s*(\d[\d,]*)")
DOSE_PATTERN = re.compile(
    r"(?i)[\d.,/\s-]*\d\s*(?:m?c?g|[µμ]g|ml|units?|iu)\b(?:/\S+)?|\b(?:low|high|all) doses?"
)
OTHER_MEASURE_PATTERN = re.compile(
    r"(?i)\b(?:mean|median|change|difference|ratio|hazard|relative risk|p.?value|baseline|per 1,?00+"
    r"|(?:patient|person|subject|pt).years?|(?<=/)year|of (?:infusions|injections|cycles|courses|doses))\b"
)
SEVERITY_PATTERN = re.compile(r"(?i)\bgrades?\W{0,4}\d|^(?:mild|moderate|severe)\W*(?:n\W*)?$")
ALL_GRADES_PATTERN = re.compile(
    r"(?i)\b(?:all|any)\W+(?:grade|severit)|\bgrades?\W*1\W*(?:to\W*)?[45]|≥\s*1\b"
)
POPULATION_PATTERN = re.compile(
    r"(?i)\b(?:study|trial|adults?|pediatric|children|adolescents|males?|females?)\b"
)
FORMULATION_PATTERN = re.compile(r"(?i)immediate\W*release|\bIR\b")
# The words of a heading that names no arm.
UNIT_WORDS_PATTERN = re.compile(
    r"(?i)\b(?:n|no|number|of|and|patients?|subjects?|percent\w*|incidence|frequency|rates?|all|any|grades?"
    r"|reporting|events?|daily|day|once|twice|bid|tid|qd|qid|doses?|group|drug|active|treated|treatment|total)\b"
    r"|[\W\d_]+"
)


class RateColumn(NamedTuple):
    """`levels` are the headings from top to bottom. The flags are what they say about the cells."""

    cell_index: int
    levels: tuple[str, ...]
    heading: str  # the levels, joined
    is_percentage: bool
    is_count: bool
    is_percent_first: bool  # "% (n)", not "n (%)"
    cohort_size: int | None


type ColumnPairs = list[tuple[RateColumn, RateColumn | None]]


def merge_header_rows(header_rows: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """Return the distinct headings of each column of `header_rows`, from top to bottom."""
    columns = zip_longest(*header_rows, fillvalue="")
    return [tuple(" ".join(text.split()) for text, _ in groupby(column) if text) for column in columns]


@lru_cache(maxsize=1024)
def pair_columns(
    column_levels: tuple[tuple[int, tuple[str, ...]], ...], title: str, drug_names: DrugNames
) -> ColumnPairs:
    """Return each of the drug's columns with its placebo column. Return none if the arms are ambiguous.

    `column_levels` has the index and the headings of each column of values.
    """
    is_subset_table = SUBSET_PATTERN.search(title) and not ALL_GRADES_PATTERN.search(title)
    columns = [
        _describe_column(index, levels, title)
        for index, levels in column_levels
        if _has_overall_rate(levels, bool(is_subset_table))
    ]
    # A heading above every column or above placebo, such as "Trials of Zorbex", distinguishes no arm.
    shared_levels = set.intersection(*(set(column.levels) for column in columns)) if columns else set()
    for column in columns:
        if PLACEBO_PATTERN.search(column.heading):
            shared_levels.update(takewhile(lambda level: not PLACEBO_PATTERN.search(level), column.levels))
    arms = {
        column: " ".join(level for level in column.levels if level not in shared_levels) for column in columns
    }
    placebo_columns = [
        column
        for column in columns
        if _is_placebo(arms[column] or column.heading, list(arms.values()), drug_names)
    ]
    active_arms = {column: arm for column, arm in arms.items() if column not in placebo_columns}
    return [
        (column, _match_placebo(column, placebo_columns, drug_names))
        for column in _select_drug_columns(active_arms, drug_names)
    ]


def _has_overall_rate(levels: tuple[str, ...], is_subset_table: bool) -> bool:
    """Return whether the column with the headings `levels` counts all cases of a reaction."""
    heading = " ".join(levels)
    if OTHER_MEASURE_PATTERN.search(heading):
        return False
    return bool(ALL_GRADES_PATTERN.search(heading)) or not (
        is_subset_table or SUBSET_PATTERN.search(heading) or any(map(SEVERITY_PATTERN.search, levels))
    )


@lru_cache(maxsize=1 << 12)
def _describe_column(cell_index: int, levels: tuple[str, ...], title: str) -> RateColumn:
    heading = " ".join(levels)
    # The lowest level that states a unit takes precedence: "n" under "Number (%) of patients" is a count.
    unit_texts = (
        THRESHOLD_PATTERN.sub("", COHORT_SIZE_PATTERN.sub("", text)) for text in (*reversed(levels), title)
    )
    unit = next(
        (text for text in unit_texts if PERCENT_PATTERN.search(text) or COUNT_PATTERN.search(text)), ""
    )
    cohort_sizes = COHORT_SIZE_PATTERN.findall(heading)
    return RateColumn(
        cell_index,
        levels,
        heading,
        is_percentage=bool(PERCENT_PATTERN.search(unit)),
        is_count=bool(COUNT_PATTERN.search(unit)),
        is_percent_first=bool(PERCENT_FIRST_PATTERN.search(unit)),
        cohort_size=int(cohort_sizes[-1].replace(",", "")) if cohort_sizes else None,
    )


def _is_placebo(arm: str, all_arms: list[str], drug_names: DrugNames) -> bool:
    """Return whether `arm` is a placebo arm. "Zorbex + placebo" is not, if only it names the drug."""
    if not PLACEBO_PATTERN.search(arm):
        return False
    active_scores = [drug_names.score_match(text) for text in all_arms if not PLACEBO_PATTERN.search(text)]
    return drug_names.score_match(arm) <= max([0, len(drug_names.actives) - 1, *active_scores])


def _select_drug_columns(arms: dict[RateColumn, str], drug_names: DrugNames) -> list[RateColumn]:
    """Return the columns that best match `drug_names` or, if none names the drug, those that must be its."""
    scores = {column: drug_names.score_match(arm) for column, arm in arms.items()}
    if best_score := max(scores.values(), default=0):
        columns = [column for column in arms if scores[column] == best_score]
        # One formulation is the other's comparator, and both have the drug's name.
        is_ambiguous = len({bool(FORMULATION_PATTERN.search(arms[column])) for column in columns}) > 1
        return [] if is_ambiguous else columns
    if abbreviated_columns := [column for column in arms if drug_names.matches_abbreviation(arms[column])]:
        return abbreviated_columns
    names = {
        column: UNIT_WORDS_PATTERN.sub("", DOSE_PATTERN.sub("", POPULATION_PATTERN.sub("", arm)))
        for column, arm in arms.items()
    }
    if dose_columns := [column for column in arms if not names[column] and DOSE_PATTERN.search(arms[column])]:
        return dose_columns
    if all(map(POPULATION_PATTERN.search, arms.values())) and not any(names.values()):
        return list(arms)
    if any(COMPARATOR_PATTERN.search(column.heading) for column in arms):
        return []
    is_named_above = all(drug_names.score_match(column.heading) for column in arms)
    rate_columns = [column for column in arms if column.is_percentage or not column.is_count]
    return rate_columns if is_named_above or len(rate_columns) == 1 else []


def _match_placebo(
    drug_column: RateColumn, placebo_columns: list[RateColumn], drug_names: DrugNames
) -> RateColumn | None:
    """Return the placebo column of the same trial as `drug_column`, or None if there is not exactly one."""
    if PLACEBO_PATTERN.search(drug_column.heading):  # a double-dummy trial has no true placebo arm
        return None
    drug_trial = _get_trial_levels(drug_column, drug_names)
    drug_words = set(re.findall(r"\w+|%", drug_column.heading.lower()))
    overlaps = {
        column: len(drug_words & set(re.findall(r"\w+|%", column.heading.lower())))
        for column in placebo_columns
        if all(map(eq, drug_trial, _get_trial_levels(column, drug_names), strict=False))
    }
    best_columns = [column for column in overlaps if overlaps[column] == max(overlaps.values())]
    # A spanning cell repeats one heading in adjacent columns.
    spans = {(column.heading, column.cell_index - offset) for offset, column in enumerate(best_columns)}
    return best_columns[0] if len(spans) == 1 else None


def _get_trial_levels(column: RateColumn, drug_names: DrugNames) -> tuple[str, ...]:
    """Return the headings of `column` above the one that names its arm."""
    arm_indices = (
        index
        for index, level in enumerate(column.levels)
        if PLACEBO_PATTERN.search(level) or drug_names.score_match(level) or DOSE_PATTERN.search(level)
    )
    return column.levels[: next(arm_indices, 0)]
