"""Match a user's name of an active ingredient against the names that labels use."""

import re
from collections.abc import Callable, Collection

from extract.substances.chemistry import CATION_PATTERN, find_synonyms
from pipeline.query.find.search_terms import SearchTerms, normalize_text
from pipeline.storage.links import Links

COMBINATION_SEPARATOR_PATTERN = re.compile(r"\s+and\s+|\s*[/+;]\s*", re.IGNORECASE)


def split_combination(request: str, find_matches: Callable[[str], Collection[str]]) -> list[str]:
    """Return the parts of a `request` such as "a and b" if each has matches and the whole has none."""
    parts = COMBINATION_SEPARATOR_PATTERN.split(request)
    return (
        parts if len(parts) > 1 and not find_matches(request) and all(map(find_matches, parts)) else [request]
    )


def match_active_names(request: str, names: Collection[str], links: Links) -> list[str]:
    """Return the `names` of the substance `request` and of its salts. If there are none, try its synonyms."""
    if matches := _match_salts(request, names):
        return matches
    synonyms = [substance.base_name for substance in links.find_substances(request)]
    synonyms += find_synonyms([request.strip().lower()])
    return next(filter(None, (_match_salts(synonym, names) for synonym in synonyms)), [])


def _match_salts(request: str, names: Collection[str]) -> list[str]:
    """Return the `names` that have each word of `request`, with at most a cation before the first of them.

    So "estradiol" matches ESTRADIOL VALERATE, and not ETHINYL ESTRADIOL.
    """
    terms = SearchTerms(request)
    return [
        name
        for name in filter(terms.match_whole_words, names)
        for text in [normalize_text(name)]
        if any(
            pattern.match(text) or pattern.match(CATION_PATTERN.sub("", text).lstrip())
            for pattern in terms.whole_word_patterns.values()
        )
    ]
