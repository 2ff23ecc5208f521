"""The `compare` stage: the difference of two runs in each metric, with a paired bootstrap interval."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from pipeline.errors import InputError
from pipeline.evaluations.store import StoredEvaluation, read_evaluation
from pipeline.storage import paths
from pipeline.storage.manifests import INVENTED_NOTICE, read_output_digest, write_json
from pipeline.storage.outputs import replace_directory

if TYPE_CHECKING:
    from pipeline.datasets import Dataset

COMPARISON_COLUMNS = ("metric", "first", "first_std", "second", "second_std", "difference", "low", "high")
CONDITION_DESCRIPTIONS = {
    "split": "splits",
    "protocol": "protocols",
    "query_digest": "queries",
    "candidate_count": "candidates",
    "baseline_mrr": "training triples",
}


@dataclass(frozen=True)
class ComparisonResult:
    """`rows` has `COMPARISON_COLUMNS` for each filtered metric. `names` identifies the two runs."""

    names: tuple[str, str]
    first: StoredEvaluation
    second: StoredEvaluation
    rows: list[dict[str, Any]]

    @property
    def mrr_row(self) -> dict[str, Any]:
        return next(row for row in self.rows if row["metric"] == "mrr")

    @property
    def caveats(self) -> list[str]:
        return list(dict.fromkeys(self.first.metrics.caveats + self.second.metrics.caveats))

    def __str__(self) -> str:
        row, metrics = self.mrr_row, self.first.metrics
        conclusion = "The interval of MRR includes 0, so neither run is shown to be better."
        if row["low"] > 0 or row["high"] < 0:
            conclusion = f"{self.names[row['high'] < 0]} has the higher MRR, and the interval excludes 0."
        seed_counts = [evaluation.ranks.seed_count for evaluation in (self.first, self.second)]
        return "\n".join(
            [
                f"{self.names[0]} minus {self.names[1]} on {metrics.queries:,} {metrics.split} queries, "
                "with a paired 95% bootstrap interval from low to high.",
                conclusion,
                *(
                    f"{name} has one seed, so the interval omits its variation between trainings."
                    for name, count in zip(self.names, seed_counts, strict=True)
                    if count == 1
                ),
                *(f"Caveat: {caveat}." for caveat in self.caveats),
                *[INVENTED_NOTICE] * metrics.invented,
            ]
        )


def compare_runs(
    first: str | Path, second: str | Path, dataset: str | Path | Dataset | None = None
) -> ComparisonResult:
    """Compare `first` with `second`. Each is an evaluation, or a run to evaluate on the test split."""
    first_evaluation, second_evaluation = (_load_evaluation(name, dataset) for name in (first, second))
    for key, description in CONDITION_DESCRIPTIONS.items():
        if getattr(first_evaluation.conditions, key) != getattr(second_evaluation.conditions, key):
            raise InputError(
                f"{first} and {second} were evaluated with different {description}, so their ranks cannot "
                "be paired. Evaluate both on one dataset, with the same --split and --protocol."
            )
    differences = first_evaluation.ranks.resampled_metrics.compute_differences(
        second_evaluation.ranks.resampled_metrics
    )
    rows = []
    for name, difference in differences.items():
        values = [
            value
            for metrics in (first_evaluation.metrics, second_evaluation.metrics)
            for value in (metrics.filtered[name], metrics.std.get("filtered", {}).get(name))
        ]
        rows.append(dict(zip(COMPARISON_COLUMNS, [name, *values, *difference], strict=True)))
    return ComparisonResult((str(first), str(second)), first_evaluation, second_evaluation, rows)


def write_comparison(result: ComparisonResult, output_directory: Path) -> None:
    """Write the rows of `result`, and the columns of `dvc metrics show`, to `output_directory`."""
    metrics, row = result.first.metrics, result.mrr_row
    summary = {
        "data": "invented" if metrics.invented else "real",
        "runs": " minus ".join(Path(name).name for name in result.names),
        **{f"mrr_{key}": round(row[key], 4) for key in ("difference", "low", "high")},
        "queries": metrics.queries,
        "caveat": "; ".join(result.caveats),
    }
    with replace_directory(output_directory, "comparison") as staged_output:
        write_json(staged_output.directory / "differences.json", result.rows)
        write_json(staged_output.directory / "summary.json", summary)
        staged_output.manifest.update(invented=metrics.invented, runs=result.names)
        staged_output.input_digests.update(first=result.first.digest, second=result.second.digest)


def _load_evaluation(name_or_path: str | Path, dataset: str | Path | Dataset | None) -> StoredEvaluation:
    """Read the evaluation `name_or_path`, or else evaluate that run on `dataset` or on its stored dataset."""
    directory = paths.locate_output(name_or_path, paths.METRICS_DIRECTORY, "evaluation")
    run_directory = paths.locate_output(name_or_path, paths.RUNS_DIRECTORY, "run")
    has_run = (run_directory / "run.json").exists()
    if (directory / "evaluation.json").exists() or not has_run:
        evaluation = read_evaluation(directory)
        run_digest = evaluation.input_digests.get("run")
        if has_run and run_digest and run_digest != read_output_digest(run_directory, "run"):
            raise InputError(
                f"{directory} measured another {run_directory} than the one here. Evaluate again."
            )
        return evaluation

    from pipeline.runs.store import locate_run_dataset
    from pipeline.stages.evaluate import evaluate_run

    with TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory) / "metrics"
        evaluate_run(
            locate_run_dataset(run_directory) if dataset is None else dataset, run_directory, directory
        )
        return read_evaluation(directory)
