"""Index the inactive ingredients of a run on `formulations` by head and by excipient."""

from functools import cached_property

import numpy as np

from extract.substances.excipients import Excipient, identify_excipient
from models.core.arrays import FloatArray, IdArray
from models.core.graph import Graph
from models.core.sparse import build_binary_matrix
from pipeline.query.predict.product_facts import select_relation_facts

INACTIVE_RELATION = "inactive"


class InactiveIndex:
    """`matrix` is [seen heads, tails], with a 1 for each inactive that a training head lists."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.relation_id = graph, graph.relations.index(INACTIVE_RELATION)
        heads, _, tails = graph.facts[graph.facts[:, 1] == self.relation_id].T
        self.matrix = build_binary_matrix(heads, tails, (graph.seen_head_count, len(graph.tails)))

    @cached_property
    def _heads_by_tail(self) -> list[IdArray]:
        columns = self.matrix.tocsc()
        return np.split(columns.indices, columns.indptr[1:-1])

    def get_excipient(self, tail: int) -> Excipient:
        return identify_excipient(self.graph.tails[tail])

    def list_tails(self, head: int) -> IdArray:
        """Return the inactives of the training head `head`."""
        return self.matrix.indices[self.matrix.indptr[head] : self.matrix.indptr[head + 1]]

    def list_given_tails(self, head: int, relation: str) -> IdArray:
        facts = select_relation_facts(self.graph, self.graph.given_facts, relation)
        return facts[facts[:, 0] == head, 2]

    def list_known_tails(self, head: int) -> IdArray:
        """Return the inactives that are stated or given for `head`."""
        given_tails = self.list_given_tails(head, INACTIVE_RELATION)
        return (
            np.union1d(given_tails, self.list_tails(head))
            if head < self.graph.seen_head_count
            else given_tails
        )

    def combine_probabilities(self, grades: IdArray, probabilities: FloatArray) -> float:
        """Return the probability that a product lists any of `grades`, given the `probabilities` of each.

        Their sum is the expected number of grades. That equals the result times the mean number of grades
        in a product that has any, which is estimated from training. The result is at least their maximum.
        Errors add up in the sum, so the chance of no grade is at least half of that for independent grades.
        """
        if len(grades) == 1:
            return float(probabilities[0])
        heads = np.concatenate([self._heads_by_tail[grade] for grade in grades])
        estimate = float(probabilities.sum()) * len(np.unique(heads)) / len(heads)
        upper_limit = 1 - float((1 - probabilities).prod()) / 2
        return max(float(probabilities.max()), min(estimate, upper_limit))
