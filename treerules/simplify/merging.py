"""Joins rules with the same outcome that differ in one condition."""

from treerules.core.axes import lowest_atom
from treerules.simplify.parts import Board, Part


def merge_neighbours(board: Board) -> None:
    while board.crowded:
        # Joining on a rule's last condition first undoes a tree's splits in their own order.
        lines = sorted(board.crowded, key=lambda line: -_depth(board.lines[line][-1], line[1]))
        board.crowded = {}
        for line in lines:
            _merge_line(board, line)


def _depth(part: Part, axis: int) -> int:
    return list(part.box).index(axis)


def _merge_line(board: Board, line: tuple[int, int]) -> None:
    axis = line[1]
    parts = sorted(
        (part for part in board.lines[line] if part.is_live),
        key=lambda part: lowest_atom(part.box[axis]),
    )
    # Pairs only, so that a long line is joined in a few rounds and its rows are copied a few times.
    for one, other in zip(parts, parts[1:], strict=False):  # noqa: RUF007
        if one.is_live and (box := board.union(one, other, axis)) is not None:
            board.exchange((one, other), [board.joined(one, other, box)])


def has_neighbour(board: Board, part: Part, excluded: tuple[Part, ...]) -> bool:
    """Whether a part that is not yet on the board could be joined to one that is."""
    return any(
        other.is_live and other not in excluded and board.union(part, other, axis) is not None
        for axis, key in board.keyed(part).keys.items()
        for other in board.lines.get((part.key - key, axis), ())
    )
