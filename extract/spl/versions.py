"""Select the newest version of each label."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from extract.spl.schemas import SkippedRow


class LabelVersion(NamedTuple):
    """A label file that was read. Tuple comparison orders the versions of one label from oldest to newest."""

    set_id: str
    number: int
    date: str
    document_id: str
    digest: bytes  # of the XML, so that file names never break a tie between different contents
    source: str
    is_invented: bool
    replaced_ids: Sequence[str]
    spill_path: str
    spill_offsets: Sequence[int]  # the boundaries of each table's data in the spill file


def select_newest_versions(versions: Iterable[LabelVersion]) -> tuple[list[LabelVersion], list[SkippedRow]]:
    """Return the newest of `versions` for each set id, sorted by set id, and a skipped row for each other."""
    newest_versions, skipped_rows = [], []
    for _, group in groupby(sorted(versions), key=lambda version: version.set_id):
        *older_versions, newest_version = group
        newest_versions.append(newest_version)
        for version in older_versions:
            reason = "duplicate" if version.number == newest_version.number else "superseded"
            skipped_rows.append(
                SkippedRow(
                    version.source, reason, f"kept version {newest_version.number}, {newest_version.source}"
                )
            )
    return newest_versions, skipped_rows


def merge_replaced_ids(versions: Iterable[LabelVersion]) -> dict[str, list[str]]:
    """Return, by set id, the ids that any of `versions` replaces. Later versions often omit them."""
    replaced_ids: dict[str, list[str]] = defaultdict(list)
    for version in sorted(version for version in versions if version.replaced_ids):
        replaced_ids[version.set_id] += version.replaced_ids
    return {set_id: list(dict.fromkeys(ids)) for set_id, ids in replaced_ids.items()}
