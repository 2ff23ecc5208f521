"""List what changed between two directories of tables."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from pipeline.query.database import TableDatabase, open_database
from pipeline.query.diff.changes import ProductName, RecordChange, fetch_product_names
from pipeline.query.diff.prose import compare_prose
from pipeline.query.diff.records import compare_records
from pipeline.query.diff.statuses import compare_statuses
from pipeline.query.find.ndc_list import NdcSource, match_entries, read_entries
from pipeline.query.find.results import NOT_LISTED_CAVEAT, format_count, summarize_ndcs
from pipeline.query.find.rows import ScreenedProduct
from pipeline.query.results import TabularResult
from pipeline.storage.links import open_links
from pipeline.storage.manifests import INVENTED_NOTICE, read_manifest

DIFF_COLUMNS = (*RecordChange._fields, "ndc", "name", "invented")
DOCUMENTS_QUERY = "SELECT set_id, (document_id, version) FROM labels"
FORMAT_NOTICE = (
    "The tables have formats {} and {}, which store prose differently. So passages and statuses are "
    "compared only in labels whose version differs, and a change in those may still come from the format, "
    "not from the label. For an exact comparison, run `pipeline extract` again on the older labels."
)


def diff_tables(
    old: Path | str,
    new: Path | str,
    *,
    ndcs: NdcSource | None = None,
    check: str | Iterable[str] | None = None,
    groups: Path | str | None = None,
    links: Path | str | None = None,
) -> TabularResult:
    """Return the changes from the directory of tables `old` to the directory `new`.

    `ndcs` is a file or an iterable of NDCs, and limits the changes to those products and their labels. With
    substances in `check`, the rows are the changes of status instead. `groups` and `links` are as for `find`.
    """
    requests = [
        text.encode(errors="replace").decode()
        for text in ([check] if isinstance(check, str) else check or ())
    ]
    formats = [read_manifest(Path(directory), "tables")["format"] for directory in (old, new)]
    is_same_format = formats[0] == formats[1]
    with _open_databases(Path(old), Path(new)) as databases:
        old_names, new_names = map(fetch_product_names, databases)
        names = old_names | new_names
        root_ids, summary_lines = (None, []) if ndcs is None else _match_ndcs(databases, ndcs)
        old_documents, new_documents = (dict(database.fetch_rows(DOCUMENTS_QUERY)) for database in databases)
        # Between formats, the prose of one document differs only by format.
        skipped_ids = (
            set() if is_same_format else {key for key, _ in old_documents.items() & new_documents.items()}
        )
        if requests:
            if skipped_ids:
                skipped_ids -= {change.set_id for change in compare_records(*databases, skipped_ids)}
            groups_path = Path(groups) if groups else None
            opened_links = open_links(Path(links) if links else None)
            changes = list(
                compare_statuses(databases, root_ids, skipped_ids, requests, groups_path, opened_links)
            )
            summary_lines += [*_summarize_unpaired_ndcs(old_names, new_names, root_ids), NOT_LISTED_CAVEAT]
        else:
            set_ids = (
                {*old_documents, *new_documents}
                if root_ids is None
                else {names[key].set_id for key in root_ids}
            )
            changes = [
                change
                for change in compare_records(*databases, set_ids)
                if root_ids is None or not change.product_id or names[change.product_id].root_id in root_ids
            ]
            common_ids = set_ids.intersection(old_documents, new_documents) - skipped_ids
            changes += compare_prose(*databases, common_ids, is_same_format)
    if not is_same_format:
        summary_lines.append(FORMAT_NOTICE.format(*formats))
    invented = any(database.invented for database in databases)
    summary_lines = [*_summarize_changes(changes), *summary_lines, *[INVENTED_NOTICE] * invented]
    return TabularResult(_build_rows(changes, names, invented), "\n".join(summary_lines))


@contextmanager
def _open_databases(old: Path, new: Path) -> Iterator[tuple[TableDatabase, TableDatabase]]:
    """Open both directories. A query can read both, so a read error names the directory of its file."""
    with open_database(old) as old_database, ExitStack() as new_context:
        try:
            yield old_database, new_context.enter_context(open_database(new))
        except duckdb.Error as error:
            if any(path in str(error) for paths in old_database.paths_by_table.values() for path in paths):
                new_context.close()  # the error then reaches the handler of `old`
            raise


def _match_ndcs(databases: Iterable[TableDatabase], ndcs: NdcSource) -> tuple[set[str], list[str]]:
    """Return the products that any of `databases` has for `ndcs`, and the summary's lines on its entries."""
    entries = read_entries(ndcs)
    old_matches, new_matches = (match_entries(database, entries) for database in databases)
    matches = [
        replace(match, product_matches=match.product_matches + new_match.product_matches)
        for match, new_match in zip(old_matches, new_matches, strict=True)
    ]
    product_ids = {candidate.product.product_id for match in matches for candidate in match.product_matches}
    newest_products = [
        ScreenedProduct(candidate.product, [], match)
        for match in matches
        for candidate in match.product_matches[-1:]
    ]
    return product_ids, list(summarize_ndcs(matches, newest_products, []))


def _build_rows(
    changes: list[RecordChange], names: dict[str, ProductName], invented: bool
) -> list[dict[str, Any]]:
    """Return the rows of `changes`, by label. A change of the whole label has its first product's name."""
    label_names = {name.set_id: name.name for name in reversed(names.values())}
    return [
        change._asdict()
        | (
            {"ndc": names[name.root_id].ndc, "name": name.name}
            if (name := names.get(change.product_id or ""))
            else {"ndc": None, "name": label_names.get(change.set_id)}
        )
        | {"invented": invented}
        for change in sorted(
            changes,
            key=lambda change: (change.set_id, change.record_type == "section", change.product_id or ""),
        )
    ]


def _summarize_changes(changes: list[RecordChange]) -> Iterator[str]:
    label_count = len({change.set_id for change in changes})
    yield f"{format_count(len(changes), 'change')} in {format_count(label_count, 'label')}."
    counts = Counter((change.record_type, change.change_type) for change in changes)
    for record_type in dict.fromkeys(record_type for record_type, _ in counts):
        texts = (f"{count:,} {key[1]}" for key, count in sorted(counts.items()) if key[0] == record_type)
        yield f"  {record_type}: {', '.join(texts)}"


def _summarize_unpaired_ndcs(
    old_names: dict[str, ProductName], new_names: dict[str, ProductName], root_ids: set[str] | None
) -> Iterator[str]:
    """Yield a line if some products are in one directory only, and so have no change of status."""
    old_ndcs, new_ndcs = (
        {
            name.ndc or key
            for key, name in names.items()
            if key == name.root_id and (root_ids is None or key in root_ids)
        }
        for names in (old_names, new_names)
    )
    if old_ndcs != new_ndcs:
        yield (
            f"Not compared: {format_count(len(new_ndcs - old_ndcs), 'added NDC')} and "
            f"{format_count(len(old_ndcs - new_ndcs), 'removed NDC')}. "
            "`pipeline find --check` gives their status."
        )
