"""`evaluate --scores`: evaluate another tool's scores under the protocol of a run."""

from pathlib import Path
from typing import Any

import pandas as pd

from models.evaluation.external_scores import FunctionScorer, TableScorer
from models.evaluation.protocol import ModelEvaluation
from pipeline.datasets import Dataset, open_dataset
from pipeline.datasets.encoding import encode_dataset
from pipeline.errors import InputError
from pipeline.evaluations.scorers import ScoringFunction, build_function_scorer, build_table_scorer
from pipeline.readers.scores import normalize_scores, read_scores
from pipeline.readers.tabular import describe_source
from pipeline.stages.evaluate import EvaluateSettings, EvaluationResult, rank_queries, write_evaluation
from pipeline.storage.manifests import compute_file_digest
from pipeline.storage.outputs import replace_directory

MODEL_NAME = "scores"


def evaluate_scores(
    dataset: str | Path | Dataset,
    scores: str | Path | pd.DataFrame | ScoringFunction,
    output_directory: Path,
    settings: EvaluateSettings | None = None,
) -> EvaluationResult:
    """Evaluate `scores` on `dataset`, and write the files of `evaluate_run` to `output_directory`."""
    settings, stored_dataset = settings or EvaluateSettings(), open_dataset(dataset)
    encoded_dataset = encode_dataset(stored_dataset)
    with replace_directory(output_directory, "evaluation") as staged_output:
        scorer: FunctionScorer
        if isinstance(scores, str | Path):
            source = describe_source(path := Path(scores).expanduser())
            scorer = build_table_scorer(source, read_scores(path), encoded_dataset.graph)
            if path.is_file():
                staged_output.input_digests["scores"] = compute_file_digest(path)
        elif isinstance(scores, pd.DataFrame):
            source = "The data frame"
            scorer = build_table_scorer(source, normalize_scores(source, scores), encoded_dataset.graph)
        elif callable(scores):
            source = "The scoring function"
            scorer = build_function_scorer(source, scores, encoded_dataset.graph)
        else:
            raise InputError(f"scores is a {type(scores).__name__}. Pass a path, a DataFrame or a function.")
        evaluation = rank_queries(scorer, encoded_dataset, settings)
        evaluation.metrics.update(unscored_candidates=0, unscored_answers=0)
        if isinstance(scorer, TableScorer):
            _record_unscored_counts(source, scorer, evaluation, settings)
        staged_output.manifest.update(dataset=stored_dataset.location, run="", scores=source)
        metrics = write_evaluation(staged_output, stored_dataset, scorer.graph, {0: evaluation}, MODEL_NAME)
    return EvaluationResult(output_directory, metrics)


def _record_unscored_counts(
    source: str, scorer: TableScorer, evaluation: ModelEvaluation, settings: EvaluateSettings
) -> None:
    """Add the counts of missing scores to the metrics, and drop a classification that lacks scores."""
    metrics: dict[str, Any] = evaluation.metrics
    candidate_count, unscored_count, unscored_answer_count = scorer.count_scores(evaluation.queries)
    if unscored_count == candidate_count:
        raise InputError(
            f"{source} has no score for any query of the {settings.split} split. Check --dataset and --split."
        )
    metrics.update(unscored_candidates=unscored_count, unscored_answers=unscored_answer_count)
    if unscored_count:
        metrics["caveats"].append(
            f"{unscored_count:,} of {candidate_count:,} candidates are unscored and rank last, "
            f"including the answers of {unscored_answer_count:,} of {metrics['queries']:,} queries"
        )
    if scorer.has_unscored_pair:
        if settings.classify:
            raise InputError(
                f"{source} lacks scores for some true or false triples of validation or {settings.split}. "
                "Add them, or omit --classify."
            )
        del metrics["classification"]
