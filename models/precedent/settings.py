"""The settings of `precedent`."""

from typing import Any

import numpy as np
from pydantic import Field

from models.core.graph import Graph
from models.core.settings import GradientSettings, override_default

KNOWN_FACT_LOGIT = 30.0
UNSEEN_FACT_LOGIT = -90.0
TRAINING_SHORTLIST_SIZE = 96  # later candidates are rarely true, and the network generalises to them
LARGE_GRAPH_HEAD_COUNT = 4000
# The default number of epochs, by the number of training heads. Other head counts are interpolated.
EPOCHS_BY_HEAD_COUNT = {300: 20, 600: 30}
INDUCTIVE_EPOCHS_BY_HEAD_COUNT = {150: 12, 300: 24}
LARGE_GRAPH_EPOCHS_BY_HEAD_COUNT = {LARGE_GRAPH_HEAD_COUNT: 15, 8000: 4}
LARGE_INDUCTIVE_EPOCH_COUNT = 10


class PrecedentSettings(GradientSettings):
    dim: int = override_default(GradientSettings, "dim", 96)
    epochs: int = override_default(GradientSettings, "epochs", 30)
    learning_rate: float = override_default(GradientSettings, "learning_rate", 0.01)
    batch_size: int = override_default(GradientSettings, "batch_size", 32)
    neighbours: int = Field(64, ge=0, le=1024, description="Number of nearest training heads")
    shortlist: int = Field(
        192,
        ge=1,
        le=4096,
        description="Facts that the network scores for each head; 96 on formulations or a large graph",
    )
    use_name: bool = Field(True, description="Use the head's name as an input")
    use_facts: bool = Field(True, description="Use the head's other facts as an input")

    def get_graph_defaults(self, graph: Graph) -> dict[str, Any]:
        is_inductive = graph.target_relation_id is not None
        defaults: dict[str, Any] = {"shortlist": TRAINING_SHORTLIST_SIZE}
        if is_large_graph(graph):
            if is_inductive:
                defaults |= {"epochs": LARGE_INDUCTIVE_EPOCH_COUNT, "batch_size": 16}
            else:
                epochs = interpolate_epochs(graph, LARGE_GRAPH_EPOCHS_BY_HEAD_COUNT)
                defaults |= {"epochs": epochs, "dim": 64, "learning_rate": 0.02}
            # Few heads repeat, so the network does not overfit, and only the last epoch is validated.
            return defaults | {"validate_every": defaults["epochs"]}
        if is_inductive:
            return defaults | {"epochs": interpolate_epochs(graph, INDUCTIVE_EPOCHS_BY_HEAD_COUNT)}
        # A validation costs about two epochs, so a short schedule does not validate more often.
        return {
            "epochs": interpolate_epochs(graph, EPOCHS_BY_HEAD_COUNT),
            "validate_every": self.validate_every,
        }


def is_large_graph(graph: Graph) -> bool:
    return graph.seen_head_count > LARGE_GRAPH_HEAD_COUNT


def count_passes(graph: Graph) -> int:
    """Return the passes over an epoch's examples. In a large `graph` their features cost more than a pass."""
    return 2 if is_large_graph(graph) else 1


def interpolate_epochs(graph: Graph, epochs_by_head_count: dict[int, int]) -> int:
    head_counts, epoch_counts = zip(*epochs_by_head_count.items(), strict=True)
    return round(np.interp(graph.seen_head_count, head_counts, epoch_counts))
