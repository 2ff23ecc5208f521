"""Time `pipeline mine`: relative to `extract`, and on increasing amounts of text without duplicates."""

import os
import random
import tempfile
import uuid
from pathlib import Path
from statistics import correlation, linear_regression

import click
import pyarrow.compute as pc

from benchmarks.extraction import build_extract_command
from benchmarks.timing import PIPELINE_EXECUTABLE, CommandLine, measure_command, measure_fastest_runs
from extract.mining.vocabulary import build_vocabulary
from pipeline.stages.extract import extract_labels
from pipeline.storage.tables import open_tables

LABEL_TEMPLATE = """<document xmlns="urn:hl7-org:v3"><id root="{0}"/><code code="34391-3"/><setId root="{0}"/>
<versionNumber value="1"/><component><structuredBody><component><section><subject><manufacturedProduct>
<manufacturedProduct><name>{1}</name></manufacturedProduct></manufacturedProduct></subject></section>
</component>{2}</structuredBody></component></document>"""
SECTION_TEMPLATE = '<component><section><code code="{}"/><text>{}</text></section></component>'
INDICATIONS_TEMPLATE = (
    "<paragraph>{drug} is indicated for the treatment of {a} and to prevent {b} in adults.</paragraph>"
)
WARNING_TEMPLATE = (
    "<paragraph>{drug} can cause {a}, which in some patients led to a stay in hospital. The median time to "
    "onset was {n} days after the first dose of {drug}, and most cases resolved when treatment was stopped. "
    "Use {drug} with caution in patients with {b} or {c}, and consider a lower dose for them. "
    "Advise patients to report any new symptom within {n} days of taking {drug}.</paragraph>"
)
REACTIONS_TEMPLATE = (
    "<paragraph>The data below come from {n} patients who took {drug} once daily for at least a year. "
    "The most common reactions to {drug} were {a}, {b}, {c} and {d}.</paragraph><table><tbody>"
    "<tr><td>{e}</td><td>{n}</td><td>{m}</td></tr><tr><td>{f}</td><td>{m}</td><td>{n}</td></tr>"
    "</tbody></table>"
)
# With these repeat counts a label has 11 kB of text to mine, about the mean of DailyMed labels.
SECTION_SPECIFICATIONS = [
    ("34067-9", INDICATIONS_TEMPLATE, 2),
    ("43685-7", WARNING_TEMPLATE, 15),
    ("34084-4", REACTIONS_TEMPLATE, 14),
]
NOVEL_CONDITION_FRACTION = 0.05  # conditions that occur in no other label


def build_mine_command(tables_directory: Path) -> CommandLine:
    return [
        PIPELINE_EXECUTABLE,
        "mine",
        "--tables",
        tables_directory,
        "--out",
        tables_directory.with_name("text.parquet"),
    ]


def write_labels(label_count: int, directory: Path) -> None:
    """Write `label_count` labels in which each sentence, row and list is unique."""
    rng, conditions = random.Random(0), sorted(build_vocabulary().concepts)

    def generate_word() -> str:
        return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(4))

    def fill_template(template: str, drug_name: str) -> str:
        condition_names = {
            field: f"{generate_word()} syndrome"
            if rng.random() < NOVEL_CONDITION_FRACTION
            else rng.choice(conditions)
            for field in "abcdef"
        }
        return template.format(
            drug=drug_name, n=rng.randrange(10**5), m=rng.randrange(10**5), **condition_names
        )

    directory.mkdir()
    for index in range(label_count):
        drug_name = generate_word().title()
        sections = (
            SECTION_TEMPLATE.format(
                code, "".join(fill_template(template, drug_name) for _ in range(repeat_count))
            )
            for code, template, repeat_count in SECTION_SPECIFICATIONS
        )
        label_xml = LABEL_TEMPLATE.format(uuid.UUID(int=index), drug_name, "".join(sections))
        (directory / f"{index}.xml").write_text(label_xml, encoding="utf-8")


cli = click.Group(help=__doc__)


@cli.command("speed")
@click.argument("xml_dir", type=click.Path(exists=True, path_type=Path))
@click.option("--rounds", "round_count", type=click.IntRange(min=1), default=3, show_default=True)
def measure_speed(xml_dir: Path, round_count: int) -> None:
    """Time the extract and mine commands alternately, and report the fastest round of each."""
    with tempfile.TemporaryDirectory() as directory:
        tables_directory = Path(directory, "tables")
        commands = {
            "extract": build_extract_command(xml_dir, tables_directory),
            "mine": build_mine_command(tables_directory),
        }
        extract_usage, mine_usage = measure_fastest_runs(commands, round_count).values()
    print(f"{os.cpu_count()} cores, best of {round_count}: extract {extract_usage.seconds:.1f} s")
    print(f"mine {mine_usage.seconds:.1f} s ({mine_usage.seconds / extract_usage.seconds:.2f} times as long)")
    print(f"mine's peak memory, summed over its processes: {mine_usage.total_megabytes:,.0f} MB")


@cli.command("growth")
@click.argument("counts", type=click.IntRange(min=1), nargs=-1, required=True)
def benchmark_scaling(counts: tuple[int, ...]) -> None:
    """Time mine on each of COUNTS generated labels, whose text has no duplicates."""
    text_sizes, durations = [], []
    for label_count in counts:
        with tempfile.TemporaryDirectory() as directory:
            labels_directory, tables_directory = Path(directory, "labels"), Path(directory, "tables")
            write_labels(label_count, labels_directory)
            extract_labels([labels_directory], tables_directory)
            texts = open_tables(tables_directory).read("sections", ["text"])["text"]
            text_size = pc.sum(pc.binary_length(texts)).as_py() / 1e6
            usage = measure_command(build_mine_command(tables_directory))
        print(
            f"{label_count:7,} labels{text_size:7.1f} MB of text"
            f"{usage.seconds:7.1f} s{usage.total_megabytes:7,.0f} MB"
        )
        text_sizes.append(text_size)
        durations.append(usage.seconds)
    if len(set(text_sizes)) > 2:
        slope, intercept = linear_regression(text_sizes, durations)
        print(
            f"{intercept:.1f} s, and {slope:.2f} s for each MB (r = {correlation(text_sizes, durations):.4f})"
        )


if __name__ == "__main__":
    cli()
