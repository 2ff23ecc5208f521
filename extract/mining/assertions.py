"""Compute the assertion status of each token of a sentence, from the scopes of the cues in `cues.toml`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from extract.mining.sentences import SentenceTagger, TaggedSentence, TokenSpan
from extract.mining.words import compute_key

NEGATION_FRAMES = frozenset({"negated", "not_indicated"})
# Any other function word terminates a list.
LIST_CONNECTIVES = frozenset(
    {"as", "including", "e.g.", "e.g", "i.e.", "eg", "with", "particularly", "especially", "to"}
)
PARTICIPLE_PATTERN = re.compile(r"(?!included|consisted|comprised|showed).*(?:ed|ing)")
AUXILIARY_VERBS = frozenset(
    compute_key("is are was were be been has have had do does did may can should must will").split()
)
PRIOR_CONDITION_WORDS = frozenset({"baseline", "pre", "preexisting", "underlying", "comorbid", "coexisting"})
HUMAN_SUBJECTS = frozenset({"patient", "subject", "volunteer"})
CLAUSE_BOUNDARY_PATTERN = re.compile(r";|(?<=n),&")
SCOPE_TERMINATOR_PATTERN = re.compile(r"[;.|]")


class Assertion(NamedTuple):
    frame: str = ""  # the clause's category in [frames] or [negations], such as "caused"
    role: str = ""  # the enclosing list's category in [roles], such as "existing"


class ParsedSentence(NamedTuple):
    """`frames` and `roles` have one entry per token. `final_assertion` applies to a list after `text`."""

    text: str
    tagged: TaggedSentence
    cues: list[TokenSpan]
    frames: list[str]
    roles: list[str]
    final_assertion: Assertion
    topics: frozenset[str]


def parse_sentence(text: str, tagger: SentenceTagger) -> ParsedSentence:
    sentence = tagger.tag_sentence(text)
    cues = resolve_cues(sentence)
    topics = {cue.category for cue in cues if cue.group == "topics"}
    if AUXILIARY_VERBS.isdisjoint(sentence.words):
        topics.add("verbless")
    if "included" in sentence.words and sentence.words[0] in PRIOR_CONDITION_WORDS:
        topics.add("population")  # "Baseline complications included"
    frames, roles = compute_scopes(sentence, cues)
    final_frame, final_role = frames.pop(), roles.pop()
    last_head_index = max(map(sentence.classes.rfind, "Hh"))
    if last_head_index >= 0:
        if final_role and roles[last_head_index] == final_role and "following" not in sentence.words:
            final_role = ""  # the role in "in patients with asthma:" ends at the colon
        elif sentence.classes.rstrip(":").endswith("i"):
            final_role = "circumstance"  # "to prevent infection in:"
    final_assertion = Assertion(final_frame, final_role)
    return ParsedSentence(text, sentence, cues, frames, roles, final_assertion, frozenset(topics))


def resolve_cues(sentence: TaggedSentence) -> list[TokenSpan]:
    """Return the cues of `sentence`, in order, except those inside a longer cue or a known term."""
    cues: list[TokenSpan] = []
    covered_ends = {"postfixes": 0, "topics": 0, "": 0}  # postfixes and topics may overlap other groups
    name_indices = {index for term in sentence.terms for index in range(term.start, term.end - 1)}
    for cue in sorted(sentence.cues, key=lambda cue: (cue.start, -cue.end)):
        group = cue.group if cue.group in covered_ends else ""
        if cue.end > covered_ends[group] and cue.end - 1 not in name_indices:
            if cue.start >= covered_ends[group] or not cues or cues[-1].category != "pseudo":
                cues.append(cue)
            covered_ends[group] = cue.end
            if cue.category in ("refuted", "pseudo"):
                covered_ends = dict.fromkeys(covered_ends, cue.end)
    return cues


def compute_scopes(sentence: TaggedSentence, cues: Sequence[TokenSpan]) -> tuple[list[str], list[str]]:
    """Return the frame and the role in effect at each token of `sentence`, and after its last token."""
    classes = sentence.classes
    length = len(classes) + 1
    frames, roles = [""] * length, [""] * length
    for cue in cues:
        frame, role = frames[cue.end], roles[cue.end]
        if cue.group == "negations" or (cue.group == "frames" and _overrides_frame(cue.category, frame)):
            _assign_scope(frames, cue.category, cue.end, _find_frame_end(classes, cue))
            if role != "absent":
                _assign_scope(roles, "", cue.end, length)
        elif cue.group == "roles" and not (role and cue.category == "circumstance"):
            _assign_scope(roles, cue.category, cue.end, _find_list_end(sentence, cue.end, cues))
        elif _terminates_negation(cue, frame, classes):
            _assign_scope(frames, "", cue.end, length)
        elif cue.category == "refuted" and classes.find(":", cue.end) >= 0:
            _assign_scope(frames, "negated", cue.end, length)
    return frames, roles


def find_postfix_category(sentence: TaggedSentence, cues: Sequence[TokenSpan], phrase_end: int) -> str:
    """Return the category of the postfix cue that applies to the phrase ending at `phrase_end`, or ""."""
    for cue in cues:
        if cue.start >= phrase_end and (cue.group == "postfixes" or cue.category == "contrast"):
            if cue.category == "contrast":
                if sentence.words[cue.end : cue.end + 2] in (["was", "not"], ["were", "not"]):
                    continue
                return ""
            gap_classes = sentence.classes[phrase_end : cue.start]
            is_distant = gap_classes.count("x") > (2 if cue.category in ("unimproved", "refuted") else 4)
            is_parenthetical = gap_classes.count("(") > gap_classes.count(")")
            return (
                ""
                if is_distant or is_parenthetical or SCOPE_TERMINATOR_PATTERN.search(gap_classes)
                else cue.category
            )
    return ""


def is_human_clause(sentence: TaggedSentence, cues: Sequence[TokenSpan], token_index: int) -> bool:
    """Return whether the clause that contains `token_index` mentions humans and no animals."""
    boundaries = [match.start() for match in CLAUSE_BOUNDARY_PATTERN.finditer(sentence.classes)]
    boundaries += (cue.start for cue in cues if cue.category == "contrast")
    start = max((boundary for boundary in boundaries if boundary <= token_index), default=0)
    end = min((boundary for boundary in boundaries if boundary > token_index), default=len(sentence.words))
    mentions_animal = any(cue.category == "animal" and start <= cue.start < end for cue in cues)
    return not mentions_animal and not HUMAN_SUBJECTS.isdisjoint(sentence.words[start:end])


def _assign_scope(categories: list[str], category: str, start: int, end: int) -> None:
    """Set `categories` to `category` from `start` to `end`, and clear the rest."""
    categories[start:] = [category] * (end - start) + [""] * (len(categories) - end)


def _overrides_frame(new_frame: str, current_frame: str) -> bool:
    if current_frame in NEGATION_FRAMES:
        return False
    if current_frame == "uncertain":
        return new_frame == "caused"
    # In "to reduce the risk of stroke and the incidence of falls", "incidence of" is not a causal cue.
    return not (new_frame == "caused" and current_frame in ("prevented", "treated_and_prevented"))


def _terminates_negation(cue: TokenSpan, frame: str, classes: str) -> bool:
    """Return whether `cue` ends a negated `frame`, as do "but" and the verb of "no cases were reported,"."""
    if cue.category == "contrast":
        return frame in NEGATION_FRAMES or frame == "uncertain"
    return cue.category == "occurred" and frame == "negated" and classes.startswith((",", "&"), cue.end)


def _find_frame_end(classes: str, cue: TokenSpan) -> int:
    """Return the scope end of `cue`: its closing bracket or, for a negation, the next terminator token."""
    end = len(classes) + 1
    if classes.rfind("(", 0, cue.start) > classes.rfind(")", 0, cue.start):
        end = classes.find(")", cue.end) % end + 1
    if cue.category in ("negated", "uncertain") and (
        terminator := SCOPE_TERMINATOR_PATTERN.search(classes, cue.end, len(classes) - 1)
    ):
        end = min(end, terminator.end())
    return end


def _find_list_end(sentence: TaggedSentence, start: int, cues: Sequence[TokenSpan]) -> int:
    classes, bracket_depth = sentence.classes, 0
    for end in range(start, len(classes)):
        word_class, word = classes[end], sentence.words[end]
        bracket_depth += (word_class == "(") - (word_class == ")")
        is_terminator = word_class in ";." or (
            word_class == "x" and end > start and word not in LIST_CONNECTIVES
        )
        if bracket_depth < 0 or (
            bracket_depth == 0 and is_terminator and not PARTICIPLE_PATTERN.fullmatch(word)
        ):
            break
    else:
        return len(classes) + 1
    # In "In patients with asthma, bronchospasm has occurred", the verb's subject starts after the comma.
    if any(cue.category in ("occurred", "caused") and end <= cue.start <= end + 2 for cue in cues):
        comma_index = classes.find(",", max(classes.find("&", start, end), start), end)
        comma_index = comma_index if comma_index >= 0 else classes.find(",", start, end)
        if comma_index >= 0 and classes[0] == "i":
            return comma_index
    return end
