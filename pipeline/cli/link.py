"""The `link` command."""

from pathlib import Path

import click

from pipeline.cli.options import PATH_TYPE, build_output_option, select_passed_options, tables_option
from pipeline.cli.stage_runner import finish_stage, load_config
from pipeline.errors import InputError, format_suggestion
from pipeline.storage import paths


@click.command("link")
@tables_option
@click.option(
    "--reference",
    "reference_directory",
    type=PATH_TYPE,
    help=f"The directory of the reference files.  [default: {paths.REFERENCE_DIRECTORY}]",
)
@build_output_option(paths.LINKS_DIRECTORY)
def run_link(tables: Path, reference_directory: Path | None, output_path: Path) -> None:
    """Link the tables to drug classes, RxNorm and the FDA's reference files.

    Reads whichever of the five files of `pipeline fetch reference` the directory has, and reports how many
    products each matches.
    """
    from pipeline.stages.link import link_references

    option_values = select_passed_options(reference=reference_directory)
    config = load_config(("link",), output_path, paths.LINKS_DIRECTORY, None, option_values)
    for key in config.values.keys() - {"reference"}:
        raise InputError(f'link has no setting "{key}". {format_suggestion(key, ["reference"])}')
    config.require_input(tables, paths.TABLES_DIRECTORY, "--tables")
    reference = str(config.values.get("reference") or paths.REFERENCE_DIRECTORY)
    finish_stage(config, None, link_references(tables, reference, output_path))


CLI_COMMANDS: list[click.Command] = [run_link]
