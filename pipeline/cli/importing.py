"""The `import` command."""

from pathlib import Path
from typing import Any

import click

from pipeline.cli import options
from pipeline.execution.progress import print_message
from pipeline.storage import paths


@click.command("import")
@click.argument("path", type=options.PATH_TYPE)
@options.build_output_option("data/datasets/NAME")
@click.option("--bipartite", is_flag=True, help="Heads and tails are different entities; predict only tails.")
@click.option(
    "--columns",
    metavar="ORDER",
    help="The column order of files without a header.  [default: head,relation,tail]",
)
@click.option(
    "--split", metavar="A,B,C", help="Proportions of train, valid and test.  [default: 0.8,0.1,0.1]"
)
@click.option("--seed", type=int, help="Seed of the split.  [default: 0]")
def import_dataset(
    path: Path, output_path: Path | None, bipartite: bool, columns: str | None, **split_options: Any
) -> None:
    """Create a dataset from your own triples.

    PATH is one file, which is split, or a directory with train, valid and test files.
    """
    from pipeline.config.settings import resolve_settings
    from pipeline.datasets.splitting import SplitSettings
    from pipeline.stages.importing import import_graph

    name = path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
    output_path = output_path or paths.DATASETS_DIRECTORY / ("imported" if name == "-" else name)
    options.refuse_stage_datasets(output_path, (*paths.FILTERED_DATASETS, paths.AUGMENTED_DATASET))
    column_names = [name.strip().lower() for name in columns.split(",")] if columns else None
    values = options.select_passed_options(**split_options)
    settings = resolve_settings(SplitSettings, "import", values) if values else None
    print_message(str(import_graph(path, output_path, bipartite, column_names, settings)))


CLI_COMMANDS = [import_dataset]
