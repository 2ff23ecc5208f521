"""The `evaluate` stage: rank held-out triples with a run and with the frequency baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ConfigDict, Field

from models.core.graph import Graph
from models.core.model import Model
from models.evaluation.caveats import MIN_HEAD_COUNT
from models.evaluation.metrics import compute_hits_curve
from models.evaluation.protocol import ModelEvaluation, evaluate_model
from pipeline.datasets import Dataset, open_dataset
from pipeline.datasets.encoding import EncodedDataset, encode_dataset
from pipeline.errors import InputError
from pipeline.evaluations.documents import (
    build_metrics_document,
    build_rank_table,
    build_summary,
    format_difference,
)
from pipeline.evaluations.query_ranks import QueryRanks
from pipeline.execution.progress import track_progress
from pipeline.runs.dataset_check import find_dataset_mismatch
from pipeline.runs.seeds import open_seed_runs
from pipeline.runs.store import open_run, write_csv_rows
from pipeline.storage.manifests import read_output_digest, write_json
from pipeline.storage.outputs import StagedOutput, replace_directory

HITS_CURVE_CUTOFFS = np.array([1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100])


class EvaluateSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    split: Literal["test", "valid", "valid+test"] = Field("test", description="The triples to rank")
    protocol: Literal["standard", "zhang"] = Field("standard", description="`zhang` is for replication")
    classify: bool = Field(False, description="Make false triples where the dataset has none, and classify")


@dataclass(frozen=True)
class EvaluationResult:
    output_directory: Path
    metrics: dict[str, Any]

    def __str__(self) -> str:
        metrics = self.metrics
        summaries = {
            metrics["model"]: metrics,
            "std of seeds": metrics.get("std"),
            "baseline": metrics["baseline"],
        }
        rows = {
            f"{name} {rank_type}": summary[rank_type]
            for name, summary in summaries.items()
            for rank_type in ("filtered", "raw")
            if summary
        }
        name_width = max(20, *map(len, rows))
        lines = [
            f"{self.output_directory}: {metrics['queries']:,} "
            f"{'query' if metrics['queries'] == 1 else 'queries'} on {metrics['split']}"
            f"{' of invented data' * metrics['invented']}, {metrics['unseen_tails']:,} with an answer "
            "that training never saw. The baseline is frequency."
            + f" Figures are means over {len(metrics.get('seeds', []))} seeds."
            * ("seeds" in metrics),
            *(f"Caveat: {caveat}." for caveat in metrics["caveats"]),
            " " * name_width + "".join(f"{name:>11}" for name in metrics["raw"]),
            *(
                f"{name:{name_width}}" + "".join(f"{metric_value:11.3f}" for metric_value in row.values())
                for name, row in rows.items()
            ),
            f"Filtered MRR minus the baseline's: {format_difference(metrics['baseline_difference']['mrr'])}, "
            "with a paired 95% interval.",
        ]
        for key in ("seen_actives", "new_actives"):
            if count := metrics.get(key, {}).get("queries"):
                values = [
                    f"{name} {metric_value:.3f}"
                    for name, metric_value in metrics[key].items()
                    if isinstance(metric_value, float)
                ]
                caveat = " (too few for a reliable figure)" * (count < MIN_HEAD_COUNT)
                line = f"{count:,} formulations with {key}{caveat}: {', '.join(values)}."
                lines.append(line.replace("_", " "))
        if classification := metrics.get("classification"):
            lines.append(
                f"Classification accuracy {classification['accuracy']:.3f} "
                f"(baseline {classification['baseline']:.3f}) on {classification['triples']:,} triples."
            )
        return "\n".join(lines)


def evaluate_run(
    dataset: str | Path | Dataset,
    run: str | Path,
    output_directory: Path,
    settings: EvaluateSettings | None = None,
    device: str = "auto",
) -> EvaluationResult:
    """Evaluate `run` on `dataset`, and write metrics, ranks and plot data to `output_directory`."""
    settings = settings or EvaluateSettings()
    stored_run, stored_dataset = open_run(run), open_dataset(dataset)
    encoded_dataset, manifest = encode_dataset(stored_dataset), stored_run.manifest
    if mismatch := find_dataset_mismatch(stored_run, stored_dataset, encoded_dataset):
        raise InputError(
            f"{stored_run.directory} was trained on a dataset with another {mismatch} than "
            f"{stored_dataset.location or 'the given one'} has. "
            "Evaluate it on its original dataset, or train it again."
        )
    with replace_directory(output_directory, "evaluation") as staged_output:
        evaluations = {
            seed_run.manifest["settings"].get("seed", 0): rank_queries(
                seed_run.load_model(encoded_dataset.graph, device), encoded_dataset, settings
            )
            for seed_run in open_seed_runs(stored_run)
        }
        staged_output.manifest.update(dataset=stored_dataset.location, run=stored_run.directory.as_posix())
        staged_output.input_digests["run"] = read_output_digest(stored_run.directory, "run")
        metrics = write_evaluation(
            staged_output,
            stored_dataset,
            encoded_dataset.graph,
            evaluations,
            manifest["model"],
            manifest["recipe"],
            stored_run.read_validation_curve(),
        )
    return EvaluationResult(output_directory, metrics)


def rank_queries(
    model: Model, encoded_dataset: EncodedDataset, settings: EvaluateSettings
) -> ModelEvaluation:
    """Evaluate `model` on `encoded_dataset`, with a progress bar."""
    triple_count = sum(len(encoded_dataset.splits[name].positives) for name in settings.split.split("+"))
    side_count = 1 if model.graph.bipartite or settings.protocol == "zhang" else 2
    with track_progress("Ranking", triple_count * side_count) as advance_progress:
        return evaluate_model(
            model, encoded_dataset.splits, **settings.model_dump(), on_progress=advance_progress
        )


def write_evaluation(
    staged_output: StagedOutput,
    dataset: Dataset,
    graph: Graph,
    evaluations: Mapping[int, ModelEvaluation],
    model_name: str,
    recipe: str | None = None,
    validation_curve: Sequence[tuple[int, float]] = (),
) -> dict[str, Any]:
    """Write the files of `evaluations`, which has one entry for each seed, and return their metrics."""
    directory, first_evaluation = staged_output.directory, next(iter(evaluations.values()))
    metrics = build_metrics_document(evaluations, model_name, recipe, dataset.invented)
    rank_table = pa.concat_tables(
        build_rank_table(evaluation, graph, evaluation.ranks) for evaluation in evaluations.values()
    )
    if len(evaluations) > 1:
        rank_table = rank_table.append_column("seed", [np.repeat(list(evaluations), metrics["queries"])])
    baseline_table = build_rank_table(first_evaluation, graph, first_evaluation.baseline_ranks)
    model_ranks = QueryRanks(rank_table.to_pandas(), len(evaluations), metrics["protocol"])
    baseline_ranks = QueryRanks(baseline_table.to_pandas(), 1, metrics["protocol"])
    metrics["baseline_difference"] = model_ranks.resampled_metrics.compute_differences(
        baseline_ranks.resampled_metrics
    )
    write_json(directory / "metrics.json", metrics)
    write_json(directory / "summary.json", build_summary(metrics))
    pq.write_table(rank_table, directory / "ranks.parquet")
    _write_plot_data(directory, list(evaluations.values()), validation_curve, dataset.invented)
    staged_output.manifest["invented"] = dataset.invented
    staged_output.input_digests["dataset"] = dataset.digest
    return metrics


def _write_plot_data(
    directory: Path,
    evaluations: Sequence[ModelEvaluation],
    validation_curve: Sequence[tuple[int, float]],
    invented: bool,
) -> None:
    data_origin = "invented" if invented else "real"
    curve_rows = [(*row, data_origin) for row in validation_curve]
    write_csv_rows(directory / "curve.csv", ("epoch", "validation", "data"), curve_rows)
    hits = np.mean(
        [compute_hits_curve(evaluation.ranks, HITS_CURVE_CUTOFFS) for evaluation in evaluations], 0
    )
    baseline_hits = compute_hits_curve(evaluations[0].baseline_ranks, HITS_CURVE_CUTOFFS)
    hits_rows = [(*row, data_origin) for row in zip(HITS_CURVE_CUTOFFS, hits, baseline_hits, strict=True)]
    write_csv_rows(directory / "hits.csv", ("k", "hits", "frequency", "data"), hits_rows)
