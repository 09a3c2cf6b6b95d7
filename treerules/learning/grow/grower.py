"""Steers the kernel over threads, and joins the pieces it grows."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.common.threads import as_they_come
from treerules.learning.grow.choosing import CHOOSE, SCORE_ALL
from treerules.learning.grow.frontier import BestFirst, Frontier, Opening
from treerules.learning.grow.impurity import SUMS
from treerules.learning.grow.kernel import grow_subtree
from treerules.learning.grow.layout import (
    CANDIDATE,
    CLOSED,
    ENTROPY,
    FEATURE,
    MULTIWAY,
    NODE,
    OPEN,
    SETTINGS,
    THRESHOLD,
    Problem,
    Scratch,
)
from treerules.learning.grow.sample import MIN_CELLS_FOR_THREADS, Sample
from treerules.learning.grow.settings import Growth
from treerules.model.evidence import weighted

# One call's share, small enough to keep threads evenly busy and Ctrl-C prompt.
MAX_CELLS_PER_CALL = 4_000_000
MAX_COUNTS_PER_CALL = 2_000_000
CALLS_PER_THREAD = 8
# So many cells are grown to the end in the time of the calls that one more leaf would need.
CELLS_PER_CALL = 2000
NEVER = 1 << 62
# C4.5 leaves a feature out of the average gain if it has this many categories per row.
MANY_VALUED = 0.3

Progress = Callable[[float], None]


class Piece(NamedTuple):
    """Nodes as the kernel writes them. Children follow their parents, in no further order.

    They are copied as plain integers, because numpy takes structured types field by field.
    """

    nodes: Array
    counts: Array
    routes: Array


class Grower:
    def __init__(self, sample: Sample, growth: Growth) -> None:
        self.sample = sample
        self.problem = _problem(sample, growth)
        self.width = len(sample.dataset.target.labels) or 1
        self._per_thread = threading.local()
        self._needs_medians = growth.criterion.uses_medians
        features = self.problem.features
        self._widest = int(features["n_codes"].max(initial=0))
        self._most_children = self._widest if (features["style"] == MULTIWAY).any() else 2

    @property
    def row_weight(self) -> float:
        return float(self.problem.settings["row_weight"][0])

    def root(self) -> Array:
        node = np.zeros(1, NODE)
        node["stop"], node["floor"], node["ceiling"] = self.sample.n_rows, -np.inf, np.inf
        node["n_windows"] = 1
        return node

    @property
    def scratch(self) -> Scratch:
        if not hasattr(self._per_thread, "scratch"):
            self._per_thread.scratch = _scratch(
                self.problem, len(self.sample.dataset), self.width, self._needs_medians
            )
        scratch: Scratch = self._per_thread.scratch
        return scratch

    def piece(
        self, lists: Array, start: Array, wanted: int = CHOOSE, hand_off: int = NEVER
    ) -> Piece:
        """One call of the kernel, from the node in the one-element array `start`."""
        size = int(start["stop"][0] - start["start"][0]) if hand_off else 1
        room = min(size * self._most_children, MAX_COUNTS_PER_CALL // (self.width + 20))
        room += self._most_children + 1
        nodes, counts = np.empty(room, NODE), np.empty((room, self.width))
        routes = np.empty(min(size * self._widest, MAX_COUNTS_PER_CALL) + self._widest, np.uint16)
        nodes[:1] = start
        pending = np.empty(room, np.int64)
        by_target = lists[-1] if self._needs_medians else None
        n_nodes, n_routes = grow_subtree(
            lists,
            by_target,
            nodes,
            counts,
            routes,
            pending,
            wanted,
            hand_off,
            self.problem,
            self.scratch,
        )
        nodes = nodes[:n_nodes]
        if 2 * n_nodes < room:
            nodes = nodes.view(np.int64).copy().view(NODE)
        return Piece(nodes, counts[:n_nodes].copy(), routes[:n_routes].copy())

    def score_features(self, start: Array) -> tuple[Piece, Array]:
        """A node's own statistics, and every feature's best split of it."""
        self.scratch.candidates["gain"] = self.scratch.candidates["net_gain"] = -np.inf
        piece = self.piece(self.sample.lists, start, SCORE_ALL, hand_off=0)
        return piece, self.scratch.candidates.copy()

    def grow(
        self, threads: int = 1, progress: Progress | None = None, max_leaves: int | None = None
    ) -> Piece:
        """With `max_leaves`, it may leave out what a best-first tree of that size never reaches."""
        lists, n_rows = self.sample.lists, self.sample.n_rows
        threads = threads if lists.size >= MIN_CELLS_FOR_THREADS else 1
        hand_off = max(2, MAX_CELLS_PER_CALL // len(lists))
        if threads > 1:
            hand_off = min(hand_off, max(n_rows // (CALLS_PER_THREAD * threads), 500))
        assembly, frontier = Assembly(), Frontier(self.root())
        if max_leaves and self._most_children == 2 and lists.size >= CELLS_PER_CALL * max_leaves:
            frontier, hand_off = BestFirst(self.root(), max_leaves), 1

        def grown(opening: Opening) -> tuple[Opening, Piece]:
            return opening, self.piece(lists, opening.start, CHOOSE, hand_off)

        for opening, piece in as_they_come(grown, frontier.next, threads):
            frontier.add(opening, piece.nodes, assembly.add(opening.slot, piece))
            if progress:
                progress(assembly.rows_placed / n_rows)
        return assembly.joined()


class Assembly:
    """Collects pieces, each of which continues a node that an earlier one left open."""

    def __init__(self) -> None:
        self._pieces: list[Piece] = []
        self._slots: list[int] = []
        self._roots: list[int] = []
        self._n_nodes = self._n_routes = self.rows_placed = 0

    def add(self, slot: int, piece: Piece) -> list[tuple[int, Array]]:
        """Returns the slot and the start of each node that is still open."""
        nodes, offset = piece.nodes, self._n_nodes
        nodes["first_child"] += offset
        nodes["route_start"][nodes["route_start"] >= 0] += self._n_routes
        self._pieces.append(piece)
        self._slots.append(slot)
        self._roots.append(offset)
        self._n_nodes += len(nodes)
        self._n_routes += len(piece.routes)
        self.rows_placed += int((nodes["stop"] - nodes["start"])[nodes["feature"] == CLOSED].sum())
        still_open = np.flatnonzero(nodes["feature"] == OPEN).tolist()
        return [(offset + at, nodes[at : at + 1]) for at in still_open]

    def joined(self) -> Piece:
        if len(self._pieces) == 1:
            return self._pieces[0]
        nodes = np.concatenate([piece.nodes.view(np.int64) for piece in self._pieces]).view(NODE)
        nodes[self._slots] = nodes[self._roots]
        counts = np.concatenate([piece.counts for piece in self._pieces])
        return Piece(nodes, counts, np.concatenate([piece.routes for piece in self._pieces]))


def _problem(sample: Sample, growth: Growth) -> Problem:
    dataset, target = sample.dataset, sample.dataset.target
    weights = dataset.weights
    if target.class_weights or target.costs:
        weights = growing_weights(sample)[dataset.outcomes] * (1.0 if weights is None else weights)
    total = float(sample.n_rows if weights is None else weights[sample.rows].sum())
    settings = np.zeros(1, SETTINGS)
    criterion = growth.criterion.code
    for field, value in {
        "criterion": criterion,
        "n_classes": len(target.labels),
        "by_gain_ratio": growth.criterion.by_gain_ratio,
        "is_monotone": any(growth.monotone.values()),
        "max_depth": NEVER if growth.max_depth is None else min(growth.max_depth, NEVER),
        "min_split": min(growth.min_samples_split, NEVER),
        "min_leaf": min(growth.min_samples_leaf, sample.n_rows),
        "min_impurity": growth.min_impurity,
        "min_decrease": growth.min_impurity_decrease * total,
        "min_gain": growth.min_gain,
        "min_errors": growth.min_errors * total,
        "min_total": growth.min_total_impurity * total,
        "row_weight": total / sample.n_cases,
        "cut_cost": growth.cut_cost,
        "subset_cost": growth.subset_cost,
    }.items():
        settings[field] = value
    table = np.empty(0)
    if weights is None and (criterion == ENTROPY or growth.criterion.by_gain_ratio):
        table = np.arange(sample.n_rows + 1.0)
        table[1:] *= np.log2(table[1:])
    targets = np.array(dataset.outcomes if target.is_number else (), np.float64)
    weights = np.array(() if weights is None else weights, np.float64)
    return Problem(settings, _features(sample, growth), targets, weights, table)


def growing_weights(sample: Sample) -> Array:
    """Each label's class weight, times the mean cost of mistaking it (Breiman's altered priors)."""
    target = sample.dataset.target
    weights = weighted(target, np.ones(len(target.labels) or 1))
    if target.costs is not None:
        stakes = np.sum(target.costs, axis=1) / max(1, len(target.labels) - 1)
        weights = weights * np.maximum(stakes, 1e-6 * stakes.max())
    return weights


def _features(sample: Sample, growth: Growth) -> Array:
    dataset, records, slots = sample.dataset, [], 0
    many = [
        not f.is_ordered and len(f.categories) >= MANY_VALUED * len(dataset)
        for f in dataset.features
    ]
    for feature, is_many in zip(dataset.features, many, strict=True):
        if feature.is_ordered or feature.name in dataset.ranked:
            records.append((THRESHOLD, 0, 0, 0, growth.monotone.get(feature.name, 0), 0, 0, 0))
            continue
        n_codes = feature.missing_code + 1
        records.append(
            (
                growth.category_style,
                n_codes,
                feature.stand_in_code,
                not feature.keeps_other,
                0,
                is_many and not all(many),
                feature.name in growth.screened,
                slots,
            )
        )
        slots += n_codes
    return np.array(records, FEATURE)


def _scratch(problem: Problem, n_rows: int, width: int, needs_medians: bool) -> Scratch:
    n_codes = problem.features["n_codes"]
    widest = int(n_codes.max(initial=0)) + 2
    for_medians = n_rows + 1 if needs_medians else 0
    return Scratch(
        candidates=np.zeros(len(n_codes), CANDIDATE),
        sides=np.empty(n_rows, np.uint8),
        row_branch=np.empty(n_rows, np.uint16),
        spare=np.empty(n_rows + 1, np.int64),
        sums=np.empty((3, SUMS + width)),
        groups=np.empty((widest, SUMS + width)),
        group_order=np.empty(widest, np.int64),
        branches=np.empty(int(n_codes.sum()) + widest, np.int64),
        links=np.empty((3, for_medians), np.int64),
        costs=np.empty((3, max(widest, for_medians))),
    )
