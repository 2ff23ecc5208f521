"""Build interactions from the substance spans of a scope, and assign a management to each."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import filterfalse
from typing import NamedTuple

from extract.mining.interactions import CONTRAINDICATED, MANAGEMENT_RANKS, PROHIBITIONS, UNSPECIFIED, advice
from extract.mining.interactions.drug_classes import (
    build_class_key,
    find_class_name,
    is_class_name,
    list_direct_classes,
)
from extract.mining.interactions.lexicon import (
    categorize_word,
    correct_spelling,
    is_drug_word,
    list_substance_words,
)
from extract.mining.interactions.scopes import (
    CONTRAINDICATIONS_SECTION,
    INTERACTIONS_SECTION,
    LIST_INTRODUCTION_SUFFIXES,
    PHARMACOLOGY_SECTION,
    InteractionScope,
    ScopedSentence,
)
from extract.mining.interactions.substances import SubstanceSpan, tokenize_sentence
from extract.mining.words import compute_key, get_listed_class, infer_class, normalize_token

CONTEXT_LENGTH = 150  # characters on each side of a name
# The last match before a drug's name classifies the drug as an allergen or as a co-medication.
ALLERGY_OR_USE_PATTERN = re.compile(
    r"(?i)(?P<allergy>hypersensitiv|allerg|sensitivity|anaphyla|asthma|urticaria|intoleran|history of"
    r"|idiosyncra|reactions? after)"
    r"|concomitant|concurrent|co-?admin|combination with|(?<!after )(?:taking|receiving|using)"
)
CO_USE_PATTERN = re.compile(
    r"(?i)concomitant|concurrent|co-?admin|combin|interact|together|taking|receiving|following (?:drug|medic)"
    r"|higher if you"
)
# Without a word for the use of a drug, the rest of such a sentence is a condition and its explanation.
CONDITION_CLAUSE_PATTERN = re.compile(
    r"(?i)contraindicated (?:in|for) (?!.*(?:concomitant|concurrent|admin|combin|conjunction|together|\btak"
    r"|receiv|\bus(?:e|ing)|treat|therapy|given|\bon\b|within|requir))"
)
# Before such a word, a name is an excipient, a syndrome, part of a class, or an adjective: "sedative effect".
NON_NAME_PATTERN = re.compile(
    r"(?i)[ -](?:content|triad|sensitive)|(?<!drugs)(?: \(\w+)?\)? that are \w+ly metabolized"
    r"|(?:(?<=ive)|(?<=[gms]ic)|(?<=ant)) (?:effect|response|activity|action|doses)"
)
# After such words, a name is a comparison or describes another substance: "rifampin is a CYP3A inducer".
DESCRIPTION_PREFIXES = (
    *("as with other ", "as with any other ", "like other ", "non-", " is a ", " is an "),
    *(f"{noun} that are " for noun in ("ics", "ids", "ors", "ic drugs", "ing drugs")),
)
# After this prefix, a name is a trial's comparator, an optional co-therapy, or the treatment of a reaction.
NON_INTERACTING_PREFIX_PATTERN = re.compile(
    r"(?i)\b(?:compar(?:ed|able) (?:to|with) (?:[^ ,;]+ ){0,4}"
    r"|(?:alone or in combination|may require (?:treatment|therapy)|managed) with (?:\w+ ){0,2})$"
)
OTHER_MEMBER_PATTERN = re.compile(
    r"(?i)\b(?:(?:other|another|additional|multiple|two)(?: [\w-]+){0,2}"
    r"|(?<!as )(?<!treatment )with(?: an?)?) $"
)
# Only lower-case names match, which excludes the label's drug: `canonicalize_scope` capitalizes it.
PROHIBITED_NAMES_PATTERN = re.compile(r"(?m)^.*?\bwith ((?:[a-z]+,? )+?)(?:is|are|should) ")
EFFECT_CLASS_PATTERN = re.compile("cyp|p-gp|drug that|serotonergic|depressant$(?<!antidepressant)")
CLASS_WORDS = (
    *("nsaid", "ssri", "snri", "maoi", "tca", "ppi", "statin", "thiazide", "benzodiazepine"),
    *("corticosteroid", "sulfonylurea"),
)
MIN_PROBABILITY = 0.05
MIN_RELATED_PROBABILITY = 0.2  # of a name that makes its sentence about that substance
# Multiplies the odds of a listed drug or class with a stated effect or advice. Chosen by cross-validation.
KNOWN_NAME_ODDS_RATIO = 4
UNLISTED_NAME_EXPONENT = 2  # of the probability of a name without a listed word
MAX_SENTENCE_DISTANCE = 25
MIN_UNLISTED_NAME_LENGTH = 7
MAX_RELATED_COUNT = 2
MAX_PREFIX_LENGTH = 60
CACHE_SIZE = 1 << 14
NAME_SUFFIX_PATTERN = re.compile(
    r"(?i)(?<=ic) acid\b|(?<=ethinyl) estradiol|(?<=methylene) blue|(?<=alcoholic) drinks"
)
ANAPHORA_PATTERN = re.compile(r"(?i)\b(?:such|these) (?:drugs|medications|agents|patients)")
BULLET_SYMBOL_PATTERN = re.compile("[•■]")
# In "penicillins, including DRUG", the class denotes the label's drug.
MEMBER_PATTERN = re.compile(r"(?: \(\w+\))?,? (?:including|such as(?= \w+\.)) (\w+)")
AFFIX_PATTERN = re.compile(
    r"(?i)^(?:(?:other|select|certain|some|any|an?|the|and|or|than) )+|['\u2019]s$| (?:effects?|response)$"
    r"|(?:(?<=ics)|(?<=ids)|(?<=(?:.ic|ing) drugs)) that are .*"
)
UNSPECIFIC_CATEGORIES = frozenset(
    {"salt", "form", "product", "strength", "combination", "use", "example", "experiment"}
)


class SubstanceMention(NamedTuple):
    tail: str
    key: str  # equal for the spellings of a substance or class
    span: SubstanceSpan


class InteractionMention(NamedTuple):
    """`offset` indexes the passage of `tail` in its scope. `mechanism_texts` may state the mechanism."""

    offset: int
    tail: str
    score: float
    evidence_texts: tuple[str, ...]
    mechanism_texts: tuple[str, ...]
    management: str


def select_self_words(sentence: ScopedSentence, drug_words: frozenset[str]) -> frozenset[str]:
    """Return the words of `sentence` that denote the label's drug: `drug_words`, and its class."""
    tokens, ends, words = tokenize_sentence(sentence.text)
    class_words = set(words & _list_class_words(drug_words))
    for token, end in zip(tokens, ends, strict=True) if class_words else ():
        if normalize_token(token) in class_words and not _denotes_self(sentence, end - len(token)):
            class_words.remove(normalize_token(token))
    return words & drug_words | class_words


def select_other_substances(
    sentence: ScopedSentence,
    spans: Sequence[SubstanceSpan],
    drug_words: frozenset[str],
    self_words: frozenset[str],
) -> list[SubstanceMention]:
    """Return the `spans` of `sentence`, except names of the label's drug, and of its class as a synonym.

    If `self_words`, from `select_self_words`, has that class, the class's members are only examples of it.
    """
    mentions, text, lower_text = [], sentence.text, sentence.text.lower()
    synonym_classes = set(map(find_class_name, self_words - drug_words))
    for span in spans:
        suffix = NAME_SUFFIX_PATTERN.match(text, span.end)
        tail, key = _parse_name(text[span.start : suffix.end() if suffix else span.end])
        member = MEMBER_PATTERN.match(text, span.end)
        is_self = (
            (member and normalize_token(member[1]) in drug_words)
            or (key in _list_self_classes(drug_words) and _denotes_self(sentence, span.start))
            or _describes_self(tail, lower_text[: span.start], drug_words)
            or (synonym_classes and synonym_classes & list_direct_classes(tail))
        )
        is_name = not (
            lower_text.endswith(DESCRIPTION_PREFIXES, 0, span.start)
            or NON_NAME_PATTERN.match(text, text.find(tail, span.start) + len(tail))
        )
        if is_name and not is_self and _names_other_substance(tail, drug_words):
            mentions.append(SubstanceMention(tail, key, span))
    return mentions


def _describes_self(tail: str, prefix: str, drug_words: frozenset[str]) -> bool:
    """Return whether `tail`, after `prefix`, is the counterion of `drug_words` or their substrate class."""
    if tail.endswith("substrates") and prefix.endswith(" are "):
        prefix = prefix.removesuffix("are ")
    elif categorize_word(tail.lower()) != "mineral":
        return False
    return any(normalize_token(word) in drug_words for word in prefix.split()[-1:] if word.isalpha())


@lru_cache(CACHE_SIZE)
def _parse_name(text: str) -> tuple[str, str]:
    """Return the `tail` and the `key` of the span `text`."""
    tail = AFFIX_PATTERN.sub("", " ".join(text.split()))
    return tail, find_class_name(tail) or build_class_key(tail)


@lru_cache(CACHE_SIZE)
def _list_self_classes(drug_words: frozenset[str]) -> frozenset[str]:
    """Return the classes that a label uses as synonyms of its drug, which no effect defines."""
    return frozenset(
        filterfalse(EFFECT_CLASS_PATTERN.search, list_direct_classes(" ".join(sorted(drug_words))))
    )


@lru_cache(CACHE_SIZE)
def _list_class_words(drug_words: frozenset[str]) -> frozenset[str]:
    return frozenset(word for word in CLASS_WORDS if find_class_name(word) in _list_self_classes(drug_words))


def _denotes_self(sentence: ScopedSentence, offset: int) -> bool:
    """Return whether the drug's class at `offset` stands for the drug, and not for other members."""
    is_other_member = OTHER_MEMBER_PATTERN.search(sentence.text, max(offset - MAX_PREFIX_LENGTH, 0), offset)
    return not (
        sentence.is_subject or is_other_member or advice.classify_management(sentence.text) == CONTRAINDICATED
    )


@lru_cache(CACHE_SIZE)
def _names_other_substance(tail: str, drug_words: frozenset[str]) -> bool:
    """Return whether `tail` is a whole name, and not that of the drug `drug_words` or of a finding."""
    words = compute_key(correct_spelling(tail)).split()
    categories = {
        word: categorize_word(word)
        for word in words
        if len(word) > 2 and not word.isdigit() and word not in ("and", "for")
    }
    specific_categories = {
        category for word, category in categories.items() if word not in drug_words
    } - UNSPECIFIC_CATEGORIES
    if not drug_words.isdisjoint(words):
        return not specific_categories.isdisjoint({"drug", "class", "role"})
    if set(categories.values()) <= {"salt", "form"} and categories:
        return len(words) > 1 and "form" not in categories.values()
    last_class = None if categorize_word(words[-1]) else get_listed_class(words[-1])
    is_finding = (
        last_class in ("H", "L") or categorize_word(words[-1]) == "exposure"
    ) and "product" not in categories.values()
    is_fragment = (
        specific_categories <= {"enzyme"}
        or last_class == "x"
        or categorize_word(words[-1]) in ("change", "use")
        or words[0] == "containing"
        or (len(words) == 1 and specific_categories == {"role"})
    )
    # An unlisted word is accepted as a drug name only by `_resembles_name`.
    is_plain_text = (
        specific_categories <= {"", "change", "exposure"}
        and "product" not in categories.values()
        and not (is_class_name(tail) or (len(words) < 4 and any(map(_resembles_name, words))))
    )
    return not (is_finding or is_fragment or is_plain_text)


def _resembles_name(word: str) -> bool:
    is_listed = categorize_word(word) or get_listed_class(word)
    return (
        len(word) >= MIN_UNLISTED_NAME_LENGTH
        and word.isalpha()
        and not is_listed
        and infer_class(word) != "H"
    )


def find_interactions(
    section_type: str, scope: InteractionScope, mentions: Sequence[list[SubstanceMention]]
) -> Iterator[InteractionMention]:
    """Yield the interactions of `scope`. `mentions` has the substances of each of its sentences."""
    keys = [
        {
            key
            for _, key, span in sentence_mentions
            if span.probability >= MIN_RELATED_PROBABILITY or is_drug_word(key)
        }
        for sentence_mentions in mentions
    ]
    for index, sentence in enumerate(scope.sentences):
        for mention in mentions[index]:
            if mention.span.probability < MIN_PROBABILITY:
                continue
            if section_type == CONTRAINDICATIONS_SECTION and _is_part_of_condition(scope, sentence, mention):
                continue
            if (
                section_type == CONTRAINDICATIONS_SECTION
                and advice.is_contraindication(sentence.text)
                and not _is_food(mention.key)
            ):
                yield _read_contraindication(scope, sentence, mention)
            else:
                # A name can be an example of the sentence's first class, or of the class before it.
                classes = [
                    other_mention.key
                    for other_mention in mentions[index]
                    if other_mention.span.start < mention.span.start and is_class_name(other_mention.key)
                ]
                related_texts = list(
                    _list_related_texts(scope, keys, index, {mention.key, *classes[:1], *classes[-1:]})
                )
                if interaction := _read_interaction(section_type, scope, sentence, mention, related_texts):
                    yield interaction


@lru_cache(CACHE_SIZE)
def _is_food(key: str) -> bool:
    return categorize_word(normalize_token(key.rpartition(" ")[2])) == "food"


def _is_part_of_condition(
    scope: InteractionScope, sentence: ScopedSentence, mention: SubstanceMention
) -> bool:
    """Return whether `mention` is an allergen, or is in the explanation of a contraindicating condition."""
    clause = CONDITION_CLAUSE_PATTERN.search(sentence.text)
    if clause and clause.end() <= mention.span.start and not CO_USE_PATTERN.search(sentence.text):
        return True
    cues = list(
        ALLERGY_OR_USE_PATTERN.finditer(f"{scope.introduction} {sentence.text[: mention.span.start]}")
    )
    return bool(cues[-1]["allergy"] if cues else re.search("(?i)allerg|sensitiv", sentence.text))


def _read_contraindication(
    scope: InteractionScope, sentence: ScopedSentence, mention: SubstanceMention
) -> InteractionMention:
    evidence = [scope.introduction] * (sentence.is_subject and scope.introduction.endswith(":")) + [
        sentence.text
    ]
    return InteractionMention(
        sentence.offset,
        mention.tail,
        _score_mention(mention, True),
        tuple(evidence),
        (sentence.text,),
        UNSPECIFIED if advice.is_otc_precaution(sentence.text) else CONTRAINDICATED,
    )


def _read_interaction(
    section_type: str,
    scope: InteractionScope,
    sentence: ScopedSentence,
    mention: SubstanceMention,
    related_texts: list[str],
) -> InteractionMention | None:
    """Return the interaction with `mention`, or None if its sentence or `related_texts` report no effect."""
    clause = advice.get_clause(sentence.text, mention.span.start)
    if (
        advice.is_without_effect(clause)
        or advice.is_study_design(sentence.text)
        or advice.is_test_interference(sentence.text)
    ):
        return None
    has_advice = advice.classify_management(clause) != UNSPECIFIED
    if section_type != INTERACTIONS_SECTION and not has_advice:
        if NON_INTERACTING_PREFIX_PATTERN.search(
            sentence.text, max(mention.span.start - MAX_PREFIX_LENGTH, 0), mention.span.start
        ):
            return None
        if _is_food(mention.key) and not sentence.is_subject:
            related_texts = []  # adjacent dosing instructions do not depend on the food
    has_list_introduction = scope.introduction.endswith(LIST_INTRODUCTION_SUFFIXES)
    continues_introduction = has_list_introduction and sentence.text[0].islower()
    if sentence.is_subject and section_type != INTERACTIONS_SECTION:
        if not (CO_USE_PATTERN.search(scope.introduction) and (related_texts or has_list_introduction)):
            return None
    elif section_type != INTERACTIONS_SECTION:
        # In other sections, the rest of a paragraph is mostly about its adverse reaction.
        related_texts = related_texts[:MAX_RELATED_COUNT]
    if (sentence.is_subject or continues_introduction) and scope.introduction not in ("", sentence.text):
        related_texts = [*related_texts, scope.introduction]
    # Some OTC labels have all their warnings in one list, whose other items are unrelated.
    bullet = BULLET_SYMBOL_PATTERN.search(sentence.text, 1, mention.span.start)
    texts = [clause if has_advice else sentence.text[: bullet.start() if bullet else None], *related_texts]
    # An entry's advice takes precedence over that of its table's caption.
    specific_texts = [text for text in texts if text != scope.introduction or has_list_introduction]
    advice_text = min(specific_texts, key=_rank_advice, default=sentence.text)
    if advice.classify_management(advice_text) == UNSPECIFIED:
        advice_text = min(texts, key=_rank_advice)
    management = advice.classify_management(advice_text)
    if management in PROHIBITIONS and _prohibits_only_members(advice_text, mention):
        management = UNSPECIFIED
    # A long sentence is often a table without its markup, whose distant cells describe other drugs.
    context = sentence.text
    if len(context) > 3 * CONTEXT_LENGTH:
        context = context[max(mention.span.start - CONTEXT_LENGTH, 0) : mention.span.end + CONTEXT_LENGTH]
    effect_texts = [
        text
        for text in [context, *related_texts]
        if advice.list_effect_types(text) and not advice.is_without_effect(text)
    ]
    is_stated = management != UNSPECIFIED or (not sentence.is_subject and context in effect_texts)
    # A no-effect sentence in `related_texts` negates a heading, but not a list of examples.
    is_example = sentence.is_subject and sentence != scope.sentences[0]
    if not is_stated and any(
        map(advice.is_without_effect, [scope.introduction] if is_example else related_texts)
    ):
        return None
    # "Take it with meals" is an instruction, and states no interaction.
    if _is_food(mention.key) and not effect_texts and management != "avoid":
        return None
    if management == UNSPECIFIED and scope.default_advice:
        advice_text, management = scope.default_advice, advice.classify_management(scope.default_advice)
    is_supported = section_type != PHARMACOLOGY_SECTION and (bool(effect_texts) or management != UNSPECIFIED)
    evidence = [scope.introduction] * continues_introduction + [sentence.text]
    if sentence.is_subject and management == UNSPECIFIED:
        evidence += sorted(related_texts, key=lambda text: (text not in effect_texts, " " not in text))[:1]
    elif advice_text not in sentence.text:
        evidence.append(advice_text)
    return InteractionMention(
        sentence.offset,
        mention.tail,
        _score_mention(mention, is_supported),
        tuple(dict.fromkeys(evidence)),
        tuple(dict.fromkeys([context] * (not sentence.is_subject) + effect_texts[:2])),
        management,
    )


def _prohibits_only_members(text: str, mention: SubstanceMention) -> bool:
    """Return whether `mention` is a class, and the prohibition `text` applies only to named members of it."""
    match = PROHIBITED_NAMES_PATTERN.search(text)
    return bool(
        match
        and mention.key in list_direct_classes(match[1])
        and mention.tail.lower() not in match[0].lower()
        and all(map(is_drug_word, list_substance_words(match[1])))
    )


@lru_cache(CACHE_SIZE)
def _rank_advice(text: str) -> int:
    return MANAGEMENT_RANKS[advice.classify_management(text)]


def _score_mention(mention: SubstanceMention, is_supported: bool) -> float:
    probability = mention.span.probability
    if is_supported and _is_known_name(mention.tail):
        return KNOWN_NAME_ODDS_RATIO * probability / (1 + (KNOWN_NAME_ODDS_RATIO - 1) * probability)
    return probability if _has_listed_word(mention.tail) else probability**UNLISTED_NAME_EXPONENT


@lru_cache(CACHE_SIZE)
def _has_listed_word(tail: str) -> bool:
    return is_class_name(tail) or bool(list_substance_words(correct_spelling(tail)))


@lru_cache(CACHE_SIZE)
def _is_known_name(tail: str) -> bool:
    return is_class_name(tail) or all(map(is_drug_word, compute_key(tail).split()))


def _list_related_texts(
    scope: InteractionScope, keys: list[set[str]], index: int, names: set[str]
) -> Iterator[str]:
    """Yield the prose of `scope` that is about a substance of sentence `index`, or its class: `names`.

    `keys` has the substances of each sentence. Prose is related if it has one of `names`, a class of the
    heading, or no substance.
    """
    sentence = scope.sentences[index]
    heading_keys = keys[0] if scope.sentences[0].is_subject else set()
    # A heading, unlike a section's title, is about one interaction even if it names no known substance.
    has_heading = heading_keys or (
        scope.sentences[0].is_subject and scope.sentences[0].text != scope.introduction
    )
    related_keys = {*names, *filter(is_class_name, heading_keys)}
    # In "lovastatin | Contraindicated | pravastatin", the advice is only for the drugs of the heading.
    is_other_entry = heading_keys and names.isdisjoint(heading_keys) and all(map(is_drug_word, heading_keys))
    is_related = sentence.is_subject and not is_other_entry
    start = max(index - MAX_SENTENCE_DISTANCE, 0)
    for other_index, other_sentence in enumerate(
        scope.sentences[start : index + MAX_SENTENCE_DISTANCE], start
    ):
        if other_index == index:
            is_related = True
        elif not (
            other_sentence.is_subject and (keys[other_index] or other_sentence.offset != sentence.offset)
        ):
            if keys[other_index]:
                is_related = bool(keys[other_index] & related_keys) and (
                    sentence.is_subject or other_index > index
                )
            is_adjacent = 0 <= sentence.offset - other_sentence.offset <= sentence.is_subject
            refers_back = other_sentence.offset == sentence.offset + 1 and ANAPHORA_PATTERN.search(
                other_sentence.text
            )
            is_in_range = is_related and (has_heading or is_adjacent or refers_back)
            if is_in_range and (keys[other_index] or advice.is_combination_advice(other_sentence.text)):
                yield other_sentence.text
