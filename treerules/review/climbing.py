"""Searches an ensemble for a row with some property, by changing a few values at a time."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from treerules.common.arrays import Array
from treerules.model.algebra.axes import Axis, OrderedAxis, flags_of
from treerules.model.algebra.boxes import Row, Space
from treerules.model.conditions import Condition
from treerules.model.features import position_of
from treerules.model.runtime.predictor import Answers, Predictor
from treerules.model.runtime.program import LoweredMember, Program
from treerules.model.runtime.rows import Rows

POPULATION, ROUNDS, CHANGES_IN_A_ROUND = 1000, 80, 2
# Every so many rounds, the better half takes the place of the worse.
ROUNDS_BETWEEN_CULLS = 10

# For rows of atoms: how near each comes, and whether it is what is sought.
Judge = Callable[[Array], tuple[Array, Array]]


class Climber:
    """A row is an atom of each axis, within the conditions of `scope`. The search is seeded."""

    def __init__(self, program: Program, scope: Sequence[Condition]) -> None:
        tested = [own for ruleset in program.model.rulesets for own in ruleset.distinct_conditions]
        self.space = Space.spanning(program.model.header.features, [*tested, *scope])
        self.predictor, box = Predictor(program), self.space.box(scope)
        self._values = list(map(_encoded_atoms, self.space.axes))
        self._choices = [
            np.flatnonzero(flags_of(self.space.along(box, at), axis.n_atoms))
            for at, axis in enumerate(self.space.axes)
        ]

    def limit_to_steps(
        self, name: str, members: Iterable[LoweredMember], is_ranked: bool
    ) -> tuple[int, Array]:
        """To the atoms after which these members may change. Gives the axis, and each next one."""
        index = self.space.index[name]
        axis = self.space.axes[index]
        atoms = np.flatnonzero(flags_of(axis.ranked if is_ranked else axis.full, axis.n_atoms))
        following, starts = np.arange(axis.n_atoms), atoms[:-1]
        following[starts] = atoms[1:]
        if isinstance(axis, OrderedAxis):
            axes = (own.coverage.space.axes[own.coverage.space.index[name]] for own in members)
            cuts = [cut for own in axes if isinstance(own, OrderedAxis) for cut in own.cuts]
            starts = np.intersect1d(starts, [*np.searchsorted(axis.cuts, cuts), len(axis.cuts)])
        self._choices[index] = starts if len(starts) else atoms
        return index, following

    def answers(self, atoms: Array) -> Answers:
        names = (axis.feature.name for axis in self.space.axes)
        columns = {name: self._values[at][atoms[:, at]] for at, name in enumerate(names)}
        return self.predictor.answers(Rows(columns, len(atoms)))

    def row_of(self, atoms: Array) -> Row:
        return self.space.example({at: 1 << atom for at, atom in enumerate(atoms.tolist())})

    def climb(self, judged: Judge, seeds: Sequence[Row] = ()) -> Array | None:
        """Half the rows start from `seeds`, if there are any."""
        random = np.random.default_rng(0)

        def drawn() -> Array:
            columns = [random.choice(own, POPULATION) for own in self._choices]
            return np.array(columns, np.intp).reshape(len(columns), POPULATION).T

        atoms, nearness = drawn(), np.full(POPULATION, -np.inf)
        if seeds:
            atoms[::2] = np.resize([self._atoms_of(row) for row in seeds], atoms[::2].shape)
        tried = atoms
        for done in range(1, ROUNDS + 1):
            own, is_sought = judged(tried)
            if is_sought.any():
                return np.asarray(tried[np.where(is_sought, own, -np.inf).argmax()])
            is_better = own >= nearness
            atoms, nearness = np.where(is_better[:, None], tried, atoms), np.maximum(own, nearness)
            if not done % ROUNDS_BETWEEN_CULLS:
                best = np.tile(np.argsort(-nearness, kind="stable")[: POPULATION // 2], 2)
                atoms, nearness = atoms[best], nearness[best]
            is_changed = random.random(atoms.shape) * atoms.shape[1] < CHANGES_IN_A_ROUND
            tried = np.where(is_changed, drawn(), atoms)
        return None

    def _atoms_of(self, row: Row) -> list[int]:
        """The nearest that are allowed."""
        atoms = []
        for axis, choices in zip(self.space.axes, self._choices, strict=True):
            value, feature = row.get(axis.feature.name), axis.feature
            if value is None:
                atom = axis.n_atoms - 1
            elif isinstance(axis, OrderedAxis):
                atom = int(np.searchsorted(axis.cuts, position_of(value)))  # type: ignore[arg-type]
            else:
                atom = feature.codes.get(value, feature.other_code)  # type: ignore[arg-type]
            atoms.append(int(choices[min(int(np.searchsorted(choices, atom)), len(choices) - 1)]))
        return atoms


def _encoded_atoms(axis: Axis) -> Array:
    """A value in each, as a column would hold it."""
    if not isinstance(axis, OrderedAxis):
        return np.arange(axis.n_atoms)
    return np.array([*(axis.extent(atom)[1] for atom in range(axis.n_atoms - 1)), np.nan])
