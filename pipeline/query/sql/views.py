"""The views that a SQL query can read, and the files behind them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from extract.spl.passage_index import format_parquet_scan
from pipeline.errors import InputError
from pipeline.query.effects.drug_effects import DRUG_EFFECTS_QUERY, DRUG_EFFECTS_TABLE
from pipeline.storage.links import LINK_TABLE_COLUMNS, LINK_VIEW_QUERIES, open_links
from pipeline.storage.manifests import read_manifest
from pipeline.storage.text_triples import open_text_triples

if TYPE_CHECKING:
    import pandas as pd

TABLE_VIEW_NAMES = ("labels", "products", "ingredients", "packages", "sections", "triples", "skipped")
TEXT_VIEW_NAMES = ("text_triples", DRUG_EFFECTS_TABLE)


@dataclass
class ViewCatalog:
    """`queries` has each view's SELECT, after the views that it reads. `file_paths` are all their files.

    `frames` has the views that are held in memory.
    `unavailable_reasons` maps each missing or necessarily empty view to the cause.
    """

    invented: bool
    queries: dict[str, str] = field(default_factory=dict)
    file_paths: list[str] = field(default_factory=list)
    frames: dict[str, pd.DataFrame] = field(default_factory=dict)
    unavailable_reasons: dict[str, str] = field(default_factory=dict)

    def add_file(self, name: str, path: Path | pd.DataFrame) -> None:
        """Add the user's table at `path` as the view `name`. CSV and workbook columns are text."""
        if not (name.isidentifier() and name.isascii()) or name.lower() in {
            *self.queries,
            *self.frames,
            *TEXT_VIEW_NAMES,
        }:
            raise InputError(f'--table needs a new name of letters, digits and underscores, not "{name}".')
        if not isinstance(path, Path):
            self.frames[name.lower()] = path
            return
        if not path.is_file():
            raise InputError(
                f"{path} is not a file. Pass --table {name}=FILE with a CSV, .xlsx or Parquet file."
            )
        if path.suffix.lower() == ".parquet":
            self.queries[name.lower()] = f"FROM {format_parquet_scan([str(path.resolve())])}"
            self.file_paths.append(str(path.resolve()))
        else:
            # Deferred import: the reader imports pandas, which other queries do not need.
            from pipeline.readers.tabular import read_whole_table

            self.frames[name.lower()] = read_whole_table(path)


def build_catalog(
    tables_directory: Path,
    links_directory: Path | None,
    text_triples_path: Path | None,
    user_files: Mapping[str, Path | pd.DataFrame],
) -> ViewCatalog:
    """Return the views of the inputs. None is the default path, which may be absent or stale."""
    manifest, links = read_manifest(tables_directory, "tables"), open_links(links_directory)
    catalog = ViewCatalog(manifest["invented"], file_paths=list(links.list_files().values()))
    for name in TABLE_VIEW_NAMES:
        part_paths = [
            f"{tables_directory.resolve()}/{file_name}"
            for file_name in manifest["files"]
            if file_name.startswith(f"{name}.parquet/")
        ]
        catalog.queries[name] = f"FROM {format_parquet_scan(part_paths)}"
        catalog.file_paths += part_paths
    for name in (*LINK_TABLE_COLUMNS, *LINK_VIEW_QUERIES):
        catalog.queries[name] = f"FROM {links.format_scan(name)}"
    catalog.unavailable_reasons |= links.describe_empty_tables()
    try:
        text_triples = open_text_triples(text_triples_path, tables_directory)
    except InputError as error:
        if text_triples_path:
            raise
        catalog.unavailable_reasons |= dict.fromkeys(TEXT_VIEW_NAMES, str(error))
    else:
        catalog.queries |= {
            "text_triples": text_triples.join_links(links).query,
            DRUG_EFFECTS_TABLE: DRUG_EFFECTS_QUERY,
        }
        catalog.file_paths.append(str(text_triples.path.resolve()))
    for name, path in user_files.items():
        catalog.add_file(name, path)
    return catalog
