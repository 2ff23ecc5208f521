"""The rows of `ranks.parquet` as arrays, in an order that is the same for every run on those queries."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from models.evaluation.metrics import compute_query_metrics
from models.evaluation.paired_bootstrap import ResampledMetrics, resample_metrics

QUERY_COLUMNS = ["head", "relation", "tail", "side"]


@dataclass(frozen=True)
class QueryRanks:
    """`all_rows` has the same queries for each of `seed_count` seeds, one seed after another."""

    all_rows: pd.DataFrame
    seed_count: int
    protocol: str

    @cached_property
    def first_rows(self) -> pd.DataFrame:
        """Return the rows of the first seed."""
        return self.all_rows[: len(self.all_rows) // self.seed_count]

    @property
    def first_rank(self) -> int:
        return int(self.protocol == "standard")

    @cached_property
    def is_missed(self) -> np.ndarray:
        return self.first_rows["unseen"].to_numpy() & (self.protocol == "standard")

    @cached_property
    def query_hashes(self) -> np.ndarray:
        return pd.util.hash_pandas_object(self.first_rows[QUERY_COLUMNS], index=False).to_numpy()

    @cached_property
    def query_digest(self) -> str:
        return hashlib.sha256(np.sort(self.query_hashes).tobytes()).hexdigest()

    @cached_property
    def resampled_metrics(self) -> ResampledMetrics:
        """Return the bootstrap resamples of the filtered metrics, with the queries in hash order."""
        sort_order = np.argsort(self.query_hashes, kind="stable")
        ranks = self.get_ranks("filtered")[:, sort_order]
        return resample_metrics(compute_query_metrics(ranks, self.is_missed[sort_order], self.first_rank))

    def get_ranks(self, rank_type: str) -> np.ndarray:
        """Return the "raw" or "filtered" ranks, as [seeds, queries]."""
        return self.all_rows[f"{rank_type}_rank"].to_numpy().reshape(self.seed_count, -1)
