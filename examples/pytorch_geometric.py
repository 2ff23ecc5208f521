"""Train a relational graph network (R-GCN) from PyTorch Geometric, and evaluate it as `pipeline` would.

python examples/pytorch_geometric.py prfreq
"""

import argparse

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from pipeline import api

# PyTorch Geometric 2.8 calls this function on import, and torch 2.16 has removed it.
if not hasattr(torch.jit, "script"):
    torch.jit.script = lambda function: function

from torch_geometric.data import Data
from torch_geometric.nn import RGCNConv

DIMENSION = 64
QUERY_BATCH_SIZE = 4096
EDGE_DROPOUT = 0.3


def encode_triples(dataset: api.Dataset, triples: pd.DataFrame) -> tuple[Tensor, Tensor, Tensor]:
    """Return the head, relation and tail ids of `triples`. A node id is a row of the table `entities`."""
    entities = dataset.tables["entities"]
    # In a bipartite dataset, a head and a tail of the same name are two nodes.
    head_ids, tail_ids = (
        triples[side].map(
            {name: index for index, name in entities["name"][entities["side"] != other_side].items()}
        )
        for side, other_side in (("head", "tail"), ("tail", "head"))
    )
    relation_ids = list_relations(dataset).get_indexer(triples["relation"])
    return torch.tensor(head_ids.to_numpy()), torch.tensor(relation_ids), torch.tensor(tail_ids.to_numpy())


def list_relations(dataset: api.Dataset) -> pd.Index:
    return pd.Index(dataset.concat_triples(*dataset.triple_tables)["relation"].unique())


def build_graph(dataset: api.Dataset) -> Data:
    """Return the training graph. Relation `r` has the edge type `2r`, and its inverse has `2r + 1`."""
    head_ids, relation_ids, tail_ids = encode_triples(dataset, dataset.concat_triples("train", "given"))
    return Data(
        edge_index=torch.stack([torch.cat([head_ids, tail_ids]), torch.cat([tail_ids, head_ids])]),
        edge_type=torch.cat([2 * relation_ids, 2 * relation_ids + 1]),
        num_nodes=len(dataset.tables["entities"]),
    )


class RelationalGraphNetwork(torch.nn.Module):
    """One R-GCN layer encodes the nodes, and DistMult scores the edges."""

    def __init__(self, node_count: int, edge_type_count: int) -> None:
        super().__init__()
        self.node_vectors = torch.nn.Parameter(0.1 * torch.randn(node_count, DIMENSION))
        self.edge_type_vectors = torch.nn.Parameter(torch.ones(edge_type_count, DIMENSION))
        self.convolution = RGCNConv(DIMENSION, DIMENSION, edge_type_count)

    def forward(self, edge_index: Tensor, edge_type: Tensor) -> Tensor:
        return self.convolution(self.node_vectors, edge_index, edge_type)


def train_network(graph: Data, edge_type_count: int, step_count: int) -> RelationalGraphNetwork:
    """Train for `step_count` steps. Each hides some edges from the encoder, and predicts their end nodes."""
    network = RelationalGraphNetwork(graph.num_nodes, edge_type_count)
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
    for _ in range(step_count):
        # An edge and its inverse are hidden together, since either would reveal the other.
        is_hidden = (torch.rand(graph.num_edges // 2) < EDGE_DROPOUT).repeat(2)
        encodings = network(graph.edge_index[:, ~is_hidden], graph.edge_type[~is_hidden])
        edge_ids = torch.where(is_hidden)[0][torch.randperm(int(is_hidden.sum()))[:QUERY_BATCH_SIZE]]
        start_ids, end_ids = graph.edge_index[:, edge_ids]
        queries = encodings[start_ids] * network.edge_type_vectors[graph.edge_type[edge_ids]]
        optimizer.zero_grad()
        cross_entropy(queries @ encodings.T, end_ids).backward()
        optimizer.step()
    return network


def run_example() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="A directory, or a name in data/datasets.")
    parser.add_argument("--steps", type=int, default=200, help="The number of training steps.")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    dataset = api.open_dataset(arguments.dataset)
    graph = build_graph(dataset)
    network = train_network(graph, 2 * len(list_relations(dataset)), arguments.steps).requires_grad_(False)
    encodings = network(graph.edge_index, graph.edge_type)

    def score_triples(triples: pd.DataFrame) -> Tensor:
        head_ids, relation_ids, tail_ids = encode_triples(dataset, triples)
        edge_types = 2 * relation_ids + torch.tensor((triples["side"] == "head").to_numpy())
        return (encodings[head_ids] * network.edge_type_vectors[edge_types] * encodings[tail_ids]).sum(dim=1)

    metrics = api.evaluate_scores(dataset, score_triples)
    mrr, baseline_mrr = metrics["filtered"]["mrr"], metrics["baseline"]["filtered"]["mrr"]
    print(
        f"Filtered MRR{' on invented data' * dataset.invented}: R-GCN {mrr:.3f}, frequency {baseline_mrr:.3f}"
    )


if __name__ == "__main__":
    run_example()
