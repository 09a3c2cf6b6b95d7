"""Models for JavaScript and Java, each with rows and the answers that a naive evaluator gives."""

import math
import random
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.tree import DecisionTreeRegressor

import treerules as tr
from support import reference
from support.random_rules import (
    as_strategy,
    both_forms,
    either_ruleset,
    ladder,
    model_of,
    random_ruleset,
)
from treerules.model.conditions import Bound, Interval, OneOf
from treerules.model.features import Feature, Kind, Target
from treerules.model.links import Link, LinkKind
from treerules.model.rule_model import Member, RuleModel
from treerules.model.rules import Rule, Ruleset

HOSTILE = [
    *("__proto__", "constructor", "toString", "*/", "</script>", "<!--", "a\u2028b", "\\u000a"),
    *("\\u", "晴\\u0022", "😀\\", "`${x}`", "\0\0\0\0", "@param {", "a_b", "a b", "aB", "A-B"),
    *("int", "new", "null", "_", "values", "row", "labels", "Features", "NaN", "decimal", "é", "e"),
]
INEXACT, TIES = [0.1, 0.7, -0.3, 1e-9, 1e15, -1e15], [1.0, -1.0, 0.0]
# A link, its labels, the number of members, and what their rules may say.
ENSEMBLES = {
    "sum": (Link(LinkKind.SUM, (0.1,)), (), 205, INEXACT),
    "mean": (Link(LinkKind.MEAN, (0.0,)), (), 7, INEXACT),
    "votes": (Link(LinkKind.MEAN, (0.0,) * 3), (3, 1, 2), 103, ()),
    "tied votes": (Link(LinkKind.MEAN, (0.0,) * 2), ("b", "a"), 2, ()),
    "exp": (Link(LinkKind.EXP, (0.5,)), (), 3, [0.3, -1.0, 800.0, -800.0]),
    "logistic": (Link(LinkKind.LOGISTIC, (0.0,)), (False, True), 3, [*TIES, 900.0]),
    "ties": (Link(LinkKind.LOGISTIC, (0.0,), second_wins_ties=True), ("n", "y"), 2, TIES),
    "softmax": (Link(LinkKind.SOFTMAX, (0.0, 1.0, 0.0)), ("a", "__proto__", "c"), 7, TIES),
}


class Case(NamedTuple):
    model: tr.Model
    rows: list
    expected: list


def ruleset_case(ruleset, rows):
    expected = []
    for row in rows:
        rule = reference.the_rule(ruleset, row)
        reason = [rule.because] if ruleset.has_reasons else []
        expected.append([rule.outcome, rule.name, *reason, *reference.scores(rule, ruleset.target)])
    return Case(model_of(ruleset), rows, expected)


def probed(ruleset, seed, per_rule=8):
    return ruleset_case(ruleset, reference.probe_rows(ruleset, random.Random(seed), per_rule))


def ensemble_answer(content, row):
    link, labels, totals = content.link, content.target.labels, []
    fired = [reference.the_rule(member.ruleset, row) for member in content.members]
    for at, total in enumerate(link.base):
        if link.kind is LinkKind.MEAN and labels:
            terms = [reference.scores(rule, content.target)[at] for rule in fired]
        else:
            pairs = zip(fired, content.members, strict=True)
            terms = [r.outcome for r, m in pairs if m.label is None or m.label == labels[at]]
        for start in range(0, len(terms), 100):
            subtotal = 0.0
            for term in terms[start : start + 100]:
                subtotal += term
            total += subtotal
        totals.append(total / len(fired) if link.kind is LinkKind.MEAN else total)
    if link.kind is LinkKind.EXP:
        return [pytest.approx(math.exp(min(max(totals[0], -700), 700)), rel=1e-12, abs=0)]
    if not labels:
        return totals
    if link.kind is LinkKind.MEAN:
        return [labels[totals.index(max(totals))], *totals]
    totals = [0.0, *totals] if link.kind is LinkKind.LOGISTIC else totals
    best = 1 if link.second_wins_ties and totals[1] == 0 else totals.index(max(totals))
    odds = [math.exp(total - max(totals)) for total in totals]
    return [labels[best], *(pytest.approx(own / sum(odds), abs=1e-12) for own in odds)]


def ensemble_case(target, link, rulesets, rows):
    members = tuple(
        Member(own, f"m{at}", label=target.labels[at % len(target.labels)])
        if link.kind is LinkKind.SOFTMAX
        else Member(own, f"m{at}")
        for at, own in enumerate(rulesets)
    )
    header = replace(RuleModel.of(rulesets[0]).header, target=target)
    content = RuleModel(header, members, link)
    return Case(tr.Model(content), rows, [ensemble_answer(content, row) for row in rows])


@cache
def random_ensemble(name):
    seed, (link, labels, n_members, outcomes) = list(ENSEMBLES).index(name), ENSEMBLES[name]
    rng, rulesets = random.Random(seed), []
    target = Target("y", labels)
    own_target = link.kind.member_target(target)
    for at in range(n_members):
        ruleset = either_ruleset(
            at + 1000 * (at % 2), small=True, labels=own_target.labels, features_seed=seed
        )
        rules = ruleset.rules
        if not own_target.labels:
            rules = tuple(replace(rule, outcome=rng.choice(outcomes)) for rule in rules)
        rulesets.append(replace(ruleset, target=own_target, rules=rules))
    rows = [row for own in rulesets[:3] for row in reference.probe_rows(own, rng, 3)]
    return ensemble_case(target, link, rulesets, rows)


def with_hostile_text():
    rules = (
        Rule(text, (OneOf(text, frozenset(HOSTILE[at : at + at % 6 + 1])),), text, because=text)
        for at, text in enumerate(HOSTILE)
    )
    features = tuple(Feature(text, Kind.CATEGORY, tuple(HOSTILE)) for text in HOSTILE)
    rules = (*(replace(r, is_ordered=True) for r in rules), Rule("z", (), "_", is_otherwise=True))
    rows = [dict.fromkeys(HOSTILE) | {name: text} for name in HOSTILE for text in HOSTILE]
    return ruleset_case(Ruleset(Target("*/ \\u", tuple(HOSTILE)), features, rules), rows)


def with_codes():
    model = tr.parse("""treerules 2 target y: 9223372036854775807, -9223372036854775808
        feature n: number, missing if {-999, 0, "unknown"}
        feature k: category {"a"}, missing if {"?", "-", "n/a", "none"}
        feature i: category {1, 9007199254740993}, missing if {-1, -9223372036854775808}
        feature d: date, missing if {date "1900-01-01"}
        feature t: timestamp utc, missing if {timestamp "1970-01-01 00:00:00Z"}
        in order:
        rule n: if n is not missing then 9223372036854775807
        rule k: if k is not missing then 9223372036854775807
        rule i: if i is not missing then 9223372036854775807
        rule d: if d is not missing then 9223372036854775807
        rule t: if t is not missing then 9223372036854775807
        otherwise none: -9223372036854775808""")
    codes_then_a_value = {
        "n": [-999.0, -0.0, 5e-324],
        "k": ["?", "none", ""],
        "i": [-1, -(2**63), 1 - 2**63],
        "d": [date(1900, 1, 1), date(1, 1, 1)],
        "t": [datetime(1970, 1, 1, 0, 0, 0, microsecond, UTC) for microsecond in (0, 1)],
    }
    rows, expected = [], []
    for name, values in codes_then_a_value.items():
        rows += [dict.fromkeys(codes_then_a_value) | {name: value} for value in values]
        expected += [[-(2**63), "none", 0, 1]] * (len(values) - 1) + [[2**63 - 1, name, 1, 0]]
    return Case(model, rows, expected)


def only_ordered():
    """Its last rule has conditions, and nothing follows."""
    text = """treerules 2 target y: false, true feature x: number, missing as 0 in order:
        rule a: if x > 1 then true rule b: if x < 5 then false"""
    return probed(tr.parse(text).ruleset, 0)


@cache
def small_cases():
    cases = {f"ruleset {seed}": probed(either_ruleset(seed), seed) for seed in both_forms(40)}
    for seed in both_forms(6):
        strategy = as_strategy(either_ruleset(seed, labels=("decline", "refer", "accept")), seed)
        cases[f"strategy {seed}"] = probed(strategy, seed, 5)
    for seed in range(6):
        cases[f"names {seed}"] = probed(random_ruleset(seed, names=HOSTILE), seed, 2)
    cases |= {name: random_ensemble(name) for name in ENSEMBLES}
    constant = tr.parse("treerules 1 target y: number rule only: always 1.5")
    return cases | {
        "hostile": with_hostile_text(),
        "codes": with_codes(),
        "long members": long_members(1000),
        "only ordered": only_ordered(),
        "no features": Case(constant, [{}], [[1.5, "only"]]),
    }


def numbers(count):
    return tuple(Feature(f"x{at}", Kind.NUMBER) for at in range(count))


def above(feature, threshold):
    return Interval(feature.name, low=Bound(float(threshold), False))


def long_members(n_rules):
    """A long list between short ones, one of them constant, whose order changes the rounding."""
    (x,), y = numbers(1), Target("y")

    def steps(count, outcome):
        rules = (
            Rule(f"r{at}", (above(x, at),), outcome * at, is_ordered=True)
            for at in range(count, 0, -1)
        )
        return Ruleset(y, (x,), (*rules, Rule("z", (), outcome / 2, is_otherwise=True)))

    members = [steps(2, 1e15), steps(n_rules, 0.7), steps(2, -1e15), steps(0, 0.1)]
    rows = [{"x0": value} for value in (None, 1.0, 1.5, 100.0, 100.5, 1e9)]
    return ensemble_case(y, Link(LinkKind.SUM, (0.1,)), members, rows)


def imported(fitted, X):
    model = tr.from_model(fitted)
    rows = [{f"x{at}": value for at, value in enumerate(row)} for row in X.tolist()]
    return model, rows


@cache
def large_cases():
    rng = np.random.default_rng(0)
    X, y = rng.random((10_000, 5)).astype(np.float32), rng.normal(size=10_000)
    cases = {}

    tree = DecisionTreeRegressor(splitter="random", random_state=0).fit(X, y)
    model, rows = imported(tree, X)
    assert model.n_rules == 10_000
    pairs = zip(tree.predict(X).tolist(), model.apply(rows).tolist(), strict=True)
    cases["10,000 leaves"] = Case(model, rows, list(map(list, pairs)))

    booster = GradientBoostingRegressor(
        n_estimators=1000, max_leaf_nodes=31, max_depth=None, max_features=1, random_state=0
    ).fit(X[:300], y[:300])
    model, rows = imported(booster, X[:50])
    expected = [[pytest.approx(own, abs=1e-12)] for own in booster.predict(X[:50])]
    cases["1,000 trees"] = Case(model, rows, expected)

    towns = tuple(f"town, {at};~晴" for at in range(10_000))
    town, last = Feature("town", Kind.CATEGORY, towns), Rule("z", (), -1.0, is_otherwise=True)
    lookup = (
        Rule(f"r{at}", (OneOf("town", frozenset([own])),), float(at), is_ordered=True)
        for at, own in enumerate(towns)
    )
    model = model_of(Ruleset(Target("y"), (town,), (*lookup, last)))
    expected = [*([at, f"r{at}"] for at in range(0, 10_000, 9)), [-1, "z"]]
    cases["10,000 rules"] = Case(model, [{"town": own} for own in (*towns[::9], "x")], expected)

    shop, long = (
        Feature("shop", Kind.CATEGORY, tuple(range(2**53 - 3000, 2**53 + 3000))),
        "晴" * 70_000,
    )
    note = Feature("note", Kind.CATEGORY, (long, "short"))
    rules = (
        Rule("town", (OneOf("town", frozenset(towns[::2])),), 1.0, is_ordered=True),
        Rule("shop", (OneOf("shop", frozenset(shop.categories[::2])),), 2.0, is_ordered=True),
        Rule("note", (OneOf("note", frozenset([long])),), 3.0, is_ordered=True, because=long),
    )
    some = {"town": [*towns[-4:], None], "shop": [*shop.categories[2998:3003], None]}
    rows = [
        {"town": a, "shop": b, "note": long[: len(long) - (b is None)]}
        for a in some["town"]
        for b in some["shop"]
    ]
    cases["long sets"] = ruleset_case(
        Ruleset(Target("y"), (town, shop, note), (*rules, last)), rows
    )

    rows = [{f"x{at}": float(at == first) for at in range(500)} for first in (0, 1, 250, 499, 500)]
    cases["500 deep"] = ruleset_case(ladder(501), rows)

    wide = numbers(1500)
    every = Rule("every", tuple(above(own, 0) for own in wide), 1.0, is_ordered=True)
    ones = {own.name: 1.0 for own in wide}
    rows = [ones, *(ones | {f"x{at}": None} for at in (0, 700, 1499))]
    cases["1,500 features"] = ruleset_case(Ruleset(Target("y"), wide, (every, last)), rows)

    (x,), many = numbers(1), Target("y", tuple(range(1000)))
    rows = [{"x0": float(at)} for at in (0, 1, 2)]
    votes = Ruleset(many, (x,), (Rule("a", (above(x, 1),), 999), replace(last, outcome=5)))
    cases["1,000 labels"] = ruleset_case(votes, rows)
    link = Link(LinkKind.MEAN, (0.0,) * 1000)
    cases["1,000 labels, votes"] = ensemble_case(many, link, [votes, votes], rows)
    stumps = [
        Ruleset(Target("y"), (x,), (Rule("a", (above(x, at % 2),), at / 1000), last))
        for at in range(1000)
    ]
    link = Link(LinkKind.SOFTMAX, (0.0,) * 1000)
    cases["1,000 labels, softmax"] = ensemble_case(many, link, stumps, rows)
    return cases
