"""Small datasets and models for tests."""

import numpy as np
import torch

from models.registry import load_model_class
from pipeline.contract import build_clustered_dataset, build_dataset
from pipeline.datasets.encoding import encode_dataset
from pipeline.stages.train import resolve_model_settings


def build_random_dataset(seed, bipartite, entity_count=12):
    rng = np.random.default_rng(seed)
    ids = np.unique(rng.integers([entity_count, 3, entity_count], size=(80, 3)), axis=0)
    rows = [(f"e{head}", f"r{relation}", f"e{tail}") for head, relation, tail in rng.permutation(ids)]
    return build_dataset({"valid": rows[:8], "test": rows[8:24], "train": rows[24:]}, bipartite)


def encode_splits(dataset):
    """Return the graph, the validation split and the test split of `dataset`."""
    encoded_dataset = encode_dataset(dataset)
    return encoded_dataset.graph, encoded_dataset.splits["valid"], encoded_dataset.splits["test"]


def build_model(name, recipe=None, **settings):
    """Return an untrained model on the clustered dataset, in evaluation mode."""
    torch.manual_seed(0)
    graph = encode_dataset(build_clustered_dataset()).graph
    return load_model_class(name)(graph, resolve_model_settings(name, recipe, settings)).eval()
