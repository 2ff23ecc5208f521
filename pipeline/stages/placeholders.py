"""The outputs of stages whose input was omitted, so that `dvc repro` finishes and nothing stale remains."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.storage.manifests import OmittedOutputError, write_json
from pipeline.storage.outputs import replace_directory


def write_stage_placeholder(output_directory: Path, kind: str, cause: OmittedOutputError) -> None:
    """Write a placeholder of `kind` with the reason and the provenance of the omitted input in `cause`."""
    with replace_directory(output_directory, kind) as staged_output:
        staged_output.manifest.update(omitted=cause.reason, invented=cause.invented)
        staged_output.input_digests.update(cause.input_digests)
        if kind in ("evaluation", "comparison"):
            write_json(staged_output.directory / "summary.json", {"omitted": "too little data"})
        if kind == "comparison":
            write_json(staged_output.directory / "differences.json", [])
        if kind == "evaluation":
            _write_empty_evaluation(staged_output.directory, cause.reason)


def _write_empty_evaluation(directory: Path, reason: str) -> None:
    """Write the other files that dvc.yaml declares for an evaluation to `directory`, without results."""
    write_json(directory / "metrics.json", {"omitted": reason})
    pq.write_table(pa.table({"head": pa.array([], pa.string())}), directory / "ranks.parquet")
    (directory / "curve.csv").write_text("epoch,validation,data\n")
    (directory / "hits.csv").write_text("k,hits,frequency,data\n")
