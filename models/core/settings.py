"""Settings that several models share. Model-specific settings are in the model's module."""

from copy import copy
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from models.core.graph import Graph

LARGE_GRAPH_TRIPLE_COUNT = 60_000
# Below this many training triples, the epochs of a large graph are scaled up to a constant step count.
REFERENCE_TRIPLE_COUNT = 140_000


def override_default(parent_class: type[BaseModel], name: str, value: object) -> Any:
    """Return the field `name` of `parent_class` with the default `value`. Other attributes are copied."""
    parent_field = parent_class.model_fields[name]
    field: Any = Field(value, description=parent_field.description)
    field.metadata = copy(parent_field.metadata)
    return field


class ModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    seed: int = Field(0, ge=0, lt=2**63, description="Seed of all random number generators")

    def get_graph_defaults(self, graph: Graph) -> dict[str, Any]:
        """Return the defaults that replace those of the fields when training on `graph`."""
        return {}

    def resolve_defaults(self, graph: Graph) -> Self:
        """Return a copy with every field set. One that was not set gets its default for `graph`."""
        settings = self._replace_defaults(self.get_graph_defaults(graph))
        return settings._replace_defaults(dict(settings) | settings._get_dependent_defaults())

    def _get_dependent_defaults(self) -> dict[str, Any]:
        """Return the defaults that depend on other settings."""
        return {}

    def _replace_defaults(self, defaults: dict[str, Any]) -> Self:
        return self.model_copy(update={key: defaults[key] for key in defaults.keys() - self.model_fields_set})


class GradientSettings(ModelSettings):
    dim: int = Field(256, ge=1, le=16384, description="Dimension of an entity's vector")
    epochs: int = Field(
        60, ge=1, description="Maximum number of passes over the training triples; fewer on a large graph"
    )
    validate_every: int = Field(
        5, ge=0, description="Epochs between validations, by default at most a sixth of `epochs`; 0 for never"
    )
    patience: int = Field(
        25,
        ge=1,
        description="Stop after this many epochs without a better validation, "
        "by default at most a third of `epochs`",
    )
    learning_rate: float = Field(0.005, gt=0, le=1e30, description="Peak learning rate of the schedule")
    weight_decay: float = Field(0.0, ge=0, description="Weight decay coefficient")
    optimizer: Literal["adamw", "adagrad", "nesterov"] = Field(
        "adamw", description="AdamW uses a one-cycle schedule; Nesterov halves its rate on a plateau"
    )
    clip: float = Field(0.0, ge=0, description="Maximum gradient norm; 0 for no limit")
    batch_size: int = Field(512, ge=1, description="Queries in a batch")

    def _get_dependent_defaults(self) -> dict[str, Any]:
        return {
            "validate_every": min(self.validate_every, max(self.epochs // 6, 2)),
            "patience": min(self.patience, max(self.epochs // 3, 4)),
        }


class SoftmaxSettings(GradientSettings):
    # Hints accelerate convergence, so these replace the fields' defaults in a bipartite graph.
    hint_defaults: ClassVar[dict[str, Any]] = {}
    large_graph_defaults: ClassVar[dict[str, Any]] = {}

    negatives: int = Field(
        4096, ge=1, description="Sampled negatives; a softmax uses all tails up to this many"
    )
    hints: float = Field(3.0, ge=0, description="Weight of the soft targets that EASE predicts")
    bfloat16: bool = Field(True, description="Multiply in bfloat16 while training, where hardware has it")

    def get_graph_defaults(self, graph: Graph) -> dict[str, Any]:
        if not (graph.bipartite and self.hints and self.optimizer == "adamw"):
            return {}
        if len(graph.facts) < LARGE_GRAPH_TRIPLE_COUNT or not self.large_graph_defaults:
            return self.hint_defaults
        epoch_factor = max(REFERENCE_TRIPLE_COUNT / len(graph.facts), 1)
        epoch_count = round(self.large_graph_defaults["epochs"] * epoch_factor)
        max_epoch_count = self.hint_defaults.get("epochs", self.epochs)
        return self.hint_defaults | self.large_graph_defaults | {"epochs": min(epoch_count, max_epoch_count)}


class ContrastiveSettings(GradientSettings):
    negatives: int = Field(32, ge=1, description="Sampled negatives for each positive")
    margin: float = Field(1.0, gt=0, description="Margin of the margin loss")
    corrupt_heads: bool = Field(False, description="In a bipartite graph, replace heads as often as tails")
    negatives_from: Literal["data", "all", "relation"] = Field(
        "data", description="Sample from all entities, the relation's tails, or a mix fitted to validation"
    )
