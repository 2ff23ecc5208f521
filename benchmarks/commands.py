"""Time the stages and the queries as subprocesses, on each of LABELS (a directory of XML files or zips)."""

import contextlib
import tempfile
from pathlib import Path

import click

from benchmarks.markdown import print_table
from benchmarks.timing import (
    PIPELINE_EXECUTABLE,
    ResourceUsage,
    measure_command,
    measure_fastest_runs,
    round_count_option,
)
from pipeline.datasets import open_dataset
from pipeline.storage import paths
from pipeline.storage.tables import open_tables

# Each stage reads the outputs of the preceding ones. `fetch` is omitted, because it is network-bound.
STAGE_COMMANDS = [
    "extract --xml-dir labels",
    "filter",
    "mine",
    "augment",
    "train --model precedent --set epochs=2",
    "evaluate --model precedent",
    "train --final --dataset formulations --set epochs=2",
    "report",
    "export data/tables --format csv",
    "export data/tables --format rdf",
]
QUERY_COMMANDS = [
    "find ibuprofen --without lactose",
    "find --without lactose",
    "find --without peg",
    "find --ndcs one-ndc.txt --check lactose",
    "find --ndcs many-ndcs.txt --check lactose",
    "find --text crush --section dosage",
    "find --causes nausea",
    "survey --active ibuprofen",
    "interactions warfarin ibuprofen lisinopril",
    "predict --given active=ibuprofen --given form=tablet",
    "predict Newname",
    "predict --queries queries.tsv",
]
MAX_NDC_COUNT = 5000
MAX_QUERY_COUNT = 10_000


def write_query_files() -> None:
    """Write the files that `QUERY_COMMANDS` read, from the tables and the default dataset."""
    ndcs = (
        open_tables(paths.TABLES_DIRECTORY).read("packages", ["ndc"])["ndc"].drop_null().unique().to_pylist()
    )
    Path("one-ndc.txt").write_text(ndcs[0])
    Path("many-ndcs.txt").write_text("\n".join(ndcs[:MAX_NDC_COUNT]))
    triples = open_dataset(paths.DEFAULT_DATASET).tables["train"]
    queries = triples[["head", "relation"]].drop_duplicates().head(MAX_QUERY_COUNT)
    queries.to_csv("queries.tsv", sep="\t", index=False)


def measure_commands(labels_directory: Path, round_count: int) -> tuple[int, dict[str, ResourceUsage]]:
    """Run `STAGE_COMMANDS` once and `QUERY_COMMANDS` `round_count` times. Return label count and usages."""
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        Path("labels").symlink_to(labels_directory)
        usages = {stage: measure_command([PIPELINE_EXECUTABLE, *stage.split()]) for stage in STAGE_COMMANDS}
        write_query_files()
        usages |= measure_fastest_runs(
            {query: [PIPELINE_EXECUTABLE, *query.split(), "--format", "json"] for query in QUERY_COMMANDS},
            round_count,
        )
        return open_tables(paths.TABLES_DIRECTORY).row_counts["labels"], usages


@click.command(help=__doc__)
@click.argument(
    "labels",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    nargs=-1,
    required=True,
)
@round_count_option
def run_benchmark(labels: tuple[Path, ...], round_count: int) -> None:
    label_counts, usage_columns = zip(*(measure_commands(path, round_count) for path in labels), strict=True)
    header = ["Command", *(f"{label_count:,} labels" for label_count in label_counts)]
    for title, commands in (
        ("Stages, one run:", STAGE_COMMANDS),
        (f"Queries, fastest of {round_count}:", QUERY_COMMANDS),
    ):
        rows = (
            [
                f"`{command}`",
                *(format_usage(usages_by_command[command]) for usages_by_command in usage_columns),
            ]
            for command in commands
        )
        print_table(title, header, rows)


def format_usage(usage: ResourceUsage) -> str:
    return f"{usage.seconds:.1f} s, {usage.total_megabytes:,.0f} MB"


if __name__ == "__main__":
    run_benchmark()
