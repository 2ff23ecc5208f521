"""Download DailyMed's labels, the reference files and the benchmark graphs into a directory."""

import shlex
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from extract.spl.updates import parse_update_dates
from pipeline.errors import InputError, format_suggestion
from pipeline.execution.progress import print_message
from pipeline.fetch.client import HttpClient, NotFoundError
from pipeline.fetch.directory import (
    FILE_ERRORS,
    DownloadDirectory,
    combine_errors,
    format_file_count,
    open_download_directory,
)
from pipeline.fetch.drugs import find_labels
from pipeline.fetch.graphs import find_graph
from pipeline.fetch.references import REFERENCE_URLS, build_download
from pipeline.fetch.releases import RELEASE_KINDS, UPDATE_PERIODS, read_index
from pipeline.fetch.transfer import Download
from pipeline.fetch.updates import (
    describe_gaps,
    describe_obsolete_updates,
    find_release_date,
    list_update_dates,
    select_updates,
)
from pipeline.storage import paths

MAX_LISTED_FAILURE_COUNT = 10


@dataclass(frozen=True)
class FetchResult:
    out: Path
    files: list[Path]  # the requested files that exist, whether downloaded now or earlier
    lines: list[str]
    failures: dict[str, str]  # the cause for each requested file that was skipped, by file name

    def __str__(self) -> str:
        return "\n".join(self.lines)


def fetch_graph(name: str, out: Path | None = None, base_url: str | None = None) -> FetchResult:
    """Download the benchmark graph `name` into `out`, in the layout that `import` reads."""
    graph = find_graph(name)
    out = paths.validate_local_path(out or paths.DOWNLOADS_DIRECTORY / "graphs" / graph.name)
    with closing(HttpClient(base_url)) as client, open_download_directory(out, client) as directory:
        result = _synchronize_directory(directory, graph.downloads)
    result.lines.append(f"Next: pipeline import {_quote_path(out)}" + " --bipartite" * graph.bipartite)
    return result


def fetch_reference(
    sources: Sequence[str] = (), out: Path | None = None, base_url: str | None = None
) -> FetchResult:
    """Download the current reference files of `sources`, by default all five, into `out`.

    They have several publishers, so a file that fails is reported and skipped, unless every file fails.
    """
    for name in set(sources) - REFERENCE_URLS.keys():
        raise InputError(f'There is no reference file "{name}". {format_suggestion(name, REFERENCE_URLS)}')
    source_names = [name for name in REFERENCE_URLS if name in sources or not sources]
    out = paths.validate_local_path(out or paths.REFERENCE_DIRECTORY)
    errors: dict[str, InputError] = {}
    with closing(HttpClient(base_url)) as client, open_download_directory(out, client) as directory:
        file_names = [REFERENCE_URLS[name][0] for name in source_names]
        print_message(f"To download into {out}: {format_file_count(len(file_names))}.")
        for source_name, file_name in zip(source_names, file_names, strict=True):
            try:
                directory.download_files(
                    directory.find_pending([build_download(client, source_name)]), (), True
                )
            except InputError as error:
                errors[file_name] = error
    if len(errors) == len(file_names):
        raise combine_errors(list(errors.values()))
    lines = [f"{out}: downloaded {format_file_count(len(file_names) - len(errors))}."]
    lines += (
        f"Left out {name}: {error}" + " The earlier copy is kept." * (out / name).exists()
        for name, error in errors.items()
    )
    lines.append(f"Next: pipeline link --reference {_quote_path(out)}")
    file_paths = [path for name in file_names if (path := out / name).exists()]
    return FetchResult(out, file_paths, lines, {name: str(error) for name, error in errors.items()})


def fetch_releases(
    kinds: Sequence[str] = (),
    update: str | None = None,
    since: date | None = None,
    out: Path | None = None,
    base_url: str | None = None,
    dry_run: bool = False,
) -> FetchResult:
    """Download the full releases of `kinds`, the updates of the period `update`, or both, into `out`.

    Updates start at `since`, by default at the date of the release or of the first update in `out`.
    """
    kinds = list(RELEASE_KINDS if "all" in kinds else dict.fromkeys(kinds))
    for kind in kinds - RELEASE_KINDS.keys():
        raise InputError(f'There is no release "{kind}". {format_suggestion(kind, [*RELEASE_KINDS, "all"])}')
    if update not in (None, *UPDATE_PERIODS):
        raise InputError(f'There is no update "{update}". {format_suggestion(str(update), UPDATE_PERIODS)}')
    out = paths.validate_local_path(out or paths.DOWNLOADS_DIRECTORY / "dailymed")
    with closing(HttpClient(base_url)) as client:
        index = read_index(client)
        downloads = [release_part for kind in kinds for release_part in index.get_files(kind)]
        with open_download_directory(out, client, read_only=dry_run) as directory:
            local_updates = list_update_dates(directory)
            first_update_date = min((last_date for _, last_date in local_updates.values()), default=None)
            start_date = since or find_release_date(directory, index, kinds) or first_update_date
            if update:
                downloads += select_updates(
                    index.get_files(update), start_date, {} if since else local_updates
                )
            downloads = [
                replace(
                    download, estimated_size=download.estimated_size or client.get_file_size(download.url)
                )
                for download in downloads
            ]
            result = _synchronize_directory(directory, downloads, dry_run, kinds, (NotFoundError,))
            if update and start_date:
                names = {*local_updates, *(download.name for download in downloads)}
                result.lines.extend(describe_gaps(filter(None, map(parse_update_dates, names)), start_date))
            result.lines.extend(describe_obsolete_updates(directory, find_release_date(directory, index)))
            groups = {*kinds, *(record.group for record in directory.list_records())}
    result.lines.extend(
        f"The index has no MD5 for {download.name}: only its zip format is verified."
        for download in downloads
        if not download.version
    )
    if "prescription" in kinds and "remainder" not in groups:
        result.lines.append(
            "The prescription release has no vaccines or plasma products. For those, add --release remainder."
        )
    return _append_extract_command(result, dry_run)


def fetch_drugs(
    drugs: Sequence[str],
    limit: int | None = None,
    out: Path | None = None,
    base_url: str | None = None,
    dry_run: bool = False,
) -> FetchResult:
    """Download the current labels of `drugs`, at most `limit` each, into `out`, keeping its other labels."""
    drugs = [" ".join(drug.split()) for drug in drugs]
    if not all(drugs):  # an empty query would match all labels
        raise InputError("A drug's name is empty.")
    out = paths.validate_local_path(out or paths.DOWNLOADS_DIRECTORY / "drugs")
    with closing(HttpClient(base_url)) as client:
        labels = [label for drug in drugs for label in find_labels(client, drug, limit)]
        downloads = list({label.name: label for label in labels}.values())
        complete_groups = set() if limit else {label.group for label in labels}
        with open_download_directory(out, client, read_only=dry_run) as directory:
            result = _synchronize_directory(
                directory, downloads, dry_run, complete_groups, FILE_ERRORS, is_atomic=False
            )
    return _append_extract_command(result, dry_run)


def _synchronize_directory(
    directory: DownloadDirectory,
    downloads: list[Download],
    dry_run: bool = False,
    complete_groups: Collection[str] = (),
    skipped_errors: tuple[type[InputError], ...] = (),
    is_atomic: bool = True,
) -> FetchResult:
    """Update `downloads` in `directory`, and remove the other files of `complete_groups`.

    A file that fails with one of `skipped_errors` is skipped and reported, unless every file fails.
    """
    if pending_downloads := directory.find_pending(downloads):
        directory.print_download_size(pending_downloads)
    if dry_run:
        message = "Nothing was downloaded." if pending_downloads else f"{directory.path} is up to date."
        return FetchResult(directory.path, [], [message], {})
    errors = directory.download_files(pending_downloads, skipped_errors, is_atomic)
    if errors and len(errors) == len(downloads):
        raise combine_errors(list(errors.values()))
    directory.update_records([download for download in downloads if download.name not in errors])
    removed_names = directory.remove_unlisted(downloads, complete_groups)
    file_paths = [path for download in downloads if (path := directory.path / download.name).exists()]
    other_count = len(directory.list_records()) - len(file_paths)
    lines = [
        f"{directory.path}: downloaded {format_file_count(len(pending_downloads) - len(errors))}, "
        f"had {len(downloads) - len(pending_downloads):,} already"
        f"{f', and keeps {other_count:,} from other fetches' * (other_count > 0)}."
    ]
    if errors:
        lines.append(
            f"Left out {format_file_count(len(errors))} that DailyMed lists but does not serve, "
            "so labels are missing or out of date. The next fetch tries again."
        )
    for name, error in list(errors.items())[:MAX_LISTED_FAILURE_COUNT]:
        lines.append(f"  {error}" + " The earlier copy is kept." * (directory.path / name).exists())
    if removed_names:
        file_count = format_file_count(len(removed_names))
        lines.append(f"Removed {file_count} that DailyMed no longer lists, such as {removed_names[0]}.")
    return FetchResult(
        directory.path, file_paths, lines, {name: str(error) for name, error in errors.items()}
    )


def _append_extract_command(result: FetchResult, dry_run: bool) -> FetchResult:
    if not dry_run:
        result.lines.append(f"Next: pipeline extract --xml-dir {_quote_path(result.out)}")
    return result


def _quote_path(path: Path) -> str:
    return shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))
