"""Measure how many text triples have a concept id and a frequency, and draw samples of both to read.

The figures of docs/text-triples.md come from reading the samples of the seed that the page names.
"""

from pathlib import Path

import click

from benchmarks.markdown import print_table
from benchmarks.mining_quality import EXISTING_PATH_TYPE
from extract.spl.passage_index import format_parquet_scan
from pipeline.storage.tables import open_tables
from pipeline.storage.text_triples import open_text_triples

SAMPLE_SIZE = 100

# A percentage table is in an adverse reactions section, mentions a percentage, and has a cell with a number.
# Tables with the same numbers are copies: generic drugs repeat their reference drug's label.
SETUP_SQL = r"""
    CREATE VIEW confident_effects AS FROM text_triples WHERE relation = 'side_effects' AND score >= 0.9;
    CREATE TABLE table_rows AS SELECT set_id, block, position, table_caption, text FROM sections
        WHERE kind = 'row' AND code IN ('34084-4', '90374-0');
    CREATE TABLE percentage_tables AS
        SELECT set_id, block, any_value(table_caption) AS caption,
            regexp_replace(string_agg(regexp_extract(text, '\|[^A-Za-z]*$'), '' ORDER BY position),
                '[^1-9]', '', 'g') AS digits
        FROM table_rows GROUP BY set_id, block
        HAVING bool_or(regexp_matches(concat(table_caption, text), '%|[Pp]ercent')) AND digits <> '';
    CREATE TABLE table_frequencies AS FROM text_triples JOIN table_rows USING (set_id, position)
        JOIN percentage_tables USING (set_id, block) WHERE frequency IS NOT NULL AND score >= 0.5;
"""
SHARES_QUERY = """
    SELECT 'Confident side effects with concept_id', count(concept_id), count(*) FROM confident_effects
    UNION ALL SELECT 'With nearest_hpo_id', count(nearest_hpo_id), count(*) FROM confident_effects
    UNION ALL SELECT 'Percentage tables that give a frequency', count(DISTINCT (set_id, block)),
        (SELECT count(*) FROM percentage_tables) FROM table_frequencies
    UNION ALL SELECT 'Without tables of discontinuations', count(DISTINCT (set_id, block)),
        (SELECT count(*) FROM percentage_tables WHERE concat(caption) NOT ILIKE '%discontinu%')
        FROM table_frequencies WHERE concat(caption) NOT ILIKE '%discontinu%'
    UNION ALL SELECT 'Without copies', count(DISTINCT digits),
        (SELECT count(DISTINCT digits) FROM percentage_tables) FROM table_frequencies
"""
# Each distinct tail is equally likely, so the common ones, which are easy, do not fill the sample.
CONCEPT_SAMPLE_QUERY = f"""
    SELECT DISTINCT lower(tail), concept, concept_id FROM confident_effects WHERE concept_id IS NOT NULL
    ORDER BY md5(concat($seed, lower(tail), concept)) LIMIT {SAMPLE_SIZE}
"""
FREQUENCY_SAMPLE_QUERY = f"""
    SELECT head, caption, tail, frequency, placebo_frequency, evidence FROM (
        SELECT DISTINCT ON (digits) * FROM table_frequencies ORDER BY md5(concat($seed, set_id, head, tail))
    ) ORDER BY md5(concat($seed, digits)) LIMIT {SAMPLE_SIZE}
"""


@click.command(help=__doc__)
@click.argument("tables_directory", type=EXISTING_PATH_TYPE)
@click.argument("text_triples_path", type=EXISTING_PATH_TYPE)
@click.option("--seed", default=0, show_default=True)
def measure_effects(tables_directory: Path, text_triples_path: Path, seed: int) -> None:
    sections_scan = format_parquet_scan(map(str, open_tables(tables_directory).list_parts("sections")))
    with open_text_triples(text_triples_path).open_connection() as connection:
        connection.execute(f"CREATE VIEW sections AS FROM {sections_scan}; {SETUP_SQL}")
        shares = [
            (name, f"{count:,}", f"{total:,}", f"{count / max(total, 1):.1%}")
            for name, count, total in connection.execute(SHARES_QUERY).fetchall()
        ]
        print_table("Coverage", ["Measure", "Count", "Of", "Share"], shares)
        for query in (CONCEPT_SAMPLE_QUERY, FREQUENCY_SAMPLE_QUERY):
            print()
            for row in connection.execute(query, {"seed": seed}).fetchall():
                print(*map(repr, row), sep="\t")


if __name__ == "__main__":
    measure_effects()
