"""The `filter` and `augment` commands."""

from pathlib import Path
from typing import Any

import click

from pipeline.cli import options
from pipeline.cli.stage_runner import finish_stage, load_config, propagate_omission
from pipeline.storage import paths


@click.command("filter")
@click.option(
    "--triples",
    "triples_path",
    type=options.PATH_TYPE,
    default=paths.TRIPLES_PATH,
    show_default=True,
    help="The triples table, or a plain file of head, relation and tail.",
)
@options.links_option
@options.build_output_option(paths.DATASETS_DIRECTORY)
@options.params_option
@options.overrides_option
@options.keep_going_option
def run_filter(
    triples_path: Path,
    links_directory: Path | None,
    output_path: Path,
    params_path: Path | None,
    overrides: dict[str, Any],
    keep_going: bool,
) -> None:
    """Build the datasets pruniq, prfreq and formulations."""
    from pipeline.config.settings import resolve_settings
    from pipeline.stages.filter import FilterSettings, filter_triples

    config = load_config(("filter",), output_path, paths.DATASETS_DIRECTORY, params_path, overrides)
    settings = resolve_settings(FilterSettings, "filter", config.values)
    is_table = triples_path.name == paths.TRIPLES_PATH.name
    config.require_input(
        triples_path, paths.TRIPLES_PATH if is_table else paths.TABLES_DIRECTORY, "--triples"
    )
    if links_directory:
        config.require_input(links_directory, paths.LINKS_DIRECTORY, "--links")
    result = filter_triples(triples_path, output_path, settings, keep_going, links_directory)
    finish_stage(config, settings, result)


@click.command("augment")
@options.dataset_option
@click.option(
    "--text-triples",
    "text_triples_path",
    type=options.PATH_TYPE,
    default=paths.TEXT_TRIPLES_PATH,
    show_default=True,
    help="Any table of head, relation, tail and score.",
)
@options.build_output_option("data/datasets/DATASET-plus")
@click.option("--min-score", type=float, help="The lowest score to add.  [default: 0.9]")
@options.params_option
@options.overrides_option
@options.keep_going_option
def run_augment(
    dataset: Path,
    text_triples_path: Path,
    output_path: Path | None,
    min_score: float | None,
    params_path: Path | None,
    overrides: dict[str, Any],
    keep_going: bool,
) -> None:
    """Add text triples to a dataset's training split."""
    from pipeline.config.settings import resolve_settings
    from pipeline.datasets import locate_dataset
    from pipeline.stages.augment import AugmentSettings, augment_dataset

    dataset = locate_dataset(dataset)
    output_path = output_path or paths.DATASETS_DIRECTORY / f"{dataset.resolve().name}-plus"
    options.refuse_stage_datasets(output_path, paths.FILTERED_DATASETS)
    option_values = options.select_passed_options(min_score=min_score) | overrides
    config = load_config(
        ("augment",),
        output_path,
        paths.DATASETS_DIRECTORY / paths.AUGMENTED_DATASET,
        params_path,
        option_values,
    )
    settings = resolve_settings(AugmentSettings, "augment", config.values)
    config.require_input(dataset, paths.DATASETS_DIRECTORY / paths.DEFAULT_DATASET, "--dataset")
    config.require_input(text_triples_path, paths.TEXT_TRIPLES_PATH, "--text-triples")
    with propagate_omission(keep_going, output_path, "dataset"):
        finish_stage(config, settings, augment_dataset(dataset, text_triples_path, output_path, settings))


CLI_COMMANDS = [run_filter, run_augment]
