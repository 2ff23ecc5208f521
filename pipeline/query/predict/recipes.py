"""Build complete lists of inactives from a model's probabilities.

Each list starts from the list of a real product of the same form and route, so it has the same functions. An
ingredient is then replaced only by a likelier one of the same function.
"""

from typing import Any, NamedTuple

import numpy as np

from models.core.arrays import FloatArray, IdArray
from pipeline.query.predict.inactive_index import InactiveIndex
from pipeline.query.predict.product_facts import select_relation_facts

TEMPLATE_COUNT = 100
CANDIDATE_COUNT = 40
# Selected on the validation splits. Another grade of the same excipient needs no margin.
SUBSTITUTION_MARGIN = 0.1
MIN_ADDED_PROBABILITY = 0.5
# A list has one ingredient of each of these functions, unless a second reaches `MIN_ADDED_PROBABILITY`.
SINGLE_FUNCTIONS = (("lubricant",), ("disintegrant",))
# The largest Jaccard index of the excipients of two lists in one answer.
MAX_RECIPE_OVERLAP = 0.7


class Recipe(NamedTuple):
    """`tails` are sorted by probability. `expected_overlap` is the expected Jaccard index."""

    tails: list[int]
    expected_overlap: float


def build_recipes(
    index: InactiveIndex, head: int, probabilities: FloatArray, recipe_count: int
) -> list[Recipe]:
    """Return up to `recipe_count` dissimilar lists for `head`. `probabilities` is 1 for a given tail."""
    heads, total_probability = _select_template_heads(index, head), probabilities.sum()
    matrix = index.matrix[heads]
    overlaps = compute_jaccard(matrix @ probabilities, matrix.sum(1), total_probability)
    templates: dict[frozenset[int], None] = {}
    for template_head in heads[np.argsort(-overlaps, kind="stable")]:
        templates[frozenset(index.list_tails(template_head).tolist())] = None
        if len(templates) == TEMPLATE_COUNT:
            break
    # Without a given form the probabilities mix all forms, and would substitute water into a tablet.
    has_form = index.list_given_tails(head, "form").size
    candidate_count = CANDIDATE_COUNT if has_form else index.list_known_tails(head).size
    candidates = np.argsort(-probabilities, kind="stable")[:candidate_count].tolist()
    probability_list = probabilities.tolist()
    tail_lists = [_adapt_template(index, template, candidates, probability_list) for template in templates]
    recipes = [
        Recipe(tails, float(compute_jaccard(probabilities[tails].sum(), len(tails), total_probability)))
        for tails in tail_lists
    ]
    selected_recipes: dict[frozenset[object], Recipe] = {}
    for recipe in sorted(recipes, key=lambda recipe: -recipe.expected_overlap):
        excipients = frozenset(map(index.get_excipient, recipe.tails))
        if all(
            len(excipients & other_recipe) <= MAX_RECIPE_OVERLAP * len(excipients | other_recipe)
            for other_recipe in selected_recipes
        ):
            selected_recipes[excipients] = recipe
        if len(selected_recipes) == recipe_count:
            break
    return list(selected_recipes.values())


def compute_jaccard(shared_count: Any, first_count: Any, second_count: Any) -> Any:
    """Return the Jaccard index of two sets from these sizes, which are numbers or arrays."""
    return shared_count / (first_count + second_count - shared_count)


def _select_template_heads(index: InactiveIndex, head: int) -> IdArray:
    """Return the training heads with a given form and a given route of `head`, as far as any has them."""
    graph, heads = index.graph, np.flatnonzero(index.matrix.sum(1))
    for relation in ("form", "route"):
        facts = select_relation_facts(graph, graph.facts, relation)
        is_matching = np.isin(heads, facts[np.isin(facts[:, 2], index.list_given_tails(head, relation)), 0])
        heads = heads[is_matching] if is_matching.any() else heads
    return heads


def _adapt_template(
    index: InactiveIndex, template: frozenset[int], candidates: list[int], probabilities: list[float]
) -> list[int]:
    """Substitute `candidates` into `template`. Add one that is given, or likely and of a missing function."""
    excipients = {tail: index.get_excipient(tail) for tail in sorted(template)}
    min_probability = min(MIN_ADDED_PROBABILITY, *(probabilities[tail] for tail in template))
    for tail in (
        tail for tail in candidates if tail not in template and probabilities[tail] >= min_probability
    ):
        excipient, probability = index.get_excipient(tail), probabilities[tail]
        function = excipient.functions[:1]
        grades = [other_tail for other_tail, (name, _) in excipients.items() if name == excipient.name]
        alternatives = grades or [
            other_tail for other_tail, (_, functions) in excipients.items() if function == functions[:1] != ()
        ]
        margin = 0 if grades else SUBSTITUTION_MARGIN
        replaceable_tails = [
            other_tail for other_tail in alternatives if probability > probabilities[other_tail] + margin
        ]
        if replaceable_tails:
            del excipients[min(replaceable_tails, key=probabilities.__getitem__)]
        elif probability < 1 and (alternatives or probability < MIN_ADDED_PROBABILITY):
            continue
        excipients[tail] = excipient
    tails = sorted(excipients, key=lambda tail: (-probabilities[tail], tail))
    functions = [excipients[tail].functions[:1] for tail in tails]
    return [
        tail
        for position, (tail, function) in enumerate(zip(tails, functions, strict=True))
        if not (
            function in SINGLE_FUNCTIONS
            and function in functions[:position]
            and probabilities[tail] < MIN_ADDED_PROBABILITY
        )
    ]
