"""A person's rule file as the start of learning, and the table as that file reads it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from treerules.common.errors import DataError, TreerulesError
from treerules.data.encoding import Encoder, with_values_in
from treerules.data.table import Table
from treerules.model.conditions import Condition, OneOf
from treerules.model.dataset import Dataset
from treerules.model.features import Category, Feature, Kind
from treerules.model.policies import MonotonePolicy, OutcomePolicy
from treerules.model.rule_model import Header, RuleModel
from treerules.model.rules import Ruleset


@dataclass(frozen=True)
class Start:
    """The features of `ruleset` list every category in the table; `declared` are the file's own.

    Only the person's rules may test the features that are `reserved`.
    """

    ruleset: Ruleset
    declared: dict[str, Feature]
    reserved: frozenset[str]
    header: Header


def started(
    rows: Dataset,
    table: Table,
    model: RuleModel,
    reserved: Collection[str],
    orders: Mapping[str, Sequence[Category]],
) -> tuple[Dataset, Start]:
    """`rows` were read from the table without the file's features, which are added here."""
    (ruleset,) = model.rulesets
    rising = {p.feature for p in ruleset.policies if isinstance(p, MonotonePolicy)}
    present = [f for f in ruleset.features if f in ruleset.used_features or table.find(f.name)]
    # Under a monotone policy, a category has a place only if someone gave it one.
    fixed = {*reserved, *rising.difference(orders)}
    features = [f if f.name in fixed else _widened(f, table) for f in present]
    features = [_in_order(f, orders[f.name]) if f.name in orders else f for f in features]
    for feature in (own for own in features if own.name in rising):
        declared = ruleset.feature_named[feature.name].categories
        if tuple(own for own in feature.categories if own in declared) != declared:
            raise TreerulesError(
                f"{ruleset.path} has a policy on the order of {feature.name!r}, {list(declared)}, "
                "but ordered gives another; make them agree"
            )
    columns = Encoder(features).encode(table)
    kept = slice(None) if rows.table_rows is None else rows.table_rows
    named = {feature.name: feature for feature in features}
    rows = replace(
        _with_target_of(rows, ruleset),
        features=(*features, *rows.features),
        columns=(*(column[kept] for column in columns), *rows.columns),
        ranked=rows.ranked.union(name for name in (*orders, *rising) if name in named),
        left_out={
            name: why
            for name, why in rows.left_out.items()
            if name not in map(table.find, named.keys() - set(reserved))
        },
    )
    widened = with_categories_of(ruleset, ruleset.feature_named | named)
    return rows, Start(widened, ruleset.feature_named, frozenset(reserved), model.header)


def _with_target_of(rows: Dataset, ruleset: Ruleset) -> Dataset:
    target = replace(ruleset.target, name=rows.target.name)
    if target.is_number:
        return replace(rows, target=target)
    try:
        places = [target.index_of(label, "the table") for label in rows.target.labels]
    except TreerulesError:
        raise DataError(
            f"{ruleset.path} has the labels {list(target.labels)}, but the column "
            f"{target.name!r} has {list(rows.target.labels)}; list those after 'target', and "
            "anything that is to be done after 'actions'"
        ) from None
    return replace(rows, target=target, outcomes=np.array(places, np.int32)[rows.outcomes])


def _widened(feature: Feature, table: Table) -> Feature:
    """A person lists only the categories that their own rules name."""
    if not feature.keeps_other:
        return feature
    every = with_values_in(table, feature)
    own, codes = (Encoder([f], strict=f is feature).encode(table)[0] for f in (feature, every))
    found = np.unique(codes[(own == feature.other_code) & (codes < every.other_code)]).tolist()
    new = sorted(every.categories[code] for code in found)
    return replace(feature, categories=(*feature.categories, *new))


def _in_order(feature: Feature, order: Sequence[Category]) -> Feature:
    place = {str(value): at for at, value in enumerate(order)}
    if feature.kind is not Kind.CATEGORY:
        return feature
    for value in feature.categories:
        if str(value) not in place:
            raise DataError(f"column {feature.name!r}: its order leaves out {value!r}; add it")
    return replace(
        feature, categories=tuple(sorted(feature.categories, key=lambda c: place[str(c)]))
    )


def with_categories_of(ruleset: Ruleset, features: Mapping[str, Feature]) -> Ruleset:
    """The same rules, where a category that only one side lists is treated as `other` is."""

    def carried(condition: Condition) -> Condition:
        if not isinstance(condition, OneOf):
            return condition
        old, new = ruleset.feature_named[condition.feature], features[condition.feature]
        added = set(new.categories).difference(old.categories) if condition.accepts_other else ()
        return replace(
            condition, categories=condition.categories.intersection(new.categories).union(added)
        )

    rules = (replace(own, conditions=tuple(map(carried, own.conditions))) for own in ruleset.rules)
    policies = (
        replace(own, conditions=tuple(map(carried, own.conditions)))
        if isinstance(own, OutcomePolicy)
        else own
        for own in ruleset.policies
    )
    return replace(
        ruleset,
        features=tuple(features[feature.name] for feature in ruleset.features),
        rules=tuple(rules),
        policies=tuple(policies),
    )
