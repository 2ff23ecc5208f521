from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.baselines import EaseBaseline, FormulationLookup, LabelerLookup, build_incidence_tensor
from benchmarks.formulations import list_unanimous_triples
from models.core.graph import Graph

RELATION_NAMES = ["active", "form", "inactive"]
TAIL_NAMES = ["aspirin", "caffeine", "tablet", "cream", "starch", "talc", "silica", "water", "wax"]
TRAINING_FORMULATIONS = [
    ("aspirin", "tablet", "starch"),
    ("caffeine", "tablet", "talc"),
    ("caffeine", "tablet", "talc", "silica"),
    *[("aspirin", "cream", "water")] * 3,
    ("caffeine", "cream", "wax"),
]


@pytest.fixture
def formulation_graph():
    """Return a graph with `TRAINING_FORMULATIONS` as training heads, and one held-out aspirin tablet."""
    head_count = len(TRAINING_FORMULATIONS)
    facts = [
        (head, min(tail_index, 2), TAIL_NAMES.index(tail))
        for head, tails in enumerate(TRAINING_FORMULATIONS)
        for tail_index, tail in enumerate(tails)
    ]
    return Graph(
        heads=[str(head) for head in range(head_count + 1)],
        relations=RELATION_NAMES,
        tails=TAIL_NAMES,
        facts=np.array(sorted(facts)),
        bipartite=True,
        seen_head_count=head_count,
        seen_tail_count=len(TAIL_NAMES),
        candidate_count=len(TAIL_NAMES),
        base_relation_count=len(RELATION_NAMES),
        family_ids=np.arange(head_count),
        given_facts=np.array([(head_count, 0, 0), (head_count, 1, 2)]),
    )


def test_lookup_backs_off_from_actives_to_form_to_all_formulations(formulation_graph):
    scores = FormulationLookup(formulation_graph).score_candidates(
        torch.tensor([7]), torch.tensor([2]), torch.arange(9)
    )
    ranking = [TAIL_NAMES[index] for index in scores[0].argsort(descending=True)]
    assert ranking[:5] == ["starch", "talc", "silica", "water", "wax"]


def test_labeler_lookup_prefers_formulations_of_same_labeler(formulation_graph):
    labeler_facts = np.array([(head, 3, len(TAIL_NAMES)) for head in (6, 7)])
    graph = replace(
        formulation_graph,
        relations=[*RELATION_NAMES, "labeler"],
        tails=[*TAIL_NAMES, "Acme"],
        facts=np.concatenate([formulation_graph.facts, labeler_facts[:1]]),
        given_facts=np.array([(7, 1, TAIL_NAMES.index("cream")), labeler_facts[1]]),
    )
    top_tails = [
        TAIL_NAMES[
            lookup(graph).score_candidates(torch.tensor([7]), torch.tensor([2]), torch.arange(9)).argmax()
        ]
        for lookup in (FormulationLookup, LabelerLookup)
    ]
    assert top_tails == ["water", "wax"]


def test_unanimous_inactives_need_three_families(formulation_graph):
    graph = replace(formulation_graph, given_facts=np.array([(7, 0, 0), (7, 1, TAIL_NAMES.index("cream"))]))
    assert list_unanimous_triples(graph, np.array([7])).tolist() == [[7, 2, TAIL_NAMES.index("water")]]
    assert not len(list_unanimous_triples(replace(graph, family_ids=np.arange(7) // 2), np.array([7])))


def test_ease_equals_ridge_regression_on_the_other_pairs(formulation_graph):
    talc_id = TAIL_NAMES.index("talc")
    features = build_incidence_tensor(formulation_graph).flatten(1).numpy().astype(float)
    target = features[:, 2 * len(TAIL_NAMES) + talc_id].copy()
    features[:, 2 * len(TAIL_NAMES) + talc_id] = 0
    weights = np.linalg.solve(features.T @ features + 3 * np.eye(features.shape[1]), features.T @ target)

    model = EaseBaseline(formulation_graph, ridge=3)
    scores = model.score_candidates(torch.arange(8), torch.full([8], 2), torch.tensor([talc_id]))
    np.testing.assert_allclose(scores[:, 0], features @ weights, atol=1e-5)
