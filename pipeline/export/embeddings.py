"""Export a run's embeddings as one Parquet file."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch import Tensor

from models.core.model import Model
from pipeline.errors import InputError
from pipeline.export.destinations import DIGEST_PLACEHOLDER, replace_export_file
from pipeline.export.results import ExportResult
from pipeline.export.sources import ExportSource
from pipeline.runs.store import open_run
from pipeline.storage.manifests import read_output_digest
from pipeline.storage.parquet_metadata import encode_metadata

OUTPUT_KIND, FORMAT_VERSION = "embeddings", 1
VECTOR_BLOCK_SIZE = 8192
EMBEDDING_SCHEMA = pa.schema({"kind": pa.string(), "name": pa.string(), "vector": pa.list_(pa.float32())})

type Encoder = Callable[[Tensor], Tensor]


@torch.no_grad()
def write_embeddings(source: ExportSource, output_path: Path) -> ExportResult:
    run = open_run(source.path)
    model_name = run.manifest["model"]
    model = run.load_model()
    tail_vectors = model.embed_tails(torch.arange(1))
    if not (tail_vectors.is_floating_point() and tail_vectors.dim() == 2):
        raise InputError(
            f"{source.path} contains the model {model_name}, which has no entity embeddings. "
            "Export a run of an embedding model, such as transe or complex."
        )
    encoders = _list_encoders(model)
    metadata = {
        "kind": OUTPUT_KIND,
        "format": FORMAT_VERSION,
        "model": model_name,
        "invented": source.invented,
    }
    input_digests = {"run": read_output_digest(run.directory, "run")}
    schema = (
        EMBEDDING_SCHEMA.append(pa.field("invented", pa.bool_())) if source.invented else EMBEDDING_SCHEMA
    )
    with (
        replace_export_file(output_path) as staged_path,
        pq.ParquetWriter(
            staged_path, schema.with_metadata(encode_metadata(metadata, input_digests))
        ) as writer,
    ):
        writer.add_key_value_metadata({"digest": DIGEST_PLACEHOLDER})
        for kind, (names, encode_ids) in encoders.items():
            for ids in _split_id_range(len(names)):
                vectors = encode_ids(ids).float().numpy()
                offsets = np.arange(len(ids) + 1, dtype=np.int32) * vectors.shape[1]
                columns = {
                    "kind": [kind] * len(ids),
                    "name": [names[index] for index in ids.tolist()],
                    "vector": pa.ListArray.from_arrays(offsets, vectors.ravel()),
                    "invented": [True] * len(ids),
                }
                writer.write_table(pa.table(columns, schema=schema))
    counts = {f"{kind} vectors": len(names) for kind, (names, _) in encoders.items()}
    return ExportResult(output_path, counts, source.invented)


def _list_encoders(model: Model) -> dict[str, tuple[list[str], Encoder]]:
    """Return the names and the encoder of each kind of vector that `model` has."""
    graph = model.graph
    encoders: dict[str, tuple[list[str], Encoder]] = {
        "head": (graph.heads, model.encode_anchors),
        "tail": (graph.tails, model.embed_tails),
    }
    if not graph.bipartite and all(
        model.encode_anchors(ids).equal(model.embed_tails(ids)) for ids in _split_id_range(len(graph.heads))
    ):
        encoders = {"entity": encoders["head"]}
    if model.overrides_method("embed_directions"):
        encoders["relation"] = (graph.relations, model.embed_directions)
        if not graph.bipartite:
            encoders["inverse_relation"] = (
                graph.relations,
                lambda ids: model.embed_directions(ids + len(graph.relations)),
            )
    return encoders


def _split_id_range(id_count: int) -> tuple[Tensor, ...]:
    return torch.arange(id_count).split(VECTOR_BLOCK_SIZE)
