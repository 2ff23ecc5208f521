"""The types in which a model declares the settings that `tune` searches."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict


class NumericRange(TypedDict):
    """The numbers from `low` to `high`, sampled on a logarithmic scale if `log` is set."""

    low: float
    high: float
    log: NotRequired[bool]


# Maps the name of a setting to its range, or to a list of its choices.
type SearchSpace = Mapping[str, NumericRange | Sequence[object]]

# For a model that has `GradientSettings` and declares no search space.
GRADIENT_SEARCH_SPACE: SearchSpace = {
    "dim": [64, 128, 256, 512],
    "learning_rate": {"low": 0.002, "high": 0.05, "log": True},
}
