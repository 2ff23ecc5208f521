"""Resolve the names in a user's request to the ids of a run."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from models.core.arrays import IdArray
from models.core.graph import Graph
from models.core.names import normalize_name
from pipeline.errors import InputError, find_nearest, format_suggestion
from pipeline.query.predict.product_facts import ProductFactResolver
from pipeline.runs.store import Run
from pipeline.storage.links import Links

# The relations of `formulations`. A run lacks one if no label states it, or if it has format 1.
FORMULATION_RELATIONS = {
    *("active", "inactive", "form", "route", "labeler", "strength"),
    *("color", "shape", "size", "score", "flavor"),
}
RELATION_SPELLINGS = {"colour": "color", "flavour": "flavor", "labeller": "labeler"}


def normalize_relation(name: str) -> str:
    return RELATION_SPELLINGS.get(name.lower(), name.lower())


class NameLookup:
    """Case-insensitive lookup of ids by name. An exact match takes precedence."""

    def __init__(self, names: Iterable[str]) -> None:
        self.ids = {name: index for index, name in enumerate(names)}

    @cached_property
    def _normalized_ids(self) -> dict[str, int]:
        return {normalize_name(name): index for name, index in reversed(self.ids.items())}

    def find_id(self, name: str) -> int | None:
        return self.ids[name] if name in self.ids else self._normalized_ids.get(normalize_name(name))


class QueryBuilder:
    """Collects distinct (head, relation) queries, with their unseen heads and given facts."""

    def __init__(self, run: Run, links: Links) -> None:
        self.run, self.graph = run, run.graph
        self.head_lookup, self.relation_lookup = NameLookup(run.graph.heads), NameLookup(run.graph.relations)
        self.fact_resolver = ProductFactResolver(run, links)
        self.unseen_heads: dict[str, str] = {}  # by normalised name
        # These two dicts are ordered sets.
        self.queries: dict[tuple[str, int], None] = {}
        self.given_facts: dict[tuple[str, int, str], None] = {}

    def add_query(self, name: str, relation: str | None, given: Sequence[tuple[str, str]] = ()) -> None:
        """Add a query for `relation`, or if None for each output relation. An invalid query adds nothing."""
        relation_ids = (
            self._list_output_relations() if relation is None else [self.resolve_relation(relation)]
        )
        if not (normalize_name(name) or given):
            raise InputError("The name is empty, and no fact is given.")
        if given and not self.run.uses_given_facts:
            raise InputError(
                f"{self.run.manifest['model']} cannot use --given. Use a run of the model precedent."
            )
        facts = [
            (relation_name, value)
            for key, value in given
            if (relation_name := self._resolve_given_relation(key))
        ]
        head_id = None
        if normalize_name(name) and (head_id := self.head_lookup.find_id(name)) is None:
            facts += self._derive_facts_from_name(name, facts)
        if self.graph.given_relation_ids:
            facts = self.fact_resolver.resolve_facts(facts)
        else:
            facts = [(key, self._resolve_tail(key, value)) for key, value in facts]
        head = (
            self.unseen_heads.setdefault(normalize_name(name), name.strip())
            if head_id is None
            else self.graph.heads[head_id]
        )
        self.given_facts.update({(head, self.relation_lookup.ids[key], tail): None for key, tail in facts})
        self.queries.update({(head, relation_id): None for relation_id in relation_ids})

    def resolve_relation(self, name: str) -> int:
        # The relations of Zhang's PRFreq end in _REL.
        for spelling in (name, f"{name}_REL", normalize_relation(name)):
            if (relation_id := self.relation_lookup.find_id(spelling)) is not None:
                return relation_id
        raise InputError(f'The run has no relation "{name}". {format_suggestion(name, self.graph.relations)}')

    def encode_queries(self) -> tuple[Graph, IdArray]:
        """Return the graph with the unseen heads and given facts, and the [n, 2] heads and relations."""
        graph = self.graph.add_unseen_entities(
            list(self.unseen_heads.values()), [tail for _, _, tail in self.given_facts]
        )
        head_ids, tail_ids = NameLookup(graph.heads).ids, NameLookup(graph.tails).ids
        facts = [(head_ids[head], relation, tail_ids[tail]) for head, relation, tail in self.given_facts]
        pairs = [(head_ids[head], relation) for head, relation in self.queries]
        given_facts = np.array(sorted(facts), np.int64).reshape(-1, 3)
        return replace(graph, given_facts=given_facts), np.array(pairs, np.int64)

    def describe_unseen_head(self, name: str) -> str:
        """Return a note that states which inputs the predictions for `name` are based on."""
        graph = self.graph
        facts = [
            f"{graph.relations[relation]}={tail}" for head, relation, tail in self.given_facts if head == name
        ]
        if not name or graph.given_relation_ids:
            facts_text = "; ".join(facts).removesuffix(".") or "none"
            return f"Answering for a new product, from these facts alone: {facts_text}."
        nearest_names = ", ".join(f'"{match}"' for match in find_nearest(name, graph.heads)) or "none"
        input_description = "its name and the given facts" if facts else "its name alone"
        return (
            f'"{name}" is unknown, so it is answered from {input_description}. '
            f"Nearest known names: {nearest_names}."
        )

    def _list_output_relations(self) -> list[int]:
        relation_ids = range(len(self.graph.relations))
        return sorted(set(relation_ids) - set(self.graph.given_relation_ids) or relation_ids)

    def _resolve_given_relation(self, name: str) -> str | None:
        """Return the run's spelling of the relation `name`, or None for an attribute that training lacks."""
        attribute = normalize_relation(name)
        if self.graph.given_relation_ids and attribute in FORMULATION_RELATIONS.difference(
            self.graph.relations
        ):
            note = f"Training has no {attribute} at all, so it is answered from the other facts."
            self.fact_resolver.notes[note] = None
            return None
        relation_id = self.resolve_relation(name)
        if relation_id >= self.graph.base_relation_count:
            raise InputError(f'"{name}" was mined from text and is not a model input. Omit it from --given.')
        return self.graph.relations[relation_id]

    def _resolve_tail(self, relation: str, tail: str) -> str:
        names = sorted(self.fact_resolver.get_heads_by_tail(relation))
        if (index := NameLookup(names).find_id(tail)) is None:
            raise InputError(
                f'Training has no {relation} "{tail}". {format_suggestion(tail, names)} '
                "If it is new, or was held out for testing, give only the other facts."
            )
        return names[index]

    def _derive_facts_from_name(self, name: str, facts: list[tuple[str, str]]) -> list[tuple[str, str]]:
        """Interpret an unseen `name` as an active ingredient if the run identifies heads by their facts.

        If `facts` has an active, `name` is only a title, unless it is the exact name of another active.
        """
        if self.graph.given_relation_ids and self.run.uses_given_facts:
            is_active = NameLookup(self.fact_resolver.get_heads_by_tail("active")).find_id(name) is not None
            if "active" in self.graph.relations and (is_active or "active" not in dict(facts)):
                return [("active", name)]
        elif not (self.run.is_precedent or self.run.model_type.uses_names):
            raise InputError(
                f'The run has no head "{name}", and {self.run.manifest["model"]} cannot answer from a name. '
                + format_suggestion(name, self.graph.heads)
            )
        return []
