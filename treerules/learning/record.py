"""What a learner did, and how well."""

from dataclasses import dataclass, field
from functools import cached_property

from treerules.learning.metrics import Score
from treerules.learning.prune.cost_complexity import PruningPath
from treerules.learning.sizing import Step, pruning_steps
from treerules.learning.validation import Validation
from treerules.model.features import Feature, Target


@dataclass(frozen=True)
class TrainingRecord:
    """`validated` scores the procedure on folds, and `given` the rules on the user's own rows."""

    algorithm: str
    prune: str
    objective: str
    n_rows: int
    target: Target
    features: tuple[Feature, ...]
    left_out: dict[str, str]
    n_leaves: int
    is_weighted: bool
    groups: str | None
    validated: Validation | None
    given: Validation | None
    is_pruned_on_given: bool
    is_strategy: bool
    # The rules with conditions that a start had.
    n_kept: int
    # A cross-validated path is worked out at once, so that no row has to be kept.
    _path: PruningPath | tuple[str, tuple[Step, ...]] = field(repr=False)
    # How the rows were drawn, if not all were learned from.
    sample: str | None = None

    @property
    def score(self) -> Score | None:
        return self.validated.scores[0] if self.validated else None

    @property
    def baseline(self) -> Score | None:
        return self.validated.baselines[0] if self.validated else None

    @cached_property
    def path(self) -> tuple[Step, ...]:
        """The greedy tree's cost-complexity path, from the largest subtree to the root."""
        return self._path[1] if isinstance(self._path, tuple) else pruning_steps(self._path)

    def curve(self) -> tuple[list[tuple[int, float, float]], str, int]:
        """The path's points (leaves, score, standard error), the score's name, and this size."""
        if not isinstance(self._path, tuple):
            return (
                [(s.leaves, s.training_loss, 0.0) for s in self.path],
                "training loss",
                self.n_leaves,
            )
        points = [(s.leaves, s.score or 0.0, s.standard_error or 0.0) for s in self.path]
        return points, f"cross-validated {self._path[0]}", self.n_leaves
