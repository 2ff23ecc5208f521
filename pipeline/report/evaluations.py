"""The figures that a stored evaluation lacks, and the check that it measured a given run."""

from pathlib import Path

import numpy as np

from models.baselines.frequency import FrequencyBaseline
from models.core.model import Model
from models.core.settings import ModelSettings
from models.evaluation.metrics import RankMetrics
from models.evaluation.protocol import evaluate_model
from models.evaluation.ranking import RankingEvaluator, Ranks
from pipeline.datasets.encoding import encode_triples
from pipeline.evaluations.documents import average_values, build_metrics_document, build_rank_table
from pipeline.evaluations.query_ranks import QueryRanks
from pipeline.evaluations.store import RankSummary, StoredEvaluation, StoredMetrics
from pipeline.report.inventory import DatasetEntry

RERANKED_QUERY_COUNT = 200
MIN_RANK_AGREEMENT = 0.95  # near-tied scores may be ordered differently on another device


def summarize_relations(ranks: QueryRanks, relations: list[str]) -> list[RankSummary]:
    """Return the metrics of each of `relations` with intervals, as means over the seeds of `ranks`."""
    seed_metrics = [
        RankMetrics(Ranks(raw_ranks, filtered_ranks, ranks.is_missed), ranks.first_rank)
        for raw_ranks, filtered_ranks in zip(ranks.get_ranks("raw"), ranks.get_ranks("filtered"), strict=True)
    ]
    masks = ((ranks.first_rows["relation"] == name).to_numpy() for name in relations)
    return [
        RankSummary(**average_values([metrics.summarize_subset(mask) for metrics in seed_metrics]))
        for mask in masks
    ]


def matches_run(evaluation: StoredEvaluation, run_digest: str, model: Model) -> bool:
    """Return whether `evaluation` measured the run that has `run_digest` and loads as `model`."""
    if "run" in evaluation.input_digests:
        return evaluation.input_digests["run"] == run_digest
    # Format 1 has no digests, so a sample of the queries is ranked again.
    rows = evaluation.ranks.first_rows
    rows = rows[(rows["side"] == "tail") & ~rows["unseen"]]
    if rows.empty:
        return True
    rows = rows.sample(min(len(rows), RERANKED_QUERY_COUNT), random_state=0)
    queries = encode_triples(model.graph, rows)
    raw_ranks = RankingEvaluator(model.graph, queries, queries).rank_by_model(model).raw
    return bool(np.isclose(raw_ranks, rows["raw_rank"], rtol=0.01).mean() >= MIN_RANK_AGREEMENT)


def evaluate_baseline(dataset_entry: DatasetEntry, split: str, protocol: str) -> StoredEvaluation:
    """Evaluate `frequency` on `dataset_entry`. A stored evaluation has only the baseline totals."""
    graph = dataset_entry.encoded_dataset.graph
    evaluation = evaluate_model(
        FrequencyBaseline(graph, ModelSettings()), dataset_entry.encoded_dataset.splits, split, protocol
    )
    document = build_metrics_document({0: evaluation}, "frequency", None, dataset_entry.dataset.invented)
    ranks = QueryRanks(build_rank_table(evaluation, graph, evaluation.ranks).to_pandas(), 1, protocol)
    metrics = StoredMetrics.model_validate(document)
    return StoredEvaluation(Path("frequency"), dataset_entry.directory.name, "frequency", metrics, ranks)
