"""Find the conditions in which a label contraindicates its drug, with the span model of conditions."""

import re
from collections.abc import Iterator, Sequence

from extract.mining.assertions import Assertion, ParsedSentence, parse_sentence
from extract.mining.bounds import CandidateSpan, format_span, select_spans
from extract.mining.interactions.advice import is_contraindication
from extract.mining.interactions.lexicon import is_drug_word
from extract.mining.mentions import predict_sentence_spans
from extract.mining.outline import InheritedContext, SentenceContext
from extract.mining.sentences import SentenceTagger
from extract.mining.span_model import SpanModel
from extract.mining.words import compute_key

# The text from such a cue to the clause's end has reasons, symptoms, exceptions or the drug's uses.
EXCLUDED_TEXT_PATTERN = re.compile(
    r"(?i)(?:e\.g\.|such as|including),? (?:anaphyla|angioedema)(?:(?! to )[^;)])*"
    r"|; ?reactions (?:have|may).*"
    r"|\b(?:because|due to (?:the |an? )?(?:\w+ )?(?:risk|potential|possib)|since|as (?:it|this|they"
    r"|these)|(?:may|can|could) (?:\w+ )?(?:result|lead|cause|occur|increase|precipitate)"
    r"|(?:increased?|potential) (?:the )?(?:risk|for)|except|unless|resulting in"
    r"|leading to)\b(?:(?!contraindicated|should not)[^;\n])*"
    r"|\bfor (?:the )?(?:treatment|management|relief) of (?:(?! in )[^;])*(?= in )|\bwith or without \w+"
    r"|\bacute or chronic\b|\bwithout \w+|\((?:unless|except) [^()]*\)"
    r"|\b\w+ive effects\b|\bhepatitis C drug"
    r"|(?:(?<=ensitivity)|(?<=reactions)|(?<=reaction)),? ?(?:\((?:[^()]|\([^()]*\))*\)|(?:such as"
    r"|including|e\.g\.) .*?(?= to |$))"
)
ALLERGY_PATTERN = re.compile(
    r"(?i)\b(?:hypersensitiv(?:ity|e)|sensitivity(?= to )|allerg(?:y|ies|ic(?:[ -]type)?(?: reactions?)?))\b"
)
STATE_PATTERN = re.compile(
    r"(?i)\b(?:pregnan(?:cy|t)|breast-? ?feeding|lactation|labor and delivery|comatose states?|(?:CNS"
    r"|central nervous system|bone marrow) depression|nursing mothers|(?:hemo)?dialysis"
    r"|end[ -]stage renal disease|sino-?atrial block"
    r"|(?:renal|hepatic"
    r"|kidney|liver) (?:impairment|dysfunction|disease|failure|insufficiency)"
    r"|(?:coronary artery bypass graft(?: \(CABG\))?|CABG) surgery)"
)
# The span model finds only the last of "second- or third-degree heart block".
SECOND_DEGREE_BLOCK_PATTERN = re.compile(
    r"(?i)\bsecond(?:[- ]degree|-)?,? (?:or |and )?third[- ]degree (AV|heart|atrioventricular)\b"
)
# Such a measure is the tail only if its sentence names no condition.
THRESHOLD_PATTERN = re.compile(
    r"(?i)\b(?:e?GFR|creatinine clearance|CrCl)(?= (?:of )?(?:below|less|under|<))"
)
# These match word classes: a body part or modifier, and a noun such as "disorder".
MODIFIER_CLASSES = "BM"
NOUN_PHRASE_PATTERN = re.compile(f"[{MODIFIER_CLASSES}]+[Hh]+")
LISTED_CONDITION_PROBABILITY = 0.9
MIN_TERM_PROBABILITY = 0.75


def find_contraindications(
    texts: Sequence[str], tagger: SentenceTagger, model: SpanModel
) -> dict[str, list[tuple[str, float]]]:
    """Return the conditions, with their scores, of each of `texts`, the sentences of contraindications."""
    texts = list(filter(is_contraindication, texts))
    sentences = [
        _remove_assertions(parse_sentence(EXCLUDED_TEXT_PATTERN.sub(" ", text), tagger)) for text in texts
    ]
    # The model was fitted on indications, whose conditions have the same wording.
    contexts = [
        SentenceContext(index, "indications", "item", InheritedContext(Assertion("treated")))
        for index in range(len(texts))
    ]
    spans = dict(predict_sentence_spans(contexts, sentences, tagger, model))
    return {
        text: list(_select_conditions(sentence, spans.get(index, []), tagger))
        or [(measure, LISTED_CONDITION_PROBABILITY) for measure in THRESHOLD_PATTERN.findall(text)]
        for index, (text, sentence) in enumerate(zip(texts, sentences, strict=True))
    }


def _remove_assertions(sentence: ParsedSentence) -> ParsedSentence:
    """Return `sentence` as if it asserted each condition: "contraindicated" negates an indication."""
    token_count = len(sentence.frames)
    return sentence._replace(
        cues=[], frames=["treated"] * token_count, roles=[""] * token_count, topics=frozenset()
    )


def _select_conditions(
    sentence: ParsedSentence, spans: list[CandidateSpan], tagger: SentenceTagger
) -> Iterator[tuple[str, float]]:
    """Yield the patterns' matches, then those of `spans` and of the known terms that they do not contain."""
    tagged, vocabulary = sentence.tagged, tagger.vocabulary
    matches = [
        match[0] for pattern in (ALLERGY_PATTERN, STATE_PATTERN) for match in pattern.finditer(sentence.text)
    ]
    for block_type in SECOND_DEGREE_BLOCK_PATTERN.findall(sentence.text):
        matches += (f"{degree}-degree {block_type} block" for degree in ("second", "third"))
    yield from ((" ".join(match.split()), LISTED_CONDITION_PROBABILITY) for match in matches)
    terms = [(start, end) for start, end, _, category in tagged.terms if not category]
    terms += (
        (index, index + 1)
        for index, word in enumerate(tagged.words)
        if word in vocabulary.concepts and tagged.classes[index] == "H"
    )
    terms += (match.span() for match in NOUN_PHRASE_PATTERN.finditer(tagged.classes))
    # A longer term precedes the terms inside it.
    spans = spans + [
        CandidateSpan(MIN_TERM_PROBABILITY + (end - start) / 100, start, end, start, end)
        for start, end in terms
    ]
    for span in select_spans(tagged, spans, vocabulary):
        start = (
            span.start
            if span.is_discontiguous
            else len(tagged.classes[: span.start].rstrip(MODIFIER_CLASSES))
        )
        tail = format_span(tagged, span._replace(start=start), vocabulary)
        is_repeated = any(tail in match or match in tail for match in matches)
        if (
            not is_repeated
            and compute_key(tail) not in vocabulary.negative_keys
            and any(map(str.isalpha, tail))
            and not is_drug_word(compute_key(tail))
        ):
            yield tail, span.probability
