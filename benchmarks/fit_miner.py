"""Fit the weights of `pipeline mine` to TAC 2017 and LabeledIn, and print cross-validated figures.

XML_DIRS are unlabelled labels. They add lists for label propagation, and text for --teacher to score.
docs/mining.md lists the URLs of the annotated sets.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import click
import pandas as pd

from benchmarks.miner import annotations
from benchmarks.miner.annotations import AnnotatedLabel
from benchmarks.miner.dataset import assign_folds, build_training_data
from benchmarks.miner.evaluation import format_scores
from benchmarks.miner.label_scorer import fit_label_scorers
from benchmarks.miner.network import SpanNetwork
from benchmarks.miner.teacher import distil_teacher, predict_with_teacher
from benchmarks.miner.training import EXAMPLE_FOLD, SpanTrainer
from benchmarks.mining_quality import EXISTING_PATH_TYPE, LABELEDIN_TRAINING_COUNT
from extract.mining.batches import LabelBatch, parse_batch
from extract.mining.conditions import classify_phrases
from extract.mining.corpus import build_corpus
from extract.mining.lists import find_lists
from extract.mining.scoring import score_mentions
from extract.mining.sentences import load_tagger
from extract.mining.span_model import FloatArray
from extract.mining.vocabulary import build_vocabulary
from extract.mining.weights import CONDITION_WEIGHTS_PATH, save_weights
from pipeline.stages.extract import extract_labels
from pipeline.stages.label_batches import read_label_batches
from pipeline.storage.tables import Tables, open_tables

DEVELOPMENT_FOLDS = (0, 1)  # settings and features were chosen on these
REPORTED_FOLDS = (2, 3, 4)
ABLATIONS = {"": (), ", without label propagation": ("propagated_label", "classifier")}


def extract_tables(directories: Sequence[Path], output_directory: Path) -> Tables:
    extract_labels(list(directories), output_directory)
    return open_tables(output_directory)


def export_weights(network: SpanNetwork) -> dict[str, FloatArray]:
    return {name: weight.cpu().numpy() for name, weight in network.state_dict().items()}


def find_mentions(
    labels: Sequence[AnnotatedLabel], network: SpanNetwork, feature_names: list[str]
) -> pd.DataFrame:
    """Return the mentions that `mine` finds in `labels` with the weights of `network`."""
    with TemporaryDirectory() as directory:
        save_weights(weights_path := Path(directory, "weights"), feature_names, export_weights(network))
        labels_directory = annotations.write_labels(labels, Path(directory, "labels"))
        batches = decode_batches(extract_tables([labels_directory], Path(directory, "tables")))
        payloads = (parse_batch(batch, build_vocabulary(), weights_path).payload for batch in batches)
        return pd.concat((payload.decode_value()[0] for payload in payloads), ignore_index=True)


def decode_batches(tables: Tables) -> Iterator[LabelBatch]:
    with TemporaryFile() as spill_file:
        yield from (batch.decode_batch() for batch in read_label_batches(tables, spill_file))


def collect_lists(tables: Tables) -> set[tuple[str, ...]]:
    tagger = load_tagger(build_vocabulary())
    corpora = (build_corpus(batch.sections, batch.type_codes, tagger) for batch in decode_batches(tables))
    return set(chain.from_iterable(map(find_lists, corpora)))


def print_cross_validation(
    mentions: pd.DataFrame,
    phrases: pd.DataFrame,
    datasets: Mapping[str, Sequence[AnnotatedLabel]],
    folds: Mapping[str, int],
) -> None:
    """Score the `mentions` of each reported fold with a label scorer fitted on the others."""
    labels = list(chain(*datasets.values()))
    for description, omitted_features in ABLATIONS.items():
        scored_mentions = []
        for fold in REPORTED_FOLDS:
            training_labels = [label for label in labels if folds[label.set_id] != fold]
            weights = fit_label_scorers(mentions, phrases, training_labels, omitted_features)
            rows = mentions[mentions["set_id"].map(folds) == fold]
            scored_mentions.append(rows.assign(score=score_mentions(rows, phrases, weights)))
        print_scores(pd.concat(scored_mentions), datasets, folds, REPORTED_FOLDS, description)


def print_scores(
    scored_mentions: pd.DataFrame,
    datasets: Mapping[str, Sequence[AnnotatedLabel]],
    folds: Mapping[str, int],
    scored_folds: Sequence[int],
    description: str,
) -> None:
    for name, dataset_labels in datasets.items():
        labels = [label for label in dataset_labels if folds[label.set_id] in scored_folds]
        title = f"{name}, {len(labels)} held-out labels of folds {scored_folds}{description}"
        print(title, *format_scores(scored_mentions, labels), sep="\n")


@click.command(help=__doc__)
@click.argument("xml_dirs", type=EXISTING_PATH_TYPE, nargs=-1, required=True)
@click.option(
    "--tac", type=EXISTING_PATH_TYPE, required=True, help="train_xml.tar.gz, or a zip of its files."
)
@click.option("--labeledin", type=EXISTING_PATH_TYPE, required=True, help="LabeledIn's text annotations.")
@click.option("--teacher", help="A Hugging Face encoder, such as sentence-transformers/all-MiniLM-L6-v2.")
@click.option("--device", default="cpu", show_default=True)
@click.option("--out", "output_path", type=click.Path(path_type=Path), default=CONDITION_WEIGHTS_PATH)
def fit_miner(
    xml_dirs: tuple[Path, ...],
    tac: Path,
    labeledin: Path,
    teacher: str | None,
    device: str,
    output_path: Path,
) -> None:
    indication_labels = list(annotations.read_labeledin_labels(labeledin))[:LABELEDIN_TRAINING_COUNT]
    datasets = {"TAC 2017": list(annotations.read_tac_labels(tac)), "LabeledIn": indication_labels}
    labels = list(chain(*datasets.values()))
    substituted_labels = list(annotations.substitute_conditions(indication_labels))
    example_labels = list(annotations.read_example_labels())
    folds = {set_id: fold for dataset in datasets.values() for set_id, fold in assign_folds(dataset).items()}
    for copy, label in zip(substituted_labels, indication_labels, strict=True):
        folds[copy.set_id] = folds[label.set_id]
    folds |= {label.set_id: EXAMPLE_FOLD for label in example_labels}
    training_labels = [*labels, *substituted_labels, *example_labels]
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        labels_directory = annotations.write_labels(training_labels, directory / "training")
        annotated_tables = extract_tables([labels_directory], directory / "annotated")
        unlabelled_tables = extract_tables(xml_dirs, directory / "unlabelled")
        data = build_training_data(
            training_labels, folds, annotated_tables, unlabelled_tables if teacher else None
        )
        phrase_lists = collect_lists(unlabelled_tables) | collect_lists(
            extract_tables([annotations.write_labels(labels, directory / "labels")], directory / "tables")
        )
    trainer = SpanTrainer(data, device)

    def find_fold_mentions(network: SpanNetwork, held_out_folds: Sequence[int]) -> pd.DataFrame:
        held_out_labels = [label for label in labels if folds[label.set_id] in held_out_folds]
        return find_mentions(held_out_labels, network, data.feature_names)

    mentions = pd.concat(
        (find_fold_mentions(trainer.fit_annotations([fold]), [fold]) for fold in REPORTED_FOLDS),
        ignore_index=True,
    )
    phrases = classify_phrases(mentions["key"], phrase_lists, build_vocabulary())
    print_cross_validation(mentions, phrases, datasets, folds)
    scorer_weights, final_network = fit_label_scorers(mentions, phrases, labels), trainer.fit_annotations([])
    if teacher:
        # A teacher costs 30 times a network, so one serves both the comparison and the final weights.
        teacher_spans = predict_with_teacher(data, teacher, DEVELOPMENT_FOLDS, device)
        network = trainer.fit_annotations(DEVELOPMENT_FOLDS)
        student = distil_teacher(trainer, network, teacher_spans, DEVELOPMENT_FOLDS)
        for description, compared_network in {", without the teacher": network, ", with it": student}.items():
            mentions = find_fold_mentions(compared_network, DEVELOPMENT_FOLDS)
            phrases = classify_phrases(mentions["key"], phrase_lists, build_vocabulary())
            mentions["score"] = score_mentions(mentions, phrases, scorer_weights)
            print_scores(mentions, datasets, folds, DEVELOPMENT_FOLDS, description)
        final_network = distil_teacher(trainer, final_network, teacher_spans, [])
    save_weights(output_path, data.feature_names, export_weights(final_network) | scorer_weights)


if __name__ == "__main__":
    fit_miner()
