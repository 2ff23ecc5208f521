"""The columns that describe an inactive ingredient: its excipient, its functions and its approved amounts."""

from functools import cache
from typing import Any

import numpy as np

from extract.substances.excipients import identify_excipient
from models.core.arrays import IdArray
from models.core.graph import Graph
from pipeline.query.predict.inactive_index import INACTIVE_RELATION
from pipeline.query.predict.product_facts import get_base_form, select_relation_facts
from pipeline.runs.store import Run
from pipeline.storage.links import InactiveAmount, Links


def build_excipient_columns(run: Run, graph: Graph, triples: IdArray, links: Links) -> list[dict[str, Any]]:
    """Return the columns for each of `triples`. They are empty unless the relation is `inactive`."""
    uniis = {run.tail_codes.get(graph.tails[tail], "") for tail in triples[:, 2].tolist()}
    head_facts = graph.known_facts[np.isin(graph.known_facts[:, 0], triples[:, 0])]

    @cache
    def list_tails(head: int, relation: str) -> tuple[str, ...]:
        facts = head_facts[head_facts[:, 0] == head].tolist()
        return tuple(
            graph.tails[tail] for _, relation_id, tail in facts if graph.relations[relation_id] == relation
        )

    @cache
    def fetch_amounts(routes: tuple[str, ...], forms: tuple[str, ...]) -> dict[str, list[InactiveAmount]]:
        """Fall back to the other subtypes of `forms` for an ingredient that has no amount in them."""
        base_forms = set(map(get_base_form, forms))
        related_forms = [name for name in graph.tails if get_base_form(name) in base_forms]
        amounts = links.fetch_max_amounts(uniis, routes or None, related_forms) if forms else {}
        return amounts | links.fetch_max_amounts(uniis, routes or None, forms or None)

    # An amount applies to one route and form, so the column needs at least one of them.
    has_amounts = (
        run.tail_codes
        and links.has_source("inactive_ingredients")
        and any(len(select_relation_facts(graph, head_facts, name)) for name in ("form", "route"))
    )
    rows = []
    for head, relation, tail in triples.tolist():
        row: dict[str, Any] = {"excipient_name": None, "functions": []}
        if is_inactive := graph.relations[relation] == INACTIVE_RELATION:
            excipient = identify_excipient(graph.tails[tail])
            row = {"excipient_name": excipient.name, "functions": list(excipient.functions)}
        if has_amounts:
            amounts = (
                fetch_amounts(list_tails(head, "route"), list_tails(head, "form")) if is_inactive else {}
            )
            row["max_amounts"] = list(map(str, amounts.get(run.tail_codes.get(graph.tails[tail], ""), ())))
        rows.append(row)
    return rows
