"""Match the words of a request against names, dosage forms and routes."""

import re
import unicodedata
from functools import cached_property, lru_cache

from extract.substances.dosage_forms import RELEASE_MARKERS

TOKEN_PATTERN = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+|\n")
# Combining accents, apostrophes and thousands separators do not split a word.
IGNORED_CHARACTER_PATTERN = re.compile(r"[\u0300-\u036f'`\u2018\u2019\u02bc]|(?<=\d),(?=\d{3}(?!\d))")
STOP_WORDS = frozenset({"and", "with"})
# A word of this length also matches when a name splits it: "peptobismol" matches "Pepto-Bismol".
MIN_COMPOUND_LENGTH = 6
MAX_PREFILTER_LENGTH = 20

# Each phrase of a request is replaced by one word, before `SYNONYMS_BY_WORD` applies.
PHRASE_ABBREVIATIONS = {
    "so 4": "sulfate",
    "po 4": "phosphate",
    "extended release": "er",
    "sustained release": "er",
    "controlled release": "er",
    "delayed release": "dr",
    "by mouth": "po",
    **{" ".join(abbreviation): abbreviation for abbreviation in ("po", "iv", "im", "sc")},  # as in "p.o."
    "kcl": "k cl",
    "nacl": "na cl",
}
# The other spellings that a word of a request matches. The mapping is directed: "mg" can denote magnesium,
# but "magnesium" must not match the unit of a strength.
SYNONYMS_BY_WORD: dict[str, tuple[str, ...]] = {
    # Salts
    "hcl": ("hydrochloride", "dihydrochloride"),
    "hydrochloride": ("hcl",),
    "hbr": ("hydrobromide",),
    "hydrobromide": ("hbr",),
    "sulphate": ("sulfate",),
    "na": ("sodium", "disodium"),
    "k": ("potassium", "dipotassium"),
    "ca": ("calcium",),
    "mg": ("magnesium",),
    "zn": ("zinc",),
    "fe": ("ferrous", "ferric", "iron"),
    "cl": ("chloride",),
    # Active ingredients
    "apap": ("acetaminophen",),
    "asa": ("aspirin",),
    "hctz": ("hydrochlorothiazide",),
    # Release
    "er": ("extended release", "sustained release", "controlled release", "xl", "xr", "sr", "cr"),
    **dict.fromkeys(RELEASE_MARKERS, ("extended release", "er")),
    "dr": ("delayed release",),
    "ec": ("delayed release", "enteric coated"),
    "odt": ("orally disintegrating",),
    # Dosage forms
    "tab": ("tablet",),
    "cap": ("capsule",),
    "chew": ("chewable",),
    **dict.fromkeys(("inj", "injection", "injectable"), ("injection", "injectable")),
    **dict.fromkeys(("sol", "soln"), ("solution",)),
    "susp": ("suspension",),
    "supp": ("suppository",),
    "oint": ("ointment",),
    # Routes
    "po": ("oral",),
    "iv": ("intravenous",),
    "im": ("intramuscular",),
    **dict.fromkeys(("sc", "sq", "subq", "subcut"), ("subcutaneous",)),
    "sl": ("sublingual",),
    "pr": ("rectal",),
    "pv": ("vaginal",),
    "td": ("transdermal",),
    "top": ("topical",),
    **dict.fromkeys(("inh", "inhaled"), ("inhalation",)),
    **dict.fromkeys(("eye", "ophth"), ("ophthalmic",)),
    "ear": ("otic",),
    "intranasal": ("nasal",),
}


@lru_cache(maxsize=2**15)
def normalize_text(text: str) -> str:
    """Return the lower-case words and numbers of `text`, separated by spaces. Line breaks are kept."""
    folded_text = IGNORED_CHARACTER_PATTERN.sub("", unicodedata.normalize("NFD", text.lower()))
    return " ".join(TOKEN_PATTERN.findall(folded_text))


class SearchTerms:
    """The words of `request`, which must all match, in any order."""

    def __init__(self, request: str) -> None:
        text = " ".join(normalize_text(request).split())
        for phrase, abbreviation in PHRASE_ABBREVIATIONS.items():
            text = re.sub(rf"\b{phrase}\b", abbreviation, text)
        self.request = request
        self.words = [word for word in text.split() if word not in STOP_WORDS] or text.split()
        # One of these must match a name, so that "gel" does not select every product of that form.
        self.significant_words = [
            word for word in self.words if not self._requires_exact_match(word)
        ] or self.words
        self.whole_word_patterns = {word: re.compile(_format_whole_word_pattern(word)) for word in self.words}

    def match_whole_words(self, text: str) -> bool:
        """Return whether each word, or a synonym of it, is a whole word of `text`."""
        text = normalize_text(text)
        return bool(self.words) and all(pattern.search(text) for pattern in self.whole_word_patterns.values())

    def match_product(self, names: str, attributes: str) -> bool:
        """Return whether each word starts a word of `names` or is a whole word of `attributes`.

        `attributes` holds the product's forms, routes and strengths. A request without words is a substring.
        """
        if not self.words:
            return self.request.strip() in names
        names = normalize_text(names)
        if self._has_other_release_marker(names):
            return False
        if (
            len(self.words) > 1
            and (compound_word := "".join(self.words)).isalpha()
            and f" {compound_word}" in f" {names}"
        ):
            return True
        name_words = {word for word, pattern in self._name_patterns.items() if pattern.search(names)}
        return not name_words.isdisjoint(self.significant_words) and all(
            word in name_words or self.whole_word_patterns[word].search(normalize_text(attributes))
            for word in self.words
        )

    def match_main_word(self, names: str) -> bool:
        """Return whether the first or the longest significant word, if any, starts a word of `names`."""
        names = normalize_text(names)
        words = self.significant_words[:1] + sorted(self.significant_words, key=len)[-1:]
        return not words or any(self._name_patterns[word].search(names) for word in words)

    def format_prefilter(self) -> str:
        """Return an RE2 pattern that occurs in the unaccented names of every product that can match."""
        spellings = (
            spelling
            for word in self.significant_words
            for spelling in (_strip_plural(word), *_list_synonyms(word))
        )
        return "|".join(
            "[^a-z0-9]*".join(filter(str.isalnum, spelling[:MAX_PREFILTER_LENGTH])) for spelling in spellings
        )

    @cached_property
    def _name_patterns(self) -> dict[str, re.Pattern[str]]:
        patterns = dict(self.whole_word_patterns)
        for word in self.words:
            if not self._requires_exact_match(word):
                prefix = (" ?" if len(word) >= MIN_COMPOUND_LENGTH else "").join(word)
                patterns[word] = re.compile(rf"(?<!\S){prefix}|{patterns[word].pattern}")
        return patterns

    def _requires_exact_match(self, word: str) -> bool:
        """Return whether `word` matches only a whole word: "na" in "naproxen na" is not a prefix."""
        return word[0].isdigit() or (
            len(self.words) > 1 and (len(word) == 1 or _strip_plural(word) in SYNONYMS_BY_WORD)
        )

    def _has_other_release_marker(self, names: str) -> bool:
        requested_markers = RELEASE_MARKERS.intersection(self.words)
        markers = RELEASE_MARKERS.intersection(names.split()) if requested_markers else set()
        return bool(markers) and requested_markers.isdisjoint(markers)


def _strip_plural(word: str) -> str:
    return word.removesuffix("s") if len(word) > 3 else word


def _list_synonyms(word: str) -> tuple[str, ...]:
    """Return the synonyms of `word`. An anion also matches its acid: "clavulanate", "clavulanic acid"."""
    acid_names = (f"{word.removesuffix('ate')}ic acid",) if word.endswith("ate") and len(word) > 5 else ()
    return SYNONYMS_BY_WORD.get(_strip_plural(word), ()) + acid_names


def _format_whole_word_pattern(word: str) -> str:
    """Return the pattern of `word` and its synonyms as whole words, singular or plural."""
    spellings = (word, _strip_plural(word), *_list_synonyms(word))
    alternatives = "|".join(re.escape(spelling) + "s?" * (len(spelling) > 2) for spelling in spellings)
    return rf"(?<!\S)(?:{alternatives})(?!\S)"
