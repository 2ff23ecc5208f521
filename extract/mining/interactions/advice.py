"""Classify a sentence by management, by effect type, and by whether it reports no effect."""

import re
from functools import lru_cache

from extract.mining.interactions import CONTRAINDICATED, PROHIBITIONS, UNSPECIFIED

CACHE_SIZE = 1 << 14


def _compile_phrases(*alternatives: str) -> re.Pattern[str]:
    """Return a pattern for the results of `_normalize_text` that matches `alternatives` at a word's start.

    With a character class first, `re` skips the inside of words, which makes a search five times as fast.
    """
    return re.compile(rf"(?a)\W(?:{'|'.join(alternatives)})")


# The most serious management is first.
MANAGEMENT_PATTERNS = {
    CONTRAINDICATED: _compile_phrases(r"contraindicat(?:ed|ion\b)"),
    "avoid": _compile_phrases(
        r"avoid(?:ed|ing|ance)?\b|not (?:\w+ly )?(?:recommended|advis(?:ed|able))|inadvisable|refrain",
        r"against (?:\w+ ){0,2}(?:us|tak|drink|consum|alcohol)",
        r"(?:(?:should|must|do|may)(?: \w+ly)? (?:not|never)|not to)(?: \w+ly)? (?:be )?"
        r"(?:us|tak|giv|co-?admin|admin|combin|start|initiat|prescrib|receiv|drink|consum|mix|treat)",
        r"(?:consider|use|using) (?:\w+ ){0,4}alternat",
        r"(?:discontinue|withhold|interrupt|suspend|stop) .{0,90}(?:before|prior to|during|while)",
        r"be temporarily (?:discontinued|withheld|interrupted|stopped)",
    ),
    "adjust_dose": _compile_phrases(
        r"(?:adjust|reduc|decreas|lower|increas|halv|doubl|limit|modif|titrat)(?:e|ing|t?ion|ment|ication)?s?"
        r"\b(?: (?!risk|with\b|exposure|concentration|level|effect|plasma|serum|auc|cmax|after|following|when"
        r"|by\b)[\w-]+){0,5} dos(?:e|age|ing)s?\b(?!-)",
        r"dos(?:e|age|ing)s?(?: or \w+)? (?:adjust|reduc|modif|decreas|increase\b|titrat|limit|alteration)",
        r"dos(?:e|age)s?\b.{0,80}\b(?:be (?:\w+ and )?(?:adjust|reduc|decreas|increas|lower|limit|halv"
        r"|doubl|modif|titrat)|need adjust)",
        r"(?:reduced|decreased|higher|larger|smaller|lowest) (?:\w+ )?dos\w+ .{0,60}"
        r"(?:required|needed|necessary|recommended|considered)",
        r"(?:not|to) exceed\b.{0,60}\d|(?:maximum|recommended) (?:\w+ ){0,3}dos(?:e|age)\b[^.]{0,60} is \d",
        r"half (?:of )?the (?:\w+ ){1,2}dose|(?:initiated|started) at (?:the|a) low\w* dos",
        r"(?:administer|take|give|be (?:administered|taken|given)|(?:separat|stagger|interval)\w*) .{0,80}"
        r"\b(?:hours? (?:before|after|apart|prior)|by (?:at least )?\d hours)",
    ),
    "monitor": _compile_phrases(
        r"monitor|observe\b|(?:should|must) be (?:\w+ly )?(?:observed|followed|watched|checked|measured)",
        r"(?:levels?|concentrations?|tests?|time|inr|function|potassium)\b.{0,40}"
        r"(?:should|must) be (?:\w+ly )?(?:assessed|evaluated|determined|performed)",
        r"(?:close|careful) (?:\w+ )?(?:observation|supervision|surveillance)",
        r"(?:watch|check|follow patients|evaluate (?:the )?patients?)\b",
    ),
}
# Prefilter: each of `MANAGEMENT_PATTERNS` requires one of these substrings.
MANAGEMENT_KEYWORDS = {
    CONTRAINDICATED: ["contraindicat"],
    "avoid": [
        *("avoid", "not ", "never", "inadvis", "refrain", "against", "alternat"),
        *("discontinue", "withh", "interrupt", "suspend", "stop"),
    ],
    "adjust_dose": ["dos", "exceed", "hour"],
    "monitor": [
        *("monitor", "should", "must", "observe ", "observation", "supervision", "surveillance"),
        *("watch", "check", "follow p", "evaluate "),
    ],
}
# False positives of `MANAGEMENT_PATTERNS`, which are removed before matching.
NON_ADVICE_PATTERN = _compile_phrases(
    r"(?<=[\[(]) ?see\b[^\])]*|see contraindications?|not contraindicated",
    r"no (?:\w+ ){0,3}(?:adjustments?|reductions?|modifications?|monitoring)\b"
    r"(?: (?:of|in|to) (?:\w+ ){0,3}dos\w+)?",
    r"dos\w+ adjustments? [^.;]{0,60}\b(?:not (?:\w+ )?(?:necessary|needed|required|recommended|warranted))",
    r"(?:not|without) (?:suggest (?:the|a) )?(?:require|need|warrant|necessitate)[^,.;]{0,40}",
    r"(?:can ?not|can't) be avoided|to avoid\b(?<!advised to avoid)(?<!patients to avoid)",
    r"(?:initiation|initiating|starting|during|after|following)[^,.;]{0,30}"
    r"dos\w+ (?:increase|adjustment|titration)s?",
    r"(?:when increasing|or titrating) the dos\w+|dose titration regimen|titration dos\w+",
    r"therapeutic alternatives including",
    r"alternative (?:\w+ ){0,4}contracepti\w+|contraindicated [^.;]{0,30}with certain drugs",
    r"(?:alone|as monotherapy) is not recommended|not (?:recommended|be used) as a substitute",
    r"not (?:be )?(?:admin|mix|combin|giv)[^.;]{0,60} the same (?:\w+ )?(?:infusion|syringe|line|container)",
)
# Without a word of `COMBINATION_PATTERN`, such a prohibition is about patients, and not about two drugs.
POPULATION_PROHIBITION_PATTERN = _compile_phrases(
    r"(?:contraindicated|not recommended|not (?:be )?(?:use|give)\w*)(?: \w+){0,2} (?:in|during|to) "
    r"(?:child|pediatric|infant|neonat|newborn|pregnan|nursing)"
)
PHARMACOKINETIC_PATTERN = _compile_phrases(
    r"auc|c ?max|c ?min|exposure|clearance|half-li[fv]e|bioavailab|absor[bp]|metaboli[sz]|eliminat|excret",
    r"secretion|pharmacokinetic|displac|accumulat|chelat|trough|[↑↓]|(?<=[↑↓])",
    r"(?:plasma|serum|blood) (?!glucose|potassium|creatinine|sugar)(?:[\w-]+ )?level",
    r"(?<!potassium )(?<!glucose )(?:concentrations?|levels)\b",
)
PHARMACODYNAMIC_PATTERN = _compile_phrases(
    r"risk|additive|synerg|potentiat|antagoni[sz][em]|effects?\b(?! o[fn] [\w-]+ on)|effectiveness|efficacy",
    r"toxicit|(?:oto|nephro|hepato|neuro|cardio)toxicity|bleeding|hyp(?:o|er)\w+(?:ia|ion)\b|syndrome",
    r"prolong(?:ation|ed)|reaction|depression|sedation|respons(?:e|iveness)|impair|enhanc|attenuat|blunt",
    r"mask|diminish|cause[sd]?\b|result(?:s|ed)? in|incidence|arrhythmia|bradycardia|seizure",
    r"pharmacodynamic|activity|action\b|blood pressure|serum potassium",
)
NO_EFFECT_PATTERN = _compile_phrases(
    r"(?:no|without(?: any| an?)?|lack of|little(?: or no)?|negligible|minimal|absence of(?: an?)?)"
    r" (?:[\w-]+,? ){0,5}?"
    r"(?:effects?|interactions?|changes?|differences?|impact|influence|alterations?|increase)\b",
    r"(?:not|neither|nor)\b(?: (?!recommend|use|exceed)[\w-]+){0,5}? (?:affect|alter|change|influenc"
    r"|interfer|interact|modif|potentiat|impact|inhibit|induc|displac|increas|decreas|reduc|enhanc|prolong"
    r"|attenuat"
    r"|(?:have|show|reveal|demonstrate|result in|produce|cause) (?:an?y? )?(?:\w+ ){0,3}"
    r"(?:effect|interaction|change|impact))",
    r"un(?:affected|changed|altered)\b|unlikely to|less likely to|↔|no pharmacokinetic|without regard",
    r"not (?:considered |expected |thought )?(?:to be )?(?:clinically|of clinical) "
    r"(?:significan|relevan|meaningful|importan)",
    r"no (?:\w+ ){0,2}adjustments?\b|adjustments? [^.;]{0,60}not (?:necessary|needed|required)",
    r"(?:was|were|has|have) not (?:been )?(?:studied|evaluated|established) ?\.?$",
    r"safely (?:co-?)?(?:administered|used|given)|(?:administered|used|given) safely",
    r"(?:may|can) be (?:used|given|(?:co-?)?administered) (?:in co\w+ion |concomitantly |together )?with ",
)
PROHIBITION_PATTERN = re.compile(
    r"(?i)contraindicat|(?:should|must|do)(?: \w+ly)? (?:not|never)|not (?:be|for) use|not indicated"
    r"|not recommended"
)
# The OTC warnings of 21 CFR 201.326 are precautions, but some labels code them under "Do not use".
OTC_PRECAUTION_PATTERN = re.compile(
    r"(?i)^\W*ask a doctor(?: or pharmacist)? before use"
    r"|blood.thinning (?:drug warfarin|\(anticoagulant\) or steroid)"
    r"|or more alcoholic drinks|other drugs containing (?:an? |prescription or non-?prescription )?nsaid"
)
# Without a prohibition, a sentence with a verb explains a contraindication, and names its consequences.
EXPLANATION_PATTERN = re.compile(
    r"(?i)\b(?:is|are|was|were|been|may|can|could|should|will|includes?d?|occurred|responded|ranged?"
    r"|causes?|monitor|caution)\b"
)
SUBORDINATE_CLAUSE_PATTERN = re.compile(r"(?i)\b(?:who|whom|that|which|when|where|if)\b.*|;.*|\(.*?\)")
COMBINATION_PATTERN = _compile_phrases(
    r"concomitant|concurrent|co-?admin|combin|together|simultaneous|while",
    r"(?:these|such|both) (?:\w+ )?(?:drug|agent|medic|product|inhibitor|inducer|substrate)",
)
STUDY_PATTERN = _compile_phrases(
    r"(?:was|were|been)(?: also| \w+ly)? (?:assessed|evaluated|investigated|examined|conducted)\b"
)
LABORATORY_TEST_PATTERN = _compile_phrases(
    r"artifactual|false(?:ly)?[ -](?:positive|negative|elevated)|this assay"
)
RESULT_PATTERN = re.compile(r"increas|decreas|reduc|higher|lower|result|show|risk")
POPULATION_PATTERN = re.compile(r"patients with|impairment|disease|pregnan|children|high.risk")
MAX_FRAGMENT_WORD_COUNT = 10
CLAUSE_BOUNDARY_PATTERN = re.compile(
    r"[;•■ ](?:(?<=;)(?![^(]*\))|(?<=[•■])|(?:but|however|whereas|although|while(?! \w+ing)|except)\b)"
)


def _normalize_text(text: str) -> str:
    return f" {text.lower()}"


@lru_cache(CACHE_SIZE)
def classify_management(text: str) -> str:
    """Return the most serious management that `text` advises. Caution alone is `unspecified`."""
    text = _normalize_text(text)
    names = [name for name, keywords in MANAGEMENT_KEYWORDS.items() if any(map(text.__contains__, keywords))]
    if not names:
        return UNSPECIFIED
    advice = NON_ADVICE_PATTERN.sub(" ", text)
    if names[0] in PROHIBITIONS and not COMBINATION_PATTERN.search(advice):
        advice = POPULATION_PROHIBITION_PATTERN.sub(" ", advice)
    return next((name for name in names if MANAGEMENT_PATTERNS[name].search(advice)), UNSPECIFIED)


@lru_cache(CACHE_SIZE)
def list_effect_types(text: str) -> tuple[str, ...]:
    """Return the mechanisms whose keywords `text` has: a change in a drug's exposure, or in its effects."""
    text = _normalize_text(text)
    patterns = {"pharmacokinetic": PHARMACOKINETIC_PATTERN, "pharmacodynamic": PHARMACODYNAMIC_PATTERN}
    return tuple(name for name, pattern in patterns.items() if pattern.search(text))


@lru_cache(CACHE_SIZE)
def is_without_effect(text: str) -> bool:
    """Return whether `text` reports no effect, and gives no advice."""
    return classify_management(text) == UNSPECIFIED and bool(NO_EFFECT_PATTERN.search(_normalize_text(text)))


@lru_cache(CACHE_SIZE)
def is_combination_advice(text: str) -> bool:
    """Return whether the advice of `text`, which names no other drug, is about the preceding combination."""
    if classify_management(text) not in PROHIBITIONS or COMBINATION_PATTERN.search(_normalize_text(text)):
        return True
    return text.count(" ") < MAX_FRAGMENT_WORD_COUNT and not POPULATION_PATTERN.search(text.lower())


@lru_cache(CACHE_SIZE)
def is_study_design(text: str) -> bool:
    """Return whether `text` says that an interaction was studied, and gives neither a result nor advice."""
    return (
        classify_management(text) == UNSPECIFIED
        and bool(STUDY_PATTERN.search(_normalize_text(text)))
        and not RESULT_PATTERN.search(text.lower())
    )


@lru_cache(CACHE_SIZE)
def is_test_interference(text: str) -> bool:
    """Return whether `text` is about an error in the result of a laboratory test."""
    return bool(LABORATORY_TEST_PATTERN.search(_normalize_text(text)))


@lru_cache(CACHE_SIZE)
def is_contraindication(text: str) -> bool:
    """Return whether `text`, a sentence under Contraindications, states one and does not only explain."""
    if re.search(r"(?i)\b(?:not|no(?: known)?) (?:an? )?contraindicat", text):
        return False
    return bool(
        PROHIBITION_PATTERN.search(NON_ADVICE_PATTERN.sub(" ", _normalize_text(text)))
    ) or not EXPLANATION_PATTERN.search(SUBORDINATE_CLAUSE_PATTERN.sub("", text))


def is_otc_precaution(text: str) -> bool:
    """Return whether `text` has the wording of a standard OTC precaution, and no prohibition."""
    return bool(OTC_PRECAUTION_PATTERN.search(text)) and not PROHIBITION_PATTERN.search(text)


@lru_cache(CACHE_SIZE)
def _find_clause_boundaries(text: str) -> list[int]:
    return [match.start() for match in CLAUSE_BOUNDARY_PATTERN.finditer(text)]


def get_clause(text: str, offset: int) -> str:
    """Return the clause of `text` that contains the character at `offset`."""
    boundaries = _find_clause_boundaries(text)
    start = max((index for index in boundaries if index <= offset), default=0)
    return text[start : min((index for index in boundaries if index > offset), default=None)]
