"""Assign triples to splits by their hashes, so that adding a triple does not move another."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from pipeline.config.settings import CommaSeparatedList
from pipeline.datasets import SPLIT_NAMES


def _validate_proportions(proportions: list[float]) -> list[float]:
    if len(proportions) != len(SPLIT_NAMES) or min(proportions) <= 0:
        raise ValueError("it takes three numbers above 0, such as 0.8,0.1,0.1")
    return proportions


class SplitSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    split: Annotated[CommaSeparatedList[float], AfterValidator(_validate_proportions)] = Field(
        [0.8, 0.1, 0.1], description="Expected proportions of train, valid and test"
    )
    seed: int = Field(0, ge=0, description="Seed of the splits")

    def can_split(self, triple_count: int) -> bool:
        """Return whether the proportions give each split at least one of `triple_count` triples."""
        boundaries = np.rint(np.cumsum(self.split) / sum(self.split) * triple_count)
        return bool(np.diff(boundaries, prepend=0).all())


def hash_keys(keys: Iterable[str], salt: object) -> NDArray[np.float64]:
    """Map each of `keys` to a uniform number in [0, 1) that depends only on the key and on `salt`."""
    digests = b"".join(hashlib.sha256(f"{salt}\t{key}".encode()).digest()[:8] for key in keys)
    return (np.frombuffer(digests, ">u8") >> 11) / 2**53


def assign_buckets(hashes: NDArray[np.float64], proportions: Sequence[float]) -> tuple[NDArray[np.intp], int]:
    """Return the bucket of each of `hashes`, where the buckets divide [0, 1) in `proportions`.

    An empty bucket receives the nearest hash from a bucket that has several. Also return how many hashes
    were reassigned in this way: only their buckets depend on the other `hashes`.
    """
    upper_bounds = np.cumsum(proportions) / sum(proportions)
    buckets = np.searchsorted(upper_bounds[:-1], hashes, side="right")
    empty_buckets = np.flatnonzero(np.bincount(buckets, minlength=len(proportions)) == 0)
    for bucket in empty_buckets:
        is_movable = np.bincount(buckets)[buckets] > 1
        buckets[np.where(is_movable, abs(hashes - upper_bounds[bucket]), np.inf).argmin()] = bucket
    return buckets, len(empty_buckets)


def join_keys(heads: pd.Series, relations: pd.Series, tails: pd.Series) -> list[str]:
    """Return one key for each triple of `heads`, `relations` and `tails`."""
    return list(map("\t".join, zip(heads.tolist(), relations.tolist(), tails.tolist(), strict=True)))
