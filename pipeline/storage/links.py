"""Open the directory of links that `link` writes, without importing pandas or pyarrow.

No stored table has a `product_id`. Views join the links to the current tables by UNII, set id, or application
and strength, so links that were written for other tables can lack a match but never have a wrong one.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import duckdb

from extract.reference.sources import REFERENCE_SOURCES, SourceName
from extract.reference.substance_names import normalize_name, remove_hydration
from extract.spl.passage_index import format_parquet_scan
from pipeline.errors import InputError
from pipeline.storage.manifests import read_manifest
from pipeline.storage.paths import LINKS_DIRECTORY

# The SQL column definitions of each stored table. docs/links.md describes the columns.
LINK_TABLE_COLUMNS = {
    "substance_classes": "unii TEXT, substance_name TEXT, class_id TEXT, class_name TEXT, class_type TEXT, "
    "class_synonyms TEXT[], substance_keys TEXT[]",
    "rxnorm_mappings": "set_id TEXT, version BIGINT, rxcui TEXT, rxnorm_name TEXT, term_type TEXT",
    "orange_book": "application_type TEXT, application_number TEXT, product_number TEXT, trade_name TEXT, "
    "applicant TEXT, ingredient TEXT, form TEXT, route TEXT, strength TEXT, te_codes TEXT[], "
    "marketing_type TEXT, is_reference_drug BOOLEAN",
    "orange_book_matches": "match_key TEXT, application_number TEXT, product_numbers TEXT[], "
    "te_codes TEXT[], equivalence_groups TEXT[]",
    "inactive_amounts": "unii TEXT, name TEXT, route TEXT, form TEXT, max_amount DOUBLE, "
    "max_amount_unit TEXT, max_daily_exposure DOUBLE, max_daily_exposure_unit TEXT",
    "unii_names": "search_name TEXT, name TEXT, name_type TEXT, unii TEXT, preferred_name TEXT",
    "link_sources": "source TEXT, file_name TEXT, sha256 TEXT, row_count BIGINT",
}
# Every value of a product that Orange Book matching reads, and `match_key`, their serialization.
# The actives of a kit are those of its parts.
MATCH_INPUTS_SQL = """
    SELECT product_id, application_number, form, actives,
        (application_number, form, actives)::TEXT AS match_key
    FROM products JOIN (
        SELECT owner_id AS product_id, list_sort(list(active)) AS actives
        FROM (
            SELECT unnest([product_id, kit_id]) AS owner_id,
                (ingredients.name, numerator, numerator_unit, denominator, denominator_unit) AS active
            FROM ingredients JOIN products USING (product_id) WHERE role = 'active'
        )
        WHERE owner_id IS NOT NULL GROUP BY owner_id
    ) USING (product_id)
"""
# A row for each UNII and name of an active ingredient and of its moieties.
ACTIVE_KEYS_SQL = """
    SELECT product_id, unii, name, upper(unnest([unii, name] || moieties || moiety_names)) AS substance_key
    FROM ingredients WHERE role = 'active'
"""
# The query of each view that joins a stored table to the views `labels`, `products` and `ingredients`.
LINK_VIEW_QUERIES = {
    "product_classes": f"""
        SELECT DISTINCT product_id, actives.unii, actives.name, class_id, class_name, class_type
        FROM ({ACTIVE_KEYS_SQL}) AS actives
        JOIN (SELECT *, unnest(substance_keys) AS substance_key FROM {{substance_classes}})
        USING (substance_key)
    """,
    # The mapping of the label's version, or else of the newest mapped version; and one name for each RxCUI.
    "label_rxcuis": """
        SELECT set_id, rxcui, rxnorm_name, term_type, mappings.version AS mapped_version,
            labels.version AS label_version
        FROM labels JOIN {rxnorm_mappings} AS mappings USING (set_id)
        QUALIFY rank() OVER (
            PARTITION BY set_id ORDER BY mappings.version = labels.version DESC, mappings.version DESC
        ) = 1 AND row_number() OVER (
            PARTITION BY set_id, mappings.version, rxcui
            ORDER BY term_type IN ('PSN', 'SY', 'TMSY'), term_type, rxnorm_name
        ) = 1
    """,
    "product_equivalence": f"""
        SELECT product_id, matches.* EXCLUDE (match_key)
        FROM ({MATCH_INPUTS_SQL}) JOIN {{orange_book_matches}} AS matches USING (match_key)
    """,
}
# The stored table of each source, followed by the tables and views derived from it.
TABLE_NAMES_BY_SOURCE: dict[SourceName, tuple[str, ...]] = {
    "classes": ("substance_classes", "product_classes"),
    "rxnorm": ("rxnorm_mappings", "label_rxcuis"),
    "orange_book": ("orange_book", "orange_book_matches", "product_equivalence"),
    "inactive_ingredients": ("inactive_amounts",),
    "unii_names": ("unii_names",),
}


class NamedSubstance(NamedTuple):
    """A substance of the UNII registry. `base_name` is `preferred_name` without its hydration state."""

    unii: str
    preferred_name: str
    base_name: str


class InactiveAmount(NamedTuple):
    """The largest approved `amount` of an inactive ingredient, with its route and form."""

    measure: Literal["per_unit", "per_day"]
    amount: float
    unit: str
    route: str
    form: str

    def __str__(self) -> str:
        period = "per day" if self.measure == "per_day" else "per unit"
        return f"{self.amount:.10g} {self.unit} {period} ({self.route}; {self.form})"


@dataclass(frozen=True)
class Links:
    """`source_files` maps each linked source to its file name. With no `directory`, tables are empty."""

    directory: Path | None = None
    source_files: Mapping[str, str] = field(default_factory=dict, hash=False)
    digest: str = ""

    def has_source(self, source: SourceName) -> bool:
        return source in self.source_files

    def require_source(self, source: SourceName) -> None:
        """Raise an `InputError` that names the commands to run, unless `source` is linked."""
        if not self.has_source(source):
            raise InputError(self._describe_missing_source(source))

    def describe_empty_tables(self) -> dict[str, str]:
        """Return the cause and the remedy for each table or view whose source is not linked."""
        return {
            name: self._describe_missing_source(source)
            for source, names in TABLE_NAMES_BY_SOURCE.items()
            if not self.has_source(source)
            for name in names
        }

    def list_files(self) -> dict[str, str]:
        """Return the absolute path of each stored table."""
        if self.directory is None:
            return {}
        return {name: f"{self.directory.resolve()}/{name}.parquet" for name in LINK_TABLE_COLUMNS}

    def format_scan(self, name: str) -> str:
        """Return the SQL table expression of the stored table or view `name`, for use after FROM or JOIN."""
        if name in LINK_VIEW_QUERIES:
            return f"({self.format_query(LINK_VIEW_QUERIES[name])})"
        if self.directory is None:
            columns = (definition.split() for definition in LINK_TABLE_COLUMNS[name].split(", "))
            null_columns = ", ".join(f"NULL::{sql_type} AS {column}" for column, sql_type in columns)
            return f"(SELECT {null_columns} LIMIT 0)"
        return format_parquet_scan([self.list_files()[name]])

    def format_query(self, query: str) -> str:
        """Return `query` with each `{name}` of a stored table or view replaced by its table expression."""
        return re.sub(r"\{(\w+)\}", lambda match: self.format_scan(match[1]), query)

    def fetch_rows(
        self, query: str, connection: duckdb.DuckDBPyConnection | None = None, **parameters: object
    ) -> list[Any]:
        """Return the rows of `query`. It needs the `connection` to the tables only if it scans a view."""
        with self.translate_errors():
            if connection is not None:
                return connection.execute(query, parameters).fetchall()
            with duckdb.connect() as private_connection:
                return private_connection.execute(query, parameters).fetchall()

    def find_substances(
        self, name: str, connection: duckdb.DuckDBPyConnection | None = None
    ) -> list[NamedSubstance]:
        """Return the substances that have `name` as a whole name, those with it as an official name first."""
        if not self.has_source("unii_names"):
            return []
        query = f"""
            SELECT unii, preferred_name FROM {self.format_scan("unii_names")} WHERE search_name = $name
            GROUP BY unii, preferred_name ORDER BY bool_or(name_type = 'of') DESC, count(*) DESC, unii
        """
        rows = self.fetch_rows(query, connection, name=normalize_name(name))
        return [
            NamedSubstance(unii, preferred_name, remove_hydration(preferred_name))
            for unii, preferred_name in rows
        ]

    def fetch_max_amounts(
        self, uniis: Collection[str], routes: Collection[str] | None, forms: Collection[str] | None
    ) -> dict[str, list[InactiveAmount]]:
        """Return the largest amounts of `uniis` in any of `routes` and `forms` (None for all), one per unit.

        A missing UNII or amount never means that the ingredient is unapproved: the database has gaps.
        """
        scan = self.format_scan("inactive_amounts")
        query = f"""
            SELECT DISTINCT ON (unii, measure, unit) unii, measure, amount, unit, route, form FROM (
                SELECT *, 'per_unit' AS measure, max_amount AS amount, max_amount_unit AS unit FROM {scan}
                UNION ALL SELECT *, 'per_day', max_daily_exposure, max_daily_exposure_unit FROM {scan}
            )
            WHERE amount IS NOT NULL AND unii IN (SELECT unnest($uniis::TEXT[]))
                AND ($routes::TEXT[] IS NULL OR route IN (SELECT upper(unnest($routes::TEXT[]))))
                AND ($forms::TEXT[] IS NULL OR form IN (SELECT upper(unnest($forms::TEXT[]))))
            ORDER BY unii, measure DESC, unit, amount DESC, route, form
        """
        filters = {"uniis": uniis, "routes": routes, "forms": forms}
        parameters = {name: None if values is None else list(values) for name, values in filters.items()}
        amounts_by_unii: dict[str, list[InactiveAmount]] = {}
        for unii, *values in self.fetch_rows(query, None, **parameters):
            amounts_by_unii.setdefault(unii, []).append(InactiveAmount(*values))
        return amounts_by_unii

    def _describe_missing_source(self, source: SourceName) -> str:
        return (
            f"{self.directory or LINKS_DIRECTORY} has no {REFERENCE_SOURCES[source].title}. "
            "Download the file with `pipeline fetch reference`, and run `pipeline link`."
        )

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Raise an `InputError` for a DuckDB error that names a file of the links."""
        try:
            yield
        except duckdb.Error as error:
            cause = str(error).partition("\n")[0]
            if not any(path in cause for path in self.list_files().values()):
                raise
            raise InputError(
                f"{self.directory} cannot be read ({cause}). Make it again with `pipeline link`."
            ) from error


def open_links(directory: Path | None = None) -> Links:
    """Open the links in `directory`. None means the default directory, or empty links if that is absent."""
    if directory is None and not (LINKS_DIRECTORY / "links.json").exists():
        return Links()
    directory = directory or LINKS_DIRECTORY
    manifest = read_manifest(directory, "links")
    source_files = {source: record["file_name"] for source, record in manifest["sources"].items()}
    return Links(directory, source_files, manifest["digest"])
