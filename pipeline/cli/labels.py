"""The commands that write and read labels: `sample`, `extract` and `mine`."""

from pathlib import Path
from typing import Any

import click

from pipeline.cli import options
from pipeline.cli.stage_runner import finish_stage, load_config
from pipeline.errors import InputError, format_suggestion
from pipeline.execution.progress import print_message
from pipeline.storage import paths


@click.command("sample")
@options.build_output_option(paths.SAMPLE_DIRECTORY)
def run_sample(output_path: Path) -> None:
    """Write the invented sample labels."""
    from pipeline.stages.sample import write_sample

    print_message(str(write_sample(output_path)))


@click.command("extract")
@click.option(
    "--xml-dir",
    "label_paths",
    type=options.PATH_TYPE,
    multiple=True,
    help="A label, a directory, a zip or a zip of zips. Repeat for more.  [default: as in params.yaml]",
)
@options.build_output_option(paths.TABLES_DIRECTORY)
@options.workers_option
@options.scheduler_option
@options.params_option
def run_extract(
    label_paths: tuple[Path, ...],
    output_path: Path,
    workers: int | None,
    scheduler: str | None,
    params_path: Path | None,
) -> None:
    """Convert SPL labels to Parquet tables."""
    _validate_execution_options(workers, scheduler)
    from pipeline.stages.extract import extract_labels

    option_values = {"xml_dir": label_paths[0]} if label_paths else {}
    config = load_config(("extract",), output_path, paths.TABLES_DIRECTORY, params_path, option_values)
    if not (label_paths or params_path or config.project) and paths.PARAMS_PATH.exists():
        config = load_config(("extract",), output_path, paths.TABLES_DIRECTORY, paths.PARAMS_PATH, {})
    for key in config.values.keys() - {"xml_dir"}:
        raise InputError(f'extract has no setting "{key}". {format_suggestion(key, ["xml_dir"])}')
    label_paths = label_paths or (Path(str(config.values.get("xml_dir", paths.SAMPLE_DIRECTORY))),)
    if config.project:
        if len(label_paths) > 1:
            raise InputError(
                f"{config.project.params_path} can record only one --xml-dir, so `dvc repro` would overwrite "
                "the result. Put the labels in one directory, or pass another --out."
            )
        config.project.validate_labels_path(label_paths[0])
    finish_stage(config, None, extract_labels(label_paths, output_path, workers, scheduler))


@click.command("mine")
@options.tables_option
@options.build_output_option(paths.TEXT_TRIPLES_PATH)
@click.option("--vocabulary", type=options.PATH_TYPE, help="Your own terms for conditions, such as MedDRA's.")
@options.workers_option
@options.scheduler_option
@options.params_option
@options.overrides_option
def run_mine(
    tables: Path,
    output_path: Path,
    vocabulary: Path | None,
    workers: int | None,
    scheduler: str | None,
    params_path: Path | None,
    overrides: dict[str, Any],
) -> None:
    """Mine scored triples from the labels' prose."""
    _validate_execution_options(workers, scheduler)
    from pipeline.config.settings import resolve_settings
    from pipeline.stages.mine import MineSettings, mine_triples

    option_values = options.select_passed_options(vocabulary=vocabulary) | overrides
    config = load_config(("mine",), output_path, paths.TEXT_TRIPLES_PATH, params_path, option_values)
    settings = resolve_settings(MineSettings, "mine", config.values)
    config.require_input(tables, paths.TABLES_DIRECTORY, "--tables")
    finish_stage(config, settings, mine_triples(tables, output_path, settings, workers, scheduler))


def _validate_execution_options(workers: int | None, scheduler: str | None) -> None:
    if workers and scheduler:
        raise click.UsageError("Pass --workers or --scheduler, not both.")


CLI_COMMANDS = [run_sample, run_extract, run_mine]
