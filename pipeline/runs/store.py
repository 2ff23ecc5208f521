"""Write and open a run: a trained model with the data that inference needs, without pickle."""

import csv
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load, save

from models.core.graph import Graph
from models.registry import check_plugin_instance, is_model_name, load_model_class, report_plugin_errors
from pipeline.errors import InputError
from pipeline.storage import paths
from pipeline.storage.manifests import read_manifest, write_json
from pipeline.storage.migrations import ADDED_SETTINGS, migrate_keys
from pipeline.storage.outputs import StagedOutput

if TYPE_CHECKING:  # importing torch takes seconds, and most predictions do not need it
    from models.core.model import Model
    from models.training.loop import TrainedModel

type ProductsByHead = dict[str, dict[str, str | None]]
type MinedScores = dict[tuple[int, ...], float | None]


class _StoredVocabulary(BaseModel):
    """The schema of `vocabulary.json`. `heads` is null if heads and tails share a vocabulary."""

    model_config = ConfigDict(strict=True)

    bipartite: bool
    candidate_count: int
    base_relation_count: int
    given_relation_ids: list[int]
    relations: list[str]
    tails: list[str]
    heads: list[str] | None
    tail_codes: dict[str, str] = {}


class _StoredCheckpoint(BaseModel):
    epoch: int
    measure: str
    validation: float | None


class _StoredRunManifest(BaseModel):
    """The keys of `run.json` that its readers require."""

    model: str
    recipe: str | None
    dataset: str
    invented: bool
    settings: dict[str, Any]
    parameters: int
    epochs: int
    best_checkpoint: _StoredCheckpoint
    split_digests: dict[str, str] = {}


@dataclass(frozen=True)
class Run:
    directory: Path
    manifest: dict[str, Any]
    graph: Graph
    products: ProductsByHead  # one product for each head, if the dataset has products
    mined_scores: MinedScores  # the training triples that were mined from text, and their scores
    tail_codes: dict[str, str]  # the UNII or other code of each tail that has one; empty in format 1

    @property
    def is_final(self) -> bool:
        return bool(self.manifest.get("final"))

    @property
    def is_precedent(self) -> bool:
        """Return whether the model is `precedent`, which `predict` uses without importing `model_type`."""
        return bool(self.manifest["model"] == "precedent")

    @property
    def uses_given_facts(self) -> bool:
        return self.is_precedent or self.model_type.uses_given_facts

    @property
    def model_type(self) -> type[Model]:
        return load_model_class(self.manifest["model"])

    def load_model(self, graph: Graph | None = None, device: str = "cpu") -> Model:
        """Load the trained model on `device`. `graph` may extend the run's graph with unseen entities."""
        import torch

        from pipeline.runs.devices import select_device

        with torch.random.fork_rng(devices=[]), report_plugin_errors(self.manifest["model"]):
            model_type = self.model_type.select_class(self.graph, is_format_1=self.manifest["format"] == 1)
            model = model_type(graph or self.graph, self.read_settings(self.model_type.Settings))
        weights = self.read_weights(_get_shapes(model.state_dict()))
        model.load_state_dict({name: torch.from_numpy(weight) for name, weight in weights.items()})
        check_plugin_instance(self.manifest["model"], model)
        return model.to(select_device(device)).eval()

    def read_settings[S: BaseModel](self, settings_class: type[S]) -> S:
        with _report_parse_errors(self.directory, "run.json"):
            added_settings = ADDED_SETTINGS.get(self.manifest["model"], {})
            return settings_class.model_validate(added_settings | self.manifest["settings"])

    def read_weights(self, expected_shapes: Mapping[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
        """Return the weights by their current names. They must have `expected_shapes`."""
        weights = migrate_keys(f"{self.manifest['model']}_weights", self.read_arrays("weights.safetensors"))
        if _get_shapes(weights) != expected_shapes:
            raise _build_damage_error(self.directory, "weights.safetensors does not match the other files")
        return weights

    def read_arrays(self, file_name: str) -> dict[str, np.ndarray]:
        return _read_tensors(self.directory, file_name)

    def read_validation_curve(self) -> list[tuple[int, float]]:
        """Return the epoch and the metric of each validation."""
        with _report_parse_errors(self.directory, "curve.csv"):
            lines = (self.directory / "curve.csv").read_text(encoding="utf-8").splitlines()
            rows = [line.split(",") for line in lines[1:] if not line.endswith(",")]
            return TypeAdapter(list[tuple[int, float]]).validate_python([row[::2] for row in rows])


def write_run(
    staged_output: StagedOutput,
    trained_model: TrainedModel,
    products: ProductsByHead,
    mined_scores: MinedScores,
    tail_codes: Mapping[str, str] = {},
) -> None:
    """Write the files of a run into `staged_output`, and add the training results to its manifest."""
    graph, directory, record = trained_model.model.graph, staged_output.directory, trained_model.best_record
    weights = {
        name: weight.cpu().contiguous().numpy() for name, weight in trained_model.model.state_dict().items()
    }
    (directory / "weights.safetensors").write_bytes(save(weights))
    tensors = {
        "facts": graph.facts.astype(np.int32, order="C"),
        "families": graph.family_ids.astype(np.int32),
        "mined_facts": np.array(list(mined_scores), np.int32).reshape(-1, 3),
        "mined_scores": np.array(list(mined_scores.values()), float),
    }
    if graph.tail_group_ids is not None:
        tensors["tail_groups"] = graph.tail_group_ids.astype(np.int32)
    (directory / "facts.safetensors").write_bytes(save(tensors))
    vocabulary = _StoredVocabulary(
        bipartite=graph.bipartite,
        candidate_count=graph.candidate_count,
        base_relation_count=graph.base_relation_count,
        given_relation_ids=list(graph.given_relation_ids),
        relations=graph.relations,
        tails=graph.tails[: graph.seen_tail_count],
        heads=graph.heads[: graph.seen_head_count] if graph.bipartite else None,
        tail_codes=dict(tail_codes),
    )
    write_json(directory / "vocabulary.json", vocabulary.model_dump())
    write_json(directory / "products.json", products)
    write_csv_rows(
        directory / "curve.csv", ("epoch", "loss", "validation"), map(astuple, trained_model.curve)
    )
    staged_output.manifest.update(
        settings=trained_model.model.settings.model_dump(mode="json"),
        parameters=sum(weight.numel() for weight in trained_model.model.parameters()),
        epochs=trained_model.curve[-1].epoch,
        best_checkpoint={
            "epoch": record.epoch,
            "measure": trained_model.validator.metric_name,
            "validation": record.validation,
            "caveats": [] if record.validation is None else trained_model.validator.caveats,
        },
    )


def write_csv_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def locate_run(name_or_path: str | Path) -> Path:
    return paths.locate_output(name_or_path, paths.RUNS_DIRECTORY, "run")


def locate_run_dataset(run_directory: Path) -> Path:
    """Return the path of the run's dataset. The stored path may be relative to another working directory."""
    stored_text = read_manifest(run_directory, "run").get("dataset", paths.DEFAULT_DATASET)
    if not stored_text:
        raise InputError(f"{run_directory} was trained on a dataset in memory. Pass --dataset.")
    stored_path = Path(stored_text)
    candidate_paths = (root / stored_path for root in run_directory.resolve().parents)
    match = next((path for path in candidate_paths if (path / "dataset.json").exists()), stored_path)
    return stored_path if paths.is_same_path(match, stored_path) else match


def open_run(name_or_path: str | Path) -> Run:
    """Open a run by its directory, or by its name in data/runs."""
    directory = locate_run(name_or_path)
    manifest = read_manifest(directory, "run")
    with _report_parse_errors(directory, "run.json"):
        model_name = _StoredRunManifest.model_validate(manifest).model
    if not is_model_name(model_name):
        raise InputError(
            f'{directory} contains the model "{model_name}", which this release lacks and no installed '
            "plug-in provides. Install the package that trained it."
        )
    with _report_parse_errors(directory, "vocabulary.json"):
        document = TypeAdapter(dict[str, Any]).validate_json((directory / "vocabulary.json").read_bytes())
        vocabulary = _StoredVocabulary.model_validate(migrate_keys("vocabulary", document))
    with _report_parse_errors(directory, "products.json"):
        products: ProductsByHead = TypeAdapter(ProductsByHead).validate_json(
            (directory / "products.json").read_bytes()
        )
    tensors = _read_tensors(directory, "facts.safetensors")
    if not _is_consistent(vocabulary, tensors):
        raise _build_damage_error(directory, "facts.safetensors does not match vocabulary.json")
    heads = vocabulary.heads or vocabulary.tails
    graph = Graph(
        **vocabulary.model_dump(exclude={"heads", "given_relation_ids", "tail_codes"}),
        heads=heads,
        given_relation_ids=tuple(vocabulary.given_relation_ids),
        seen_head_count=len(heads),
        seen_tail_count=len(vocabulary.tails),
        facts=tensors["facts"].astype(np.int64),
        family_ids=tensors["families"].astype(np.int64),
        tail_group_ids=tensors["tail_groups"].astype(np.int64) if "tail_groups" in tensors else None,
    )
    return Run(
        directory, manifest, graph, products, _read_mined_scores(graph, tensors), vocabulary.tail_codes
    )


def _is_consistent(vocabulary: _StoredVocabulary, tensors: Mapping[str, np.ndarray]) -> bool:
    """Return whether the stored counts, shapes and ids are within the bounds of `vocabulary`."""
    shapes = _get_shapes(tensors)
    id_counts = [len(vocabulary.heads or vocabulary.tails), len(vocabulary.relations), len(vocabulary.tails)]
    return (
        shapes.get("facts", ())[1:] == (3,)
        and shapes.get("families") == (id_counts[0],)
        and shapes.get("tail_groups", (id_counts[2],)) == (id_counts[2],)
        and shapes.get("mined_facts", (0, 3)) == (*shapes.get("mined_scores", (0,)), 3)
        and len(tensors["facts"]) > 0
        and bool(((tensors["facts"] >= 0) & (tensors["facts"] < id_counts)).all())
        and 0 < vocabulary.base_relation_count <= id_counts[1]
        and 0 < vocabulary.candidate_count <= id_counts[2]
        and set(vocabulary.given_relation_ids) <= set(range(id_counts[1]))
    )


def _read_mined_scores(graph: Graph, tensors: Mapping[str, np.ndarray]) -> MinedScores:
    """Return the stored scores, with None for a triple of an added relation that has no stored score."""
    added_facts = graph.facts[graph.facts[:, 1] >= graph.base_relation_count]
    scores: MinedScores = dict.fromkeys(map(tuple, added_facts.tolist()))
    if "mined_facts" in tensors:
        pairs = zip(tensors["mined_facts"].tolist(), tensors["mined_scores"].tolist(), strict=True)
        scores |= {tuple(triple): None if math.isnan(score) else score for triple, score in pairs}
    return scores


def _read_tensors(directory: Path, file_name: str) -> dict[str, np.ndarray]:
    with _report_parse_errors(directory, file_name):
        return load((directory / file_name).read_bytes())


def _get_shapes(tensors: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in tensors.items()}


@contextmanager
def _report_parse_errors(directory: Path, file_name: str) -> Iterator[None]:
    """Convert the exceptions of the file parsers, and no others, to an `InputError`."""
    try:
        yield
    except (SafetensorError, ValidationError, UnicodeDecodeError) as error:
        raise _build_damage_error(directory, f"{file_name} cannot be parsed") from error


def _build_damage_error(directory: Path, cause: str) -> InputError:
    return InputError(f"{directory} is damaged: {cause}. Train it again.")
