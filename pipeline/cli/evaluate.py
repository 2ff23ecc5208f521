"""The `evaluate` and `compare` commands."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from models.registry import DEFAULT_MODEL
from pipeline.cli import options
from pipeline.cli.display import print_rows
from pipeline.cli.models import format_pair_name
from pipeline.cli.stage_runner import finish_stage, load_config, propagate_omission
from pipeline.config.params import read_block
from pipeline.config.project import refuse_stage_outputs
from pipeline.config.stage_config import StageConfig
from pipeline.execution.progress import print_message
from pipeline.storage import paths


@click.command("evaluate")
@click.option(
    "--dataset", type=options.PATH_TYPE, help="A directory or a name.  [default: the run's dataset]"
)
@click.option("--run", type=options.PATH_TYPE, help="A directory or a name.  [default: DATASET-MODEL]")
@click.option("--model", help=f"Names the run, with --dataset.  [default: {DEFAULT_MODEL}]")
@click.option(
    "--scores",
    "scores_path",
    type=options.PATH_TYPE,
    help="Another tool's table of head, relation, tail and score, instead of a run. Requires --dataset.",
)
@options.build_output_option("data/metrics/RUN, or data/metrics/DATASET-scores-FILE")
@click.option("--split", type=click.Choice(["test", "valid", "valid+test"]), help="[default: test]")
@click.option("--protocol", type=click.Choice(["standard", "zhang"]), help="[default: standard]")
@click.option(
    "--classify/--no-classify", default=None, help="Generate false triples if absent, and classify."
)
@options.params_option
@options.device_option
@options.keep_going_option
def run_evaluate(
    dataset: Path | None,
    run: Path | None,
    model: str | None,
    scores_path: Path | None,
    output_path: Path | None,
    params_path: Path | None,
    device: str | None,
    keep_going: bool,
    **option_values: Any,
) -> None:
    """Rank held-out triples with a run, or with another tool's scores, and with the baseline."""
    if scores_path and (run or model or not dataset):
        raise click.UsageError("--scores requires --dataset, and excludes --run and --model.")

    from pipeline.config.settings import resolve_settings
    from pipeline.datasets import locate_dataset
    from pipeline.runs.store import locate_run, locate_run_dataset
    from pipeline.stages.evaluate import EvaluateSettings, evaluate_run

    if scores_path:
        input_name = format_pair_name(dataset, f"scores-{Path(scores_path.name.removesuffix('.gz')).stem}")
    else:
        run = locate_run(run or format_pair_name(dataset, model))
        input_name = run.resolve().name
    output_path = output_path or paths.METRICS_DIRECTORY / input_name
    pair_name = output_path.resolve().name
    file_values = read_block(params_path, "pairs", input_name, "evaluate") if params_path else {}
    config, pair_dataset = _load_evaluation_config(
        output_path, file_values | options.select_passed_options(**option_values)
    )
    settings = resolve_settings(EvaluateSettings, "evaluate", config.values)
    with propagate_omission(keep_going, output_path, "evaluation"):
        if run:
            dataset = locate_dataset(dataset or locate_run_dataset(run))
            config.require_input(run, paths.RUNS_DIRECTORY / pair_name, "--run")
            config.require_input(dataset, pair_dataset, "--dataset")
            result = evaluate_run(dataset, run, output_path, settings, device or "auto")
        else:
            from pipeline.stages.scores import evaluate_scores

            assert dataset and scores_path
            if config.project:
                refuse_stage_outputs(output_path, [paths.METRICS_DIRECTORY / pair_name])
            result = evaluate_scores(locate_dataset(dataset), scores_path, output_path, settings)
        finish_stage(config, settings, result)


@click.command("compare")
@click.argument("first", type=options.PATH_TYPE)
@click.argument("second", type=options.PATH_TYPE)
@click.option(
    "--dataset",
    type=options.PATH_TYPE,
    help="For a run that has no evaluation.  [default: the run's dataset]",
)
@click.option("--out", "output_path", type=options.PATH_TYPE, help="Also write the result to this directory.")
@options.format_option
@options.keep_going_option
def run_compare(
    first: Path,
    second: Path,
    dataset: Path | None,
    output_path: Path | None,
    output_format: str,
    keep_going: bool,
) -> None:
    """Give the difference of two runs in each metric, with a paired bootstrap interval.

    FIRST and SECOND are evaluations or runs, as directories or names.
    """
    from pipeline.stages.compare import COMPARISON_COLUMNS, compare_runs, write_comparison

    with propagate_omission(keep_going and bool(output_path), output_path or Path(), "comparison"):
        result = compare_runs(first, second, dataset)
        if output_path:
            write_comparison(result, output_path)
        print_rows(result.rows, output_format, COMPARISON_COLUMNS)
        print_message(str(result))


def _load_evaluation_config(output_directory: Path, overrides: dict[str, Any]) -> tuple[StageConfig, Path]:
    """Return the config of the pair whose evaluation is `output_directory`, and that pair's dataset."""
    pair_name = output_directory.resolve().name
    stage_path = paths.METRICS_DIRECTORY / pair_name
    config = load_config(("pairs", pair_name, "evaluate"), output_directory, stage_path, None, overrides)
    if training_values := config.project and config.project.read_block(("pairs", pair_name, "train")):
        return config, Path(training_values.get("dataset", ""))
    return replace(config, project=None), Path()  # only `train` adds a pair to params.yaml


CLI_COMMANDS = [run_evaluate, run_compare]
