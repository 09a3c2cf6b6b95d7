"""What each feature adds to a row's answer, and so how much each matters."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import DataError, TreerulesError
from treerules.common.names import unused_name
from treerules.common.threads import spread
from treerules.common.wording import plural
from treerules.model.algebra.boxes import Box, Row, Space, is_empty
from treerules.model.algebra.coverage import Coverage
from treerules.model.features import Label
from treerules.model.language.results import Columns, Result
from treerules.model.links import Formula
from treerules.model.rules import Rule, Ruleset
from treerules.model.runtime.predictor import Predictor
from treerules.model.runtime.program import LoweredMember
from treerules.model.runtime.rows import Rows
from treerules.model.simplify.forms import to_exclusive
from treerules.review.shapley import add_shapley_values

ROWS_OF_BACKGROUND, ROWS_FOR_IMPORTANCES, ROWS_AT_A_TIME = 5000, 1000, 20_000
# Members are added up in this many parts, so that no sum depends on the number of threads.
N_PARTS = 4
SCALES = {
    Formula.LOGISTIC: "log-odds",
    Formula.SOFTMAX: "total",
    Formula.EXP: "logarithm of the prediction",
}


@dataclass(frozen=True)
class Contributions(Result):
    """For row i, `base[i]` and `values[i]`, one for each feature, add up to its answer on `scale`.

    That is the answer for `labels[i]`, if the target has labels.
    """

    scale: str
    features: tuple[str, ...]
    labels: list[Label] | None
    base: Array
    values: Array
    rows: Rows = field(repr=False, compare=False)
    predictor: Predictor = field(repr=False, compare=False)

    def prediction(self, row: int = 0) -> Any:
        """What the model says for the row."""
        return self.predictor.predictions(self.rows.only(slice(row, row + 1))).tolist()[0]

    def ranked(self, row: int = 0) -> list[tuple[str, Any, float]]:
        """Each feature that adds anything, its value and what it adds, largest first."""
        known = self.predictor.program.model.header.feature_named
        facts: Row = {n: known[n].decode(self.rows.column(n)[row]) for n in self.features}
        pairs = zip(self.features, self.values[row].tolist(), strict=True)
        return [(n, facts[n], own) for n, own in sorted(pairs, key=lambda p: -abs(p[1])) if own]

    def _headline(self) -> str:
        return f"Contributions to the {self.scale}, for {plural(len(self.values), 'row')}"

    def _columns(self) -> Columns:
        columns = dict(zip(self.features, self.values.T.tolist(), strict=True))
        columns[unused_name("base", columns)] = self.base.tolist()
        return columns | ({unused_name("label", columns): self.labels} if self.labels else {})


@dataclass(frozen=True)
class Importances(Result):
    """The mean size of each feature's contribution, and its share of them all, largest first."""

    scale: str
    n_rows: int
    sizes: dict[str, float]
    shares: dict[str, float]

    def __getitem__(self, feature: str) -> float:
        return self.shares[feature]

    def _headline(self) -> str:
        return (
            f"The mean size of contributions to the {self.scale}, on {plural(self.n_rows, 'row')}"
        )

    def _columns(self) -> Columns:
        columns = self.sizes, self.sizes.values(), self.shares.values()
        return dict(zip(("feature", "size", "share"), map(list, columns), strict=True))


class Attributor:
    """Against one background, for any number of batches."""

    def __init__(self, predictor: Predictor, background: Rows, threads: int) -> None:
        if background.n_rows < 2:
            raise DataError(
                "contributions are measured against other rows, and there is just one; give a "
                "table of many, or name one as background (predict --contributions FILE)"
            )
        program = predictor.program
        if np.isnan(program.members[0].addends).any():
            raise TreerulesError(
                "a rule has no counts, and so no score; `evaluate --update` counts"
            )
        self._predictor, self._threads = predictor, threads
        self._background = evenly(background, ROWS_OF_BACKGROUND)
        self.names = [feature.name for feature in program.features]
        default = "score" if program.target.labels else "prediction"
        self.scale = SCALES.get(program.scores or program.prediction, default)
        groups = [(own.members, own.base) for own in program.groups]
        groups = groups or [(program.members, (0.0,) * program.members[0].addends.shape[1])]
        self._start = np.array([start for _, base in groups for start in base])
        self._members = [
            (at, *_regions(member)) for at, (members, _) in enumerate(groups) for member in members
        ]

    def contributions(self, rows: Rows, label: Label | None) -> Contributions:
        """For `label`, or else the event, or the second of two, or each row's own prediction."""
        predictor, target = self._predictor, self._predictor.program.target
        label, chosen = target.event if label is None else label, np.zeros(rows.n_rows, np.intp)
        if label is not None or len(target.labels) == 2:
            chosen += 1 if label is None else target.index_of(label, "label")
        elif target.labels:
            chosen = predictor.scores(rows, self._threads).argmax(axis=1)
        base, values = np.empty(rows.n_rows), np.empty((rows.n_rows, len(self.names)))
        for start in range(0, rows.n_rows, ROWS_AT_A_TIME):
            part = slice(start, start + ROWS_AT_A_TIME)
            bases, every = self._by_total(rows.only(part))
            base[part], values[part] = (
                bases[chosen[part]],
                every[np.arange(len(every)), :, chosen[part]],
            )
        labels = [target.labels[at] for at in chosen.tolist()] if target.labels else None
        return Contributions(
            self.scale, tuple(self.names), labels, base, values + 0.0, rows, predictor
        )

    def importances(self) -> Importances:
        """On the background itself: for the event if there is one, and else over all labels."""
        rows, target = (
            evenly(self._background, ROWS_FOR_IMPORTANCES),
            self._predictor.program.target,
        )
        by_total = np.abs(self._by_total(rows)[1]).mean(axis=0)
        if target.event is not None:
            by_total = by_total[:, [target.labels.index(target.event)]]
        pairs = zip(self.names, by_total.mean(axis=1).tolist(), strict=True)
        sizes = dict(sorted(pairs, key=lambda pair: -pair[1]))
        total = sum(sizes.values()) or 1.0
        shares = {name: size / total for name, size in sizes.items()}
        return Importances(self.scale, rows.n_rows, sizes, shares)

    def _by_total(self, rows: Rows) -> tuple[Array, Array]:
        """The base for each label, and the values by row, feature and label."""
        program, tables = self._predictor.program, (rows, self._background)

        def added(first: int) -> tuple[Array, Array]:
            base = np.zeros(len(self._start))
            values = np.zeros((len(self._start), rows.n_rows, len(self.names))).transpose(1, 2, 0)
            for at, space, boxes, addends in self._members[first::N_PARTS]:
                own = slice(at, at + addends.shape[1])
                base[own] += add_shapley_values(
                    space, boxes, addends, self.names, tables, values[:, :, own]
                )
            return base, values

        parts = spread(added, range(min(N_PARTS, len(self._members))), self._threads)
        base, values = (np.sum(own, axis=0) for own in zip(*parts, strict=True))
        base, values = (
            (base + self._start) / (program.divisor or 1),
            values / (program.divisor or 1),
        )
        if program.scores is Formula.LOGISTIC:
            return np.append(-base, base), np.concatenate([-values, values], axis=2)
        return base, values


def evenly(rows: Rows, most: int) -> Rows:
    return rows.only(slice(None, None, max(1, -(-rows.n_rows // most))))


def _regions(lowered: LoweredMember) -> tuple[Space, list[Box], Array]:
    ruleset: Ruleset = lowered.member.ruleset
    if ruleset.n_ordered or any(rule.is_otherwise for rule in ruleset.rules):
        # Without counts to divide, the parts of a rule keep its scores and no notice is due.
        rules = (replace(r, counts=None, p=r.scores(ruleset.target) or None) for r in ruleset.rules)
        coverage = Coverage.of(to_exclusive(replace(ruleset, rules=tuple(rules))))
        space, regions = coverage.space, list(coverage.regions())
    else:
        space = Space.of(ruleset)
        regions = list(zip(space.boxes_of(ruleset), ruleset.rules, strict=True))
    regions = [(box, rule) for box, rule in regions if not is_empty(box)]

    def addends(rule: Rule) -> tuple[float, ...]:
        return rule.scores(ruleset.target) or (float(rule.outcome),)

    return space, [box for box, _ in regions], np.array([addends(rule) for _, rule in regions])
