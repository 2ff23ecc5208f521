"""Resolve the facts that a user gives of a new formulation to the tails of a run."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import combinations, product

import numpy as np

from extract.substances.excipients import identify_excipient
from extract.substances.strength_names import list_strength_names
from extract.substances.strengths import StrengthError, parse_strengths
from models.core.arrays import IdArray
from models.core.graph import Graph
from models.core.names import normalize_name
from pipeline.errors import InputError, find_nearest, format_suggestion
from pipeline.query.find.attributes import replace_appearance_synonyms
from pipeline.query.find.search_terms import SearchTerms
from pipeline.query.find.selection import format_values
from pipeline.query.survey.actives import match_active_names, split_combination
from pipeline.runs.store import Run
from pipeline.storage.links import Links

# The FDA defines the values of these relations, so an unseen value is an error instead of a new entity.
CLOSED_RELATIONS = ("form", "route")
# A value of these relations suits only some forms: a cream has no shape.
FORM_DEPENDENT_RELATIONS = ("route", "shape", "score")
# One value of these relations can name several tails: "white and blue".
MULTIVALUED_RELATIONS = ("active", "route", "color")
SIZE_PATTERN = re.compile(r"\s*[\d.]+\s*(?:mm)?\s*", re.IGNORECASE)
UNSEEN_COMBINATION_TEMPLATE = "No product in training combines the form {} with the {} {}"


def get_base_form(form: str) -> str:
    """Return `form` without its subtype: TABLET for "TABLET, FILM COATED"."""
    return form.partition(",")[0].upper()


def select_relation_facts(graph: Graph, facts: IdArray, relation: str) -> IdArray:
    """Return the `facts` of `relation`, or none if `graph` lacks that relation."""
    return facts[(np.array(graph.relations) == relation)[facts[:, 1]]]


class ProductFactResolver:
    """`notes` describes each value that was replaced by another, or that training lacks."""

    def __init__(self, run: Run, links: Links) -> None:
        self.graph, self.tail_codes, self.links = run.graph, run.tail_codes, links
        self.notes: dict[str, None] = {}  # an ordered set
        self._heads_by_relation: dict[str, dict[str, set[int]]] = {}

    def resolve_facts(self, facts: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
        """Return `facts`, pairs of a relation of the run and a value, with the tails' spellings."""
        tails: dict[str, list[str]] = defaultdict(list)
        facts = [(relation, part) for relation, value in facts for part in self._split_value(relation, value)]
        # The form is resolved first, because it selects among the salts of an active and among units.
        for relation, value in sorted(facts, key=lambda fact: fact[0] != "form"):
            if not normalize_name(value):
                raise InputError(f"The given {relation} is empty.")
            if relation == "strength":
                tails[relation] += self._resolve_strengths(value, tails["form"])
            elif tail := self._find_tail(relation, value, tails["form"]):
                tails[relation].append(tail)
            elif relation == "form" and (form_and_route := self._split_form_and_route(value)):
                tails["form"].append(form_and_route[0])
                tails["route"].append(form_and_route[1])
            else:
                tails[relation].append(self._accept_unseen_value(relation, value))
        self._validate_combination(tails["form"], tails["route"])
        self._note_unseen_combinations(tails)
        return [(relation, tail) for relation, names in tails.items() for tail in names]

    def get_heads_by_tail(self, relation: str) -> dict[str, set[int]]:
        """Return the training heads that have each tail of `relation`."""
        if relation not in self._heads_by_relation:
            graph, heads_by_tail = self.graph, defaultdict(set)
            facts = select_relation_facts(graph, graph.facts, relation)
            for head, tail in zip(facts[:, 0].tolist(), facts[:, 2].tolist(), strict=True):
                heads_by_tail[graph.tails[tail]].add(head)
            self._heads_by_relation[relation] = dict(heads_by_tail)
        return self._heads_by_relation[relation]

    def _split_value(self, relation: str, value: str) -> list[str]:
        if relation not in MULTIVALUED_RELATIONS:
            return [value]
        return split_combination(value, partial(self._match_tails, relation))

    def _count_heads(self, relation: str, forms: list[str], tail: str) -> tuple[int, int]:
        """Return the number of training heads that have `tail` and one of `forms`, and that have `tail`."""
        heads = self.get_heads_by_tail(relation).get(tail, set())
        return sum(len(heads & self.get_heads_by_tail("form")[form]) for form in forms), len(heads)

    def _find_tail(self, relation: str, value: str, forms: list[str]) -> str | None:
        """Return the tail that `value` names. Of several, prefer the most frequent in `forms`."""
        heads_by_tail, key = self.get_heads_by_tail(relation), normalize_name(value)
        if value in heads_by_tail:
            return value
        for tail in heads_by_tail:
            if key in (normalize_name(tail), self.tail_codes.get(tail, "").lower()):
                return tail
        if not (matches := self._match_tails(relation, value)):
            return None
        matches = sorted(sorted(matches), key=partial(self._count_heads, relation, forms), reverse=True)
        if relation in CLOSED_RELATIONS:  # prefer the least specific: TABLET for "tablets"
            matches.sort(key=lambda tail: len(re.findall(r"\w+", tail)))
        alternatives = f" It also matches {format_values(matches[1:])}." * (len(matches) > 1)
        self.notes[f'The {relation} "{value}" is read as "{matches[0]}".{alternatives}'] = None
        return matches[0]

    def _match_tails(self, relation: str, value: str) -> list[str]:
        tails = self.get_heads_by_tail(relation)
        if relation == "active":
            return match_active_names(value, tails, self.links)
        if relation == "inactive":
            return [tail for tail in tails if identify_excipient(tail) == identify_excipient(value)]
        return list(
            filter(SearchTerms(replace_appearance_synonyms(relation, value)).match_whole_words, tails)
        )

    def _split_form_and_route(self, value: str) -> tuple[str, str] | None:
        """Return the form and the route of a `value` that names both, such as "oral solution"."""
        words = value.replace(",", " ").split()
        for index, word in enumerate(words):
            form_text = " ".join(words[:index] + words[index + 1 :])
            if self._match_tails("route", word) and (form := self._find_tail("form", form_text, [])):
                return form, str(self._find_tail("route", word, [form]))
        return None

    def _resolve_strengths(self, value: str, forms: list[str]) -> list[str]:
        """Return one tail for each strength in `value`. The model compares an unseen one by its number."""
        if value in self.get_heads_by_tail("strength"):
            return [value]
        try:
            name_lists = list(map(list_strength_names, parse_strengths(value)))
        except StrengthError as error:
            raise InputError(str(error)) from None
        # A percentage has a name per mL and a name per g.
        return [max(names, key=partial(self._count_heads, "strength", forms)) for names in name_lists]

    def _accept_unseen_value(self, relation: str, value: str) -> str:
        tails = sorted(self.get_heads_by_tail(relation))
        if relation in CLOSED_RELATIONS:
            raise InputError(f'Training has no {relation} "{value}". {format_suggestion(value, tails)}')
        if relation == "size" and not SIZE_PATTERN.fullmatch(value):
            raise InputError(f'The size "{value}" is not in millimetres. Example: "9 mm".')
        suggestion = f" {format_suggestion(value, tails)}" if find_nearest(value, tails) else ""
        note = f'Training has no {relation} "{value}", so it is answered from the other facts.{suggestion}'
        self.notes[note] = None
        return value.strip()

    def _validate_combination(self, forms: list[str], routes: list[str]) -> None:
        """Refuse `forms` and `routes` that no training head combines. The subtypes of a form count as one."""
        route_heads = set().union(*(self.get_heads_by_tail("route")[route] for route in routes))
        for first_form, second_form in combinations(forms, 2):
            if self._list_form_heads(first_form).isdisjoint(self._list_form_heads(second_form)):
                raise InputError(f"No product in training has both the forms {first_form} and {second_form}.")
        for form in forms if routes else ():
            if route_heads.isdisjoint(self._list_form_heads(form)):
                raise InputError(UNSEEN_COMBINATION_TEMPLATE.format(form, "route", " or ".join(routes)) + ".")

    def _note_unseen_combinations(self, tails: dict[str, list[str]]) -> None:
        """Note each known tail of `FORM_DEPENDENT_RELATIONS` that no training head of a given form has."""
        for form, relation in product(tails["form"], FORM_DEPENDENT_RELATIONS):
            for tail in tails.get(relation, ()):
                heads = self.get_heads_by_tail(relation).get(tail)
                if heads and heads.isdisjoint(self._list_form_heads(form)):
                    description = UNSEEN_COMBINATION_TEMPLATE.format(form, relation, tail)
                    self.notes[f"{description}, so the answer is unreliable."] = None

    def _list_form_heads(self, form: str) -> set[int]:
        """Return the heads that have any subtype of the base form of `form`."""
        heads_by_form = self.get_heads_by_tail("form")
        return set().union(
            *(heads for name, heads in heads_by_form.items() if get_base_form(name) == get_base_form(form))
        )
