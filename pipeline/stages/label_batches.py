"""Partition the labels into the batches that `mine` sends to its workers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from extract.mining.batches import EncodedBatch
from extract.mining.corpus import iterate_rows
from extract.mining.payloads import Payload, encode_payload
from pipeline.errors import InputError
from pipeline.execution.progress import track_progress
from pipeline.storage.tables import Tables

# A batch ends at the first change of drug after the minimum, or else at the maximum.
MIN_BATCH_LABEL_COUNT, MAX_BATCH_LABEL_COUNT = 200, 450
MAX_BATCH_DRUG_COUNT = 80  # a drug's first label has the most new text
DRUG_PREFIX_LENGTH = 5  # names with an equal prefix count as one drug: its salts, forms and misspellings
UNUSED_COLUMNS = frozenset({"topic", "list_depth", "row_group"})


@dataclass(frozen=True)
class SpilledBatches:
    """Each of `batches` lacks its sections, and is paired with their offsets and lengths in `spill_file`."""

    batches: list[tuple[EncodedBatch, list[tuple[int, int]]]]
    spill_file: IO[bytes]

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[EncodedBatch]:
        for batch, extents in self.batches:
            yield batch._replace(section_payloads=list(starmap(self._read_payload, extents)))

    def _read_payload(self, offset: int, byte_count: int) -> Payload[pa.Table]:
        self.spill_file.seek(offset)
        return Payload(self.spill_file.read(byte_count))


def read_label_batches(tables: Tables, spill_file: IO[bytes]) -> SpilledBatches:
    """Return the labels that have a product name, in batches, the largest first.

    Labels of one drug repeat each other's sentences, so they share a batch, which parses each sentence once.
    The sections are read once, one Parquet part at a time, and partitioned in the empty `spill_file`.
    """
    type_codes = dict(iterate_rows(tables.read("labels", ["set_id", "type_code"])))
    products, active_names = _read_products(tables), _read_active_names(tables)
    set_ids = _group_labels(
        {set_id: (generic_name or name).lower() for set_id, name, generic_name in iterate_rows(products)}
    )
    batch_indices = {set_id: index for index, batch_ids in enumerate(set_ids) for set_id in batch_ids}
    extents = defaultdict[int, list[tuple[int, int]]](list)
    paths = tables.list_parts("sections")
    with track_progress("Grouping labels", len(paths)) as advance:
        for path in paths:
            for index, sections in _partition_rows(_read_part(path), batch_indices).items():
                extents[index].append((spill_file.tell(), spill_file.write(encode_payload(sections).content)))
            advance()
    batch_products, batches = _partition_rows(products, batch_indices), []
    # The compressed size estimates a batch's cost: compression discounts repeated text, as mining does.
    for index in sorted(extents, key=lambda index: (-sum(length for _, length in extents[index]), index)):
        batch = EncodedBatch(
            [],
            batch_products[index],
            {set_id: type_codes[set_id] for set_id in set_ids[index]},
            {set_id: active_names.get(set_id, "") for set_id in set_ids[index]},
        )
        batches.append((batch, extents[index]))
    return SpilledBatches(batches, spill_file)


def _group_labels(drug_names: Mapping[str, str]) -> list[list[str]]:
    """Return the set ids of each batch. `drug_names` has the lower-case drug name of each set id."""
    batches: list[list[str]] = [[]]
    prefixes = set[str]()
    for name, set_id in sorted((name, set_id) for set_id, name in drug_names.items()):
        prefix, label_count = name[:DRUG_PREFIX_LENGTH], len(batches[-1])
        is_full = label_count >= MIN_BATCH_LABEL_COUNT or len(prefixes) >= MAX_BATCH_DRUG_COUNT
        if label_count >= MAX_BATCH_LABEL_COUNT or (is_full and prefix not in prefixes):
            batches.append([])
            prefixes.clear()
        batches[-1].append(set_id)
        prefixes.add(prefix)
    return batches


def _read_part(path: Path) -> pa.Table:
    try:
        part = pq.ParquetFile(path)
        return part.read(
            [name for name in part.schema.names if name not in UNUSED_COLUMNS], use_threads=False
        )
    except (OSError, pa.ArrowInvalid) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{path} cannot be read ({cause}). Make it again with `pipeline extract`."
        ) from error


def _partition_rows(table: pa.Table, batch_indices: Mapping[str, int]) -> dict[int, pa.Table]:
    """Return the rows of `table` in each batch, in order. `batch_indices` has the batch of each set id."""
    set_ids = table["set_id"].combine_chunks().dictionary_encode()
    row_batches = pa.array(map(batch_indices.get, set_ids.dictionary.to_pylist()), pa.int64())
    rows = pa.table({"batch": row_batches.take(set_ids.indices), "row": pa.arange(0, len(table))}).drop_null()
    groups = rows.group_by("batch", use_threads=False).aggregate([("row", "list")])
    return {
        index.as_py(): table.take(row_indices.values)
        for index, row_indices in zip(groups["batch"], groups["row_list"], strict=True)
    }


def _read_products(tables: Tables) -> pa.Table:
    """Return the named products, except kit parts. The actives' names replace a missing `generic_name`."""
    is_named = pc.field("kit_id").is_null() & (pc.field("name") != "")
    products = tables.read("products", ["set_id", "name", "generic_name", "product_id"], is_named).to_pandas()
    incomplete_ids = pa.array(products["product_id"][products["generic_name"].isna()].tolist(), pa.string())
    is_needed = (pc.field("role") == "active") & pc.field("product_id").isin(incomplete_ids)
    actives = tables.read("ingredients", ["product_id", "name"], is_needed).to_pandas().dropna()
    active_names = products.pop("product_id").map(actives.groupby("product_id")["name"].agg(", ".join))
    return pa.Table.from_pandas(products.fillna({"generic_name": active_names.astype("str")}))


def _read_active_names(tables: Tables) -> dict[str, str]:
    """Return the names of the actives of each set id, joined by commas."""
    is_active = (pc.field("role") == "active") & pc.field("name").is_valid()
    names = defaultdict(set)
    for product_id, name in iterate_rows(tables.read("ingredients", ["product_id", "name"], is_active)):
        names[product_id.partition(":")[0]].add(name)
    return {set_id: ", ".join(sorted(label_names)) for set_id, label_names in names.items()}
