"""The batches of an epoch cover each query once."""

import numpy as np
import pytest
import torch

from models.embedding.complex import ComplEx, ComplExSettings
from models.training.batches import SoftmaxBatcher
from tests.models.graphs import build_clustered_dataset, encode_splits


@pytest.mark.parametrize("negative_count", [3, 1000])
@pytest.mark.parametrize("bipartite", [True, False])
def test_batches_contain_each_query_once_with_its_weight(bipartite, negative_count):
    graph = encode_splits(build_clustered_dataset(bipartite))[0]
    model = ComplEx(graph, ComplExSettings(dim=2, batch_size=7, negatives=negative_count))
    queries = graph.build_queries(graph.facts)
    fact_count = len(queries) // 2
    batcher = SoftmaxBatcher(model, model.settings, queries, np.arange(len(queries)), fact_count)
    batches, actual_queries, actual_facts = batcher.sample_batches(), [], []
    for batch in batches:
        row_indices, column_indices = batch.targets.T
        anchor_indices, directions = batch.rows[row_indices].T
        columns = [batch.weights, batch.anchors[anchor_indices], directions, batch.candidates[column_indices]]
        actual_queries += torch.column_stack(columns).tolist()
        actual_facts += [
            [batch.anchors[anchor_index].item(), direction, batch.candidates[column_index].item()]
            for anchor_index, direction, column_index in batch.facts.tolist()
        ]
        assert len(batch.rows) <= 7
        assert len(set(batch.anchors.tolist())) == len(batch.anchors)
        assert len(set(batch.candidates.tolist())) == len(batch.candidates)
        assert len(batch.candidates) >= min(negative_count, graph.seen_tail_count)
    assert len(batches) == batcher.batch_count
    assert sorted(actual_queries) == [[index, *query] for index, query in enumerate(queries.tolist())]
    assert sorted(actual_facts) == sorted(queries[:fact_count].tolist())
