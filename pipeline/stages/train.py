"""The `train` stage: train a model on a dataset and write a run."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from models.core.errors import ModelError
from models.core.model import Model
from models.core.settings import ModelSettings
from models.registry import (
    check_plugin_instance,
    is_model_name,
    list_model_names,
    load_model_class,
    report_plugin_errors,
)
from models.training.loop import TrainedModel, TrainingState, train_model
from pipeline.config.settings import resolve_settings
from pipeline.datasets import Dataset, open_dataset
from pipeline.datasets.conversion import convert_to_dataset
from pipeline.datasets.encoding import EncodedDataset, encode_dataset
from pipeline.errors import InputError, format_suggestion
from pipeline.execution.progress import print_message, track_progress
from pipeline.readers.word_vectors import compute_source_digest, read_word_vectors
from pipeline.runs.checkpoints import CheckpointFile
from pipeline.runs.dataset_check import compute_split_digests
from pipeline.runs.devices import select_device
from pipeline.runs.final import can_select_epoch, merge_splits, read_validated_epoch
from pipeline.runs.mined_facts import encode_mined_scores
from pipeline.runs.store import ProductsByHead, write_run
from pipeline.storage.manifests import build_provenance
from pipeline.storage.outputs import StagedOutput, replace_directory


@dataclass(frozen=True)
class TrainingResult:
    output_directory: Path
    model_name: str
    trained: TrainedModel
    elapsed_seconds: float
    invented: bool
    final: bool

    def __str__(self) -> str:
        record, validator = self.trained.best_record, self.trained.validator
        origin_suffix = " on invented data" * self.invented
        text = (
            f"{self.output_directory}: trained {self.model_name}{origin_suffix} "
            f"in {self.elapsed_seconds:.1f} s"
        )
        if self.final:
            text += ", on every split" + f", for {record.epoch} epoch{'s' * (record.epoch > 1)}" * bool(
                record.epoch
            )
        elif record.epoch:
            text += f", and kept epoch {record.epoch} of {self.trained.curve[-1].epoch}"
        if record.validation is not None:
            metric = f"validation {validator.metric_name} {record.validation:.3f}"
            text += f" ({'; '.join([metric, *validator.caveats])})"
        return text + "."


def resolve_model_settings(model: str, recipe: str | None, values: Mapping[str, Any]) -> ModelSettings:
    """Return the settings of `model`: its defaults, overridden by `recipe` and then by `values`."""
    if not is_model_name(model):
        raise InputError(f'There is no model "{model}". {format_suggestion(model, list_model_names())}')
    recipes = load_model_class(model).recipes
    if recipe is not None and recipe not in recipes:
        raise InputError(f'{model} has no recipe "{recipe}". It has: {", ".join(recipes) or "none"}.')
    return resolve_settings(
        load_model_class(model).Settings, model, {**recipes.get(recipe or "", {}), **values}
    )


def train_run(
    dataset: str | Path | Dataset,
    model: str,
    output_directory: Path,
    recipe: str | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    final: bool = False,
    resume: bool = False,
) -> TrainingResult:
    """Train `model` on the training split of `dataset`, with `settings` overriding those of `recipe`.

    If `final` is set, train on every split, until the epoch that validation selects for the training split.
    If `resume` is set, continue from the checkpoint of an interrupted call with the same arguments.
    """
    model_settings = resolve_model_settings(model, recipe, settings or {})
    dataset, dataset_path = open_training_dataset(dataset)
    with replace_directory(output_directory, "run") as staged_output:
        start_time, stop_epoch = time.perf_counter(), None
        encoded_dataset = encode_training_dataset(dataset)
        model_settings = model_settings.resolve_defaults(encoded_dataset.graph)
        staged_output.input_digests = compute_input_digests(dataset, model_settings)
        expected_manifest = build_provenance(staged_output.input_digests)
        expected_manifest |= {"model": model, "settings": model_settings.model_dump(mode="json")}
        checkpoint = CheckpointFile(staged_output, expected_manifest | {"final": final}, resume)
        fit_encoded = partial(_fit_with_checkpoints, model, model_settings, device, checkpoint)
        if final:
            if can_select_epoch(model_settings) and len(dataset.tables["valid"]):
                stop_epoch = (
                    checkpoint.stop_epoch
                    or read_validated_epoch(output_directory, expected_manifest)
                    or fit_encoded(encoded_dataset).best_record.epoch
                )
            dataset = merge_splits(dataset)
            encoded_dataset = encode_training_dataset(dataset)
        trained_model = fit_encoded(encoded_dataset, stop_epoch)
        elapsed_seconds = time.perf_counter() - start_time
        stage_run(staged_output, trained_model, dataset, dataset_path, model, recipe, final)
    checkpoint.path.unlink(missing_ok=True)
    return TrainingResult(output_directory, model, trained_model, elapsed_seconds, dataset.invented, final)


def open_training_dataset(dataset: str | Path | Dataset) -> tuple[Dataset, str]:
    """Return `dataset`, opened if it is a path or a name, and its path, which is empty in memory."""
    dataset = open_dataset(dataset)
    if not dataset.digest:  # a checkpoint and a run identify their dataset by its digest
        dataset = convert_to_dataset(dataset)
    if dataset.tables["train"].empty:
        raise InputError(f"{dataset.location or 'The dataset'} has no training triples.")
    return dataset, dataset.location


def encode_training_dataset(dataset: Dataset) -> EncodedDataset:
    """Encode the training graph and the validation split of `dataset`."""
    encoded_dataset = encode_dataset(dataset, ("valid",))
    graph = encoded_dataset.graph
    # In a final run the given facts are training triples, and must not be inputs a second time.
    given_facts = graph.given_facts[graph.given_facts[:, 0] >= graph.seen_head_count]
    return replace(encoded_dataset, graph=replace(graph, given_facts=given_facts))


def compute_input_digests(dataset: Dataset, settings: ModelSettings) -> dict[str, str]:
    """Return the digest of `dataset`, and of the word vectors that `settings` name."""
    source = getattr(settings, "word_vectors", None)
    return {"dataset": dataset.digest} | ({"word_vectors": compute_source_digest(source)} if source else {})


def fit_model(
    model: str,
    settings: ModelSettings,
    device: str,
    encoded_dataset: EncodedDataset,
    on_epoch: Callable[[TrainingState], None],
    stop_epoch: int | None = None,
    initial_state: TrainingState | None = None,
) -> TrainedModel:
    """Train `model` on `encoded_dataset`. The last three parameters are those of `train_model`."""

    def initialize_weights(model_instance: Model) -> None:
        check_plugin_instance(model, model_instance)
        if source := getattr(settings, "word_vectors", None):
            model_instance.load_word_vectors(partial(read_word_vectors, source))

    with report_plugin_errors(model):
        return train_model(
            load_model_class(model),
            encoded_dataset.graph,
            encoded_dataset.splits["valid"],
            settings,
            select_device(device),
            initialize_weights,
            on_epoch,
            stop_epoch,
            initial_state,
        )


def stage_run(
    staged_output: StagedOutput,
    trained_model: TrainedModel,
    dataset: Dataset,
    dataset_path: str,
    model: str,
    recipe: str | None = None,
    final: bool = False,
) -> None:
    """Write the run of `trained_model`, which was trained on `dataset`, into `staged_output`."""
    staged_output.manifest.update(
        model=model,
        recipe=recipe,
        dataset=dataset_path,
        invented=dataset.invented,
        final=final,
        split_digests={} if final else compute_split_digests(dataset),
    )
    graph, products = trained_model.model.graph, _select_products(dataset)
    mined_scores = encode_mined_scores(dataset, graph)
    write_run(staged_output, trained_model, products, mined_scores, _select_tail_codes(dataset))


def _fit_with_checkpoints(
    model: str,
    settings: ModelSettings,
    device: str,
    checkpoint: CheckpointFile,
    encoded_dataset: EncodedDataset,
    stop_epoch: int | None = None,
) -> TrainedModel:
    """Call `fit_model` with a progress bar, from the state in `checkpoint`, and save the state there."""
    initial_state = checkpoint.pop_state(stop_epoch)
    completed_epochs = len(initial_state.curve) if initial_state else 0
    last_epoch = stop_epoch or getattr(settings, "epochs", 1)
    if completed_epochs:
        print_message(f"Resuming {model} after epoch {completed_epochs}.")

    def report_epoch(state: TrainingState) -> None:
        if len(state.curve) < last_epoch:
            checkpoint.save_state(state)
        metrics = [record.validation for record in state.curve if record.validation is not None]
        validation_text = f", validation {metrics[-1]:.3f}" if metrics else ""
        advance_progress(1, f"epoch {len(state.curve)}, loss {state.curve[-1].loss:.4g}{validation_text}")

    with track_progress(f"Training {model}", last_epoch - completed_epochs) as advance_progress:
        try:
            return fit_model(
                model, settings, device, encoded_dataset, report_epoch, stop_epoch, initial_state
            )
        except ModelError as error:
            # Resuming would repeat a divergence. An exception that a plug-in raised may be transient.
            if error.__cause__ is None:
                checkpoint.delete_saved_state()
            raise


def _select_tail_codes(dataset: Dataset) -> dict[str, str]:
    """Return the code of each training tail of `dataset` that has one."""
    entities = dataset.tables["entities"].dropna(subset="code")
    entities = entities[entities["name"].isin(dataset.tables["train"]["tail"].unique())]
    return dict(zip(entities["name"], entities["code"], strict=True))


def _select_products(dataset: Dataset) -> ProductsByHead:
    """Select one human product for each training head that has one, preferring a product with an NDC."""
    if "products" not in dataset.tables:
        return {}
    products = dataset.tables["products"].sort_values("ndc", key=lambda ndc: ndc == "", kind="stable")
    if "label_type" in products:  # format 1 has no label types
        products = products[products["label_type"] == "human"]
    products = products[products["head"].isin(dataset.tables["train"]["head"].unique())]
    records = products.drop_duplicates("head").fillna("").set_index("head").to_dict("index")
    return {str(head): {str(key): value for key, value in row.items()} for head, row in records.items()}
