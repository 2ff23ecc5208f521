"""Read pretrained word vectors, from a GloVe or word2vec text file or from a Hugging Face model."""

import gzip
import re
import zlib
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from models.core.arrays import FloatArray
from pipeline.errors import InputError
from pipeline.execution.progress import track_progress
from pipeline.storage.manifests import combine_digests, compute_file_digest

MODEL_NAME_PATTERN = re.compile(r"[\w.-]+(/[\w.-]+)?")
FILE_SUFFIXES = {".txt", ".vec", ".gz", ".tsv", ".csv", ".bin", ".zip"}
WORD_BATCH_SIZE = 512
MAX_FLOAT32 = float(np.finfo(np.float32).max)


def read_word_vectors(source: str, words: list[str], dim: int) -> dict[str, FloatArray]:
    """Return the vectors of dimension `dim` that `source` has for the case-folded `words`."""
    path = Path(source).expanduser()
    if path.is_file():
        return _read_text_file(path, words, dim)
    if path.is_dir() or (MODEL_NAME_PATTERN.fullmatch(source) and path.suffix.lower() not in FILE_SUFFIXES):
        return _encode_with_model(source, tuple(words), dim)
    raise InputError(f"{path} does not exist. word_vectors takes a text file or a Hugging Face model's name.")


def compute_source_digest(source: str) -> str:
    """Return the digest of the file or model directory `source`, or of the name of a hosted model."""
    path = Path(source).expanduser()
    if path.is_file():
        return compute_file_digest(path)
    digests = {file.name: compute_file_digest(file) for file in path.glob("*") if file.is_file()}
    return combine_digests(digests or {"model": source})


def _read_text_file(path: Path, words: list[str], dim: int) -> dict[str, FloatArray]:
    requested_words, vectors, is_width_checked = set(words), {}, False
    open_file = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with open_file(path, "rt", encoding="utf-8-sig", errors="replace") as lines:
            for line_number, line in enumerate(lines, 1):
                if not line.strip() or (not is_width_checked and re.fullmatch(r"\s*\d+\s+\d+\s*", line)):
                    continue  # word2vec's header: the word count and the dimension
                spelling = line.split(maxsplit=1)[0]
                word = spelling.casefold()
                # Prefer the lower-case spelling, and otherwise the first, which is the most frequent.
                is_selected = word in requested_words and (word not in vectors or word == spelling)
                if is_selected or not is_width_checked:
                    cells = line.split()[1:]
                    if is_width_checked and len(cells) > dim and not _is_finite_float(cells[0]):
                        continue  # GloVe has a few multi-word entries
                    vector = _parse_vector(path, line_number, cells, dim)
                    is_width_checked = True
                    if is_selected:
                        vectors[word] = vector
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is a damaged gzip file: {error}.") from error
    if not vectors:
        raise InputError(f"{path} has no word in common with the names in the graph.")
    return vectors


def _parse_vector(path: Path, line_number: int, cells: list[str], dim: int) -> FloatArray:
    if not cells or not all(map(_is_finite_float, cells)):
        raise InputError(
            f"{path}: line {line_number} is not a word and then numbers, as in a GloVe or word2vec text file."
        )
    if len(cells) != dim:
        raise InputError(
            f"{path}: line {line_number} has {len(cells)} numbers, but dim is {dim}. "
            f"Use --set dim={len(cells)}."
        )
    return np.array(list(map(float, cells)), np.float32)


def _is_finite_float(cell: str) -> bool:
    """Return whether `cell` is a finite float32. NaN and 1e99 are not."""
    try:
        return abs(float(cell)) <= MAX_FLOAT32
    except ValueError:
        return False


@lru_cache(maxsize=1)  # every trial of `tune` encodes the same words
@torch.no_grad()
def _encode_with_model(name: str, words: Sequence[str], dim: int) -> dict[str, FloatArray]:
    """Return each word's mean token state, projected on the `dim` principal components of `words`."""
    try:
        from transformers import AutoModel, AutoTokenizer
        from transformers.utils import logging
    except ImportError as error:
        raise InputError(f'{name} needs the `pretrained` extra: pip install ".[pretrained]".') from error
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name).eval()
    except (OSError, ValueError) as error:
        raise InputError(f"{name} is neither a file nor a Hugging Face model that can be loaded.") from error
    if dim > model.config.hidden_size:
        raise InputError(
            f"{name} gives {model.config.hidden_size} numbers for a word, but dim is {dim}. Lower dim."
        )
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    words, mean_states = sorted(words, key=len), []  # sorting by length minimises padding
    with track_progress(f"Encoding words with {name}", len(words)) as advance_progress:
        for start_index in range(0, len(words), WORD_BATCH_SIZE):
            batch = words[start_index : start_index + WORD_BATCH_SIZE]
            tokens = tokenizer(batch, padding=True, truncation=True, max_length=32, return_tensors="pt")
            mask = tokens["attention_mask"][..., None]
            mean_states.append((model(**tokens).last_hidden_state * mask).sum(1) / mask.sum(1))
            advance_progress(len(batch))
    vectors = torch.cat(mean_states).float()
    vectors -= vectors.mean(0)
    components = torch.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -dim:]
    return dict(zip(words, (vectors @ components).numpy(), strict=True))
