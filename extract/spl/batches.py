"""The two tasks of extraction's workers.

The newest version of a label is known only after every file is read. So `read_batch` writes each label's rows
to a temporary spill file, and `write_part` collects the rows of the selected labels from the spill files.
"""

import hashlib
import pickle
import re
import uuid
from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from lxml import etree

from extract.spl.archives import InputEntry, read_entries
from extract.spl.arrow_tables import build_table, write_table
from extract.spl.document import create_parser, parse_document, read_header
from extract.spl.errors import UnusableFileError
from extract.spl.products import find_product_elements, read_products
from extract.spl.schemas import LabelRow, SkippedRow
from extract.spl.sections import build_sections_table
from extract.spl.text import build_marked_text, load_stylesheet, render_prose, replace_mark_characters
from extract.spl.triples import build_attribute_triples
from extract.spl.unread_versions import UnreadFile, identify_unread_file
from extract.spl.updates import UpdateList, is_update_list, parse_update_list
from extract.spl.versions import LabelVersion

SPILLED_TABLES = ("labels", "products", "ingredients", "packages", "triples", "sections")
# The labeler's name ends with this in the sample's labels.
INVENTED_SUFFIX = "(invented)"
CONTROL_CHARACTER = re.compile("[\0-\x1f]")

# The values of `labels` that depend on a label's other files, by column and then by set id.
type LabelOverrides = Mapping[str, Mapping[str, Any]]


class InputBatch(NamedTuple):
    entries: list[InputEntry]
    spill_directory: Path


@dataclass
class BatchResult:
    versions: list[LabelVersion] = field(default_factory=list)
    skipped_rows: list[SkippedRow] = field(default_factory=list)
    unread_files: list[UnreadFile] = field(default_factory=list)
    update_lists: list[UpdateList] = field(default_factory=list)
    # The real paths of the files on disk that contained a label or an update list.
    useful_paths: set[str] = field(default_factory=set)


class TablePart(NamedTuple):
    """One Parquet file, and the spill path and byte range of each of its labels."""

    table_name: str
    output_path: Path
    spill_paths: list[str]
    starts: Sequence[int]
    ends: Sequence[int]
    label_overrides: LabelOverrides


def read_batch(batch: InputBatch) -> BatchResult:
    """Write the rows of every label in `batch` to a new spill file."""
    parser, stylesheet = create_parser(), load_stylesheet()
    result = BatchResult()
    spill_path = str(batch.spill_directory / uuid.uuid4().hex)  # A cluster may run one batch twice at once.
    with Path(spill_path).open("wb", buffering=2**20) as spill_file:
        for real_path, raw_source, content in read_entries(batch.entries):
            source = _replace_unprintable(raw_source)
            if is_update_list(raw_source):
                result.update_lists.append(parse_update_list(source, content))
                result.useful_paths.add(real_path)
                continue
            try:
                if isinstance(content, UnusableFileError):
                    raise content
                label, chunks = _read_label(content, source, parser, stylesheet)
            except UnusableFileError as error:
                result.skipped_rows.append(
                    SkippedRow(source, error.reason, _replace_unprintable(error.detail))
                )
                header = content if isinstance(content, bytes) else error.header
                result.unread_files.append(identify_unread_file(source, header))
                continue
            offsets = array("q", accumulate(map(len, chunks), initial=spill_file.tell()))
            spill_file.writelines(chunks)
            result.useful_paths.add(real_path)
            result.versions.append(
                LabelVersion(
                    set_id=label.set_id,
                    number=int(label.version),
                    date=label.date,
                    document_id=label.document_id,
                    digest=hashlib.sha256(content).digest(),
                    source=source,
                    is_invented=label.labeler.endswith(INVENTED_SUFFIX),
                    replaced_ids=label.replaces or (),
                    spill_path=spill_path,
                    spill_offsets=offsets,
                )
            )
    return result


def _read_label(
    xml: bytes, source: str, parser: etree.XMLParser, stylesheet: etree.XSLT
) -> tuple[LabelRow, list[bytes]]:
    """Return the label's row, and its serialized data for each of `SPILLED_TABLES`."""
    root = parse_document(xml, parser)
    try:
        product_elements = find_product_elements(root)
        label = read_header(root, source, has_products=bool(product_elements))
        listings = read_products(product_elements, label.set_id)
        replace_mark_characters(root, xml)
        prose = render_prose(root, label.set_id, stylesheet)
    except RecursionError, etree.XSLTApplyError:
        raise UnusableFileError("elements nested too deep") from None
    rows_by_table = (
        [tuple(label)],
        [tuple(listing.product) for listing in listings],
        [tuple(row) for listing in listings for row in listing.ingredients],
        [tuple(row) for listing in listings for row in listing.packages],
        [row for listing in listings for row in build_attribute_triples(listing, label)],
    )
    return label, [*map(pickle.dumps, rows_by_table), prose]


def plan_parts(
    versions: Sequence[LabelVersion], directory: Path, part_bytes: int, label_overrides: LabelOverrides
) -> Iterator[TablePart]:
    """Split each table into parts of about `part_bytes` of spilled data, in the order of `versions`."""
    for table_index, table_name in enumerate(SPILLED_TABLES):
        starts = array("q", (version.spill_offsets[table_index] for version in versions))
        ends = array("q", (version.spill_offsets[table_index + 1] for version in versions))
        byte_counts = np.subtract(ends, starts)
        first_indices = np.unique((byte_counts.cumsum() - byte_counts) // part_bytes, return_index=True)[1]
        for part_index, (start_index, stop_index) in enumerate(pairwise([*first_indices, len(versions)])):
            yield TablePart(
                table_name,
                _build_part_path(directory, table_name, part_index),
                [version.spill_path for version in versions[start_index:stop_index]],
                starts[start_index:stop_index],
                ends[start_index:stop_index],
                label_overrides if table_name == "labels" else {},
            )


def write_part(part: TablePart) -> int:
    """Write the Parquet file of `part`, and return its row count."""
    chunks = _read_spilled_chunks(part)
    if part.table_name == "sections":
        table = build_sections_table(build_marked_text(chunks))
    else:
        rows = [row for chunk in chunks for row in pickle.loads(chunk)]
        for column, values in part.label_overrides.items():
            rows = [
                row._replace(**{column: values[row.set_id]}) if row.set_id in values else row
                for row in map(LabelRow._make, rows)
            ]
        table = build_table(part.table_name, rows)
    write_table(table, part.output_path)
    return table.num_rows


def write_skipped_table(rows: Sequence[SkippedRow], directory: Path) -> None:
    write_table(build_table("skipped", sorted(rows)), _build_part_path(directory, "skipped", 0))


def _build_part_path(directory: Path, table_name: str, part_index: int) -> Path:
    return directory / f"{table_name}.parquet" / f"part-{part_index:05}.parquet"


def _read_spilled_chunks(part: TablePart) -> list[bytes]:
    """Return each label's data in the order of `part`, opening each spill file once."""
    chunks = [b""] * len(part.starts)
    locations = sorted(zip(part.spill_paths, part.starts, part.ends, range(len(chunks)), strict=True))
    for spill_path, file_locations in groupby(locations, key=lambda location: location[0]):
        with Path(spill_path).open("rb", buffering=0) as file:
            for _, start, end, index in file_locations:
                file.seek(start)
                chunks[index] = file.read(end - start)
                if len(chunks[index]) != end - start:
                    raise OSError(f"{spill_path} was truncated during extraction")
    return chunks


def _replace_unprintable(name: str) -> str:
    """Replace the control characters and invalid UTF-8 that a file name may contain with U+FFFD."""
    return CONTROL_CHARACTER.sub("\ufffd", name.encode(errors="surrogateescape").decode(errors="replace"))
