"""Determine which files DailyMed's updates add and delete.

An update has two lists of labels' zips, each named `YYYYMMDD_<setid>.zip`. A revised label is the deletion
of one name and the addition of another, so a deletion does not affect the label's other files.
"""

import calendar
import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from pathlib import PureWindowsPath
from typing import NamedTuple

from extract.spl.errors import UnreadableInputError, UnusableFileError

ADDED_LIST_NAME, DELETED_LIST_NAME = "files_added.txt", "files_deleted.txt"

MONTH_ABBREVIATIONS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# dm_spl_daily_update_01032014, dm_spl_weekly_update_123013_010314 and dm_spl_monthly_update_jan2014.
UPDATE_NAME = re.compile(
    rf"update_(?:(\d{{8}}|\d{{6}})(?:_(\d{{8}}|\d{{6}}))?|({'|'.join(MONTH_ABBREVIATIONS)})[a-z]*(\d{{4}}))(?!\d)",
    re.ASCII,
)
DAILYMED_UPDATE_PREFIX = re.compile(r"(?:daily|weekly|monthly)_update_", re.IGNORECASE)
ZIP_DATE = re.compile(r"\d{8}(?=_)")
PATH_SEPARATOR = re.compile(r"[/\\]")
# An update whose date is unknown sorts last.
UNKNOWN_DATE = "99999999"


class UpdateList(NamedTuple):
    source: str
    zip_names: frozenset[str]  # in lower case, and without directories, since a label can move between them


class DailyMedUpdate(NamedTuple):
    date: str
    root: str  # its archive or directory, with a trailing separator
    added_names: frozenset[str]
    deleted_names: frozenset[str]


def parse_update_dates(name: str) -> tuple[date, date] | None:
    """Return the first and last day that an update covers, or None if `name` states no valid date.

    `name` is a file name or a path, in which the last update's name counts. Days are MMDDYYYY or MMDDYY.
    """
    if not (matches := UPDATE_NAME.findall(name.lower())):
        return None
    first_stamp, last_stamp, month_name, year = matches[-1]
    try:
        if month_name:
            first_day = date(int(year), MONTH_ABBREVIATIONS.index(month_name) + 1, 1)
            return first_day, first_day.replace(day=calendar.monthrange(first_day.year, first_day.month)[1])
        return _parse_date_stamp(first_stamp), _parse_date_stamp(last_stamp or first_stamp)
    except ValueError:
        return None


def _parse_date_stamp(stamp: str) -> date:
    return date.strptime(stamp, "%m%d%Y" if len(stamp) == 8 else "%m%d%y")


def is_update_list(name: str) -> bool:
    return name.endswith((ADDED_LIST_NAME, DELETED_LIST_NAME)) and PureWindowsPath(name).name in (
        ADDED_LIST_NAME,
        DELETED_LIST_NAME,
    )


def parse_update_list(source: str, content: bytes | UnusableFileError) -> UpdateList:
    if isinstance(content, UnusableFileError):
        raise UnreadableInputError(
            f"{source} cannot be read ({content.reason}), so its update cannot be applied. Download it again."
        )
    # The names are ASCII, which UTF-16 pads with zeros.
    lines = content.replace(b"\0", b"").decode("ascii", "ignore").lower().splitlines()
    names = (PATH_SEPARATOR.split(line.strip())[-1] for line in lines)
    return UpdateList(source, frozenset(name for name in names if name.endswith(".zip")))


class UpdateIndex:
    """The updates that `update_lists` describe, indexed by the zip names that they add or delete."""

    def __init__(self, update_lists: Iterable[UpdateList]) -> None:
        zip_names = dict(update_lists)
        roots = {source.removesuffix(ADDED_LIST_NAME).removesuffix(DELETED_LIST_NAME) for source in zip_names}
        self._archive_roots = tuple(root for root in roots if root.lower().endswith(".zip/"))
        self._updates_by_zip_name: dict[str, list[DailyMedUpdate]] = defaultdict(list)
        for root in sorted(roots):
            added_names, deleted_names = (
                zip_names.get(root + name, frozenset()) for name in (ADDED_LIST_NAME, DELETED_LIST_NAME)
            )
            update = DailyMedUpdate(_infer_update_date(root, added_names), root, added_names, deleted_names)
            for name in added_names | deleted_names:
                self._updates_by_zip_name[name].append(update)

    def contains_source(self, source: str) -> bool:
        """Return whether the file `source` belongs to an update, by the update's name, archive or list."""
        return (
            DAILYMED_UPDATE_PREFIX.search(source) is not None
            or source.startswith(self._archive_roots)
            or any(self._find_adding_updates(name, source) for name in _list_enclosing_zips(source))
        )

    def find_deleting_list(self, source: str) -> str | None:
        """Return the source of a list that deletes the file `source`, or None.

        A deletion applies to every copy of a zip, except a copy that the same or a later update adds.
        """
        for name in _list_enclosing_zips(source) if self._updates_by_zip_name else ():
            adding_updates = self._find_adding_updates(name, source)
            for update in self._updates_by_zip_name.get(name, []):
                is_restored = any(
                    other_update is update or other_update.date > update.date
                    for other_update in adding_updates
                )
                if name in update.deleted_names and not is_restored:
                    return update.root + DELETED_LIST_NAME
        return None

    def _find_adding_updates(self, zip_name: str, source: str) -> list[DailyMedUpdate]:
        updates = self._updates_by_zip_name.get(zip_name, [])
        return [
            update for update in updates if zip_name in update.added_names and source.startswith(update.root)
        ]


def _infer_update_date(root: str, added_names: frozenset[str]) -> str:
    """Return an update's last day as YYYYMMDD, from the name `root` or else the newest of `added_names`."""
    if dates := parse_update_dates(root):
        return f"{dates[1]:%Y%m%d}"
    return max((match[0] for name in added_names if (match := ZIP_DATE.match(name))), default=UNKNOWN_DATE)


def _list_enclosing_zips(source: str) -> list[str]:
    """Return the zip names in `source`, and the name of the zip that its directory may be unpacked from."""
    names = PATH_SEPARATOR.split(source.lower())
    return [name for name in names if name.endswith(".zip")] + [f"{name}.zip" for name in names[-2:-1]]
