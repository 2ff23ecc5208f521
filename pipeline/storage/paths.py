"""The default path of each stage's output, relative to the working directory."""

import re
from pathlib import Path

from pipeline.errors import InputError

PARAMS_PATH = Path("params.yaml")
SAMPLE_DIRECTORY = Path("data/sample")
TABLES_DIRECTORY = Path("data/tables")
TRIPLES_PATH = TABLES_DIRECTORY / "triples.parquet"
TEXT_TRIPLES_PATH = Path("data/text-triples.parquet")
DATASETS_DIRECTORY = Path("data/datasets")
RUNS_DIRECTORY = Path("data/runs")
METRICS_DIRECTORY = Path("data/metrics")
REPORT_PATH = Path("data/report.html")
FINGERPRINTS_DIRECTORY = Path("data/fingerprints")
DOWNLOADS_DIRECTORY = Path("data/downloads")
REFERENCE_DIRECTORY = Path("data/reference")
LINKS_DIRECTORY = Path("data/links")

DEFAULT_DATASET = "prfreq"
FILTERED_DATASETS = ("pruniq", "prfreq", "formulations")
AUGMENTED_DATASET = "prfreq-plus"
FINAL_SUFFIX = "-final"
# The pairs of which `dvc repro` also makes a final run, by dataset. `predict` uses those runs by default.
FINAL_PAIRS = {"prfreq": "prfreq-precedent", "formulations": "formulations-precedent"}


def locate_output(name_or_path: str | Path, default_directory: Path, kind: str) -> Path:
    """Return the directory of a dataset or run, given its path or its name in `default_directory`."""
    path = Path(name_or_path)
    is_name = len(path.parts) == 1 and not (path / f"{kind}.json").exists()
    named_path = default_directory / path
    return named_path if is_name and (named_path.exists() or not path.exists()) else path


def is_same_path(first_path: Path, second_path: Path) -> bool:
    return first_path.resolve() == second_path.resolve()


def validate_local_path(path: str | Path) -> Path:
    """Return `path` as a `Path`, and refuse a URL, which `Path` would turn into a relative path."""
    # Path("s3://bucket") has already collapsed the two slashes.
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]+:(/|$)", str(path)):
        raise InputError(f"{path} is a URL, and only local paths are supported. Mount it, or copy the files.")
    return Path(path)
