"""The `train` command."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from models.registry import DEFAULT_MODEL, MODEL_REGISTRY
from pipeline.cli import options
from pipeline.cli.seeds import load_seeds_config, seeds_option
from pipeline.cli.stage_runner import finish_stage, load_config, propagate_omission
from pipeline.config.params import is_valid_pair_name, read_block
from pipeline.config.project import refuse_stage_outputs
from pipeline.config.stage_config import StageConfig
from pipeline.execution.progress import print_message
from pipeline.storage import paths


@click.command("train")
@click.option(
    "--dataset", type=options.PATH_TYPE, help=f"A directory or a name.  [default: {paths.DEFAULT_DATASET}]"
)
@click.option("--model", help=f"{', '.join(MODEL_REGISTRY)}, or a plug-in.  [default: {DEFAULT_MODEL}]")
@options.build_output_option("data/runs/DATASET-MODEL")
@click.option("--recipe", help="A paper's settings: bordes, zhang or sahoo.")
@click.option(
    "--final", is_flag=True, help="Train on every split, for `predict`. Adds -final to the default --out."
)
@click.option("--resume", is_flag=True, help="Continue an interrupted training that had the same options.")
@seeds_option
@options.params_option
@options.overrides_option
@options.device_option
@options.keep_going_option
def run_train(
    output_path: Path | None,
    params_path: Path | None,
    overrides: dict[str, Any],
    keep_going: bool,
    final: bool,
    resume: bool,
    seeds: int | list[int] | None,
    **option_values: Any,
) -> None:
    """Train a model on a dataset."""
    if final and seeds is not None:
        raise click.UsageError("--seeds is for evaluation, and excludes --final.")

    from pipeline.stages.seeds import train_seeds
    from pipeline.stages.train import train_run

    suffix = paths.FINAL_SUFFIX * final
    pair_name = (
        output_path.resolve().name.removesuffix(suffix)
        if output_path
        else format_pair_name(option_values["dataset"], option_values["model"])
    )
    file_values = read_block(params_path, "pairs", pair_name, "train") if params_path else {}
    overrides = file_values | options.select_passed_options(**option_values) | overrides
    output_path = output_path or paths.RUNS_DIRECTORY / (
        format_pair_name(overrides.get("dataset"), overrides.get("model")) + suffix
    )
    config = _load_training_config(output_path, overrides, final)
    values = config.values
    dataset, model = Path(values.pop("dataset")), str(values.pop("model"))
    recipe, device = values.pop("recipe", None), str(values.pop("device", "auto"))
    recipe, seeds_config = recipe and str(recipe), load_seeds_config(config, params_path, seeds)
    with propagate_omission(keep_going, output_path, "run"):
        if final or (seeds := seeds_config.values.get("seeds")) is None:
            result = train_run(dataset, model, output_path, recipe, values, device, final, resume)
            finish_stage(config, result.trained.model.settings, result)
        else:
            seeds_result = train_seeds(dataset, model, output_path, seeds, recipe, values, device, resume)
            finish_stage(config, seeds_result.settings, seeds_result)
            for message in seeds_config.save_overrides():
                print_message(message)


def _load_training_config(output_directory: Path, overrides: dict[str, Any], final: bool) -> StageConfig:
    """Return the config of the pair whose run is `output_directory`. It always has a dataset and a model."""
    run_name = output_directory.resolve().name
    # The dataset of the stage `final` that writes this run, if any.
    final_dataset = {pair + paths.FINAL_SUFFIX: name for name, pair in paths.FINAL_PAIRS.items()}.get(
        run_name
    )
    pair_name = paths.FINAL_PAIRS[final_dataset] if final_dataset else run_name
    stage_path, keys = paths.RUNS_DIRECTORY / run_name, ("pairs", pair_name, "train")
    config = load_config(keys, output_directory, stage_path, None, {})
    if final != bool(final_dataset) and (final_dataset or config.saved_values):
        refuse_stage_outputs(output_directory, [stage_path])
    if not is_valid_pair_name(pair_name) or (final and not config.saved_values):  # add no pair to params.yaml
        config = replace(config, project=None)
    saved_values = config.saved_values
    if overrides.get("model") not in (None, saved_values.get("model", DEFAULT_MODEL)):
        # Another model's recipe and hyperparameters do not apply.
        saved_values = {key: saved_values[key] for key in ("dataset", "device") if key in saved_values}
    defaults = {"dataset": final_dataset or paths.DEFAULT_DATASET, "model": DEFAULT_MODEL}
    overrides = {key: value for key, value in defaults.items() if key not in saved_values} | overrides
    if "dataset" in overrides:
        overrides["dataset"] = str(
            paths.locate_output(str(overrides["dataset"]), paths.DATASETS_DIRECTORY, "dataset")
        )
    removed_keys = frozenset(config.saved_values.keys() - saved_values.keys())
    return replace(config, saved_values=saved_values, overrides=overrides, removed_keys=removed_keys)


def format_pair_name(dataset: str | Path | None, model: str | None) -> str:
    return f"{Path(str(dataset or paths.DEFAULT_DATASET)).absolute().name}-{model or DEFAULT_MODEL}"


CLI_COMMANDS = [run_train]
