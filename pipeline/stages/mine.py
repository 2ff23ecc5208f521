"""The `mine` stage: scored triples from the labels' prose."""

import json
import math
import pickle
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from unicodedata import normalize

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ConfigDict, Field

from extract.mining.batches import (
    MAX_LABEL_ROW_COUNT,
    ScoredBatch,
    load_indexes,
    mine_batch,
    score_batch,
)
from extract.mining.hpo import HPO_CITATION, format_hpo_notice, read_hpo_version
from extract.mining.interactions.triples import INGREDIENT_COLUMNS, index_ingredients
from extract.mining.payloads import Payload
from extract.mining.triples import TEXT_TRIPLES_SCHEMA
from extract.mining.vocabulary import ConditionVocabulary, UserTerms, build_vocabulary
from pipeline.errors import InputError
from pipeline.execution.parallel import WorkerPool, start_workers
from pipeline.readers.tabular import read_table
from pipeline.stages.label_batches import MIN_BATCH_LABEL_COUNT, read_label_batches
from pipeline.storage import paths
from pipeline.storage.manifests import INVENTED_NOTICE, compute_file_digest
from pipeline.storage.outputs import replace_file
from pipeline.storage.parquet_metadata import (
    TEXT_TRIPLES_FORMAT,
    TEXT_TRIPLES_KIND,
    encode_metadata,
    read_metadata,
)
from pipeline.storage.tables import Tables, open_tables

ROW_GROUP_SIZE = 25_000
CONFIDENT_SCORE = 0.9


class MineSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    vocabulary: Path | None = Field(None, description="Your own conditions: a list, or `term` and `concept`")
    min_score: float = Field(0.2, ge=0, le=1, description="Triples that score less are not written")


@dataclass
class MiningResult:
    """`skipped_labels` maps the set id of each label over `MAX_LABEL_ROW_COUNT` to its row count."""

    output_path: Path
    label_count: int
    user_term_count: int
    hpo_version: str
    invented: bool
    prose_label_count: int = 0
    sentence_count: int = 0
    confident_row_count: int = 0
    row_counts: Counter[str] = field(default_factory=Counter)
    skipped_labels: dict[str, int] = field(default_factory=dict)

    def __str__(self) -> str:
        if self.prose_label_count or self.row_counts:
            counts = ", ".join(f"{count:,} {relation}" for relation, count in self.row_counts.most_common())
            user_terms = f", with {self.user_term_count:,} user terms" if self.user_term_count else ""
            lines = [
                f"Read {self.sentence_count:,} distinct sentences in {self.prose_label_count:,} of "
                f"{self.label_count:,} labels{user_terms}, for uses and side effects.",
                f"Rows in {self.output_path}: {counts}. "
                f"{self.confident_row_count:,} score {CONFIDENT_SCORE} or more."
                if self.row_counts
                else f"There is no triple to write: {self.output_path} is empty.",
            ]
        else:
            lines = [
                f"There is no prose on uses, warnings or adverse reactions: {self.output_path} is empty."
            ]
        lines += (
            f"Skipped label {set_id}: its product names and conditions would give {row_count:,} rows, "
            f"and the limit is {MAX_LABEL_ROW_COUNT:,} per label."
            for set_id, row_count in self.skipped_labels.items()
        )
        return "\n".join([*lines, format_hpo_notice(self.hpo_version), *[INVENTED_NOTICE] * self.invented])


def mine_triples(
    tables: Path,
    out: Path,
    settings: MineSettings | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> MiningResult:
    """Mine uses, side effects, contraindications and interactions from `tables`, and write them to `out`."""
    output_path, settings = paths.validate_local_path(out), settings or MineSettings()
    source = open_tables(tables)
    user_terms = read_user_terms(settings.vocabulary) if settings.vocabulary else ()
    result = MiningResult(
        output_path, source.row_counts["labels"], len(user_terms), read_hpo_version(), source.invented
    )
    schema = TEXT_TRIPLES_SCHEMA.with_metadata(_build_metadata(source, settings, result.hpo_version))
    keys, phrase_lists = set[str](), set[tuple[str, ...]]()
    # Spill mentions to a temporary file: scoring needs phrase statistics from all labels.
    with (
        replace_file(output_path, _is_text_triples) as staged_path,
        TemporaryFile(dir=staged_path.parent) as sections_file,
        TemporaryFile(dir=staged_path.parent) as mentions_file,
        start_workers(workers, scheduler) as pool,
        pq.ParquetWriter(staged_path, schema, compression="zstd") as writer,
    ):
        get_vocabulary = _preload_indexes(pool, result.label_count, user_terms)
        from extract.mining.conditions import classify_phrases  # scikit-learn loads while the workers start

        uniis = index_ingredients(source.read("ingredients", INGREDIENT_COLUMNS))
        read_batch = partial(mine_batch, user_terms=user_terms, uniis=uniis, min_score=settings.min_score)
        batches, parsed_count = read_label_batches(source, sections_file), 0
        outputs = pool.map_lazily(read_batch, batches, "Reading prose", len(batches))
        for parsed_batch, interactions in chain.from_iterable(outputs):
            _write_batch(writer, interactions, result)
            pickle.dump((parsed_batch.payload, parsed_batch.keys), mentions_file)
            parsed_count += 1
            keys.update(parsed_batch.keys)
            phrase_lists.update(parsed_batch.phrase_lists)
            result.prose_label_count += parsed_batch.prose_label_count
            result.sentence_count += parsed_batch.sentence_count
        phrases = classify_phrases(keys, phrase_lists, get_vocabulary())
        mentions_file.seek(0)
        entries = (pickle.load(mentions_file) for _ in range(parsed_count))
        inputs = ((payload, phrases.loc[batch_keys]) for payload, batch_keys in entries)
        score_inputs = partial(score_batch, min_score=settings.min_score)
        for payload in pool.map_lazily(score_inputs, inputs, "Scoring", parsed_count):
            _write_batch(writer, payload, result)
        writer.add_key_value_metadata({"skipped_labels": json.dumps(result.skipped_labels)})
    return result


def _preload_indexes(
    pool: WorkerPool, label_count: int, user_terms: UserTerms
) -> Callable[[], ConditionVocabulary]:
    """Start `load_indexes` on the local workers of `pool`, and return a function that gets the vocabulary."""
    worker_count = min(pool.count, math.ceil(label_count / MIN_BATCH_LABEL_COUNT))
    if worker_count < 2 or pool.is_cluster:
        return partial(build_vocabulary, user_terms)
    futures = [pool.get_executor().submit(load_indexes, user_terms) for _ in range(worker_count)]
    return futures[0].result


def _write_batch(writer: pq.ParquetWriter, payload: Payload[ScoredBatch], result: MiningResult) -> None:
    """Write the triples of `payload`, and add their counts to `result`."""
    triples, skipped_labels = payload.decode_value()
    writer.write_table(triples, ROW_GROUP_SIZE)
    pa.default_memory_pool().release_unused()
    result.skipped_labels |= skipped_labels
    for entry in triples["relation"].value_counts().to_pylist():
        result.row_counts[entry["values"]] += entry["counts"]
    result.confident_row_count += int((triples["score"].to_numpy() >= CONFIDENT_SCORE).sum())


def read_user_terms(path: Path) -> UserTerms:
    """Read `path`: one term per line, or a table with the column `term` and, optionally, `concept`."""
    table = read_table(path, ["term"], optional=["concept"]).reindex(
        columns=["term", "concept"], fill_value=""
    )
    concepts: dict[str, str] = {}
    for row_number, *cells in table.itertuples():
        term, concept = (" ".join(normalize("NFC", cell).split()) for cell in cells)
        if not any(map(str.isalpha, term)):
            raise InputError(
                f"{path}: row {row_number} has no term with a letter. Add one, or remove the row."
            )
        concepts[term] = concepts.get(term) or concept
    if not concepts:
        raise InputError(f'{path} has no terms. Give one per line, or a table with a column "term".')
    return tuple(sorted(concepts.items()))


def _build_metadata(tables: Tables, settings: MineSettings, hpo_version: str) -> dict[bytes, str]:
    input_digests = {"tables": tables.digest}
    if settings.vocabulary:
        input_digests["vocabulary"] = compute_file_digest(settings.vocabulary)
    values = {"kind": TEXT_TRIPLES_KIND, "format": TEXT_TRIPLES_FORMAT, "invented": tables.invented}
    return encode_metadata(
        {**values, "hpo_version": hpo_version, "hpo_citation": HPO_CITATION}, input_digests
    )


def _is_text_triples(path: Path) -> bool:
    return read_metadata(path).get("kind") == TEXT_TRIPLES_KIND
