"""Options that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from pipeline.storage import paths


class LocalPath(click.Path):
    """A path that is not a URL."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(paths.validate_local_path(value).expanduser(), param, ctx)


PATH_TYPE = LocalPath(readable=False, path_type=Path)


def parse_key_values(
    context: click.Context, option: click.Parameter, arguments: tuple[str, ...]
) -> list[tuple[str, str]]:
    for argument in arguments:
        if "=" not in argument:
            raise click.BadParameter(f'"{argument}" is not {option.metavar}.')
    return [(key.strip(), value.strip()) for key, _, value in (pair.partition("=") for pair in arguments)]


def build_output_option[F: Callable[..., Any]](default: Path | str) -> Callable[[F], F]:
    """Return `--out`. `default` is a path, or the help text for a path that depends on other options."""
    default_path = default if isinstance(default, Path) else None
    return click.option(
        "--out",
        "output_path",
        type=PATH_TYPE,
        default=default_path,
        help=f"Output path.  [default: {default}]",
    )


def _validate_raw_flag(context: click.Context, option: click.Parameter, raw: bool) -> bool:
    if raw and context.params["output_format"] != "csv":
        raise click.UsageError("--raw requires --format csv.")
    return raw


def select_passed_options(**values: Any) -> dict[str, Any]:
    """Return the `values` of the options that the user passed."""
    return {key: value for key, value in values.items() if value is not None}


def refuse_stage_datasets(output_path: Path, dataset_names: tuple[str, ...]) -> None:
    """Refuse an `output_path` where a DVC stage writes one of `dataset_names`."""
    from pipeline.config.project import refuse_stage_outputs

    refuse_stage_outputs(output_path, [paths.DATASETS_DIRECTORY / name for name in dataset_names])


params_option = click.option(
    "--params", "params_path", type=PATH_TYPE, help="A YAML file of settings, such as params.yaml."
)
overrides_option = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    callback=lambda *arguments: dict(parse_key_values(*arguments)),
    help="A setting. Repeat for more.",
)
dataset_option = click.option(
    "--dataset",
    type=PATH_TYPE,
    default=paths.DEFAULT_DATASET,
    show_default=True,
    help="A directory or a name.",
)
tables_option = click.option(
    "--tables",
    type=PATH_TYPE,
    default=paths.TABLES_DIRECTORY,
    show_default=True,
    help="The output of `extract`.",
)
links_option = click.option(
    "--links",
    "links_directory",
    type=PATH_TYPE,
    help=f"The output of `link`.  [default: {paths.LINKS_DIRECTORY}]",
)
text_triples_option = click.option(
    "--text-triples",
    "text_triples_path",
    type=PATH_TYPE,
    help=f"The output of `mine`.  [default: {paths.TEXT_TRIPLES_PATH}]",
)
# Eager, so that the callback of `--raw` can read it.
format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    show_default=True,
    is_eager=True,
)
raw_option = click.option(
    "--raw",
    is_flag=True,
    callback=_validate_raw_flag,
    help="Write exact CSV values, without the apostrophes for spreadsheets.",
)
device_option = click.option("--device", help="auto, cpu or cuda.  [default: auto]")
workers_option = click.option(
    "--workers", type=click.IntRange(min=1), help="Processes.  [default: one for each core]"
)
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="A dask scheduler to run on.")
keep_going_option = click.option(
    "--keep-going", is_flag=True, help="With too little data, write a placeholder output and exit with 0."
)
