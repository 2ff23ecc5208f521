"""The `predict` query: a run's most likely tails for some heads, separate from its training triples."""

import math
import operator
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from models.core.graph import Graph
from models.core.ranked_answers import TopAnswers, rank_answers
from pipeline.errors import InputError
from pipeline.query.predict.default_run import locate_default_run
from pipeline.query.predict.excipient_columns import build_excipient_columns
from pipeline.query.predict.formulation_answers import build_complete_lists, group_by_excipient
from pipeline.query.predict.precedents import select_precedents
from pipeline.query.predict.predictors import load_predictor
from pipeline.query.predict.queries import QueryBuilder
from pipeline.query.predict.reasons import build_reason_columns, describe_explanation
from pipeline.query.results import TabularResult
from pipeline.query.survey.amounts import AMOUNTS_NOTICE
from pipeline.runs.mined_facts import read_mined_scores
from pipeline.runs.store import MinedScores, open_run
from pipeline.storage.links import Links, open_links
from pipeline.storage.manifests import INVENTED_NOTICE

if TYPE_CHECKING:
    from pipeline.readers.tabular import TableSource

PREDICTION_COLUMNS = ("head", "relation", "tail", "rank", "score", "probability", "stated")
DEFAULT_TOP_COUNT = 10
DEFAULT_RECIPE_COUNT = 3
# Excipients and complete lists are built from this many tails. The others have negligible probabilities.
MIN_RANKED_COUNT = 300
MAX_UNSEEN_HEAD_NOTES = 10
MIN_RELIABLE_HEAD_COUNT = 100


def predict_tails(
    run: str | Path | None = None,
    name: str | None = None,
    relation: str | None = None,
    given: Sequence[tuple[str, str]] = (),
    queries: TableSource | None = None,
    top: int | None = None,
    device: str = "cpu",
    complete: bool = False,
    links: str | Path | None = None,
    by_excipient: bool = False,
    explain: bool = False,
) -> TabularResult:
    """Predict the `top` tails for a `queries` file, or for a head identified by `name`, `given` or both.

    On formulations, `complete` returns the rows of `top` complete lists of inactives, and `by_excipient`
    those of the likeliest grades of `top` excipients. `links` adds synonyms and approved amounts.
    `explain` adds the column `reasons`.
    """
    if top is not None and top < 1:
        raise InputError(f"top is {top}. It must be at least 1.")
    top = top or (DEFAULT_RECIPE_COUNT if complete else DEFAULT_TOP_COUNT)
    relation = relation or ("inactive" if complete else None)
    stored_run = open_run(run or locate_default_run([relation or "", *dict(given)]))
    is_formulations = bool(stored_run.graph.given_relation_ids)
    if complete and not (is_formulations and stored_run.uses_given_facts):
        raise InputError(
            f"--complete needs a run of precedent on formulations, and {stored_run.directory} is not one."
        )
    reference_links = open_links(Path(links) if links else None) if is_formulations else Links()
    builder, notes = QueryBuilder(stored_run, reference_links), []
    if queries is None:
        builder.add_query(name or "", relation, given)
    elif name or given:
        raise InputError("A file of queries cannot be combined with a name or given facts.")
    else:
        notes += _add_file_queries(builder, queries, relation)
    graph, pairs = builder.encode_queries()
    if complete and (pairs[:, 1] != graph.target_relation_id).any():
        raise InputError("--complete predicts only the relation inactive.")
    by_excipient = by_excipient and is_formulations and stored_run.uses_given_facts
    ranked_count = max(top, MIN_RANKED_COUNT) if complete or by_excipient else top
    predictor = load_predictor(stored_run, graph, device)
    answers, column_groups = rank_answers(predictor, pairs, ranked_count), []
    mined_scores = read_mined_scores(stored_run)
    if is_formulations:
        columns: list[dict[str, Any]] = []
        if complete:
            answers, columns = build_complete_lists(stored_run, predictor, answers, top)
        elif by_excipient:
            answers, columns = group_by_excipient(graph, answers, top)
        column_groups += [
            columns,
            build_excipient_columns(stored_run, graph, answers.triples, reference_links),
        ]
    if stored_run.products and predictor.has_similarities and not complete:
        precedents = select_precedents(
            stored_run, answers.triples, predictor.compute_similarities, mined_scores
        )
        column_groups.append([{"precedents": products} for products in precedents])
    rows = _build_rows(graph, answers, predictor.is_calibrated, mined_scores)
    for columns in filter(None, column_groups):
        rows = list(map(operator.or_, rows, columns, strict=True))
    if explain:
        notes.append(describe_explanation(stored_run, predictor))
        columns = build_reason_columns(stored_run, predictor, answers.triples, rows, mined_scores)
        rows = list(map(operator.or_, rows, columns, strict=True))
    if stored_run.manifest["invented"]:
        rows = [row | {"invented": True} for row in rows]
    return TabularResult(rows, "\n".join([*notes, *_list_notes(builder, mined_scores, rows)]))


def _list_notes(
    builder: QueryBuilder, mined_scores: MinedScores, rows: list[dict[str, Any]]
) -> Iterator[str]:
    """Yield the caveats of the run, and how the request of `builder` was interpreted."""
    run, graph, columns = builder.run, builder.graph, rows[0].keys() if rows else ()
    if mined_scores:
        names = ", ".join(sorted({graph.relations[relation_id] for _, relation_id, _ in mined_scores}))
        yield f"Training has triples of {names} that were mined from prose. Mined rows can be wrong."
    if run.manifest["invented"]:
        yield INVENTED_NOTICE
    if (head_count := len(np.unique(graph.facts[:, 0]))) < MIN_RELIABLE_HEAD_COUNT:
        yield (
            f"Caveat: this run learned from only {head_count} head{'s' * (head_count != 1)}, "
            "too few for reliable predictions or probabilities."
        )
    yield from builder.fact_resolver.notes
    yield from map(builder.describe_unseen_head, islice(builder.unseen_heads.values(), MAX_UNSEEN_HEAD_NOTES))
    if (omitted_count := len(builder.unseen_heads) - MAX_UNSEEN_HEAD_NOTES) > 0:
        yield f"{omitted_count:,} more heads are unknown, and are answered from their names."
    if "max_amounts" in columns:
        yield AMOUNTS_NOTICE
    if "functions" in columns:
        yield "Functions are the usual ones, and are model-labelled. A probability says nothing of safety."
    if not (run.is_final or graph.given_relation_ids):
        yield "This run is not final, so a held-out fact can appear as a prediction."
    yield "Stated facts are those that training had. Ranked rows are predictions, not facts."


def _add_file_queries(builder: QueryBuilder, path: TableSource, default_relation: str | None) -> list[str]:
    """Add each valid row of `path` to `builder`, and return an error message for each invalid row."""
    from pipeline.readers.tabular import read_table

    errors: list[str] = []
    if default_relation is None:
        table = read_table(path, ["head", "relation"], on_wide_row=errors.append)
    else:
        builder.resolve_relation(default_relation)
        table = read_table(path, ["head"], ["relation"], on_wide_row=errors.append)
    for row_number, head, relation in table.reindex(columns=["head", "relation"], fill_value="").itertuples():
        try:
            if not (relation or default_relation):
                raise InputError("The relation is empty.")
            builder.add_query(head, relation or default_relation)
        except InputError as error:
            errors.append(f"{path}: row {row_number} is not answered. {error}")
    if not builder.queries:
        raise InputError(f"{errors[0]} No row can be answered." if errors else f"{path} has no queries.")
    return errors


def _build_rows(
    graph: Graph, top_answers: TopAnswers, is_calibrated: bool, mined_scores: MinedScores
) -> list[dict[str, Any]]:
    rows = []
    for (head, relation, tail), rank, score in zip(
        top_answers.triples.tolist(), top_answers.ranks.tolist(), top_answers.scores.tolist(), strict=True
    ):
        is_mined = (head, relation, tail) in mined_scores
        has_probability = is_calibrated and not is_mined
        row = {
            "head": graph.heads[head] or "(new product)",
            "relation": graph.relations[relation],
            "tail": graph.tails[tail],
            "rank": rank,
            "score": round(score, 6),
            "probability": round(1 / (1 + math.exp(-score)), 6) if has_probability else None,
            "stated": rank == 0 and not is_mined,
        }
        if mined_scores:
            row["mined"] = is_mined or relation >= graph.base_relation_count
            row["mined_score"] = mined_scores.get((head, relation, tail))
        rows.append(row)
    return rows
