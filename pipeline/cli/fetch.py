"""The commands that download labels, reference files and graphs."""

from datetime import datetime
from pathlib import Path

import click

from pipeline.cli import options
from pipeline.execution.progress import print_message
from pipeline.storage import paths

base_url_option = click.option("--base-url", metavar="URL", help="A mirror that receives every request.")


@click.group("fetch")
def run_fetch() -> None:
    """Download DailyMed's labels, the reference files, or a benchmark graph."""


@run_fetch.command("dailymed")
@click.option(
    "--drug", "drugs", multiple=True, metavar="NAME", help="A brand or generic name. Repeat for more."
)
@click.option("--limit", type=click.IntRange(min=1), help="The maximum number of labels per drug.")
@click.option(
    "--release",
    "kinds",
    multiple=True,
    type=click.Choice(["prescription", "otc", "homeopathic", "animal", "remainder", "all"], False),
    help="Every label of a kind. Repeat for more. Vaccines and plasma products are in remainder, "
    "not in prescription.",
)
@click.option(
    "--update",
    type=click.Choice(["daily", "weekly", "monthly"], False),
    help="The newest update, and any earlier ones that --out lacks.",
)
@click.option(
    "--since", type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD", help="Updates from this date on."
)
@click.option("--dry-run", is_flag=True, help="Print the download size, and write nothing.")
@options.build_output_option(f"{paths.DOWNLOADS_DIRECTORY}/drugs or {paths.DOWNLOADS_DIRECTORY}/dailymed")
@base_url_option
def run_fetch_dailymed(
    drugs: tuple[str, ...],
    limit: int | None,
    kinds: tuple[str, ...],
    update: str | None,
    since: datetime | None,
    dry_run: bool,
    output_path: Path | None,
    base_url: str | None,
) -> None:
    """Download the labels of some drugs, a full release, or an update.

    Rerun the command to resume, or to download changed files.
    """
    if bool(drugs) == bool(kinds or update):
        raise click.UsageError("Pass either --drug NAME, or --release KIND and/or --update PERIOD.")
    if since and not update:
        raise click.UsageError("--since requires --update.")
    if limit and not drugs:
        raise click.UsageError("--limit requires --drug.")
    from pipeline.stages.fetch import fetch_drugs, fetch_releases

    if drugs:
        result = fetch_drugs(drugs, limit, output_path, base_url, dry_run)
    else:
        result = fetch_releases(
            kinds, update, since.date() if since else None, output_path, base_url, dry_run
        )
    print_message(str(result))


@run_fetch.command("reference")
@click.argument("sources", nargs=-1, metavar="[NAME]...")
@options.build_output_option(paths.REFERENCE_DIRECTORY)
@base_url_option
def run_fetch_reference(sources: tuple[str, ...], output_path: Path, base_url: str | None) -> None:
    """Download the reference files that `link` reads.

    NAME is classes, rxnorm, orange_book, inactive_ingredients or unii_names. The default is all five.
    """
    from pipeline.stages.fetch import fetch_reference

    print_message(str(fetch_reference(sources, output_path, base_url)))


@run_fetch.command("graph")
@click.argument("name")
@options.build_output_option(f"{paths.DOWNLOADS_DIRECTORY}/graphs/NAME")
@base_url_option
def run_fetch_graph(name: str, output_path: Path | None, base_url: str | None) -> None:
    """Download a benchmark graph.

    NAME is paper-prfreq, paper-pruniq, fb15k, fb15k-237, wn11 or fb13.
    """
    from pipeline.stages.fetch import fetch_graph

    print_message(str(fetch_graph(name, output_path, base_url)))


CLI_COMMANDS: list[click.Command] = [run_fetch]
