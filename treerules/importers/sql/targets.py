"""Works out the target from what the SQL gives, and from what the user says of it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from treerules.common.errors import notify
from treerules.data.sql.parsing import SqlError
from treerules.model.events import with_event
from treerules.model.features import Label, Target


def target_of(
    name: str | None, results: list[Any], lent: Target | None, options: Mapping[str, Any], path: str
) -> tuple[Target, dict[Any, Any]]:
    """The target, and the outcome for each of the SQL's results."""
    target, label_for = _plain_target(name, results, lent, options["observed"])
    if given := [target.decision_named(own, "actions") for own in options["actions"]]:
        if not target.actions or sorted(map(str, given)) != sorted(map(str, target.actions)):
            raise SqlError(f"actions needs observed, and each of {list(target.decisions)} once")
        target = replace(target, actions=tuple(given))
    elif options["observed"] and len(target.actions) > 2:
        notify(
            f"{path}: took {list(target.actions)} as the order of severity; --action gives another"
        )
    if options["event"] is not None:
        target = with_event(target, options["event"])
    return target, label_for


def _plain_target(
    name: str | None,
    results: list[Any],
    lent: Target | None,
    observed: Mapping[str, Sequence[Label]] | None,
) -> tuple[Target, dict[Any, Any]]:
    outcomes = (
        _observed(observed) if observed is not None else lent if lent and lent.actions else None
    )
    if outcomes is None:
        target, label_for = _said(name, results, lent)
        return replace(target, event=lent.event if lent else None), label_for
    said, label_for = _said(
        name, results, Target("", outcomes.actions) if outcomes.actions else None
    )
    if said.is_number:
        raise SqlError("its results are fractions, so they cannot be actions")
    # What ELSE gives is the action that is left for most rows, and so comes last.
    in_order = dict.fromkeys(label_for[own] for own in results if own not in (None, results[-1]))
    actions = dict.fromkeys([*outcomes.actions, *in_order, *said.labels])
    return Target(
        outcomes.name, outcomes.labels, event=outcomes.event, actions=tuple(actions)
    ), label_for


def _observed(given: Mapping[str, Sequence[Label]]) -> Target:
    name, labels = next(iter(given.items()), ("", ()))
    distinct = () if isinstance(labels, str) else tuple(dict.fromkeys(labels))
    kinds = set(map(type, distinct))
    if len(given) != 1 or len(distinct) < 2 or kinds not in ({str}, {int}, {bool}):
        raise SqlError(
            "observed must name one column with two or more labels of one type, as in "
            "{'risk': ['bad', 'good']} (--observed risk=bad,good)"
        )
    return Target(str(name), distinct)


def as_numbers(results: list[Any]) -> dict[Any, float]:
    numbers = {result: float(result) + 0.0 for result in results if result is not None}
    if not all(map(math.isfinite, numbers.values())):
        raise SqlError("a prediction must be a finite number")
    return numbers


def _said(
    name: str | None, results: list[Any], like: Target | None
) -> tuple[Target, dict[Any, Any]]:
    given = list(dict.fromkeys(result for result in results if result is not None))
    types = {type(result) for result in results if result is not None}
    name = like.name if like else name or "prediction"
    if types <= {int, float} and (like.is_number if like else float in types):
        return Target(name), as_numbers(given)
    known = like.labels if like else ()
    if known and isinstance(known[0], bool) and set(given) <= {0, 1}:
        return Target(name, known), {result: bool(result) for result in given}
    types.update(map(type, known))
    if (
        len(types) > 1
        or not types <= {str, int, bool}
        or any(isinstance(r, int) and abs(r) >= 2**63 for r in given)
    ):
        raise SqlError(
            f"the results {given[:4]} must be of one type: text, integer, boolean or number"
        )
    labels = dict.fromkeys([*known, *sorted(given)])
    return Target(name, tuple(labels)), {result: result for result in given}
