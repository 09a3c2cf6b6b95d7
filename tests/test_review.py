"""check, policies, diff and explain against listing every row."""

import itertools
import random
from dataclasses import replace

import pytest
from support import reference
from support.random_rules import both_forms, either_ruleset, model_of

import treerules as tr
from treerules.model.policies import MonotonePolicy, OutcomePolicy, UnusedPolicy


def small(seed, **options):
    return either_ruleset(seed, small=True, **options)


def damaged(seed):
    rng, ruleset = random.Random(seed), small(seed)
    rules = [rule for rule in ruleset.rules if rng.random() < 0.8] or list(ruleset.rules)
    strangers = small(seed + 500, features_seed=seed % 1000).rules[: seed % 3]
    strangers = [replace(r, is_ordered=False) for r in strangers if not r.is_otherwise]
    rules += [replace(r, name=f"new {r.name}") for r in strangers]
    return replace(ruleset, rules=tuple(rules))


@pytest.mark.parametrize("seed", both_forms(60))
def test_check_finds_exactly_the_overlaps_and_gaps(seed):
    ruleset = damaged(seed)
    findings, rows = model_of(ruleset).check().findings, reference.every_row(ruleset)
    fired = [[rule.name for rule in reference.firing(ruleset, row)] for row in rows]
    overlaps, gaps = ([f for f in findings if f.kind == kind] for kind in ("overlap", "gap"))
    assert {f.rules for f in overlaps} == {
        pair for names in fired for pair in itertools.combinations(names, 2)
    }
    assert bool(gaps) == ([] in fired)
    assert {f.rules[0] for f in findings if f.kind == "never_fires"} == {
        r.name for r in ruleset.rules
    } - set(itertools.chain(*fired))
    for finding in overlaps:
        assert set(finding.rules) <= {rule.name for rule in reference.firing(ruleset, finding.row)}
    assert not any(reference.firing(ruleset, finding.row) for finding in gaps)
    filled = tr.parse(
        model_of(ruleset).to_text() + "\n".join(finding.fix for finding in gaps)
    ).ruleset
    assert [len(reference.firing(filled, row)) for row in rows] == [
        len(names) or 1 for names in fired
    ]


def test_check_names_what_is_needless_or_contradictory():
    result = tr.parse(
        'treerules 1\ntarget y: "a", "b"\nfeature x: number, missing as 0\nfeature idle: date\n'
        'feature k: category {"u", "v"}, missing as "u", other as missing\n'
        'rule one: if x > 1 and x > 3 then "a" [1, 9]\nrule two: if x <= 3 and k in {"u", '
        '"v"} then "b"\n'
        'rule three: if 5 < x <= 4 then "b"\n',
        "m.rules",
    ).check()
    assert [(f.line, f.kind) for f in result.findings] == [
        (4, "unused_feature"),
        (6, "idle_condition"),
        (6, "contradiction"),
        (7, "idle_condition"),
        (8, "never_fires"),
    ]
    assert "m.rules:6:1: warning: idle condition: rule one does not need x > 1" in str(result)
    assert '    6 | rule one: if x > 1 and x > 3 then "a" [1, 9]' in str(result)


def breaks(policy, ruleset, row, other):
    """For two rows that differ only in the policy's feature."""
    first, second = (reference.the_rule(ruleset, own) for own in (row, other))
    answers = [(rule.outcome, reference.scores(rule, ruleset.target)) for rule in (first, second)]
    if isinstance(policy, UnusedPolicy):
        return answers[0] != answers[1]
    low, high = (
        reference.seen_by_rules(ruleset.feature_named[policy.feature], own[policy.feature])
        for own in (row, other)
    )
    before, after = (scores[-1] if scores else outcome for outcome, scores in answers)
    return (
        None not in (low, high)
        and low < high
        and (after < before if policy.rising else after > before)
    )


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(seed, marks=() if seed in both_forms(12) else pytest.mark.slow)
        for seed in both_forms(60)
    ],
)
def test_a_policy_is_proved_exactly_when_it_holds(seed):
    ruleset = small(seed)
    label = ruleset.target.labels[-1] if ruleset.target.labels else None
    scope = small(seed + 500, features_seed=seed % 1000).rules[0].conditions
    policies = [
        OutcomePolicy(f"o{never}", scope, ruleset.rules[0].outcome, never)
        for never in (False, True)
    ]
    policies += [UnusedPolicy(f"u{f.name}", f.name) for f in ruleset.features]
    policies += [
        MonotonePolicy(f"m{up}{f.name}", f.name, label, up)
        for f in ruleset.features
        if f.is_ordered
        for up in (False, True)
    ]
    ruleset = replace(
        ruleset, policies=tuple(p for p in policies if getattr(p, "conditions", True))
    )
    model = tr.parse(model_of(ruleset).to_text())
    assert model.ruleset == ruleset
    result, rows, values = model.check(), reference.every_row(ruleset), reference.domains(ruleset)
    for policy in model.ruleset.policies:
        found = [f for f in result.findings if f.kind == "policy" and f.line == policy.source.line]
        if isinstance(policy, OutcomePolicy):

            def is_wrong(row, policy=policy):
                is_claimed = reference.the_rule(ruleset, row).outcome == policy.outcome
                return (
                    reference.meets(policy.conditions, ruleset, row) and is_claimed == policy.never
                )

            is_broken = any(map(is_wrong, rows))
            assert all(is_wrong(finding.row) for finding in found)
        else:
            starts = [row for row in rows if row[policy.feature] is None]
            pairs = list(itertools.permutations(values[policy.feature], 2))
            is_broken = any(
                breaks(policy, ruleset, row | {policy.feature: a}, row | {policy.feature: b})
                for row in starts
                for a, b in pairs
            )
            for finding in found:
                assert [
                    name for name in finding.row if finding.row[name] != finding.other_row[name]
                ] == [policy.feature]
                assert breaks(policy, ruleset, finding.row, finding.other_row)
        assert bool(found) == is_broken == (policy.name not in result.policies_proved)


def with_other_stand_ins(ruleset):
    """Changes a stand-in, and forgets the spellings."""

    def changed(feature):
        if feature.missing_as is None:
            return replace(feature, spellings=())
        return replace(feature, missing_as=feature.categories[0] if feature.categories else 19754.0)

    return replace(ruleset, features=tuple(map(changed, ruleset.features)))


@pytest.mark.parametrize("seed", both_forms(50))
def test_diff_lists_exactly_the_rows_that_change(seed):
    old = small(seed)
    new = small(seed + 500, features_seed=seed % 1000) if seed % 3 else old
    new = with_other_stand_ins(new) if seed % 2 else new
    rows = reference.every_row(old, new)
    result = model_of(old).diff(model_of(new))
    pairs = [
        tuple(reference.the_rule(ruleset, row).outcome for ruleset in (old, new)) for row in rows
    ]
    assert {(c.old, c.new) for c in result.changes} == {
        pair for pair in pairs if pair[0] != pair[1]
    }
    assert result.equivalent == all(a == b for a, b in pairs)
    for change in result.changes:
        row = rows[0] | change.row
        assert (reference.the_rule(old, row).outcome, reference.the_rule(new, row).outcome) == (
            change.old,
            change.new,
        )
    # Rows spelled nearly as a category is would be refused as slips.
    known = [
        at
        for at, row in enumerate(rows)
        if all(
            not isinstance(v, str) or v == "never seen" or v in old.feature_named[n].categories
            for n, v in row.items()
        )
    ]
    counted = model_of(old).diff(model_of(new), [rows[at] for at in known])
    moved = [pairs[at] for at in known if pairs[at][0] != pairs[at][1]]
    assert {(m.old, m.new): m.n_rows for m in counted.moves} == {
        pair: moved.count(pair) for pair in moved
    }


def test_diff_is_blind_to_order_names_and_splitting_but_not_to_scores(churn, churn_text):
    split = churn_text.replace(
        'rule new_basic: if tenure <= 6 and plan = "basic" then "yes" [41, 212]',
        'rule b: if 2 < tenure <= 6 and plan = "basic" then "yes" [1, 9] rule a: if plan = '
        '"basic" and tenure <= 2 then "yes"',
    )
    result = churn.diff(tr.parse(split))
    assert result.equivalent
    # Largest first: `b` stores ten rows, and `a` may hold all 253 of the old rule's.
    assert [(c.conditions, c.new["yes"]) for c in result.score_changes] == [
        ('tenure <= 2 and plan = "basic"', 1),
        ('2 < tenure <= 6 and plan = "basic"', 0.9),
    ]
    moved = churn.diff(tr.parse(churn_text.replace("31000", "35000")))
    assert [(c.conditions, c.old, c.new) for c in moved.changes] == [
        ('6 < tenure <= 24 and 31000 < income <= 35000 and plan != "pro"', "no", "yes")
    ]
    assert "missing as 24; it is now number, missing as 3" in str(
        churn.diff(tr.parse(churn_text.replace("as 24", "as 3")))
    )


@pytest.mark.parametrize("seed", both_forms(30))
def test_reasons_are_minimal_and_changes_smallest(seed):
    ruleset, rng = small(seed), random.Random(seed)
    model, rows, names = (
        model_of(ruleset),
        reference.every_row(ruleset),
        list(ruleset.feature_named),
    )
    outcomes = [reference.the_rule(ruleset, row).outcome for row in rows]
    for row in rng.sample(rows, 6):
        fixed = rng.sample(names, seed % 2)
        found = model.explain(row, fixed=fixed, strict=False)
        rivals = [
            other for other, outcome in zip(rows, outcomes, strict=True) if outcome != found.outcome
        ]
        differing = [{name for name in names if other[name] is not row[name]} for other in rivals]
        assert found.rule == reference.the_rule(ruleset, row).name
        assert all(changed & set(found.reason) for changed in differing)
        for name in found.reason:
            assert not all(changed & (set(found.reason) - {name}) for changed in differing)
        fewest = min(
            (len(changed) for changed in differing if not changed & set(fixed)), default=None
        )
        assert fewest == (found.change and len(found.change.values))
        if found.change:
            assert (
                reference.the_rule(ruleset, row | found.change.values).outcome
                == found.change.outcome
                != found.outcome
            )


def test_an_explanation_reads_plainly(churn):
    found = churn.explain({"tenure": 10, "income": 20000, "plan": "plus"}, fixed=["tenure", "plan"])
    assert (found.rule, found.change.values) == ("stretched", {"income": 31001.0})
    assert churn.explain({"tenure": 30, "income": 20000, "plan": "plus"}).reason == {"tenure": 30.0}


@pytest.mark.slow
def test_a_file_built_to_blow_up_the_search_is_refused():
    # The pigeonhole principle: the rules leave no gap, but no small tree shows that.
    holes, pigeons = range(9), range(10)
    header = "".join(
        f"feature x{p}_{h}: boolean, missing as false " for p in pigeons for h in holes
    )
    bodies = [" and ".join(f"x{p}_{h} = false" for h in holes) for p in pigeons]
    bodies += [
        f"x{p}_{h} = true and x{q}_{h} = true"
        for h in holes
        for p, q in itertools.combinations(pigeons, 2)
    ]
    text = (
        "treerules 1 target y: 0, 1 "
        + header
        + "".join(f"rule r{at}: if {b} then 1 " for at, b in enumerate(bodies))
    )
    with pytest.raises(tr.LimitError, match="too entangled"):
        tr.parse(text).check()
