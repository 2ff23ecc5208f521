"""Resolve the name of a condition to its concept, and to its term in the Human Phenotype Ontology (HPO)."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, filterfalse
from typing import NamedTuple

from extract.mining.hpo import load_ontology
from extract.mining.paraphrases import (
    ABBREVIATION_PATTERN,
    DIRECTION_WORDS,
    STEM_LENGTH,
    WORD_TABLES,
    ParaphraseKey,
    compile_paraphrase_filter,
    compute_paraphrase_key,
    format_concept_name,
)
from extract.mining.seeds import read_entries, read_toml
from extract.mining.vocabulary import UserTerms
from extract.mining.words import compute_key

CODE_PATTERN = re.compile(r"\S*\d\S*|\w+:\S+")
QUALIFIER_WORDS, AMBIGUOUS_HEADS, GENERIC_HEADS, NEGATING_WORDS = (
    frozenset(WORD_TABLES[name].split())
    for name in ("qualifiers", "ambiguous_heads", "generic_heads", "negating_words")
)
RESTRICTION_PATTERNS = [re.compile(rf"(?i)\b(?:{prefixes})") for prefixes in WORD_TABLES["restrictions"]]
# HPO's names have these words where a synonym has none: "Abnormal liver morphology".
HPO_FILLER_WORDS = frozenset(
    {"abnormal", "morphology", "physiology", "concentration", "circulating", "behavior"}
)
MAX_CASE_SENSITIVE_LENGTH = 3  # "SAD" is not "sad", but "RASH" is "rash"


class Concept(NamedTuple):
    """`identifier` is an HPO id or the user's code. `hpo_id` is the same or a broader HPO term."""

    name: str
    identifier: str | None = None
    hpo_id: str | None = None


class ConceptResolver:
    """An index of the spellings of HPO, the seeds and `user_terms`.

    With `only_texts`, it indexes just the spellings that are needed to resolve those, which is faster.
    """

    def __init__(self, user_terms: UserTerms = (), only_texts: Sequence[str] = ()) -> None:
        ontology, mappings = load_ontology(), read_toml("concepts.toml")
        self._names = ontology.names
        self._rejected_synonyms = frozenset(re.split(r",\s", mappings["not_synonyms"].strip()))
        groups = [entry.split(" = ") for entry in (*mappings["groups"], *read_entries("conditions.txt"))]
        self._long_forms = {text: group[0] for group in groups for text in group if _is_abbreviation(text)}
        synonyms = [(term_id, text) for term_id, text, scope in ontology.synonyms if scope == "EXACT"]
        self._added_synonyms = self._invert_table(mappings["synonyms"])
        added_synonyms = [(term_id, text) for text, term_id in self._added_synonyms.items()]
        spellings = [*self._names.items(), *added_synonyms, *synonyms]
        if only_texts:
            texts = [*only_texts, *(_expand_abbreviations(text, self._long_forms) for text in only_texts)]
            keys = set(map(compute_paraphrase_key, texts))
            groups = [group for group in groups if not keys.isdisjoint(map(compute_paraphrase_key, group))]
            pattern = compile_paraphrase_filter(chain(texts, *groups))
            spellings = [spelling for spelling in spellings if pattern.search(spelling[1].lower())]
        self._spellings: defaultdict[ParaphraseKey, list[tuple[str, str]]] = defaultdict(list)
        for spelling in spellings:
            self._spellings[compute_paraphrase_key(spelling[1])].append(spelling)
        self._broader_ids = {
            compute_paraphrase_key(text): term_id
            for text, term_id in self._invert_table(mappings["narrower"]).items()
        }
        self._group_concepts: dict[ParaphraseKey, Concept] = {}
        for group in groups:
            self._add_synonym_group([text for text in group if not _is_abbreviation(text)] or group)
        self._resolve_cached = lru_cache(maxsize=1 << 16)(self._resolve_text)
        self._user_concepts: dict[str, Concept] = {}
        self._renamed_concepts: dict[str, Concept] = {}
        self._add_user_terms(user_terms)

    def resolve_concept(self, text: str, definitions: Mapping[str, str] | None = None) -> Concept:
        """Return the concept of `text`. `definitions` has the long forms of the label's abbreviations."""
        # "HIV infection" is known as it is, but "PE" is whatever the label says.
        if definitions and (ABBREVIATION_PATTERN.fullmatch(text) or not self._find_concept(text)):
            text = _expand_abbreviations(text, definitions)
        concept = self._resolve_cached(text)
        return self._user_concepts.get(_compute_user_key(text)) or self._renamed_concepts.get(
            concept.name, concept
        )

    def is_synonym(self, text: str) -> bool:
        """Return whether `text` names its concept, rather than something narrower."""
        return self._find_concept(_expand_abbreviations(text, self._long_forms)) is not None

    def _resolve_text(self, text: str) -> Concept:
        if concept := self._find_concept(text):
            return concept
        text = _expand_abbreviations(text, self._long_forms)
        if _is_abbreviation(text) and len(text) <= MAX_CASE_SENSITIVE_LENGTH:
            return Concept(text.lower())
        name = format_concept_name(text)
        if concept := self._find_first_concept([text, name, *_drop_qualifiers(name)]):
            return concept
        ending, broader_id = self._find_broader_term(name)
        # The nearest term replaces "necrotizing pancreatitis", but not "injection site rash" or "gum pain".
        concept = self._find_concept(ending)
        is_generic = ending in GENERIC_HEADS or not concept or concept.name.startswith("abnormal")
        if concept and concept.identifier and not is_generic and " site " not in name:
            return concept
        return Concept(name, None, broader_id)

    def _find_first_concept(self, texts: Iterable[str]) -> Concept | None:
        return next(filter(None, map(self._find_concept, texts)), None)

    def _find_concept(self, text: str) -> Concept | None:
        """Return the concept of which `text` is a known spelling or a paraphrase, or None."""
        if _is_abbreviation(text) and (len(text) <= MAX_CASE_SENSITIVE_LENGTH or text in self._long_forms):
            return None
        key = compute_paraphrase_key(text)
        if term_id := self._added_synonyms.get(text.lower()):
            return self._get_term(term_id)
        # Names precede synonyms, and the identical spelling precedes its paraphrases.
        spellings = sorted(self._spellings.get(key, ()), key=lambda pair: pair[1].lower() != text.lower())
        terms = (self._get_term(pair[0]) for pair in spellings if self._is_reliable(*pair))
        return next(terms, self._group_concepts.get(key))

    def _is_reliable(self, term_id: str, synonym: str) -> bool:
        """Return whether HPO's term `term_id` is no narrower than its `synonym`.

        HPO describes inherited disease, so "Chronic mucocutaneous candidiasis" has the exact synonym
        "Mucocutaneous candidiasis", and "Recurrent respiratory infections" has "Pulmonary infections".
        """
        name = self._names[term_id]
        return (
            synonym == name
            or self._added_synonyms.get(synonym) == term_id
            or not (
                synonym.lower() in self._rejected_synonyms
                or set(compute_paraphrase_key(synonym)) < set(compute_paraphrase_key(name)) - HPO_FILLER_WORDS
                or any(
                    pattern.search(name) and not pattern.search(synonym) for pattern in RESTRICTION_PATTERNS
                )
            )
        )

    def _find_broader_term(self, name: str) -> tuple[str, str | None]:
        """Return the longest ending of `name` that is in or under an HPO term, and the id of that term."""
        words = name.split()
        for start in range(len(words)):
            ending = " ".join(words[start:])
            if start and (words[start - 1] in NEGATING_WORDS | DIRECTION_WORDS or ending in AMBIGUOUS_HEADS):
                break
            concept = self._find_concept(ending) or Concept(ending)
            if term_id := concept.identifier or self._broader_ids.get(compute_paraphrase_key(concept.name)):
                return ending, term_id
        return name, None

    def _get_term(self, term_id: str) -> Concept:
        return Concept(self._names[term_id].lower(), term_id, term_id)

    def _invert_table(self, texts_by_id: dict[str, str]) -> dict[str, str]:
        """Return the term id of each text in a table of concepts.toml, if HPO still has the term."""
        term_ids = sorted(texts_by_id.keys() & self._names.keys())
        return {text: term_id for term_id in term_ids for text in texts_by_id[term_id].split(", ")}

    def _add_synonym_group(self, spellings: list[str]) -> None:
        """Give those of `spellings` that have no concept that of the others, or else a new one."""
        name = spellings[0].lower()
        is_distinct = compute_paraphrase_key(name) in self._broader_ids
        concept = self._find_first_concept([*spellings, *(() if is_distinct else _drop_qualifiers(name))])
        concept = concept or Concept(name, None, self._find_broader_term(name)[1])
        for text in filterfalse(self._find_concept, spellings):
            self._group_concepts[compute_paraphrase_key(text)] = concept

    def _add_user_terms(self, user_terms: UserTerms) -> None:
        """Apply each user's concept to its term and the term's synonyms. One with a digit is a code."""
        for term, name in user_terms:
            concept = self._resolve_text(term)
            # Otherwise `concept` is broader than `term`, as "nausea" is for "purple nausea".
            is_equivalent = self.is_synonym(term) or concept.name == format_concept_name(term)
            if name or not self.is_synonym(term):
                code = name if CODE_PATTERN.fullmatch(name) else None
                user_concept = Concept(name or term.lower(), code, concept.hpo_id)
                self._user_concepts[_compute_user_key(term)] = user_concept
                if is_equivalent and (
                    concept.name not in self._renamed_concepts or concept.name == term.lower()
                ):
                    self._renamed_concepts[concept.name] = user_concept


def _compute_user_key(text: str) -> str:
    return text if _is_abbreviation(text) and len(text) <= MAX_CASE_SENSITIVE_LENGTH else compute_key(text)


def _is_abbreviation(text: str) -> bool:
    return text.isupper() and text.isalpha()


def _expand_abbreviations(text: str, long_forms: Mapping[str, str]) -> str:
    """Replace each abbreviation in `text` with its long form. Remove one that `text` itself defines."""

    def expand_abbreviation(match: re.Match[str]) -> str:
        long_form = long_forms.get(match[0].removesuffix("s"), match[0])
        is_defined = "(" in text and _list_stems(long_form) <= _list_stems(text.replace(match[0], " "))
        return "" if is_defined else long_form

    return ABBREVIATION_PATTERN.sub(expand_abbreviation, text)


def _list_stems(text: str) -> set[str]:
    return {word[:STEM_LENGTH] for word in compute_paraphrase_key(text)}


def _drop_qualifiers(name: str) -> Iterator[str]:
    """Yield `name` without its first qualifier, then without its first two, and so on."""
    words = name.split()
    # In "abnormal eye sensation", the rest would name any abnormality of the eye.
    for word in () if "abnormal" in words else name.split():
        if word in QUALIFIER_WORDS and len(words) > 1:
            words.remove(word)
            yield " ".join(words)
