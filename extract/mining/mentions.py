"""Find the mentions of conditions in a corpus, and the relation that each one's sentence asserts."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np
import pandas as pd

from extract.mining.assertions import (
    NEGATION_FRAMES,
    Assertion,
    ParsedSentence,
    find_postfix_category,
    is_human_clause,
)
from extract.mining.bounds import CandidateSpan, format_span, select_spans
from extract.mining.categories import build_frame
from extract.mining.corpus import LabelCorpus
from extract.mining.features import extract_features
from extract.mining.outline import INDICATION_SECTION_TYPES, SentenceContext
from extract.mining.sentences import SentenceTagger
from extract.mining.span_model import SpanModel
from extract.mining.vocabulary import ConditionVocabulary
from extract.mining.words import compute_key, load_word_group

SIDE_EFFECT_RELATION = "side_effects"
TREATMENT_RELATION = "used_to_treat"
PREVENTION_RELATION = "conditions_to_prevent"
RELATIONS_BY_PREVENTION_FRAME = {
    "prevented": [PREVENTION_RELATION],
    "treated_and_prevented": [TREATMENT_RELATION, PREVENTION_RELATION],
}
ASSERTING_FRAMES = frozenset({"caused", "stop_use", "treated", "prevented"})
MAX_CIRCUMSTANCE_SCORE = 0.69  # "flu" in "relieves aches due to flu"
MAX_POPULATION_SCORE = 0.45  # "diabetes" in "reduces the risk of stroke in patients with diabetes"
# The span model can doubt a rare name even in "is indicated for X" or "adverse reactions were X, Y and Z".
MIN_EXPLICIT_PROBABILITY = 0.8
# The word classes from a cue to the end of its object, or of an item in a list of objects, and the next one.
CUE_OBJECT_PATTERN = re.compile(r"x?:?[QtMBuLlHh,&]*[Hh][,;&.(xi]?")
SINGLE_WORD_ITEM_PATTERN = re.compile(r"(?<=[x:,&])H(?=[,&.])")
MODIFIED_NOUN_PATTERN = re.compile(r"(?:\(?[Hhu]\)|\))?n")  # an abbreviation may precede the noun
LISTED_SEED_PROBABILITY = 0.3  # a more probable span that contains the seed takes precedence
PAIN_SUFFIXES = ("ache", "pain", "cramp", "throat")
MENTION_DTYPES = {
    "context_index": "int32",
    **dict.fromkeys(["relation", "tail", "key", "evidence", "section_type"], "category"),
    **dict.fromkeys(["probability", "max_score"], "float64"),
    **dict.fromkeys(["is_discontiguous", "is_listed", "is_explicit"], "bool"),
}


def find_mentions(corpus: LabelCorpus, tagger: SentenceTagger, model: SpanModel) -> pd.DataFrame:
    """Return a row for each occurrence of a mention in a label, in the order of `corpus.occurrences`.

    The columns are `set_id`, `position` and `MENTION_DTYPES`. `probability` is the span model's, and
    `max_score` limits the final score.
    """
    vocabulary, rows = tagger.vocabulary, []
    for context_index, spans in predict_sentence_spans(corpus.contexts, corpus.sentences, tagger, model):
        context = corpus.contexts[context_index]
        sentence = corpus.sentences[context.sentence_index]
        if context.section_type == "adverse":
            spans += _find_listed_seeds(sentence, vocabulary)
        for span in select_spans(sentence.tagged, spans, vocabulary):
            tail = format_span(sentence.tagged, span, vocabulary)
            key = tail if tail in vocabulary.abbreviations else compute_key(tail)
            if key in vocabulary.negative_keys or not any(map(str.isalpha, tail)):
                continue
            is_listed = _is_listed(sentence.tagged.classes, span, context.kind)
            is_known_effect = key in vocabulary and (is_listed or context.section_type == "adverse")
            is_explicit = _is_reported_subject(sentence, span) or (
                ("indicated" in sentence.topics or is_known_effect) and _is_cue_object(sentence, span)
            )
            probability = max(span.probability, MIN_EXPLICIT_PROBABILITY * is_explicit)
            flags = (span.is_discontiguous, is_listed, is_explicit)
            for relation, max_score in _find_relations(sentence, context, span):
                if key != "pregnancy" or relation == PREVENTION_RELATION:  # it is not an illness
                    texts = (relation, tail, key, sentence.text, context.section_type)
                    rows.append((context_index, *texts, probability, max_score, *flags))
    return corpus.occurrences.merge(build_frame(rows, MENTION_DTYPES), on="context_index")


def predict_sentence_spans(
    contexts: Sequence[SentenceContext],
    sentences: Sequence[ParsedSentence],
    tagger: SentenceTagger,
    model: SpanModel,
) -> Iterator[tuple[int, list[CandidateSpan]]]:
    """Yield the index of each context that has spans, and its spans."""
    features = extract_features(contexts, sentences, tagger)
    bounds, probabilities = model.predict_spans(features)
    sentence_ends = features.sentence_lengths.cumsum()
    context_indices = np.searchsorted(sentence_ends, bounds[:, 0], side="right")
    bounds = bounds - (sentence_ends - features.sentence_lengths)[context_indices, None]
    spans = map(CandidateSpan, probabilities.tolist(), *bounds.T.tolist(), strict=True)
    for index, entries in groupby(sorted(zip(context_indices.tolist(), spans, strict=True)), itemgetter(0)):
        yield index, [span for _, span in entries]


def _is_listed(classes: str, span: CandidateSpan, kind: str) -> bool:
    """Return whether `span` is in a table row, or is a whole item of a list."""
    prefix, suffix = (
        classes[max(span.start - 4, 0) : span.start].rstrip("Qt"),
        classes[span.end : span.end + 1],
    )
    is_delimited = prefix[-1:] in ",;:(|&/9*" and suffix in ",;:()|&/9*."
    return kind == "row" or (is_delimited and (kind == "item" or not {",", ";"}.isdisjoint(prefix + suffix)))


def _find_listed_seeds(sentence: ParsedSentence, vocabulary: ConditionVocabulary) -> Iterator[CandidateSpan]:
    """Yield the seeds of one word in "adverse reactions were X, Y and Z", which the span model can omit."""
    for cue in sentence.cues:
        if cue.category == "caused" and (match := CUE_OBJECT_PATTERN.match(sentence.tagged.classes, cue.end)):
            for item in SINGLE_WORD_ITEM_PATTERN.finditer(match.string, cue.end, match.end()):
                if sentence.tagged.words[item.start()] in vocabulary:
                    yield CandidateSpan(LISTED_SEED_PROBABILITY, *item.span(), *item.span())


def _is_reported_subject(sentence: ParsedSentence, span: CandidateSpan) -> bool:
    """Return whether `span` is the whole subject of a sentence such as "X has been reported"."""
    is_subject = (
        span.start == 0 and sentence.tagged.classes[span.end - 1] in "Hh" and not span.is_discontiguous
    )
    return is_subject and any(
        cue.category == "occurred" and 0 <= cue.start - span.end <= 1 for cue in sentence.cues
    )


def _is_cue_object(sentence: ParsedSentence, span: CandidateSpan) -> bool:
    """Return whether `span` is the whole object, or one of several, of a cue that asserts a relation."""
    classes = sentence.tagged.classes
    is_whole = classes[span.end - 1] in "Hh" and classes[span.end : span.end + 1] not in ("H", "h")
    return (
        is_whole
        and not span.is_discontiguous
        and any(
            cue.category in ASSERTING_FRAMES
            and cue.end <= span.start
            and CUE_OBJECT_PATTERN.fullmatch(classes, cue.end, span.end + 1)
            for cue in sentence.cues
        )
    )


def _find_relations(
    sentence: ParsedSentence, context: SentenceContext, span: CandidateSpan
) -> list[tuple[str, float]]:
    """Return the relations that `sentence` may assert of `span`, each with its maximum score."""
    frame, role = _merge_assertions(
        Assertion(sentence.frames[span.start], sentence.roles[span.start]), context.inherited.assertion
    )
    postfix = find_postfix_category(sentence.tagged, sentence.cues, span.end)
    topics = sentence.topics | context.inherited.topics
    is_animal = "animal" in context.inherited.topics or (
        not topics.isdisjoint({"animal", "after_animal"})
        and not is_human_clause(sentence.tagged, sentence.cues, span.start)
    )
    if (
        frame in NEGATION_FRAMES
        or role in ("absent", "risk_factor")
        or postfix in ("refuted", "predisposing")
    ):
        return []
    if is_animal or "limitation" in topics:
        return []
    if context.section_type in INDICATION_SECTION_TYPES:
        return [] if postfix == "unproven" else _find_indications(sentence, span, frame, role)
    is_population = "population" in topics and frame != "caused" and postfix != "occurred"
    if role == "existing" or is_population or postfix == "unimproved" or _is_noun_modifier(sentence, span):
        return []
    return [(SIDE_EFFECT_RELATION, 1)]


def _is_noun_modifier(sentence: ParsedSentence, span: CandidateSpan) -> bool:
    """Return whether `span` ends in or modifies a noun that is no condition: "hepatitis B (HBV) vaccine"."""
    tagged, nouns = sentence.tagged, load_word_group("modified_noun")
    match = MODIFIED_NOUN_PATTERN.match(tagged.classes, span.end)
    # A capitalized noun starts a sentence after a heading: "Hepatotoxicity Patients may ...".
    return tagged.words[span.end - 1] in nouns or bool(
        match and tagged.words[match.end() - 1] in nouns and tagged.segments[2 * match.end() - 1].islower()
    )


def _merge_assertions(local_assertion: Assertion, inherited_assertion: Assertion) -> Assertion:
    if inherited_assertion.frame in NEGATION_FRAMES and local_assertion.frame not in ASSERTING_FRAMES:
        return Assertion(inherited_assertion.frame, local_assertion.role)
    if local_assertion.frame:
        return local_assertion
    return Assertion(inherited_assertion.frame, local_assertion.role or inherited_assertion.role)


def _find_indications(
    sentence: ParsedSentence, span: CandidateSpan, frame: str, role: str
) -> list[tuple[str, float]]:
    """Return the relations of `span` in an indications section, each with its maximum score."""
    tagged = sentence.tagged
    # In "In patients with diabetes, it is indicated to:", the list that follows has the indications.
    precedes_indication = not sentence.frames[span.start] and (
        "prevented" in sentence.frames or tagged.words[-2:] == ["to", ":"]
    )
    if role == "existing" and (precedes_indication or frame == "prevented"):
        return [(TREATMENT_RELATION, MAX_POPULATION_SCORE)]
    if frame in RELATIONS_BY_PREVENTION_FRAME:
        is_location = re.search("[Hh]i[QtMu]*$", tagged.classes[: span.start])  # "infection in minor cuts"
        if role or is_location:
            return [(TREATMENT_RELATION, MAX_CIRCUMSTANCE_SCORE)]
        return [(relation, 1) for relation in RELATIONS_BY_PREVENTION_FRAME[frame]]
    if tagged.words[span.end - 1] in load_word_group("intended_effect"):
        return []
    # A drug that relieves "pains due to headache" treats headache.
    is_circumstance = role == "circumstance" and not tagged.words[span.end - 1].endswith(PAIN_SUFFIXES)
    return [(TREATMENT_RELATION, MAX_CIRCUMSTANCE_SCORE if is_circumstance else 1)]
