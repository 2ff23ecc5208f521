"""The tokens of a name, and the default settings of `ntn`."""

import numpy as np
import pytest
import torch

from models.embedding.encoders.words import MeanWordEncoder, WordEncoderSettings
from tests.models.graphs import build_clustered_dataset, build_model, encode_splits


def encode_names(seen_names, unseen_names, **settings):
    """Return an untrained encoder in evaluation mode, and its vector of each name."""
    names = seen_names + unseen_names
    is_seen = [name in seen_names for name in names]
    encoder = MeanWordEncoder(names, is_seen, WordEncoderSettings(dim=2, **settings)).eval()
    return encoder, encoder(torch.arange(len(names)))


def test_unseen_word_is_encoded_by_its_seen_affixes():
    encoder, vectors = encode_names(["losartan"], ["valsartan", "quinine"], affix_length=4)
    _, _, short_suffix, _, long_suffix, unseen_vector = encoder.weight  # losartan, los-, -tan, losa-, -rtan
    torch.testing.assert_close(vectors[1], (short_suffix + long_suffix) / 2)
    torch.testing.assert_close(vectors[2], unseen_vector)


@pytest.mark.parametrize("entity_vectors", [False, True])
def test_entity_vectors_distinguish_names_with_equal_words(entity_vectors):
    _, vectors = encode_names(["__bank_1", "__bank_2"], [], entity_vectors=entity_vectors)
    assert torch.equal(*vectors) != entity_vectors


def test_frozen_copy_is_stored_and_not_learned():
    settings = {"affix_length": 0, "word_vectors": "vectors.txt", "frozen_weight": 2}
    encoder, _ = encode_names(["water"], [], **settings)
    encoder.load_word_vectors(lambda words, dim: {"water": np.array([3.0, 4.0])})
    for weight in encoder.parameters():
        torch.nn.init.zeros_(weight)
    restored_encoder, _ = encode_names(["water"], [], **settings)
    restored_encoder.load_state_dict(encoder.state_dict())
    torch.testing.assert_close(restored_encoder(torch.tensor([0])), torch.tensor([[1.2, 1.6]]))


def test_default_loss_depends_on_graph_and_selects_other_defaults():
    graph = encode_splits(build_clustered_dataset(bipartite=False))[0]
    bipartite_settings = build_model("ntn").settings
    assert (bipartite_settings.loss, bipartite_settings.negatives) == ("softmax", 1024)
    assert type(bipartite_settings)().resolve_defaults(graph).loss == "logistic"
    assert build_model("ntn", loss="logistic").settings.negatives == 32


def test_recipe_encodes_words_only():
    settings = build_model("ntn", "sahoo").settings
    assert (settings.affix_length, settings.entity_vectors, settings.frozen_weight) == (0, False, 0)
