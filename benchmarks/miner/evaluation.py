"""Compare scored tails with the annotated strings of their labels."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import pandas as pd

from benchmarks.miner.annotations import AnnotatedLabel

SCORE_THRESHOLDS = (0.5, 0.9)
SCORE_BIN_EDGES = (0.2, 0.5, 0.7, 0.85, 0.95, 1.001)


def check_tails(triples: pd.DataFrame, labels: Sequence[AnnotatedLabel]) -> pd.DataFrame:
    """Return the `score` of each distinct tail of `labels` in `triples`, and whether it `is_correct`."""
    expected_pairs = {(label.set_id, tail) for label in labels for tail in label.expected_tails}
    rows = triples[triples["set_id"].isin([label.set_id for label in labels])]
    scores = rows["score"].groupby([rows["set_id"], rows["tail"].str.lower()]).max()
    return pd.DataFrame({"score": scores, "is_correct": [pair in expected_pairs for pair in scores.index]})


def format_scores(triples: pd.DataFrame, labels: Sequence[AnnotatedLabel]) -> Iterator[str]:
    """Yield the micro-averaged precision, recall and F1 on `labels`, then the precision in each score bin."""
    tails, expected_count = check_tails(triples, labels), sum(len(label.expected_tails) for label in labels)
    for threshold in SCORE_THRESHOLDS:
        is_correct = tails["is_correct"][tails["score"] >= threshold]
        correct_count = is_correct.sum()
        yield (
            f"  score >= {threshold}: precision {correct_count / max(len(is_correct), 1):.1%}, "
            f"recall {correct_count / expected_count:.1%}, "
            f"F1 {2 * correct_count / (len(is_correct) + expected_count):.1%}"
        )
    for lower_bound, upper_bound in pairwise(SCORE_BIN_EDGES):
        is_correct = tails["is_correct"][tails["score"].between(lower_bound, upper_bound, inclusive="left")]
        precision = is_correct.sum() / max(len(is_correct), 1)
        yield f"  score {lower_bound} to {upper_bound:.2f}: {precision:.0%} of {len(is_correct):,} correct"
