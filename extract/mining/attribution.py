"""Attribute each mention to the label's products: not to a trial's other arm, nor to a sibling product."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from extract.mining.corpus import iterate_rows
from extract.mining.frequencies.arms import NAME_WORD_PATTERN, DrugNames
from extract.mining.mentions import SIDE_EFFECT_RELATION
from extract.mining.vocabulary import ConditionVocabulary
from extract.mining.words import compute_key

ARM_PREFIX_REGEX = (
    r"\b(?i:(?:received|receiving|treated with|taking|took|given|(?:randomi[sz]ed|assigned) to"
    r"|(?:patients|subjects) on|(?:reactions?|events?|occurred|reported|seen|observed)(?: only)? (?:with|on))"
    r" (?:the |an? )?(?:active )?)"
)
ARM_SUFFIX_REGEX = r"[ -](?:treated|recipients?|(?:treatment )?(?:groups?|arms?))\b"
CONTROL_REGEX = r"(?i:placebo|vehicle|sham|comparator|control)"
# A name in capitals is a brand, which in a generic drug's label is the reference product.
GENERIC_NAME_REGEX = (
    r"[A-Za-z][a-z]{2,}"
    r"(?:in|ine|ol|ole|ide|one|ate|[tpr]an|[rn]il|mab|nib|vir|[pl]am|fen|nac|xib|xen|[xr]el|ium|tron)"
)
NON_DRUG_WORDS = frozenset(
    {"baseline", "routine", "vaccine", "medicine", "within", "certain", "moderate", "alone"}
)
ARM_NAME_REGEX = f"(?:{CONTROL_REGEX}|{GENERIC_NAME_REGEX})"
OTHER_ARM_REGEX = (
    rf"{ARM_PREFIX_REGEX}{ARM_NAME_REGEX}\b|{ARM_NAME_REGEX}{ARM_SUFFIX_REGEX}|lacebo (?:patient|subject)"
)
ARM_PATTERN = re.compile(
    rf"{ARM_PREFIX_REGEX}(\w+)\b(?!-)|\b(\w+)(?={ARM_SUFFIX_REGEX}|(?<=lacebo) (?:patient|subject))"
)
# A clause with such a word also describes the label's drug, even if it does not name it.
COMPARISON_PATTERN = re.compile(
    r"(?i)\b(?:than|compar(?:ed|able|ison)|versus|vs|similar|relative|respectively|both|either|also|mg"
    r"|exceed\w*|twice|concomitant\w*|concurrent\w*|combin\w+|co-?admin\w+|plus|together|add\w*"
    r"|(?:this|the|study) (?:drug|product))\b"
)
# "none of the patients who received Zorbex", with the drug's name
ZERO_COUNT_PATTERN = re.compile(
    r"(?i)(?:\b(?:compared (?:with|to)|versus|vs\.?) )?"
    r"(?:\b(?:none|no|not|zero|neither)\b|(?<![\d.,])0(?![.,]?\d))(?: ?%)?(?: [\w-]+){1,8}"
)
CLAUSE_SEPARATOR_PATTERN = re.compile(r"(?i);|\b(?:whereas|while)\b")

type LabelProducts = Mapping[str, DrugNames]


def drop_drug_names(
    mentions: pd.DataFrame, products: Mapping[str, LabelProducts], vocabulary: ConditionVocabulary
) -> pd.DataFrame:
    """Drop the mentions that are a name of their label's drug, unless that is also a condition's."""
    name_pairs = {
        (set_id, compute_key(name))
        for set_id, label_products in products.items()
        for product in label_products.values()
        for name in product.brands | product.actives
        if compute_key(name) not in vocabulary
    }
    return mentions[~pd.MultiIndex.from_frame(mentions[["set_id", "key"]]).isin(name_pairs)]


def drop_other_arms(mentions: pd.DataFrame, products: Mapping[str, LabelProducts]) -> pd.DataFrame:
    """Drop the side effects that a sentence reports only for a placebo or a comparator."""
    sentences = pa.array(mentions["evidence"].cat.categories.tolist(), pa.string())
    # Arrow's regular expressions are much faster than Python's, and rule out most sentences.
    arm_sentences = sentences.filter(pc.match_substring_regex(sentences, OTHER_ARM_REGEX)).to_pylist()
    candidates = mentions[
        mentions["evidence"].isin(arm_sentences) & (mentions["relation"] == SIDE_EFFECT_RELATION)
    ]
    tails_by_sentence: dict[tuple[str, str, str], dict[int, str]] = defaultdict(dict)
    for index, tail, *sentence_key in candidates[["tail", "set_id", "section_type", "evidence"]].itertuples():
        tails_by_sentence[tuple(sentence_key)][index] = tail
    dropped_indices = []
    for (set_id, section_type, text), tails in tails_by_sentence.items():
        drug_names = frozenset(products[set_id].values())
        other_tails = _find_other_arm_tails(text, frozenset(tails.values()), drug_names, section_type)
        dropped_indices += [index for index, tail in tails.items() if tail in other_tails]
    return mentions.drop(dropped_indices)


def assign_heads(
    mentions: pd.DataFrame, products: Mapping[str, LabelProducts], sections: pa.Table
) -> pd.DataFrame:
    """Return a row, with `head`, for each of `mentions` and each product that its text may be about."""
    heads = pd.DataFrame(
        [(set_id, name) for set_id in mentions["set_id"].unique() for name in products[set_id]],
        columns=["set_id", "head"],
    ).astype({"set_id": mentions["set_id"].dtype, "head": "category"})
    rows = mentions.merge(heads, on="set_id")
    set_ids = [set_id for set_id, label_products in products.items() if len(set(label_products.values())) > 1]
    dropped_indices: list[int] = []
    for set_id, label_rows in rows[rows["set_id"].isin(set_ids)].groupby("set_id"):
        passages = sections.filter(pc.field("set_id") == set_id)
        dropped_indices += _find_sibling_rows(label_rows, products[str(set_id)], passages)
    return rows.drop(dropped_indices)


@lru_cache(maxsize=1 << 12)
def _find_other_arm_tails(
    text: str, tails: frozenset[str], drug_names: frozenset[DrugNames], section_type: str
) -> set[str]:
    """Return those of `tails` that `text` names only in clauses about another arm."""
    clauses = CLAUSE_SEPARATOR_PATTERN.split(text)
    tails_by_clause = [
        {tail for tail in tails if all(word in clause for word in tail.split())} for clause in clauses
    ]
    if not all(tails_by_clause):  # a clause with no tail continues another
        clauses, tails_by_clause = [text], [set(tails)]
    other_tails, retained_tails = set[str](), set[str]()
    for clause, clause_tails in zip(clauses, tails_by_clause, strict=True):
        is_other_arm = _is_other_arm(clause, drug_names, section_type)
        (other_tails if is_other_arm else retained_tails).update(clause_tails)
    return other_tails - retained_tails


def _is_other_arm(clause: str, drug_names: Collection[DrugNames], section_type: str) -> bool:
    clause = ZERO_COUNT_PATTERN.sub("", clause)
    # A stem also matches a prodrug or an isomer: enalapril for enalaprilat, omeprazole for esomeprazole.
    names = [name for product in drug_names for name in product.brands | product.actives]
    stems = [stem for name in names for stem in (name[:7], name[-10:])]
    if COMPARISON_PATTERN.search(clause) or any(stem in clause.lower() for stem in stems):
        return False
    # In a warning, another drug is a member of the class or an interaction.
    may_name_comparator = section_type == "adverse" and all(product.actives for product in drug_names)
    arms = [match[1] or match[2] for match in ARM_PATTERN.finditer(clause)]
    name_regex = ARM_NAME_REGEX if may_name_comparator else CONTROL_REGEX
    return bool(arms) and all(
        re.fullmatch(name_regex, arm) and arm.lower() not in NON_DRUG_WORDS for arm in arms
    )


def _find_sibling_rows(rows: pd.DataFrame, products: LabelProducts, passages: pa.Table) -> Iterator[int]:
    """Yield the index of each of one label's `rows` whose text is about products other than its head."""
    drug_names = frozenset(products.values())
    passage_subjects = dict(_find_passage_subjects(passages, drug_names))
    subjects = [
        _find_named_products(evidence, drug_names) or passage_subjects[position]
        for evidence, position in zip(rows["evidence"], rows["position"], strict=True)
    ]
    described_brands = {
        (relation, names.brands)
        for relation, named_products in zip(rows["relation"], subjects, strict=True)
        for names in named_products
    }
    for (index, head, relation), named_products in zip(
        rows[["head", "relation"]].itertuples(), subjects, strict=True
    ):
        product = products[head]
        # Text about a product's actives applies to it, unless the label describes each brand separately.
        is_separate = bool(product.brands) and (relation, product.brands) in described_brands
        if (
            named_products
            and product not in named_products
            and not any(
                names.actives <= product.actives and not (is_separate and names.brands)
                for names in named_products
            )
        ):
            yield index


def _find_passage_subjects(
    passages: pa.Table, drug_names: frozenset[DrugNames]
) -> Iterator[tuple[int, frozenset[DrugNames]]]:
    """Yield each position with the products named by its passage, else its introduction, else its titles."""
    introduction, previous_section, is_introduction_ended = "", None, False
    columns = ["position", "section", "kind", "text", "title", "parent_titles"]
    for position, section, kind, text, *titles in iterate_rows(passages.select(columns)):
        if section != previous_section or (kind == "paragraph" and is_introduction_ended):
            introduction, previous_section = "", section
        named_products = (
            _find_named_products(scope or "", drug_names) for scope in (text, introduction, *titles)
        )
        yield position, next(filter(None, named_products), frozenset())
        is_introduction_ended = kind != "paragraph" or text.endswith(".")
        if kind in ("paragraph", "caption"):
            introduction = text


@lru_cache(maxsize=1 << 12)
def _find_named_products(text: str, drug_names: frozenset[DrugNames]) -> frozenset[DrugNames]:
    """Return the products whose brand `text` names or, if none, those of which it names an active."""
    words = set(NAME_WORD_PATTERN.findall(text.lower()))
    return frozenset(names for names in drug_names if names.brands & words) or frozenset(
        names for names in drug_names if names.actives & words
    )
