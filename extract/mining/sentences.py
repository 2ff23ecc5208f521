"""Split text into sentences, and tag each with its word classes, its known terms and its cues."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import accumulate, product
from textwrap import wrap
from typing import NamedTuple

from ahocorasick import Automaton

from extract.mining.seeds import read_toml
from extract.mining.vocabulary import ConditionVocabulary
from extract.mining.words import TOKEN_PATTERN, compute_key, get_listed_class, infer_class, normalize_token

SENTENCE_BOUNDARY_PATTERN = re.compile(
    r"[.!?](?<!\b[A-Z]\.)(?<!\be\.g\.|\bi\.e\.)(?<!\bvs\.|\bSt\.)(?<!\bspp\.)[)\]]?(\s+)(?=[†‡§¶]?[A-Z\[])"
    r"|[A-Z](?<=[a-z]{3}[A-Z])(?=[a-z]{2})"  # a footnote concatenated with the preceding word
)
CROSS_REFERENCE_PATTERN = re.compile(r"[\[(] ?[Ss]ee\b(?:[^()\[\]]|\([^()]*\))*[\])]")
CONNECTIVE_CLASS_PATTERN = re.compile("[,&oi]")  # a comma, a conjunction, "of" or "in"
MAX_SENTENCE_LENGTH = 4000  # characters; parsing time is quadratic in a sentence's length
TERM_GROUP, NEGATIVE_TERM_CATEGORY = "term", "negative"


class TokenSpan(NamedTuple):
    """Tokens `start` to `end`: a known term, or a cue with its `group` and `category` in `cues.toml`."""

    start: int
    end: int
    group: str
    category: str


class TaggedSentence(NamedTuple):
    segments: list[str]  # alternating separators and tokens, whose concatenation is the text
    words: list[str]
    classes: str
    terms: list[TokenSpan]
    cues: list[TokenSpan]

    def get_text(self, start: int, end: int) -> str:
        return " ".join("".join(self.segments[2 * start + 1 : 2 * end]).split())


def split_sentences(text: str) -> Iterator[str]:
    for sentence in _split_at_boundaries(text):
        is_too_long = len(sentence) > MAX_SENTENCE_LENGTH
        yield from (
            wrap(sentence, MAX_SENTENCE_LENGTH, replace_whitespace=False) if is_too_long else [sentence]
        )


def _split_at_boundaries(text: str) -> Iterator[str]:
    start = 0
    for match in SENTENCE_BOUNDARY_PATTERN.finditer(text):
        end, next_start = match.span(1) if match[1] else (match.start(), match.start())
        yield text[start:end]
        start = next_start
    yield text[start:]


class SentenceTagger:
    """Finds all terms of `vocabulary` and all cues in one Aho-Corasick pass over a sentence."""

    def __init__(self, vocabulary: ConditionVocabulary) -> None:
        self.vocabulary = vocabulary
        self.get_class = cache(self._classify_token)
        self.automaton = Automaton()
        negative_keys = (key for key in vocabulary.negative_keys if " " in key)
        categories = {key: {TERM_GROUP: ""} for key in vocabulary.concepts if " " in key}
        for key, group, category in (
            *((key, TERM_GROUP, NEGATIVE_TERM_CATEGORY) for key in negative_keys),
            *_expand_cues(),
        ):
            categories.setdefault(key, {})[group] = category
        for key, categories_by_group in categories.items():
            self.automaton.add_word(f" {key} ", (key.count(" ") + 1, tuple(categories_by_group.items())))
        self.automaton.make_automaton()

    def tag_sentence(self, text: str) -> TaggedSentence:
        text = CROSS_REFERENCE_PATTERN.sub(lambda match: " " * len(match[0]), text)
        segments = TOKEN_PATTERN.split(self._join_wrapped_lines(text) if "\n" in text else text)
        tokens = segments[1::2]
        words = list(map(normalize_token, tokens))
        normalized_text = f" {' '.join(words)} "
        terms: list[TokenSpan] = []
        cues: list[TokenSpan] = []
        previous_offset, end = 0, 0
        for offset, (token_count, categories) in self.automaton.iter(normalized_text):
            end += normalized_text.count(" ", previous_offset, offset)
            previous_offset = offset
            for group, category in categories:
                (terms if group == TERM_GROUP else cues).append(
                    TokenSpan(end - token_count, end, group, category)
                )
        return TaggedSentence(segments, words, "".join(map(self.get_class, tokens)), terms, cues)

    def _join_wrapped_lines(self, text: str) -> str:
        """Replace with a space each line break that is inside a known term or follows a connective.

        Labels use line breaks both to separate list items and to wrap a long line.
        """
        *lines, last_line = text.split("\n")
        sentence = self.tag_sentence(text.replace("\n", " "))
        wrap_indices = {index for term in sentence.terms for index in range(term.start + 1, term.end)}
        wrap_indices.update(match.end() for match in CONNECTIVE_CLASS_PATTERN.finditer(sentence.classes))
        line_ends = accumulate(len(TOKEN_PATTERN.findall(line)) for line in lines)
        separators = (" " if end in wrap_indices else "\n" for end in line_ends)
        return (
            "".join(line + separator for line, separator in zip(lines, separators, strict=True)) + last_line
        )

    def _classify_token(self, token: str) -> str:
        word, vocabulary = normalize_token(token), self.vocabulary
        if token in vocabulary.abbreviations or (
            word in vocabulary.user_keys and word in vocabulary.concepts
        ):
            return "H"
        return get_listed_class(word) or ("H" if word in vocabulary.concepts else infer_class(token))


@lru_cache(maxsize=1)
def load_tagger(vocabulary: ConditionVocabulary) -> SentenceTagger:
    """Return the tagger for `vocabulary`, which each process builds once."""
    return SentenceTagger(vocabulary)


def _expand_cues() -> Iterator[tuple[str, str, str]]:
    """Yield the key, the group and the category of each expansion of each pattern in `cues.toml`."""
    for group, patterns_by_category in read_toml("cues.toml").items():
        for category, patterns in patterns_by_category.items():
            for pattern in patterns:
                alternatives = (pattern_segment.split("|") for pattern_segment in re.split(r"[()]", pattern))
                for pattern_segments in product(*alternatives):
                    yield compute_key("".join(pattern_segments)), group, category
