"""Read a stored evaluation, and identify the conditions under which it was measured."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, FiniteFloat, ValidationError

from pipeline.errors import InputError
from pipeline.evaluations.query_ranks import QUERY_COLUMNS, QueryRanks
from pipeline.storage.manifests import read_manifest, read_output_digest

RANK_COLUMNS = [*QUERY_COLUMNS, "raw_rank", "filtered_rank", "unseen"]


class RankSummary(BaseModel):
    queries: int
    raw: dict[str, FiniteFloat | None]
    filtered: dict[str, FiniteFloat | None]
    interval: dict[str, dict[str, tuple[FiniteFloat, FiniteFloat] | None]]


class ListSummary(BaseModel):
    queries: int
    average_precision: FiniteFloat | None
    calibration_error: FiniteFloat | None


class ClassificationSummary(BaseModel):
    accuracy: FiniteFloat
    baseline: FiniteFloat


class StoredMetrics(RankSummary):
    """The keys of metrics.json that `compare` and the report show."""

    model: str
    recipe: str | None
    invented: bool
    split: Literal["test", "valid", "valid+test"]
    protocol: Literal["standard", "zhang"]
    candidates: int
    unseen_tails: int
    caveats: list[str] = []  # absent in format 1
    baseline: RankSummary
    by_head_frequency: dict[str, RankSummary]
    seen_actives: ListSummary | None = None
    new_actives: ListSummary | None = None
    classification: ClassificationSummary | None = None
    seeds: list[dict[str, Any]] = []
    std: dict[str, dict[str, FiniteFloat]] = {}


class EvaluationConditions(NamedTuple):
    """Two evaluations are comparable only if all these fields are equal."""

    invented: bool
    split: str
    protocol: str
    query_digest: str
    candidate_count: int
    baseline_mrr: float  # depends on every training count, and on the filtered answers
    head_frequency_counts: tuple[int, ...]  # changes when triples are added to training


@dataclass(frozen=True)
class StoredEvaluation:
    directory: Path
    dataset_name: str
    run_name: str
    metrics: StoredMetrics
    ranks: QueryRanks
    digest: str = ""
    input_digests: dict[str, str] = field(default_factory=dict)

    @cached_property
    def conditions(self) -> EvaluationConditions:
        metrics = self.metrics
        return EvaluationConditions(
            metrics.invented,
            metrics.split,
            metrics.protocol,
            self.ranks.query_digest,
            metrics.candidates,
            round(metrics.baseline.filtered["mrr"] or 0, 9),
            tuple(summary.queries for summary in metrics.by_head_frequency.values()),
        )


def read_evaluation(directory: Path) -> StoredEvaluation:
    manifest = read_manifest(directory, "evaluation")
    try:
        metrics = StoredMetrics.model_validate_json((directory / "metrics.json").read_bytes())
        rows = pq.ParquetFile(directory / "ranks.parquet").read(RANK_COLUMNS).to_pandas()
    except (OSError, ValidationError, pa.ArrowException) as error:
        raise InputError(f"{directory} is damaged ({type(error).__name__}). Evaluate again.") from error
    ranks = QueryRanks(rows, len(metrics.seeds) or 1, metrics.protocol)
    if rows.shape != (metrics.queries * ranks.seed_count, len(RANK_COLUMNS)):
        raise InputError(
            f"{directory} is damaged: ranks.parquet does not match metrics.json. Evaluate again."
        )
    dataset_name, run_name = (Path(manifest[key]).name for key in ("dataset", "run"))
    digest = read_output_digest(directory, "evaluation")
    return StoredEvaluation(
        directory, dataset_name, run_name, metrics, ranks, digest, manifest.get("inputs", {})
    )
