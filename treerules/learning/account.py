"""What a learner did, for the user to read."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from treerules.core.features import Feature, Kind, Target
from treerules.core.rules import Ruleset
from treerules.learning.metrics import Score
from treerules.learning.sizing import Step, steps_of
from treerules.learning.validation import Validation
from treerules.prune.cost_complexity import PruningPath

MAX_NAMES_LISTED = 12


@dataclass(frozen=True)
class Account:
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
    # A cross-validated path is worked out at once, so that no row has to be kept.
    _path: PruningPath | tuple[str, tuple[Step, ...]] = field(repr=False)

    @property
    def score(self) -> Score | None:
        return self.validated.scores[0] if self.validated else None

    @property
    def baseline(self) -> Score | None:
        return self.validated.baselines[0] if self.validated else None

    @cached_property
    def path(self) -> tuple[Step, ...]:
        """The greedy tree's cost-complexity path, from the largest subtree to the root."""
        return self._path[1] if isinstance(self._path, tuple) else steps_of(self._path)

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

    def document(self, ruleset: Ruleset) -> dict[str, object]:
        """What `describe` says, for JSON."""
        return {
            **{
                name: getattr(self, name)
                for name in ("algorithm", "prune", "objective", "n_rows", "left_out", "n_leaves")
            },
            "target": self.target.name,
            "labels": self.target.labels,
            "features": {feature.name: feature.kind for feature in self.features},
            "n_rules": len(ruleset.rules),
            "n_conditions": ruleset.n_conditions,
            "score": self.score and self.score._asdict(),
            "baseline": self.baseline and self.baseline._asdict(),
            "scores": self.validated and [score._asdict() for score in self.validated.scores],
            "validation": self.given and [score._asdict() for score in self.given.scores],
            "groups": self.groups,
        }

    def file_comments(self) -> tuple[str, ...]:
        counted = "of each label, in the target's order" if self.target.labels else "that it covers"
        verb = "add up the weights of" if self.is_weighted else "count"
        method = f"algorithm {self.algorithm}, pruning {self.prune}"
        return (
            f"# Learned from {self.n_rows:,} rows ({method}).",
            "# Exactly one rule fires on every row, so their order does not matter.",
            f"# The brackets after a rule {verb} the training rows {counted}.",
        )

    def describe(self, ruleset: Ruleset) -> str:
        target = self.target
        kind = (
            f"labels {_listed([repr(label) for label in target.labels])}"
            if target.labels
            else "a number"
        )
        lines = [("Target", f"{target.name!r}: {kind}; {self.n_rows:,} rows")]
        by_kind: dict[Kind, list[str]] = defaultdict(list)
        for feature in self.features:
            size = f" ({len(feature.categories)})" if feature.kind is Kind.CATEGORY else ""
            by_kind[feature.kind].append(f"{feature.name!r}{size}")
        lines += [(kind.capitalize(), _listed(names)) for kind, names in by_kind.items()]
        by_reason = defaultdict(list)
        for name, reason in self.left_out.items():
            by_reason[reason].append(repr(name))
        lines += [
            ("Left out", f"{_listed(names)}: {reason}") for reason, names in by_reason.items()
        ]
        lines.append(
            (
                "Rules",
                f"{self.n_leaves:,} before simplifying, {len(ruleset.rules):,} after, with "
                f"{_counted(ruleset.n_conditions, 'condition')} on "
                f"{_counted(len(ruleset.used_features), 'feature')}",
            )
        )
        if self.groups:
            lines.append(("Groups", f"rows with the same {self.groups} stayed in one fold"))
        if (found := self.validated) and found.n_rows >= self.n_rows:
            lines.append(("Score", f"cross-validated {_scores(found)}"))
        elif found:
            lines.append(("Score", f"on {found.n_rows:,} held-out rows, {_scores(found)}"))
        if self.given:
            caveat = ", which also pruned the tree" * self.is_pruned_on_given
            rows = f"{self.given.n_rows:,} validation rows{caveat}"
            lines.append(("Checked", f"on {rows}, {_scores(self.given)}"))
        return "\n".join(f"{heading + ':':<11}{text}" for heading, text in lines)


def _scores(found: Validation) -> str:
    scores = [f"{s.metric} {_figure(s)} ± {s.standard_error:.2g}" for s in found.scores]
    baselines = " and ".join(_figure(baseline) for baseline in found.baselines)
    return f"{', '.join(scores)}; baseline {baselines} (the same answer for every row)"


def _figure(score: Score) -> str:
    return f"{round(score.value, 4) + 0.0 if score.metric == 'R²' else score.value:.4g}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _listed(names: list[str]) -> str:
    more = len(names) - MAX_NAMES_LISTED
    return ", ".join(names[:MAX_NAMES_LISTED]) + f" and {more:,} more" * (more > 0)
