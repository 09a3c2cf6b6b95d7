"""Joins rules with the same outcome that differ in one condition."""

from treerules.model.algebra.axes import lowest_atom
from treerules.model.simplify.parts import Part, Workspace


def merge_neighbours(workspace: Workspace) -> None:
    while workspace.crowded:
        # Joining on a rule's last condition first undoes a tree's splits in their own order.
        lines = sorted(
            workspace.crowded, key=lambda line: -_depth(workspace.lines[line][-1], line[1])
        )
        workspace.crowded = {}
        for line in lines:
            _merge_line(workspace, line)


def _depth(part: Part, axis: int) -> int:
    return list(part.box).index(axis)


def _merge_line(workspace: Workspace, line: tuple[int, int]) -> None:
    axis = line[1]
    parts = sorted(
        (part for part in workspace.lines[line] if part.is_live),
        key=lambda part: lowest_atom(part.box[axis]),
    )
    # Pairs only, so that a long line is joined in a few rounds and its rows are copied a few times.
    for one, other in zip(parts, parts[1:], strict=False):  # noqa: RUF007
        if one.is_live and (box := workspace.union(one, other, axis)) is not None:
            workspace.exchange((one, other), [workspace.joined(one, other, box)])


def has_neighbour(workspace: Workspace, part: Part, excluded: tuple[Part, ...]) -> bool:
    """Whether a part that is not yet on the workspace could be joined to one that is."""
    return any(
        other.is_live and other not in excluded and workspace.union(part, other, axis) is not None
        for axis, key in workspace.keyed(part).keys.items()
        for other in workspace.on_line(part.key - key, axis)
    )
