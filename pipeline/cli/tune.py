"""The `tune` command."""

from pathlib import Path
from typing import Any

import click

from models.registry import DEFAULT_MODEL, MODEL_REGISTRY
from pipeline.cli import options
from pipeline.cli.models import format_pair_name
from pipeline.execution.progress import print_message
from pipeline.storage import paths

TUNED_SUFFIX = "-tuned"


@click.command("tune")
@options.dataset_option
@click.option(
    "--model", default=DEFAULT_MODEL, show_default=True, help=f"{', '.join(MODEL_REGISTRY)}, or a plug-in."
)
@options.build_output_option(f"data/runs/DATASET-MODEL{TUNED_SUFFIX}")
@click.option(
    "--trials",
    type=click.IntRange(min=1),
    help="Trials in total, with those already in --out.  [default: 20, or no limit with --timeout]",
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="Stop the search after this time. The first trial always finishes.",
)
@click.option(
    "--space", type=options.PATH_TYPE, help="A YAML file of the settings to search.  [default: the model's]"
)
@click.option("--recipe", help="The settings to start from, as for `train`.")
@options.overrides_option
@options.device_option
@click.option("--workers", type=click.IntRange(min=1), help="Trials to run at once.  [default: 1]")
@options.scheduler_option
def run_tune(
    dataset: Path,
    model: str,
    output_path: Path | None,
    overrides: dict[str, Any],
    device: str | None,
    **option_values: Any,
) -> None:
    """Search a model's settings on validation, and keep the best run."""
    from pipeline.stages.tune import tune_model

    output_path = output_path or paths.RUNS_DIRECTORY / (format_pair_name(dataset, model) + TUNED_SUFFIX)
    result = tune_model(
        dataset, model, output_path, settings=overrides, device=device or "auto", **option_values
    )
    print_message(str(result))


CLI_COMMANDS = [run_tune]
