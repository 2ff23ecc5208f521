"""Print the share of the interacting substances in TEXT_TRIPLES that have a `concept_id`, with LINKS."""

from pathlib import Path

import click

from extract.mining.interactions import INTERACTION_RELATION
from extract.mining.interactions.drug_classes import is_class_name
from extract.mining.interactions.lexicon import categorize_word
from extract.mining.words import compute_key
from pipeline.storage.links import open_links
from pipeline.storage.text_triples import PROBABLE_SCORE, open_text_triples

CONCEPTS_SQL = f"""
    SELECT concept, count(concept_id), count(*) FROM text_triples
    WHERE relation = '{INTERACTION_RELATION}' AND score >= {PROBABLE_SCORE} GROUP BY concept
"""


def is_substance_name(concept: str) -> bool:
    """Return whether `concept` is neither a class nor a food."""
    categories = map(categorize_word, compute_key(concept).split())
    return not is_class_name(concept) and {"class", "role", "product", "food"}.isdisjoint(categories)


@click.command(help=__doc__)
@click.argument("text_triples", type=click.Path(exists=True, path_type=Path))
@click.argument("links", type=click.Path(exists=True, path_type=Path))
def print_code_coverage(text_triples: Path, links: Path) -> None:
    with open_text_triples(text_triples).join_links(open_links(links)).open_connection() as connection:
        concepts = connection.execute(CONCEPTS_SQL).df().set_axis(["concept", "coded", "total"], axis=1)
    substances = concepts[concepts["concept"].map(is_substance_name)]
    for title, rows in {"Named substances": substances, "With classes": concepts}.items():
        print(
            f"{title}: {(rows['coded'] > 0).mean():.1%} of {len(rows):,} distinct names, "
            f"{rows['coded'].sum() / rows['total'].sum():.1%} of triples"
        )


if __name__ == "__main__":
    print_code_coverage()
