"""Measure on validation data whether pharmacologic classes help the models predict the other relations."""

from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory

import click
import pandas as pd

from benchmarks.markdown import print_table
from pipeline.datasets import SPLIT_NAMES, TRIPLE_COLUMNS, open_dataset
from pipeline.datasets.attributes import read_attributes
from pipeline.datasets.class_triples import CLASS_RELATION, add_class_triples
from pipeline.stages.evaluate import EvaluateSettings, evaluate_run
from pipeline.stages.importing import import_graph
from pipeline.stages.train import train_run


def import_variants(data_directory: Path, work_directory: Path) -> list[Path]:
    """Import PRFreq as it is, and with its heads' classes added to `train`. Both have the same `valid`."""
    splits = open_dataset(data_directory / "datasets/prfreq").tables
    attributes = read_attributes(data_directory / "tables")
    rows = add_class_triples(attributes, [CLASS_RELATION], data_directory / "links").rows
    heads = splits["entities"].explode("products").rename(columns={"name": "head", "products": "product_id"})
    class_rows = rows[rows["relation"] == CLASS_RELATION].drop(columns="head").merge(heads, on="product_id")
    training_variants = {"without": [splits["train"]], "with": [splits["train"], class_rows]}
    for name, frames in training_variants.items():
        (graph_directory := work_directory / f"{name}-graph").mkdir()
        for split in SPLIT_NAMES:
            triples = pd.concat(frames) if split == "train" else splits[split]
            triples[TRIPLE_COLUMNS].drop_duplicates().to_parquet(
                graph_directory / f"{split}.parquet", index=False
            )
        import_graph(graph_directory, work_directory / name, True)
    return [work_directory / name for name in training_variants]


def measure_validation_mrr(dataset: Path, model: str, seed: int) -> float:
    run_directory, metrics_directory = dataset.with_name("run"), dataset.with_name("metrics")
    train_run(dataset, model, run_directory, None, {"seed": seed})
    result = evaluate_run(dataset, run_directory, metrics_directory, EvaluateSettings(split="valid"))
    return float(result.metrics["filtered"]["mrr"])


@click.command(help=__doc__)
@click.argument("data_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", "models", multiple=True, default=["transe", "complex", "precedent"])
@click.option("--seeds", "seed_count", type=click.IntRange(min=2), default=3)
def main(data_directory: Path, models: list[str], seed_count: int) -> None:
    def format_mrr(dataset: Path, model: str) -> str:
        values = [measure_validation_mrr(dataset, model, seed) for seed in range(seed_count)]
        return f"{mean(values):.3f} ± {stdev(values):.3f}"

    with TemporaryDirectory() as work_directory:
        datasets = import_variants(data_directory, Path(work_directory))
        rows = ([f"`{model}`", *(format_mrr(dataset, model) for dataset in datasets)] for model in models)
        print_table("Filtered MRR on validation", ["Model", "Without classes", "With classes"], rows)


if __name__ == "__main__":
    main()
