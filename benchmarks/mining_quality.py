"""Score `pipeline mine` against the TAC 2017 and LabeledIn annotations. docs/mining.md lists the URLs.

The annotated texts are converted to SPL labels, without their annotations, and mined together with XML_DIRS.
A triple is correct if its lower-case tail equals a string annotated in its label.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pandas as pd

from benchmarks.miner.annotations import AnnotatedLabel, read_labeledin_labels, read_tac_labels, write_labels
from benchmarks.miner.evaluation import format_scores
from pipeline.stages.extract import extract_labels
from pipeline.stages.mine import mine_triples

EXISTING_PATH_TYPE = click.Path(exists=True, path_type=Path)
LABELEDIN_TRAINING_COUNT = 250


def mine_labels(labels: list[AnnotatedLabel], xml_directories: tuple[Path, ...]) -> pd.DataFrame:
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        extract_labels([write_labels(labels, directory / "labels"), *xml_directories], directory / "tables")
        mine_triples(directory / "tables", directory / "text.parquet")
        return pd.read_parquet(directory / "text.parquet", columns=["set_id", "tail", "score"])


@click.command(help=__doc__)
@click.argument("xml_dirs", type=EXISTING_PATH_TYPE, nargs=-1)
@click.option("--tac-train", type=EXISTING_PATH_TYPE, help="train_xml.tar.gz, or a zip of its files.")
@click.option("--tac-test", type=EXISTING_PATH_TYPE, help="gold_xml.tar.gz, or a zip of its files.")
@click.option("--labeledin", type=EXISTING_PATH_TYPE, help="LabeledIn's file of text annotations.")
def score_miner(
    xml_dirs: tuple[Path, ...], tac_train: Path | None, tac_test: Path | None, labeledin: Path | None
) -> None:
    labeledin_labels = list(read_labeledin_labels(labeledin)) if labeledin else []
    subsets = {
        "TAC test": list(read_tac_labels(tac_test)) if tac_test else [],
        "TAC training (the weights were fitted on it)": list(read_tac_labels(tac_train)) if tac_train else [],
        "LabeledIn after the first 250": labeledin_labels[LABELEDIN_TRAINING_COUNT:],
        "LabeledIn first 250 (the weights were fitted on it)": labeledin_labels[:LABELEDIN_TRAINING_COUNT],
    }
    if not any(subsets.values()):
        raise click.UsageError("Pass --tac-train, --tac-test or --labeledin.")
    triples = mine_labels([label for labels in subsets.values() for label in labels], xml_dirs)
    for subset_name, labels in subsets.items():
        if labels:
            print(f"{subset_name}, {len(labels)} labels", *format_scores(triples, labels), sep="\n")


if __name__ == "__main__":
    score_miner()
