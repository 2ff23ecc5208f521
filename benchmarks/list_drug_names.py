"""Write `extract/mining/seeds/drugs.txt` from LINKS_DIRECTORY, which has the Orange Book and the classes."""

import re
import textwrap
from pathlib import Path

import click

from extract.mining import seeds
from extract.mining.interactions.lexicon import DRUG_CATEGORY, STEM_CATEGORY, categorize_word
from extract.mining.words import get_listed_class, normalize_token
from pipeline.storage.links import open_links

HEADER = """\
# The first word of each active ingredient in the FDA's Orange Book and pharmacologic class index, which are
# in the public domain. `python -m benchmarks.list_drug_names` writes it, and excludes and adds some words.
"""
NAMES_SQL = """
    SELECT unnest(string_split(ingredient, '; ')) FROM {orange_book}
    UNION SELECT substance_name FROM {substance_classes}
"""
# Labels use these words in another sense than as a drug's name.
EXCLUDED_WORDS = """
    acetic alpha amino ammonium angiotensin anhydrous bacillus benzoyl benzyl birch brilliant carbon cellulose
    cetyl citric clostridium corynebacterium cottonmouth dextrose dimethyl eastern evans haemophilus hepatitis
    histamine hydrogen influenza invert japanese lactic lapine measles medium methyl mojave monomethyl mumps
    neisseria nitric olive parathyroid phenyl phosphoric poliovirus polyethylene purified rabies rubella
    salmonella silver soybean sterile streptococcus sulfur tartaric thrombin titanium triple vaccinia
    varicella western yersinia
"""
# Withdrawn, unapproved and foreign drugs, and drugs that are also in the miner's other word lists.
ADDED_WORDS = """
    acenocoumarol aspirin astemizole certolizumab ciclosporin copper cotrimoxazole cystine hyoscyamine
    magaldrate melatonin mibefradil moclobemide nitroprusside oxybate rifampicin salsalate streptokinase
    taurine terfenadine testosterone tryptophan
"""


def is_drug_name(word: str) -> bool:
    """Return whether the miner's word lists give `word` no other meaning than a drug."""
    key = normalize_token(word)
    return categorize_word(key) in ("", DRUG_CATEGORY, STEM_CATEGORY) and not get_listed_class(key)


@click.command(help=__doc__)
@click.argument("links_directory", type=click.Path(exists=True, path_type=Path))
def write_drug_names(links_directory: Path) -> None:
    links = open_links(links_directory)
    names = "\n".join(name for (name,) in links.fetch_rows(links.format_query(NAMES_SQL)) if name)
    words = set(filter(is_drug_name, re.findall("(?m)^[a-z]{5,}", names.lower())))
    words = words.difference(EXCLUDED_WORDS.split()).union(ADDED_WORDS.split())
    lines = "".join(f"{line.rstrip(',')}\n" for line in textwrap.wrap(", ".join(sorted(words)), 110))
    Path(seeds.__file__).with_name("drugs.txt").write_text(HEADER + lines, encoding="utf-8")


if __name__ == "__main__":
    write_drug_names()
