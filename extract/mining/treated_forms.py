"""Find the side effects that are forms of a treated condition, as status epilepticus is of epilepsy."""

from collections import defaultdict
from functools import cache

import numpy as np
import pandas as pd

from extract.mining.hpo import load_ontology
from extract.mining.words import WORD_CLASSES, compute_key, get_listed_class

PAIN_ID = "HP:0012531"  # an analgesic can cause pain of another kind


def find_treated_forms(mentions: pd.DataFrame, is_indication: np.ndarray) -> np.ndarray:
    """Return whether each of `mentions` is a form of one in its label for which `is_indication` is true.

    Mentions in a boxed warning are excluded: it is about the drug's effects, not a trial's events.
    """
    label_indices, set_ids = mentions["set_id"].factorize()
    term_indices, term_ids = mentions["nearest_hpo_id"].factorize()
    is_form = np.zeros((len(term_ids) + 1, len(set_ids)), bool)  # the last row is for mentions without a term
    for term_index in np.setdiff1d(term_indices[is_indication], -1):
        form_indices = np.flatnonzero(pd.Index(term_ids).isin(_find_forms(term_ids[term_index])))
        is_form[np.ix_(form_indices, label_indices[is_indication & (term_indices == term_index)])] = True
    return is_form[term_indices, label_indices] & (mentions["section_type"] != "boxed").to_numpy()


@cache
def _find_forms(term_id: str) -> set[str]:
    """Return the terms below `term_id` with a spelling that ends with its name, and none with a body part.

    Status epilepticus is a "Prolonged seizure", but Pulmonary edema is distinct from Edema.
    """
    ontology, form_ids = load_ontology(), set()
    suffix = f" {compute_key(ontology.names[term_id])}"
    for descendant_id in ontology.find_descendants(term_id) if term_id != PAIN_ID else ():
        keys = [key for key in map(compute_key, _load_spellings()[descendant_id]) if key.endswith(suffix)]
        if keys and WORD_CLASSES["body"] not in map(get_listed_class, " ".join(keys).split()):
            form_ids.add(descendant_id)
    return form_ids


@cache
def _load_spellings() -> dict[str, list[str]]:
    ontology, spellings = load_ontology(), defaultdict(list)
    for term_id, text, *_ in (*ontology.names.items(), *ontology.synonyms):
        spellings[term_id].append(text)
    return spellings
