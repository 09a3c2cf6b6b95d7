"""Runs an ensemble."""

import numpy as np

from treerules.core.ensemble import Ensemble, Link, in_blocks
from treerules.runtime.kernels import (
    BLOCK_ROWS,
    ROUTED,
    TREE,
    Array,
    Block,
    add_leaves,
    paces,
    steps_of,
    work_space,
)
from treerules.runtime.rows import Rows, is_worth_compiling


class Adder:
    """All the members' plans, laid end to end."""

    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble, self.features = ensemble, ensemble.used_features
        column = {feature.name: at for at, feature in enumerate(self.features)}
        trees, steps, routes, values = [], [], [], []
        n_nodes = n_routes = 0
        for total in range(1 if ensemble.adds_scores else len(ensemble.base)):
            for block in in_blocks(ensemble.members_of(total)):
                for member in block:
                    answers = member.program.quickest
                    plan = answers.plan
                    own = steps_of(
                        plan.splits,
                        np.array([column.get(f.name, 0) for f in plan.features], np.intp),
                        len(column),
                    )
                    own["first"] += n_nodes
                    own["threshold"][own["kind"] == ROUTED] += n_routes
                    trees.append((n_nodes, *paces(plan.splits), total, member is block[-1]))
                    steps.append(own.view(np.int64))
                    routes.append(plan.splits.routes)
                    per_rule = answers.scores if ensemble.adds_scores else answers.outcomes[:, None]
                    values.append(per_rule[plan.rule])
                    n_nodes, n_routes = n_nodes + len(own), n_routes + len(routes[-1])
        self._trees, self._steps = np.array(trees, TREE), np.concatenate(steps).view(own.dtype)
        self._routes, self._values = np.concatenate(routes), np.concatenate(values).T.copy()

    def totals(self, rows: Rows, threads: int) -> Array:
        names, trees = [feature.name for feature in self.features], self._trees
        # Every member reads the same rows, so a compact copy in the cache pays for itself.
        rows = Rows({name: rows.column(name) for name in names}, rows.n_rows)
        totals = np.tile(self.ensemble.base, (rows.n_rows, 1))
        kernel = (
            add_leaves if is_worth_compiling(rows.n_rows * len(trees)) else add_leaves.interpreted
        )

        def run(block: Block, part: slice) -> None:
            work = work_space()
            subtotals = np.zeros((len(self._values), BLOCK_ROWS))
            kernel(
                block,
                trees,
                self._steps,
                self._routes,
                self._values,
                work,
                subtotals,
                totals[part],
            )

        rows.each_chunk(names, len(trees), threads, run)
        return totals / len(trees) if self.ensemble.link is Link.MEAN else totals

    def outcomes(self, totals: Array) -> Array:
        """Labels' indices, or numbers."""
        link = self.ensemble.link
        if link is Link.LOGISTIC:
            return np.asarray(
                totals[:, 0] >= 0 if self.ensemble.second_wins_ties else totals[:, 0] > 0, np.int64
            )
        if self.ensemble.target.labels:
            return np.asarray(totals.argmax(axis=1))
        if link is Link.EXP:
            limit = Ensemble.MAX_EXPONENT
            return np.asarray(np.exp(totals[:, 0].clip(-limit, limit)))
        return np.asarray(totals[:, 0])

    def scores(self, totals: Array) -> Array:
        if self.ensemble.link is Link.MEAN:
            return totals
        if self.ensemble.link is Link.LOGISTIC:
            totals = np.column_stack([np.zeros(len(totals)), totals])
        odds = np.exp(totals - totals.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))
