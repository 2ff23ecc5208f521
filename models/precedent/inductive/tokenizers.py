"""Functions that map a tail's name to tokens. Two tails are similar if they share tokens."""

import math
import re
from collections.abc import Callable, Hashable, Sequence

from scipy.sparse import csr_array

from models.core.arrays import IdArray
from models.core.names import split_words
from models.core.sparse import build_token_matrix

type Tokenizer = Callable[[str], Sequence[Hashable]]

QUANTITY_PATTERN = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?(.*)")
SUFFIX_LENGTHS = (4, 5, 6)
WORD_PREFIX_LENGTH = 7  # equates a word with its plural
BINS_PER_QUANTITY = 3


def extract_name(name: str) -> list[str]:
    return [name]


def extract_first_word(name: str) -> list[str]:
    """Return the first word of `name`: an active's moiety, a labeler's brand, or a form's base form."""
    return split_words(name)[:1]


def extract_qualifiers(name: str) -> list[str]:
    """Return the words of `name` after the first: an active's salt, or a form's coating and release."""
    return split_words(name)[1:] or [""]


def extract_suffixes(name: str) -> list[str]:
    """Return suffixes of the first word of `name`. A drug class shares one, such as "sartan"."""
    first_word = split_words(name)[0]
    return [first_word[-length:] for length in SUFFIX_LENGTHS]


def extract_word_prefixes(name: str) -> list[str]:
    return [word[:WORD_PREFIX_LENGTH] for word in split_words(name)]


def extract_quantity_bins(name: str, log_bin_width: float) -> list[tuple[str, int]]:
    """Return the unit and the overlapping logarithmic bins of a `name` such as "200 mg"."""
    match = QUANTITY_PATTERN.fullmatch(name)
    if not match or not 0 < float(match[1]) < math.inf:
        return []
    first_bin = math.floor(math.log(float(match[1])) / log_bin_width)
    return [(match[2], first_bin + offset) for offset in range(BINS_PER_QUANTITY)]


def tokenize_tails(names: list[str], tails: IdArray, tokenizer: Tokenizer) -> csr_array:
    """Return a binary matrix of `tails` by tokens. `tails` are indices into `names`."""
    return build_token_matrix([tokenizer(names[tail]) for tail in tails.tolist()])
