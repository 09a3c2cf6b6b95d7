"""Moves each threshold from a bin's edge to its exact best place, and spells the conditions."""

import numpy as np

from treerules.common.arrays import Array
from treerules.learning.grow.thresholds import thresholds_for
from treerules.learning.lists.searcher import Found, Searcher
from treerules.learning.steps import lowered
from treerules.model.algebra.axes import OrderedAxis, flags_of, lowest_atom
from treerules.model.conditions import Condition


def exact_conditions(searcher: Searcher, found: Found) -> list[tuple[Condition, ...]]:
    """From the last rule up, since a rule's gains depend on those after it."""
    rows, axes = searcher.rows, searcher.space.axes
    every, weights = np.arange(len(rows)), searcher.weights
    fired, spelled = searcher.fired(found.boxes, every), []
    next_loss = searcher.losses(found.says[-1:].repeat(len(rows), axis=0), every)
    for at, box in reversed(list(enumerate(found.boxes))):
        own_loss = searcher.losses(
            np.broadcast_to(found.says[at], (len(rows), found.says.shape[1])), every
        )
        gains = (next_loss - own_loss) * weights
        meets = {a: flags_of(mask, axes[a].n_atoms)[searcher.bins[a]] for a, mask in box.items()}
        conditions = []
        for index, mask in box.items():
            axis = axes[index]
            if isinstance(axis, OrderedAxis) and mask & axis.present:
                others = [own for other, own in meets.items() if other != index]
                at_stake = np.flatnonzero(np.all([fired >= at, *others], axis=0))
                column = rows.columns[index]
                axis, mask = _placed(
                    axis,
                    mask,
                    column[at_stake].astype(np.float64),
                    gains[at_stake],
                    searcher.recipe.steps.get(axis.feature.name),
                )
                meets[index] = flags_of(mask, axis.n_atoms)[axis.atoms_of(column)]
            if mask != axis.full:
                conditions.append(axis.decode(mask))
        next_loss = np.where(np.all(list(meets.values()), axis=0), own_loss, next_loss)
        spelled.append(tuple(conditions))
    return spelled[::-1]


def _placed(
    axis: OrderedAxis, mask: int, values: Array, gains: Array, step: float | None
) -> tuple[OrderedAxis, int]:
    """An axis with just the condition's own ends, and its mask there."""
    run, is_present = mask & axis.present, ~np.isnan(values)
    values, gains = values[is_present], gains[is_present]
    start, stop = lowest_atom(run), run.bit_length()
    has_low, has_high = start > 0, stop <= len(axis.cuts)
    low, high = axis.cuts[start - 1] if has_low else None, axis.cuts[stop - 1] if has_high else None
    if high is not None:
        inside = values > low if low is not None else np.ones(len(values), np.bool_)
        high = _best_cut(axis, stop - 1, values[inside], gains[inside], step)
    if low is not None:
        inside = values <= high if high is not None else np.ones(len(values), np.bool_)
        low = _best_cut(axis, start - 1, values[inside], -gains[inside], step)
    own = OrderedAxis(axis.feature, [cut for cut in (low, high) if cut is not None])
    run = own.present if high is None else own.up_to(high)
    run &= -1 if low is None else ~own.up_to(low)
    return own, run | own.missing if mask & axis.missing else run


def _best_cut(
    axis: OrderedAxis, edge: int, values: Array, gains: Array, step: float | None
) -> float:
    """Within a bin of this edge, the cut with the most gain at or below it."""
    cut = axis.cuts[edge]
    distinct, index = np.unique(values[gains != 0], return_inverse=True)
    totals = np.cumsum(np.bincount(index, gains[gains != 0]))[:-1]
    floor, ceiling = (-np.inf, *axis.cuts, np.inf)[edge : edge + 3 : 2]
    near = np.flatnonzero((distinct[1:] > floor) & (distinct[:-1] <= ceiling))
    if len(near) and distinct[0] <= cut < distinct[-1]:
        best = near[totals[near] >= totals[near].max() - 1e-9 * np.abs(totals).max()]
        below, above = distinct[best[len(best) // 2] :][:2]
    else:
        below, above = (
            values[values <= cut].max(initial=-np.inf),
            values[values > cut].min(initial=np.inf),
        )
        if np.isinf([below, above]).all():
            return float(lowered(np.array([cut]), step)[0])
    is_whole = bool((values == np.floor(values)).all())
    ends = np.array([below]), np.array([above])
    return float(lowered(thresholds_for(axis.feature.kind, *ends, is_whole), step)[0])
