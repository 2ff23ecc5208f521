"""Detect conditions that make a metric unreliable: overlapping splits and small samples."""

import numpy as np

from models.core.arrays import IdArray, find_indices
from models.core.graph import Graph

# With 100 queries, the 95% interval of Hits@k has a half-width of up to 0.1.
MIN_QUERY_COUNT = 100
MIN_HEAD_COUNT = 20


def count_overlap(graph: Graph, triples: IdArray, other_triples: IdArray) -> int:
    """Return how many of `triples` are also in `other_triples`."""
    return int(
        (find_indices(np.sort(graph.compute_keys(other_triples)), graph.compute_keys(triples)) >= 0).sum()
    )


def list_caveats(graph: Graph, triples: IdArray, split: str, query_count: int) -> list[str]:
    """Return the caveats of a metric computed from `query_count` queries on the `triples` of `split`."""
    caveats = []
    if overlap_count := count_overlap(graph, triples, graph.known_facts):
        caveats.append(f"{overlap_count:,} of {len(triples):,} {split} triples are also in training")
    head_count = len(np.unique(triples[:, 0]))
    if query_count < MIN_QUERY_COUNT or head_count < MIN_HEAD_COUNT:
        caveats.append(
            f"only {query_count:,} {'query' if query_count == 1 else 'queries'} about {head_count:,} "
            f"head{'s' * (head_count != 1)}, too few for a reliable figure"
        )
    return caveats
