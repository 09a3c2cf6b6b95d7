"""Overlaps and gaps, each with a row that shows it."""

from collections.abc import Iterator
from itertools import chain

from treerules.common.errors import RuleFileError
from treerules.common.names import unused_name
from treerules.model.algebra.boxes import Box, Row
from treerules.model.algebra.coverage import Coverage
from treerules.model.language.spelling import spell_conditions, spell_name, spell_row, spell_value
from treerules.model.rules import Rule
from treerules.model.simplify.passes import fewest_boxes
from treerules.model.source import Source
from treerules.review.findings import Finding


def witness(coverage: Coverage, box: Box) -> Row:
    """A whole row in the box, with the features that matter first."""
    row, axes = coverage.space.example(box), coverage.space.axes
    return {axes[axis].feature.name: row[axes[axis].feature.name] for axis in box} | row


def overlaps(coverage: Coverage) -> Iterator[Finding]:
    rules = coverage.ruleset.rules
    for one, other, shared in coverage.overlaps():
        first, second = rules[one], rules[other]
        where = f" (line {first.source.line})" if first.source.line else ""
        yield Finding(
            "overlap",
            f"rules {spell_name(first.name)}{where} and {spell_name(second.name)} both fire when "
            f"{_spell(coverage, shared)}; narrow one of them, or put one under 'in order:'",
            second.source.line,
            second.source.column,
            (first.name, second.name),
            witness(coverage, shared),
        )


def gaps(coverage: Coverage) -> Iterator[Finding]:
    if not coverage.gaps:
        return
    taken = [rule.name for rule in coverage.ruleset.rules if rule.name.lower().startswith("gap")]
    boxes = coverage.gaps
    if not coverage.ruleset.n_ordered:
        boxes = [box for box, _ in fewest_boxes(coverage.space, [(gap, None) for gap in boxes])]
    for at, box in enumerate(boxes, 1):
        near, conditions = _neighbour(coverage, box), _spell(coverage, box)
        test = f"if {conditions} then" if box else "always"
        outcome = "learn" if near.is_to_learn else spell_value(near.outcome)
        yield Finding(
            "gap",
            f"no rule fires when {conditions}" if box else "no rule ever fires",
            near.source.line,
            near.source.column,
            row=witness(coverage, box),
            fix=f"rule {unused_name(f'gap_{at}', taken)}: {test} {outcome}",
        )


def _spell(coverage: Coverage, box: Box) -> str:
    return spell_conditions(coverage.space.conditions(box), coverage.ruleset.feature_named)


def _neighbour(coverage: Coverage, gap: Box) -> Rule:
    """A rule beside the gap; best across its narrowest range, where a threshold may have moved."""
    axes = coverage.space.axes
    for axis in sorted(gap, key=lambda a: (not axes[a].feature.is_ordered, gap[a].bit_count())):
        mask = gap[axis]
        wider = mask | mask >> 1 | mask << 1 if axes[axis].feature.is_ordered else -1
        for node in coverage.carving.cells_meeting(gap | {axis: wider}):
            if node in coverage.rule_at:
                return coverage.ruleset.rules[coverage.rule_at[node]]
    return coverage.ruleset.rules[max(0, coverage.ruleset.n_ordered - 1)]


def require_sound(coverage: Coverage) -> None:
    for finding in chain(overlaps(coverage), gaps(coverage)):
        place = coverage.ruleset.place(Source(finding.line, finding.column))
        lines = [
            f"{place}: {finding.kind}: {finding.message}",
            f"for example: {spell_row(finding.row or {})}",
            finding.fix and f"this rule would fill the gap: {finding.fix}",
            "`treerules check` lists every such problem",
        ]
        raise RuleFileError("\n  ".join(filter(None, lines)))
