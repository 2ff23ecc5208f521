"""The Python API: wrappers of the stage functions that return data frames.

Each imports its stage when it runs, so that reading labels does not import torch.
"""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd

from extract.spl.schemas import TABLE_ROW_TYPES
from models.core.errors import ModelError
from models.registry import DEFAULT_MODEL
from pipeline.datasets import SPLIT_NAMES, Dataset
from pipeline.datasets.conversion import DatasetArgument, convert_to_dataset
from pipeline.errors import InputError
from pipeline.execution.progress import print_message
from pipeline.readers.tabular import TableSource, convert_table_source
from pipeline.storage import paths
from pipeline.storage.tables import open_tables

if TYPE_CHECKING:
    from fastapi import FastAPI

    from pipeline.evaluations.scorers import ScoringFunction
    from pipeline.export.results import ExportResult
    from pipeline.stages.fetch import FetchResult
    from pipeline.stages.link import LinkResult

__all__ = [
    "Dataset",
    "InputError",
    "ModelError",
    "augment_dataset",
    "check_interactions",
    "compare_runs",
    "create_app",
    "diff_tables",
    "evaluate",
    "evaluate_scores",
    "execute_sql",
    "export",
    "fetch_reference",
    "filter_triples",
    "find",
    "get_product",
    "import_graph",
    "link_references",
    "open_dataset",
    "predict",
    "read_labels",
    "read_tables",
    "survey_excipients",
    "train",
    "tune_model",
]

type PathArgument = str | Path
type TableArgument = PathArgument | pd.DataFrame | Dataset


class QueryResult(Protocol):
    """The rows of a query. Its string is the summary."""

    @property
    def rows(self) -> list[dict[str, Any]]: ...


def read_labels(
    *paths: PathArgument, out: PathArgument | None = None, workers: int | None = None
) -> dict[str, pd.DataFrame]:
    """Return the tables of the labels in `paths` (files, directories or zips), and store them in `out`."""
    from pipeline.stages.extract import extract_labels

    with TemporaryDirectory() as temporary_directory:
        directory = _validate_output_path(out) if out else Path(temporary_directory) / "tables"
        print_message(str(extract_labels([Path(path).expanduser() for path in paths], directory, workers)))
        return read_tables(directory)


def read_tables(
    folder: PathArgument = paths.TABLES_DIRECTORY, names: Iterable[str] = TABLE_ROW_TYPES
) -> dict[str, pd.DataFrame]:
    """Read the tables `names` from the directory `folder`. Omitting `sections` saves most of the memory."""
    tables = open_tables(Path(folder))
    frames = {name: tables.read(name).to_pandas() for name in ([names] if isinstance(names, str) else names)}
    for frame in frames.values():
        frame.attrs["invented"] = tables.invented
    return frames


def fetch_reference(
    sources: Sequence[str] = (), out: PathArgument | None = None, base_url: str | None = None
) -> FetchResult:
    """Download the reference files of `sources`, by default all, into the directory `out`."""
    from pipeline.stages import fetch as stage

    return stage.fetch_reference(sources, Path(out).expanduser() if out else None, base_url)


def link_references(
    tables: PathArgument = paths.TABLES_DIRECTORY,
    reference: PathArgument | None = None,
    out: PathArgument = paths.LINKS_DIRECTORY,
) -> LinkResult:
    """Link the files in the directory `reference` to `tables`, and write the links to `out`."""
    from pipeline.stages import link as stage

    result = stage.link_references(tables, reference, _validate_output_path(out))
    print_message(str(result))
    return result


def filter_triples(
    triples: TableArgument, out: PathArgument, links: PathArgument | None = None, **settings: Any
) -> dict[str, Dataset]:
    """Build the datasets in `out`, from `triples`: a directory of tables, or a table of triples."""
    from pipeline.config.settings import resolve_settings
    from pipeline.stages import filter as stage

    result = stage.filter_triples(
        _convert_table(triples),
        _validate_output_path(out),
        resolve_settings(stage.FilterSettings, "filter", settings),
        links_directory=Path(links) if links else None,
    )
    print_message(str(result))
    return result.datasets


def import_graph(
    graph: TableArgument,
    out: PathArgument | None = None,
    bipartite: bool = False,
    columns: Sequence[str] | None = None,
    **settings: Any,
) -> Dataset:
    """Return `graph` as a dataset, and store it in `out`. `settings` are `split` and `seed`."""
    from pipeline.config.settings import resolve_settings
    from pipeline.datasets.splitting import SplitSettings
    from pipeline.stages import importing as stage

    result = stage.import_graph(
        _convert_table(graph),
        _validate_output_path(out) if out else None,
        bipartite or (isinstance(graph, Dataset) and graph.bipartite),
        list(columns) if columns else None,
        resolve_settings(SplitSettings, "import", settings) if settings else None,
    )
    print_message(str(result))
    return result.dataset


def augment_dataset(
    dataset: DatasetArgument, text_triples: TableArgument, out: PathArgument, **settings: Any
) -> Dataset:
    """Return `dataset` with the scored `text_triples` added to training, and store it in `out`."""
    from pipeline.config.settings import resolve_settings
    from pipeline.stages import augment as stage

    result = stage.augment_dataset(
        convert_to_dataset(dataset),
        _convert_table(text_triples),
        _validate_output_path(out),
        resolve_settings(stage.AugmentSettings, "augment", settings),
    )
    print_message(str(result))
    return result.dataset


def open_dataset(path_or_name: DatasetArgument) -> Dataset:
    """Open the dataset `path_or_name`; a name is looked up in data/datasets."""
    return convert_to_dataset(path_or_name)


def train(
    dataset: DatasetArgument,
    out: PathArgument,
    model: str = DEFAULT_MODEL,
    recipe: str | None = None,
    device: str = "auto",
    final: bool = False,
    resume: bool = False,
    seeds: int | Iterable[int] | None = None,
    **settings: Any,
) -> Path:
    """Train `model` on `dataset`, on every split if `final` is set, and return the run directory `out`."""
    from pipeline.stages import train as stage
    from pipeline.stages.seeds import train_seeds

    dataset, directory = convert_to_dataset(dataset), _validate_output_path(out)
    if seeds is not None:
        if final:
            raise InputError("seeds is for evaluation, and excludes final.")
        seeds = pd.Index(list(seeds)).tolist() if isinstance(seeds, Iterable) else seeds
        print_message(str(train_seeds(dataset, model, directory, seeds, recipe, settings, device, resume)))
        return directory
    result = stage.train_run(dataset, model, directory, recipe, settings, device, final, resume)
    print_message(str(result))
    return result.output_directory


def tune_model(
    dataset: DatasetArgument,
    out: PathArgument,
    model: str = DEFAULT_MODEL,
    trials: int | None = None,
    timeout: float | None = None,
    space: Mapping[str, Any] | PathArgument | None = None,
    recipe: str | None = None,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> Path:
    """Search `space` on validation, and return `out`: the best trial's run, which has `trials.parquet`."""
    from pipeline.stages import tune as stage

    result = stage.tune_model(
        dataset if isinstance(dataset, str | Path) else convert_to_dataset(dataset),
        model,
        paths.validate_local_path(out).expanduser(),
        trials,
        timeout,
        space,
        recipe,
        settings,
        device,
        workers,
        scheduler,
    )
    print_message(str(result))
    return result.output_directory


def evaluate(
    dataset: DatasetArgument,
    run: PathArgument,
    out: PathArgument | None = None,
    device: str = "auto",
    **settings: Any,
) -> dict[str, Any]:
    """Evaluate `run` on `dataset` and return the contents of `metrics.json`, which `out` also stores."""
    from pipeline.config.settings import resolve_settings
    from pipeline.stages import evaluate as stage

    resolved_settings = resolve_settings(stage.EvaluateSettings, "evaluate", settings)
    with TemporaryDirectory() as temporary_directory:
        return stage.evaluate_run(
            convert_to_dataset(dataset),
            run,
            _validate_output_path(out) if out else Path(temporary_directory) / "metrics",
            resolved_settings,
            device,
        ).metrics


def evaluate_scores(
    dataset: DatasetArgument,
    scores: PathArgument | pd.DataFrame | ScoringFunction,
    out: PathArgument | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Evaluate another tool's `scores` on `dataset`, and return the metrics as `evaluate` does."""
    from pipeline.config.settings import resolve_settings
    from pipeline.stages import scores as stage
    from pipeline.stages.evaluate import EvaluateSettings

    resolved_settings = resolve_settings(EvaluateSettings, "evaluate", settings)
    with TemporaryDirectory() as temporary_directory:
        directory = _validate_output_path(out) if out else Path(temporary_directory) / "metrics"
        metrics = stage.evaluate_scores(
            convert_to_dataset(dataset), scores, directory, resolved_settings
        ).metrics
    for caveat in metrics["caveats"]:
        print_message(f"Caveat: {caveat}.")
    return metrics


def compare_runs(
    first: PathArgument, second: PathArgument, dataset: DatasetArgument | None = None
) -> pd.DataFrame:
    """Return each metric of the run or evaluation `first` minus that of `second`, with a paired interval."""
    from pipeline.stages import compare as stage

    dataset = None if dataset is None else convert_to_dataset(dataset)
    return _build_frame(stage.compare_runs(first, second, dataset))


def predict(
    run: PathArgument | None = None,
    name: str | None = None,
    relation: str | None = None,
    given: Mapping[str, Any] | None = None,
    queries: TableArgument | None = None,
    top: int | None = None,
    complete: bool = False,
    links: PathArgument | None = None,
    explain: bool = False,
) -> pd.DataFrame:
    """Return the `top` answers of `run`. `given` maps a relation to a tail, a list of them, or None."""
    from pipeline.query.predict import prediction as stage

    facts = [
        (key, str(tail))
        for key, tails in (given or {}).items()
        for tail in (tails if pd.api.types.is_list_like(tails) else [tails])
        if pd.notna(tail)
    ]
    query_table = None if queries is None else _convert_table(queries)
    result = stage.predict_tails(
        run, name, relation, facts, query_table, top, complete=complete, links=links, explain=explain
    )
    return _build_frame(result, stage.PREDICTION_COLUMNS)


def export(path: DatasetArgument, format: str, out: PathArgument, **options: Any) -> ExportResult:
    """Write the tables, text triples, dataset or run `path` to `out`. `options` are those of `export`."""
    from pipeline.stages import export as stage

    result = stage.export(path, format, _validate_output_path(out), **options)
    print_message(str(result))
    return result


def find(
    tables: PathArgument = paths.TABLES_DIRECTORY, name: str | None = None, **filters: Any
) -> pd.DataFrame:
    """Return matching products with evidence. `filters` are the options of `find`; `with_` is `--with`."""
    from pipeline.query.find.rows import PRODUCT_COLUMNS
    from pipeline.stages.find import find_products

    return _build_frame(find_products(_validate_tables_path(tables), name, **filters), PRODUCT_COLUMNS)


def get_product(tables: PathArgument, identifier: str, **options: Any) -> pd.DataFrame:
    """Return the products of `identifier`, an NDC or set id, or the passages of the option `section`."""
    from pipeline.query.show import product as query
    from pipeline.query.show.sections import LabelPassage

    return _build_frame(
        query.get_product(_validate_tables_path(tables), identifier, **options), LabelPassage._fields
    )


def survey_excipients(tables: PathArgument = paths.TABLES_DIRECTORY, **options: Any) -> pd.DataFrame:
    """Return the share of formulations that list each excipient. `options` are those of `survey`."""
    from pipeline.query.survey import usage as query

    return _build_frame(query.survey_excipients(_validate_tables_path(tables), **options))


def check_interactions(tables: PathArgument, drugs: Iterable[str] = (), **options: Any) -> pd.DataFrame:
    """Return what the labels state about each pair of `drugs`. `options` are those of `interactions`."""
    from pipeline.query.interactions import pairs as query

    return _build_frame(
        query.check_interactions(_validate_tables_path(tables), drugs, **options), query.INTERACTION_COLUMNS
    )


def diff_tables(old: PathArgument, new: PathArgument, **options: Any) -> pd.DataFrame:
    """Return the changes from the tables `old` to the tables `new`. `options` are those of `diff`."""
    from pipeline.query.diff import tables as query

    return _build_frame(
        query.diff_tables(_validate_tables_path(old), _validate_tables_path(new), **options),
        query.DIFF_COLUMNS,
    )


def execute_sql(query: str, tables: PathArgument = paths.TABLES_DIRECTORY, **options: Any) -> pd.DataFrame:
    """Return the rows of the read-only `query`. `options` are those of `sql`, and `files` its `--table`."""
    from pipeline.query.sql import execution

    result = execution.execute_sql(query, _validate_tables_path(tables), **options)
    return _build_frame(result, result.columns)


def _convert_table(table: TableArgument) -> TableSource:
    """Return `table` for the readers. A `Dataset` becomes the true triples of all its splits."""
    if not isinstance(table, Dataset):
        return convert_table_source(table)
    triples = table.concat_triples(*SPLIT_NAMES, "given")
    triples.attrs["invented"] = table.invented
    return convert_table_source(triples)


def create_app(tables: PathArgument = paths.TABLES_DIRECTORY, **options: Any) -> FastAPI:
    """Return the pages and the JSON API as an ASGI application. `options` are those of `serve`."""
    from pipeline.web import app

    return app.create_app(tables, **options)


def _build_frame(result: QueryResult, default_columns: Sequence[str] = ()) -> pd.DataFrame:
    """Print the summary of `result`, and return its rows. An empty frame has `default_columns`."""
    if summary := str(result):
        print_message(summary)
    return pd.DataFrame(result.rows, columns=None if result.rows else list(default_columns))


def _validate_tables_path(tables: PathArgument) -> Path:
    """Refuse data frames as `tables`, since the queries read the stored files and their indexes."""
    if not isinstance(tables, str | PathLike):
        raise InputError(
            f"tables is a {type(tables).__name__}. Pass the directory that `read_labels(..., out=)` wrote."
        )
    return paths.validate_local_path(tables)


def _validate_output_path(out: PathArgument) -> Path:
    """Refuse a stage's output path, since only the commands record their settings in params.yaml."""
    from pipeline.config.project import refuse_stage_outputs

    path = paths.validate_local_path(out).expanduser()
    refuse_stage_outputs(
        path,
        [
            paths.TABLES_DIRECTORY,
            paths.LINKS_DIRECTORY,
            paths.DATASETS_DIRECTORY,
            paths.RUNS_DIRECTORY / path.name,
            paths.METRICS_DIRECTORY / path.name,
        ],
    )
    return path
