"""Adds up many small trees by putting every test to a whole block of rows.

That is ten times the tests of a descent, but on bytes the processor does thirty-two at a time.
A row's *mark* says where it is in a tree: a first child keeps its parent's mark, and each second
child has a new one. A value becomes its rank among the thresholds, and then *codes* of one byte.
"""

from typing import NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.common.jit import Kernel, helper
from treerules.model.runtime.kernels import ARRIVED, ROUTED, Block, add_values

SIEVE_ROWS = 512
BYTE = 255
# Rows with the `mark` get the `new_mark` if their code is above `level`.
MESH = np.dtype([("code", "u4"), ("level", "u1"), ("mark", "u1"), ("new_mark", "u1")], align=True)
# A code is a rank less `start`, held within a byte, or else the route at `start` plus the rank.
CODE = np.dtype([(name, "i8") for name in ("column", "is_routed", "start", "missing")])
# What each costs for one row, beside a step of a descent.
TEST_COST, CODE_COST, COLUMN_COST = 0.025, 0.3, 8


class Sieve(NamedTuple):
    """Tree t has `meshes[ends[t] : ends[t + 1]]`, and column c the `cuts` between its `cut_ends`.

    `leaves` has each tree's leaves in the order of their marks.
    """

    meshes: Array
    ends: Array
    codes: Array
    cuts: Array
    cut_ends: Array
    leaves: Array


def sieve_of(steps: Array, trees: Array, routes: Array) -> Sieve | None:
    """For trees whose nodes share no children. None where descending them would be as quick."""
    inner = np.flatnonzero(steps["kind"] != ARRIVED)
    tests, ends = steps[inner], np.searchsorted(inner, [*trees["root"], len(steps)])
    if not len(inner) or np.diff(ends).max() > BYTE:
        return None
    codes, code, level, cuts = _codes(tests)
    cost = TEST_COST * len(tests) + CODE_COST * len(codes) + COLUMN_COST * len(cuts)
    if cost >= trees["first_steps"].sum():
        return None
    first, marks = tests["first"].astype(np.intp), np.zeros(len(steps), np.intp)
    marks[first + 1] = np.arange(len(inner)) + 1 - np.repeat(ends[:-1], np.diff(ends))
    while (marks[first] != marks[inner]).any():
        marks[first] = marks[inner]
    meshes = np.empty(len(inner), MESH)
    meshes["code"], meshes["level"] = code, level
    meshes["mark"], meshes["new_mark"] = marks[inner], marks[first + 1]
    leaves = np.flatnonzero(steps["kind"] == ARRIVED)
    leaves = leaves[np.lexsort((marks[leaves], np.searchsorted(trees["root"], leaves, "right")))]
    cut_ends = np.cumsum([0, *map(len, cuts)])
    return Sieve(meshes, ends, codes, np.concatenate(cuts), cut_ends, leaves)


def _codes(tests: Array) -> tuple[Array, Array, Array, list[Array]]:
    """The distinct codes, each test's code and level, and each column's thresholds."""
    is_routed, columns = tests["kind"] == ROUTED, tests["column"].astype(np.int64)
    ranks, cuts = np.zeros(len(tests), np.int64), []
    order = np.argsort(columns, kind="stable")
    for own in np.split(order, np.searchsorted(columns[order], np.arange(columns.max()) + 1)):
        ordered = own[~is_routed[own]]
        distinct, ranks[ordered] = np.unique(tests["threshold"][ordered], return_inverse=True)
        cuts.append(distinct)
    starts = np.where(is_routed, tests["threshold"], ranks // BYTE * BYTE).astype(np.int64)
    keys = (columns << 32 | starts) << 1 | tests["missing"].astype(np.int64) * ~is_routed
    _, at, code = np.unique(keys, return_index=True, return_inverse=True)
    codes = np.empty(len(at), CODE)
    codes["column"], codes["is_routed"], codes["start"] = columns[at], is_routed[at], starts[at]
    codes["missing"] = tests["missing"][at].astype(np.int64) * BYTE
    return codes, code, ranks % BYTE, cuts


def sieve_space(sieve: Sieve) -> tuple[Array, Array]:
    """One call's ranks, and its codes with a last row for the marks."""
    return np.empty(SIEVE_ROWS, np.int32), np.zeros((len(sieve.codes) + 1, SIEVE_ROWS), np.uint8)


@Kernel
def sift_leaves(
    block: Block,
    trees: Array,
    sieve: Sieve,
    routes: Array,
    values: Array,
    ranks: Array,
    coded: Array,
    subtotals: Array,
    totals: Array,
) -> None:
    """As `add_leaves`, but `values` are in the order of `sieve.leaves`."""
    marks = coded[-1]
    for start in range(0, len(totals), SIEVE_ROWS):
        own = totals[start : start + SIEVE_ROWS]
        _encode(block, start, sieve, routes, ranks[: len(own)], coded)
        for t in range(len(trees)):
            for i in range(SIEVE_ROWS):
                marks[i] = 0
            for mesh in sieve.meshes[sieve.ends[t] : sieve.ends[t + 1]]:
                code, level = coded[mesh["code"]], mesh["level"]
                mark, change = mesh["mark"], np.uint8(mesh["mark"] ^ mesh["new_mark"])
                for i in range(SIEVE_ROWS):
                    marks[i] ^= change * ((marks[i] == mark) & (code[i] > level))
            add_values(values, sieve.ends[t] + t, marks, trees[t], subtotals, own)


@helper
def _encode(
    block: Block, start: int, sieve: Sieve, routes: Array, ranks: Array, coded: Array
) -> None:
    ranked = -1
    for at in range(len(sieve.codes)):
        code, row = sieve.codes[at], coded[at]
        column, first, missing = code["column"], code["start"], code["missing"]
        cells = block.cells[start * block.row_step + column * block.column_step :]
        if code["is_routed"]:
            for i in range(len(ranks)):
                row[i] = routes[first + int(cells[i * block.row_step])]
            continue
        if column != ranked:
            cuts = sieve.cuts[sieve.cut_ends[column] : sieve.cut_ends[column + 1]]
            _rank(cells, block.row_step, cuts, ranks)
            ranked = column
        for i in range(len(ranks)):
            row[i] = missing if ranks[i] < 0 else min(max(ranks[i] - first, 0), BYTE)


@helper
def _rank(cells: Array, step: int, cuts: Array, ranks: Array) -> None:
    """How many cuts are below each value; -1 if it is missing. All rows halve their range in turn,
    so that none waits on a branch.
    """
    for i in range(len(ranks)):
        ranks[i] = 0
    left = len(cuts)
    while left:
        half = (left + 1) // 2
        for i in range(len(ranks)):
            ranks[i] += half * (cells[np.uint64(i * step)] > cuts[np.uint64(ranks[i] + half - 1)])
        left -= half
    for i in range(len(ranks)):
        if cells[i * step] != cells[i * step]:
            ranks[i] = -1
