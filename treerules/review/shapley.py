"""Exact Shapley values of a sum of rules, where features are drawn apart from a background.

A rule is a product of one indicator for each feature, so its values have a closed form: an integral
of a polynomial, which Gauss and Legendre's points give exactly.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from treerules.common.arrays import Array
from treerules.common.jit import Kernel
from treerules.model.algebra.axes import flags_of
from treerules.model.algebra.boxes import Box, Space
from treerules.model.runtime.rows import Rows


@Kernel
def _add_values(
    holds: Array,
    chances: Array,
    places: Array,
    tests: Array,
    starts: Array,
    addends: Array,
    quadrature: Array,
    products: Array,
    values: Array,
) -> None:
    """Rule r has `tests[starts[r]:starts[r + 1]]`. `values` are by row, feature and total."""
    for row in range(len(values)):
        for rule in range(len(addends)):
            for point in range(len(products)):
                product = quadrature[1, point]
                for at in range(starts[rule], starts[rule + 1]):
                    chance = chances[tests[at]]
                    product *= chance + quadrature[0, point] * (holds[row, tests[at]] - chance)
                products[point] = product
            for at in range(starts[rule], starts[rule + 1] if products[0] else 0):
                chance, share = chances[tests[at]], 0.0
                excess = holds[row, tests[at]] - chance
                for point in range(len(products)):
                    share += products[point] / (chance + quadrature[0, point] * excess)
                for total in range(addends.shape[1]):
                    values[row, places[tests[at]], total] += share * excess * addends[rule, total]


@cache
def _quadrature(n_tests: int) -> Array:
    points, weights = np.polynomial.legendre.leggauss(max(1, -(-n_tests // 2)))
    return np.array([(points + 1) / 2, weights / 2])


def add_shapley_values(
    space: Space,
    boxes: Sequence[Box],
    addends: Array,
    names: Sequence[str],
    tables: tuple[Rows, Rows],
    values: Array,
) -> Array:
    """For boxes that do not overlap, and the rows and the background. Returns the base."""
    number = {
        test: at for at, test in enumerate({own: None for box in boxes for own in box.items()})
    }
    tests = np.array([number[own] for box in boxes for own in box.items()], np.intp)
    starts = np.cumsum([0, *map(len, boxes)])

    def held_by(rows: Rows) -> Array:
        axes = {index: space.axes[index] for index, _ in number}
        atoms = {at: axis.atoms_of(rows.column(axis.feature.name)) for at, axis in axes.items()}
        marks = [flags_of(mask, axes[at].n_atoms)[atoms[at]] for at, mask in number]
        return np.array(marks, np.uint8).reshape(len(number), rows.n_rows)

    holds, chances = np.ascontiguousarray(held_by(tables[0]).T), held_by(tables[1]).mean(axis=1)
    places = np.array([names.index(space.axes[at].feature.name) for at, _ in number], np.intp)
    quadrature, addends = _quadrature(max(map(len, boxes))), np.ascontiguousarray(addends)
    work = np.empty(quadrature.shape[1])
    _add_values(holds, chances, places, tests, starts, addends, quadrature, work, values)
    sizes = np.multiply.reduceat(np.append(chances[tests], 1.0), starts[:-1])
    return np.asarray(sizes @ addends)
