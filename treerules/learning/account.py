"""What a learner did, for the user to read."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from treerules.core.dataset import Dataset
from treerules.core.features import Feature, Kind, Target
from treerules.core.rules import Ruleset
from treerules.core.tree import Tree
from treerules.learning.fitting import Fit
from treerules.learning.sizing import Step, steps_of
from treerules.learning.validation import Score, Validation
from treerules.prune.cost_complexity import PruningPath

MAX_NAMES_LISTED = 12


@dataclass(frozen=True)
class Account:
    """`score` and `baseline` are cross-validated, the latter for a tree that is only a root."""

    algorithm: str
    prune: str
    objective: str
    n_rows: int
    target: Target
    features: tuple[Feature, ...]
    left_out: dict[str, str]
    n_leaves: int
    score: Score | None
    baseline: Score | None
    _validated_steps: tuple[Step, ...] = field(repr=False)
    _path: PruningPath | None = field(repr=False)

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        features: tuple[Feature, ...],
        fit: Fit,
        tree: Tree,
        checked: Validation | None,
    ) -> "Account":
        validation, recipe = fit.validation or checked, fit.recipe
        steps = (
            steps_of(fit.path, fit.validation.alphas, fit.validation)
            if fit.path and fit.validation
            else ()
        )
        return cls(
            recipe.options.algorithm,
            recipe.prune,
            recipe.objective,
            len(fit.rows),
            dataset.target,
            features,
            dataset.left_out,
            tree.n_leaves,
            validation.score(fit.step) if validation else None,
            validation.score(len(validation.alphas) - 1) if validation else None,
            steps,
            None if steps else fit.path,
        )

    @cached_property
    def path(self) -> tuple[Step, ...]:
        """The grown tree's cost-complexity path, from the largest subtree to the root."""
        return (
            steps_of(self._path, self._path.alphas, None) if self._path else self._validated_steps
        )

    def curve(self) -> tuple[list[tuple[int, float, float]], str, int]:
        """The path's points (leaves, score, standard error), the score's name, and this size."""
        if self.score is None or not self._validated_steps:
            return (
                [(s.leaves, s.training_loss, 0.0) for s in self.path],
                "training loss",
                self.n_leaves,
            )
        points = [(s.leaves, s.score or 0.0, s.standard_error or 0.0) for s in self.path]
        return points, f"cross-validated {self.score.metric}", self.n_leaves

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
        }

    def file_comments(self) -> tuple[str, ...]:
        counted = "of each label, in the target's order" if self.target.labels else "that it covers"
        method = f"algorithm {self.algorithm}, pruning {self.prune}"
        return (
            f"# Learned from {self.n_rows:,} rows ({method}).",
            "# Exactly one rule fires on every row, so their order does not matter.",
            f"# The brackets after a rule count the training rows {counted}.",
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
                f"{ruleset.n_conditions:,} conditions on {len(ruleset.used_features)} features",
            )
        )
        if self.score and self.baseline:
            metric, value, error = self.score
            baseline = f"baseline {self.baseline.value:.4g} (the same answer for every row)"
            lines.append(
                ("Score", f"cross-validated {metric} {value:.4g} ± {error:.2g}; {baseline}")
            )
        return "\n".join(f"{heading + ':':<11}{text}" for heading, text in lines)


def _listed(names: list[str]) -> str:
    more = len(names) - MAX_NAMES_LISTED
    return ", ".join(names[:MAX_NAMES_LISTED]) + f" and {more:,} more" * (more > 0)
