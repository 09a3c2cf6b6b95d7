"""The actions that were asked for, and the weight of rows that each may take."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import TreerulesError, notify
from treerules.learning.options import LearnOptions
from treerules.learning.strategy.start import Start
from treerules.model.dataset import Dataset
from treerules.model.events import event_in, with_event
from treerules.model.features import Label, Target
from treerules.model.rules import Ruleset

# Of a share, the part that may stay free without a word.
UNREMARKABLE = 0.15
EXAMPLE = "actions={'decline': 0.1, 'accept': None} (--action decline=10% --action accept)"


def target_for(rows: Dataset, options: LearnOptions, start: Start | None) -> Target:
    """With its event and its actions."""
    target, shares = rows.target, options["actions"]
    if options["event"] is not None or (shares is not None and target.is_number):
        target = with_event(target, options["event"])
    if shares is None:
        if start and target.actions:
            raise TreerulesError(
                f"{start.ruleset.path} has actions, so give their shares, as in {EXAMPLE}"
            )
        return target
    _check_shares(shares, start is not None)
    event = event_in(target, rows.tally(np.zeros(len(rows), np.intp), 1)[0])
    if event is None:
        raise TreerulesError(
            f"actions need to know which of the labels {list(target.labels)[:12]} to catch; give "
            "event (--event)"
        )
    if event.is_assumed:
        notify(
            f"took the rarer label, {event.label!r}, as the event; event (--event) names another"
        )
    asked = asked_actions(target, shares)
    actions = target.actions or tuple(asked)
    if start and (asked != [own for own in actions if own in asked] or asked[-1] != actions[-1]):
        raise TreerulesError(
            f"{start.ruleset.path} declares the actions {list(actions)}, but {asked} were given; "
            "give them in the file's order, ending with its last, or change its 'actions' line"
        )
    if len(set(map(type, actions))) > 1:
        raise TreerulesError(f"the actions {list(actions)} must all be text, or all be numbers")
    for rule in start.ruleset.rules if start else ():
        if start and not rule.is_to_learn and rule.outcome not in actions:
            raise TreerulesError(
                f"{start.ruleset.place(rule.source)}: rule {rule.name!r} says {rule.outcome!r}, "
                "which is not one of the actions; declare them with 'actions', and give it one"
            )
    return replace(target, event=event.label, actions=actions)


def asked_actions(target: Target, shares: Mapping[str, float | None]) -> list[Label]:
    """The command line gives text, where the file may have numbers."""
    declared = {str(own): own for own in target.actions}
    return [declared.get(str(name), name) for name in shares]


def _check_shares(shares: Mapping[str, float | None], has_start: bool) -> None:
    if len(shares) < 2 or not all(isinstance(name, str | int) and name != "" for name in shares):
        raise TreerulesError(f"give at least two actions, each with a name, as in {EXAMPLE}")
    *limited, (last, rest) = shares.items()
    for name, share in limited:
        # An action with no share is one that only a person's own rules give.
        if not (isinstance(share, Real) and 0 < share < 1) and not (share is None and has_start):
            raise TreerulesError(
                f"the share of {name!r} is {share!r} but must be above 0 and below 1, as 0.1 or "
                f"10% is; only the last action has none, as in {EXAMPLE}"
            )
    total = sum(share or 0 for _, share in limited)
    if not 0 < total < 1:
        raise TreerulesError(f"the shares add up to {total:.0%}; they must leave rows for {last!r}")
    if rest is not None and not (isinstance(rest, Real) and abs(total + float(rest) - 1) < 1e-9):
        raise TreerulesError(
            f"the last action, {last!r}, is for all the rows that are left, so it takes no share; "
            f"add one for them, as in {EXAMPLE}"
        )


def room_for(shares: Mapping[str, float | None], total: float, taken: Sequence[float]) -> Array:
    """For each action but the last, of which a person's own rules have `taken` some."""
    wanted = np.array([share or 0.0 for share in shares.values()]) * total
    return np.asarray(np.maximum(wanted - taken, 0.0)[:-1])


def is_over(got: float, share: float) -> bool:
    """By more than the rounding of counts."""
    return got > share * (1 + 1e-6)


def shares_of(ruleset: Ruleset, options: LearnOptions) -> Iterator[tuple[Label, float, float]]:
    """Each action that was given a share, that share, and what its rules' counts come to."""
    shares, sizes = options["actions"] or {}, [sum(rule.counts or ()) for rule in ruleset.rules]
    for action, share in zip(
        asked_actions(ruleset.target, shares)[:-1], shares.values(), strict=False
    ):
        if share:
            own = (
                n for n, rule in zip(sizes, ruleset.rules, strict=True) if rule.outcome == action
            )
            yield action, share, sum(own) / sum(sizes)
