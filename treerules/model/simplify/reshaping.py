"""Redraws the line between two rules with the same outcome, where that shortens the ruleset.

Two such rules that make an L can be divided in two ways. The other way may need fewer
comparisons, or leave a rule that fits a third.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from treerules.model.algebra.axes import OrderedAxis, flags_of, lowest_atom
from treerules.model.algebra.boxes import Box
from treerules.model.dataset import Dataset
from treerules.model.evidence import supported_labels
from treerules.model.simplify.merging import has_neighbour, merge_neighbours
from treerules.model.simplify.parts import Part, Workspace, differences

# In a crowd of parts that differ on the same two axes, each meets only this many others.
MAX_PARTNERS = 12


def reshape_pairs(workspace: Workspace, dataset: Dataset | None) -> None:
    """`dataset` has the rows that the parts list; its columns follow the workspace's axes."""
    tried: set[tuple[Part, Part]] = set()
    # A turn's worth depends on the parts around it, so all are tried again after any change.
    while True:
        pairs = list(_pairs_in_a_plane(workspace, list(workspace.live)))
        n_turned = sum(
            _turn(workspace, one, other, dataset)
            for one, other in pairs
            if (one, other) not in tried
        )
        tried.update(pairs if len(workspace.live) > 500 else ())
        if not n_turned:
            return


def _pairs_in_a_plane(workspace: Workspace, parts: Sequence[Part]) -> Iterator[tuple[Part, Part]]:
    """Pairs that probably differ on two axes, found by the keys that leave out one axis or two."""
    by_size = defaultdict(list)
    for at, part in enumerate(parts):
        by_size[len(part.keys)].append(at)
    all_keys, owners = [np.zeros(0, np.uint64)], [np.zeros(0, np.intp)]
    for size, members in by_size.items():
        # A last key of zero stands for an axis that the part leaves free.
        keys = np.array([[*parts[at].keys.values(), 0] for at in members], np.uint64)
        whole = np.array([parts[at].key % 2**64 for at in members], np.uint64)
        first, second = np.triu_indices(size + 1, 1) if size <= 40 else (np.arange(size), -1)
        all_keys.append((whole[:, None] - keys[:, first] - keys[:, np.atleast_1d(second)]).ravel())
        owners.append(np.repeat(members, len(first)))
    keys, owner = np.concatenate(all_keys), np.concatenate(owners)
    order = np.argsort(keys)
    is_twin = np.diff(keys[order]) == 0
    shared = order[np.append(is_twin, False) | np.append(False, is_twin)] if len(keys) else order
    shared = shared[np.argsort(owner[shared], kind="stable")]
    planes = defaultdict(list)
    for key, at in zip(keys[shared].tolist(), owner[shared].tolist(), strict=True):
        planes[key].append(parts[at])
    for _, plane in sorted(planes.items(), key=lambda item: (item[1][0].place, item[0])):
        yield from (
            combinations(plane, 2) if len(plane) <= MAX_PARTNERS else _touching(workspace, plane)
        )


def _touching(workspace: Workspace, plane: list[Part]) -> Iterator[tuple[Part, Part]]:
    edges = defaultdict(list)
    for axis in dict.fromkeys(
        axis for part in plane for axis in differences(plane[0].box, part.box)
    ):
        line = workspace.space.axes[axis]
        for part in plane:
            run = part.box.get(axis, 0) & line.present
            for edge in (
                {lowest_atom(run), run.bit_length()} if isinstance(line, OrderedAxis) else {0}
            ):
                edges[axis, edge].append(part)
    for parts in edges.values():
        for at, part in enumerate(parts):
            yield from ((part, other) for other in parts[at + 1 : at + 1 + MAX_PARTNERS])


def _turn(workspace: Workspace, one: Part, other: Part, dataset: Dataset | None) -> bool:
    if not (one.is_live and other.is_live) or one.kind != other.kind:
        return False
    if len(axes := differences(one.box, other.box)) != 2:
        return False
    space = workspace.space
    along, across = (
        axes[::-1] if space.along(one.box, axes[0]) & space.along(other.box, axes[0]) else axes
    )
    narrow, wide = sorted((one, other), key=lambda part: space.along(part.box, across).bit_count())
    strip, span = space.along(narrow.box, across), space.along(wide.box, across)
    length = space.along(one.box, along) | space.along(other.box, along)
    if strip & ~span or not (
        space.axes[along].is_one_piece(length) and space.axes[across].is_one_piece(span ^ strip)
    ):
        return False
    boxes = space.with_mask(narrow.box, along, length), wide.box | {across: span ^ strip}
    grown, shrunk = (
        Part(box, one.kind, old.rule, old.place)
        for box, old in zip(boxes, (narrow, wide), strict=True)
    )
    is_shorter = workspace.n_conditions(boxes) < workspace.n_conditions((one.box, other.box))
    if not (
        is_shorter or any(has_neighbour(workspace, new, (one, other)) for new in (grown, shrunk))
    ):
        return False
    if (one.rule.counts or other.rule.counts) and not (
        dataset is not None
        and _recount(workspace, dataset, (narrow, wide), (grown, shrunk), {across: strip})
    ):
        return False
    before = len(workspace.live)
    if not workspace.exchange((one, other), (grown, shrunk)):
        return False
    merge_neighbours(workspace)
    # A merge that a policy forbids must not count as progress, or two turns could alternate.
    return is_shorter or len(workspace.live) < before


def _recount(
    workspace: Workspace,
    dataset: Dataset,
    old: tuple[Part, Part],
    new: tuple[Part, Part],
    moved: Box,
) -> bool:
    """Moves the rows and counts. False if a rule's counts would then speak against its label."""
    (narrow, wide), (grown, shrunk), ((axis, strip),) = old, new, moved.items()
    assert narrow.rows is not None and wide.rows is not None
    line, target = workspace.space.axes[axis], workspace.target
    moves = flags_of(strip, line.n_atoms)[line.atoms_of(dataset.columns[axis][wide.rows])]
    grown.rows, shrunk.rows = np.append(narrow.rows, wide.rows[moves]), wide.rows[~moves]
    for part in new:
        assert part.rows is not None
        weights = None if dataset.weights is None else dataset.weights[part.rows]
        labels = (
            np.zeros(len(part.rows), np.intp) if target.is_number else dataset.outcomes[part.rows]
        )
        counts = np.bincount(labels, weights, len(target.labels) or 1).astype(np.float64)
        had_p = part.rule.p is not None
        part.rule = workspace.recounted(part.rule, tuple(counts.tolist()))
        if target.is_number:
            continue
        if part.rule.p is not None and not had_p:
            return False
        if target.actions:
            continue
        if not supported_labels(target, counts)[target.labels.index(part.rule.outcome)]:
            return False
    return True
