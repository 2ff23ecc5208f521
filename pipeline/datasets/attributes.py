"""Read the input triples of `filter`: the `triples` table, or a plain file."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from extract.substances.label_types import LABEL_TYPE_CODES
from models.core.names import normalize_name
from pipeline.datasets import TRIPLE_COLUMNS, InsufficientDataError
from pipeline.datasets.categories import map_categories
from pipeline.datasets.entities import fold_names
from pipeline.errors import InputError, format_suggestion
from pipeline.readers.tabular import (
    TableSource,
    compute_source_digest,
    describe_source,
    is_invented_source,
    read_table,
)
from pipeline.storage.tables import Tables, open_tables

OPTIONAL_COLUMNS = ["tail_code", "role", "product_id", "type_code"]
ATTRIBUTE_COLUMNS = TRIPLE_COLUMNS + OPTIONAL_COLUMNS


class AttributeSelection(NamedTuple):
    """The selected `rows`, the number of rows after each step, and notes for the user."""

    rows: pd.DataFrame
    row_counts: dict[str, int]
    notes: list[str]


@dataclass(frozen=True)
class AttributeTriples:
    """`rows` has the categorical `ATTRIBUTE_COLUMNS`, with "" for null, and is indexed by row number.

    `source` names the input in messages. `tables` is None for a plain file.
    """

    source: str
    rows: pd.DataFrame
    tables: Tables | None
    invented: bool
    input_digests: dict[str, str]

    def select_rows(self, relations: list[str], label_types: list[str]) -> AttributeSelection:
        """Select the complete triples of `relations`, in that spelling, from labels of `label_types`."""
        rows, type_codes = self.rows, _resolve_type_codes(label_types)
        if rows.empty:
            raise InsufficientDataError(f"{self.source} has 0 triples, too few to split. Use more labels.")
        row_counts = {"read": len(rows)}
        if label_types:
            rows = self._select_type_codes(type_codes)
            row_counts["of the chosen label types"] = len(rows)

        # Zhang's files spell the relations in upper case, and some end in _REL.
        relation_keys = map_categories(
            rows["relation"], lambda names: fold_names(names).str.removesuffix(" rel")
        )
        relations_by_key = {normalize_name(relation).removesuffix(" rel"): relation for relation in relations}
        present_keys, relation_spellings = set(relation_keys.unique()), sorted(rows["relation"].unique())
        notes = [
            f'{self.source} has no triples of "{relation}". {format_suggestion(relation, relation_spellings)}'
            for key, relation in relations_by_key.items()
            if key not in present_keys
        ]
        if len(notes) == len(relations_by_key):
            raise InsufficientDataError(notes[0])
        is_uncertain = (relation_keys == "contains ingredient") & (fold_names(rows["role"]) == "may contain")
        is_selected = (relation_keys.isin(relations_by_key) | (relation_keys == "")) & ~is_uncertain
        rows = rows[is_selected].assign(
            relation=map_categories(
                relation_keys[is_selected], lambda keys: keys.map(relations_by_key | {"": ""})
            )
        )

        is_empty = pd.DataFrame({column: fold_names(rows[column]) == "" for column in TRIPLE_COLUMNS})
        for column in TRIPLE_COLUMNS:
            if len(row_numbers := rows.index[is_empty[column]]):
                notes.append(
                    f"Left out {len(row_numbers):,} row{'s' * (len(row_numbers) > 1)} with an empty {column} "
                    f"(the first is row {row_numbers[0]} of {self.source})."
                )
        is_incomplete = is_empty.any(axis=1)
        row_counts |= {"of the chosen relations": len(rows), "incomplete": int(is_incomplete.sum())}
        return AttributeSelection(rows[~is_incomplete], row_counts, notes)

    def _select_type_codes(self, type_codes: list[str]) -> pd.DataFrame:
        present_codes = sorted(set(self.rows["type_code"].unique()) - {""})
        if not present_codes:
            raise InputError(f"{self.source} has no type_code, so label_types cannot select among its rows.")
        if not set(type_codes) & set(present_codes):
            raise InsufficientDataError(
                f"{self.source} has 0 labels of the selected label_types; its type codes are "
                f"{', '.join(present_codes)}. Change label_types, or use other labels."
            )
        return self.rows[self.rows["type_code"].isin(type_codes)]


def read_attributes(path: TableSource) -> AttributeTriples:
    """Read `path`, which is a directory of tables, its `triples` table, or a plain file."""
    directory = path.parent if isinstance(path, Path) and path.name == "triples.parquet" else path
    if isinstance(directory, Path) and (directory / "tables.json").exists():
        tables = open_tables(directory)
        table = tables.read(
            "triples", ATTRIBUTE_COLUMNS, read_dictionary=ATTRIBUTE_COLUMNS, use_threads=False
        )
        rows = _convert_columns(table.to_pandas(use_threads=False))
        rows.index += 1
        return AttributeTriples(str(path), rows, tables, tables.invented, {"tables": tables.digest})
    rows = read_table(path, TRIPLE_COLUMNS, OPTIONAL_COLUMNS)
    rows = _convert_columns(rows.reindex(columns=ATTRIBUTE_COLUMNS))
    input_digests = {"triples": compute_source_digest(path, rows)}
    return AttributeTriples(describe_source(path), rows, None, is_invented_source(path), input_digests)


def _convert_columns(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the text columns of `rows` as categoricals, with "" for null."""
    return pd.DataFrame({name: map_categories(rows[name], lambda text: text.fillna("")) for name in rows})


def _resolve_type_codes(label_types: list[str]) -> list[str]:
    """Return the LOINC codes of `label_types`, each of which is a name or a code."""
    codes = [code for name in label_types for code in LABEL_TYPE_CODES.get(name.lower(), [name])]
    for code in codes:
        if not code.replace("-", "").isdigit():
            raise InputError(f'label_types has "{code}". {format_suggestion(code, LABEL_TYPE_CODES)}')
    return codes
