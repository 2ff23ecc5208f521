"""Read a reaction's frequency from a sentence: "nausea (12% vs. 5% on placebo)", "nausea occurred in 12%"."""

import re
from functools import lru_cache
from typing import Literal

from extract.mining.frequencies.arms import (
    COMPARATOR_PATTERN,
    PLACEBO_PATTERN,
    SUBSET_PATTERN,
    DrugNames,
    Frequency,
    build_frequency,
)

RATE_PATTERN = re.compile(r"(\d+(?:\.\d+)?|\.\d+)\s?(?:%|percent\b)")
# A bound, a range, a difference or a statistic is not a rate.
INEXACT_RATE_PATTERN = re.compile(
    r"(?i)(?:[<>≤≥]|than|least|up to|over|under|\bby|\d\s?%?\s?(?:[-\u2013]|to))\s?[\d.]+\s?(?:%|percent)"
    r"|%\s?(?:or (?:more|less|greater)|CI\b)|\bof (?:\w+ )?(?:infusions|injections|cycles|courses|cases)\b"
    r"|\b(?:mean|median|increase|decrease|change|reduction|difference)\b"
)
# Count noun phrases such as "3 patients (1.1%)" reduce to their percentage, and "(n=23)" to nothing.
COUNT_PATTERN = re.compile(
    r"\b[\d,/]+(?: of [\d,]+)?(?: patients| subjects)? ?[(\[](\d+(?:\.\d+)?\s?%)[)\]]"
    r"|\s?\((?:[nN] ?= ?[\d,]+|[\d,]+/[\d,]+|[A-Z]{2,6}s?)\)|\s?\^\w+|[*†‡]"
)
# The reaction is a whole noun phrase: "nausea" in "severe nausea" or "nausea and vomiting" has no rate.
ITEM_START_REGEX = (
    r"(?:^|[,;:(\n\u2014]|\s[-\u2013]|(?:[,)%]|\bpatients) and|\b(?:w(?:ere|as)|are|is|includ\w+|experienc\w+"
    r"|develop\w+|reported|(?:incidence|rate|frequency|reports|cases|reactions?)s? of))\s*"
)
ITEM_START_PATTERN = re.compile(rf"(?i){ITEM_START_REGEX}$")
PARENTHETICAL_PATTERN = re.compile(
    r"\s?[(\[]([^()\[\]]*%[^()\[\]]*)[)\]]|:?\s([\d.]+\s?%)(?=[,;.\n]|\sand\b|$)"
)
PREDICATE_PATTERN = re.compile(
    r"(?i),?\s(?:which )?(?:(?:was|were|has been|have been|is|are) (?:\w+ly )?"
    r"(?:reported|observed|seen|noted|found)"
    r"(?: as an adverse \w+)?|occur(?:red|s)?|developed) (?:in|by|at (?:a rate|an incidence) of) "
    r"(?:approximately |about )?(?=[\d.]+\s?(?:%|percent))"
)
INCIDENCE_PATTERN = re.compile(r"(?i)\s(?:was|were|is) (?:approximately |about )?(?=[\d.]+\s?%)")
SUBJECT_PATTERN = re.compile(
    r"(?i)(?:(?:[<>≤≥]|than|least|up to) ?)?[\d.]+\s?% of [^,;%]{0,80}? (?:experienced|developed|reported) $"
)
OBJECT_END_PATTERN = re.compile(r"\.?$|,? (?:compared|vs|versus)")
CLAUSE_END_PATTERN = re.compile(r"(?i)[;\n]|\b(?:including|occurred|was|were|with a|of (?:whom|which))\b")
CONTRAST_PATTERN = re.compile(
    r"(?i)\b(?:vs\.?|versus|compared (?:to|with)|than)(?: (?:with|in|on|for|the))*\s?$"
)
ARM_WORD_PATTERN = re.compile(r"\b(?!versus|and)[A-Za-z]{3}")
TREATED_GROUP_PATTERN = re.compile(r"(?i)(?<!of )treated|receiv|taking|given|\b(?:arms?|groups?|on|with)\b")
PLACEBO_SUBJECT_PATTERN = re.compile(r"(?i)^(?:in|among|with|on|for)\b[^,]*\bplacebo(?!.controlled)")
MAX_CUE_LENGTH = 20


@lru_cache(maxsize=1 << 15)
@lru_cache(maxsize=1 << 14)
def read_sentence_frequency(sentence: str, tail: str, drug_names: DrugNames) -> Frequency | None:
    """Return the frequency that `sentence` gives for `tail`, or None if it gives none or several."""
    if "%" not in sentence and "percent" not in sentence:
        return None
    sentence = _remove_counts(sentence)
    parts = sentence.split(tail)
    frequencies = {
        frequency
        for index in range(1, len(parts))
        if (scope := _find_rate_scope(tail.join(parts[:index]), tail.join(parts[index:])))
        and (frequency := _assign_arms(scope, sentence, drug_names))
    }
    return frequencies.pop() if len(frequencies) == 1 else None


@lru_cache(maxsize=256)
def _remove_counts(sentence: str) -> str:
    return COUNT_PATTERN.sub(lambda match: match[1] or "", sentence)


def _find_rate_scope(prefix: str, suffix: str) -> str | None:
    """Return the text with the rates of the reaction that is between `prefix` and `suffix`."""
    if not (cue_match := ITEM_START_PATTERN.search(prefix, max(len(prefix) - MAX_CUE_LENGTH, 0))):
        return None
    cue = cue_match[0].lower()
    if match := PARENTHETICAL_PATTERN.match(suffix):
        scope, context = match[1] or match[2], prefix + suffix
    elif match := PREDICATE_PATTERN.match(suffix) or (
        INCIDENCE_PATTERN.match(suffix) if " of" in cue else None
    ):
        if re.search(r"and|including|\(", cue):  # the subject has other reactions
            return None
        scope = _truncate_at_clause_end(suffix[match.end() :])
        context = prefix + scope
    elif OBJECT_END_PATTERN.match(suffix) and (match := SUBJECT_PATTERN.search(prefix)):
        scope = _truncate_at_clause_end(match[0] + suffix)
        context = prefix + scope
    else:
        return None
    return None if SUBSET_PATTERN.search(context) or "baseline" in prefix.lower() else scope


def _truncate_at_clause_end(text: str) -> str:
    return CLAUSE_END_PATTERN.split(text, maxsplit=1)[0]


def _assign_arms(scope: str, sentence: str, drug_names: DrugNames) -> Frequency | None:
    """Return the drug's highest rate in `scope`, and the placebo's. `sentence` can give their order."""
    segments = RATE_PATTERN.split(scope)
    texts, rates = segments[::2], list(map(float, segments[1::2]))
    if not rates or max(rates) > 100 or INEXACT_RATE_PATTERN.search(scope):
        return None
    if len(rates) > 1 and ("respectively" in scope or not ARM_WORD_PATTERN.search(scope)):
        return _assign_by_order(rates, texts[-1] if PLACEBO_PATTERN.search(scope) else sentence, drug_names)
    # An arm's name follows its rate, unless one precedes the first rate.
    is_name_first = _classify_arm(texts[0], drug_names) in ("drug", "placebo")
    names = texts[:-1] if is_name_first else texts[1:]
    arms = [_classify_arm(name, drug_names) for name in names]
    if arms[0] == "unnamed" and set(arms[1:]) <= {"placebo"}:
        is_about_placebo = len(rates) == 1 and PLACEBO_SUBJECT_PATTERN.search(sentence)
        arms[0] = "placebo" if is_about_placebo else "drug"
    if "drug" not in arms or "unnamed" in arms:
        return None
    # For a combination, the arm that names the most of its actives takes precedence.
    _, drug_rate = max(
        (drug_names.score_match(name), rate)
        for name, rate, arm in zip(names, rates, arms, strict=True)
        if arm == "drug"
    )
    return build_frequency(drug_rate, rates[arms.index("placebo")] if arms.count("placebo") == 1 else None)


def _classify_arm(text: str, drug_names: DrugNames) -> Literal["drug", "placebo", "other", "unnamed"]:
    """Return the first arm that `text` names."""
    text_before_placebo, *remainders = PLACEBO_PATTERN.split(text, maxsplit=1)
    if drug_names.score_match(text_before_placebo):
        return "drug"
    if remainders:
        return "placebo"
    text = CONTRAST_PATTERN.sub("", text)
    return "other" if TREATED_GROUP_PATTERN.search(text) or COMPARATOR_PATTERN.search(text) else "unnamed"


def _assign_by_order(rates: list[float], arms_text: str, drug_names: DrugNames) -> Frequency | None:
    """Assign `rates` to the arms in the order in which `arms_text` lists them: placebo first or last."""
    texts = PLACEBO_PATTERN.split(arms_text)
    if len(texts) == 1:
        return None
    count_before, count_after = (
        sum(map(bool, map(drug_names.score_match, text.split()))) for text in (texts[0], "".join(texts[1:]))
    )
    is_contrast = len(rates) == 2 and CONTRAST_PATTERN.search(texts[0])  # "more often than with placebo"
    if not count_after and (is_contrast or count_before >= len(rates) - 1):
        return build_frequency(max(rates[:-1]), rates[-1])
    if not count_before and len(texts) == 2 and count_after >= len(rates) - 1:
        return build_frequency(max(rates[1:]), rates[0])
    return None
