"""Count the triples that change their split when labels are added, by withholding labels from the tables."""

from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.markdown import print_table
from pipeline.datasets import SPLIT_NAMES, Dataset
from pipeline.datasets.entities import fold_names
from pipeline.stages.filter import filter_triples
from pipeline.storage.outputs import replace_directory
from pipeline.storage.tables import Tables, open_tables


def write_subset(tables: Tables, withheld_count: int, seed: int, output_directory: Path) -> Path:
    """Write the tables that `filter` reads, without `withheld_count` random labels."""
    set_ids = tables.read("labels", ["set_id"])["set_id"].to_pylist()
    withheld_ids = np.random.default_rng(seed).choice(set_ids, withheld_count, replace=False)
    with replace_directory(output_directory, "tables") as staged_output:
        staged_output.manifest.update(invented=tables.invented, rows={}, skipped={})
        for name in ("labels", "products", "ingredients", "triples"):
            (directory := staged_output.directory / f"{name}.parquet").mkdir()
            id_column = "set_id" if name == "labels" else "product_id"  # a product id starts with its set id
            is_withheld = pc.match_substring_regex(pc.field(id_column), "|".join(withheld_ids))
            pq.write_table(tables.read(name, filters=~is_withheld), directory / "part-00000.parquet")
    return output_directory


def list_split_triples(dataset: Dataset) -> pd.DataFrame:
    """Return the triples of `dataset` with their `split`, in a form that is independent of spelling."""
    triples = pd.concat([dataset.tables[split].assign(split=split) for split in SPLIT_NAMES])
    codes = dataset.tables["entities"].dropna(subset="code").set_index("name")["code"]
    return triples.assign(
        head=fold_names(
            triples["head"].str.rpartition(" | ")[2]
        ),  # a formulation's name ends with its digest
        tail=triples["tail"].map(codes).fillna(fold_names(triples["tail"])),
    )


def count_moves(old_dataset: Dataset, new_dataset: Dataset) -> list[int]:
    """Return the counts of common triples, of those that moved, and of the moves from train to test."""
    pairs = list_split_triples(old_dataset).merge(
        list_split_triples(new_dataset), on=["head", "relation", "tail"]
    )
    is_leaked = (pairs["split_x"] == "train") & (pairs["split_y"] == "test")
    return [len(pairs), int((pairs["split_x"] != pairs["split_y"]).sum()), int(is_leaked.sum())]


@click.command(help=__doc__)
@click.argument("tables_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--labels", "withheld_count", default=60, help="The number of labels to add.")
@click.option("--trials", "trial_count", default=10, help="The number of random choices of those labels.")
def main(tables_directory: Path, withheld_count: int, trial_count: int) -> None:
    with TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        new_datasets = filter_triples(tables_directory, directory / "datasets").datasets
        counts: dict[str, list[list[int]]] = {name: [] for name in new_datasets}
        for seed in range(trial_count):
            subset = write_subset(open_tables(tables_directory), withheld_count, seed, directory / "tables")
            for name, dataset in filter_triples(subset, directory / "datasets").datasets.items():
                counts[name].append(count_moves(dataset, new_datasets[name]))
    print_table(
        f"Adding {withheld_count} labels: mean (maximum) of {trial_count} trials",
        ["Dataset", "Triples in both", "Changed split", "From train to test"],
        (
            [
                f"`{name}`",
                *(f"{np.mean(values):,.0f} ({max(values):,})" for values in zip(*rows, strict=True)),
            ]
            for name, rows in counts.items()
        ),
    )


if __name__ == "__main__":
    main()
