"""The `report` stage: one HTML page of every output in a data directory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from pipeline.errors import InputError
from pipeline.report.contents import build_contents
from pipeline.report.inventory import scan_outputs
from pipeline.report.notices import NoticeLog
from pipeline.report.page import GENERATOR_TAG, PageContents, render_page
from pipeline.storage import paths
from pipeline.storage.manifests import INVENTED_NOTICE
from pipeline.storage.outputs import replace_file


@dataclass(frozen=True)
class ReportResult:
    out: Path
    byte_count: int
    run_count: int
    contents: PageContents

    def __str__(self) -> str:
        contents, network = self.contents, self.contents.network
        counts = {
            "label": contents.tables["rows"]["labels"] if contents.tables else 0,
            "dataset": len(contents.datasets),
            "run": self.run_count,
        }
        count_text = ", ".join(f"{count:,} {kind}{'s' * (count != 1)}" for kind, count in counts.items())
        lines = [f"Wrote {self.out} ({self.byte_count / 1e6:.1f} MB): {count_text}.", *contents.notices]
        lines += [f"Omitted {', '.join(names)}: {reason}" for reason, names in contents.omitted_paths.items()]
        if network and network["counts"]["heads"] < network["totals"]["heads"]:
            lines.append(
                f"The graph shows {network['counts']['heads']:,} of {network['totals']['heads']:,} heads."
            )
        if "invented" in contents.origins:
            lines.append(
                "Real and invented data are mixed." if "real" in contents.origins else INVENTED_NOTICE
            )
        return "\n".join(lines)


def write_report(data: Path, out: Path) -> ReportResult:
    """Write to `out` a page of the tables, text triples, datasets, runs and metrics under `data`."""
    _validate_data_directory(data)
    with replace_file(out, _is_report) as staged_path, _limit_threads():
        notices = NoticeLog(data)
        inventory = scan_outputs(data, notices)
        contents = build_contents(inventory, notices)
        byte_count = staged_path.write_bytes(render_page(contents))
    return ReportResult(out, byte_count, len(inventory.runs), contents)


def _validate_data_directory(directory: Path) -> None:
    """Reject a `directory` that is a single output or missing. The default directory may be missing."""
    remedy = "Name the directory that holds tables, datasets, runs and metrics."
    if not directory.is_dir() and (directory.exists() or directory != paths.REPORT_PATH.parent):
        raise InputError(
            f"{directory} {'is not a directory' if directory.exists() else 'does not exist'}. {remedy}"
        )
    if any((directory / f"{kind}.json").exists() for kind in ("tables", "dataset", "run", "evaluation")):
        raise InputError(f"{directory} is one output. {remedy}")


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return GENERATOR_TAG in file.read(1024)


@contextmanager
def _limit_threads() -> Iterator[None]:
    """Use one thread, so that floating-point sums and the rendered page are deterministic."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(thread_count)
