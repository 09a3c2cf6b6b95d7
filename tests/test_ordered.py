"""Ordered rules: the file, the conversions, and what only they can get wrong."""

import itertools
import json
import random
import sqlite3
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import reference
from support.artefacts import ALL_ENGINES, engine_url, table_of
from support.random_rules import both_forms, either_ruleset, model_of, ordered_ruleset

import treerules as tr
from treerules.model.algebra import witnesses

MIXED = (Path(__file__).parent / "formats" / "2-ordered.rules").read_text()
HEADER = "treerules 2\ntarget y: 0, 1\nfeature x: number, missing as 0\nfeature z: number\n"


def test_an_exception_is_one_line_in_every_form(churn_text):
    exception = (
        'feature vip: boolean\nin order:\nrule vip: if vip = true then "no"\nin any order:\n'
    )
    text = churn_text.replace("treerules 1", "treerules 2").replace("# Comm", exception + "# Comm")
    model, row = tr.parse(text), {"tenure": 1, "income": 0, "plan": "basic"}
    assert model.check().ok
    assert model.apply([row | {"vip": v} for v in (True, False, None)]).tolist() == [
        *("vip", "new_basic", "new_basic")
    ]
    assert model.to_sql(output="rule").count("'vip'") == model.to_python().count('n ("vip",') == 1
    assert model.to_frame()["order"].tolist()[0] == 1
    assert [r["ordered"] for r in json.loads(model.to_json())["rules"]] == [True, *[False] * 3]
    assert model.tree_text().startswith('1. vip = true: "no"\nelse\n|   ')
    assert "tried in that order" in model.report()
    changes = tr.parse(churn_text).diff(model).changes
    assert [(c.old_rule, c.new_rule) for c in changes] == [
        ("new_basic", "vip"),
        ("stretched", "vip"),
    ]


def test_the_fingerprint_and_the_counts_depend_on_the_order():
    lines = MIXED.replace("policy", "# policy").splitlines(keepends=True)

    def swapped(name):
        at = next(at for at, line in enumerate(lines) if line.startswith(f"rule {name}"))
        return "".join([*lines[:at], lines[at + 1], lines[at], *lines[at + 2 :]])

    model = tr.parse("".join(lines))
    assert tr.parse(swapped("dear")).fingerprint == model.fingerprint
    assert tr.parse(swapped("own_staff")).fingerprint != model.fingerprint
    rows = [{"staff": True, "arrears": 1, "rate": 1, "status": "good"}]
    lines = model.recount(rows).to_text().splitlines(keepends=True)
    assert tr.parse(swapped("own_staff")).check().has_stale_counts
    assert not tr.parse(swapped("dear")).check().has_stale_counts


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("rule a: if x > 1 then 1\nin order:\nrule b: always 0", ":6:1: ordered rules come before"),
        ("in any order:\nin order:\nrule b: always 0", ":6:1: ordered rules come before"),
        ("in order:\notherwise: 0\nrule a: if x > 1 then 1", ":7:1: .*before 'otherwise'"),
        ("in order:\nrule a: always 1\nin order:", ":7:1: .*already stands on line 5"),
        ("in order:", ":5:1: there are no rules"),
        ("in ordr:", "did you mean 'order'"),
    ],
)
def test_a_misplaced_heading_is_explained(body, message):
    with pytest.raises(tr.RuleFileError, match=message):
        tr.parse(HEADER + body)


def test_headings_need_format_2_and_empty_ones_leave_only_their_comments():
    with pytest.raises(tr.RuleFileError, match="needs format 2"):
        tr.parse(MIXED.replace("treerules 2", "treerules 1"))
    text = tr.parse(f"{HEADER}in order: # a\n# b\nin any order:\nrule r: always 1").to_text()
    assert text.startswith("treerules 1") and text.endswith("\n# a\n# b\nrule r: always 1\n")


@pytest.mark.parametrize("seed", range(60))
def test_the_rules_named_as_hiding_one_do_hide_it(seed):
    ruleset = ordered_ruleset(seed, small=True)
    named, rows = {rule.name: rule for rule in ruleset.rules}, reference.every_row(ruleset)
    for finding in model_of(ruleset).check().findings:
        hidden, *hiding = map(named.get, finding.rules or [None])
        if finding.kind == "never_fires" and hiding and not hidden.is_otherwise:
            own = [row for row in rows if reference.meets(hidden.conditions, ruleset, row)]
            taking = [
                {r.name for r in hiding if reference.meets(r.conditions, ruleset, row)}
                for row in own
            ]
            assert all(taking) and all({rule.name} in taking for rule in hiding)


def test_a_rule_hidden_by_two_together_names_both():
    body = "rule low: if x < 5 then 1 rule odd: if z > 9 then 0 rule high: if x >= 3 then 1"
    result = tr.parse(f"{HEADER}in order: {body}\nrule dead: if z < 2 then 0").check()
    assert [finding.rules for finding in result.findings] == [("dead", "low", "high")]
    assert ":6:1: warning: never fires: rule dead can never fire, because rules low, high" in str(
        result
    )


@pytest.mark.parametrize("seed", range(1000, 1050))
def test_diff_groups_exactly_by_old_rule_and_new_rule(seed):
    old = either_ruleset(seed, small=True)
    new = either_ruleset(
        seed + 7 if seed % 3 else seed - 999, small=True, features_seed=seed - 1000
    )
    rows = reference.every_row(old, new)
    fired = [(reference.the_rule(old, row), reference.the_rule(new, row)) for row in rows]
    changes = model_of(old).diff(model_of(new)).changes
    assert sorted((c.old_rule, c.new_rule) for c in changes) == sorted(
        {(a.name, b.name) for a, b in fired if a.outcome != b.outcome}
    )
    header = model_of(old).to_text().partition("in order:")[0]
    for change in (change for change in changes if change.conditions != "always"):
        first = model_of(old).to_text().partition(" then ")[2].split("\n")[0]
        probe = tr.parse(f"{header}rule p: if {change.conditions} then {first}").ruleset
        for row, (a, b) in zip(rows, fired, strict=True):
            is_inside = reference.meets(probe.rules[0].conditions, probe, row)
            is_moved = (a.name, b.name) == (change.old_rule, change.new_rule)
            assert is_inside == is_moved or (is_inside and not change.is_exact)


@pytest.mark.parametrize("seed", both_forms(50))
def test_changing_form_changes_no_decision_and_falsifies_no_count(seed):
    ruleset = either_ruleset(seed, small=True)
    rows, target = reference.every_row(ruleset), ruleset.target
    before = [reference.the_rule(ruleset, row) for row in rows]
    if seed % 2 and target.labels:
        # Each telling row is counted once, for the label that it gets.
        counts = [
            (r, tuple(float(before.count(r) * (k == r.outcome)) for k in target.labels))
            for r in ruleset.rules
        ]
        ruleset = replace(ruleset, rules=tuple(replace(r, counts=own) for r, own in counts))
        before = [reference.the_rule(ruleset, row) for row in rows]
    for keep, form in itertools.product(("scores", "labels"), ("list", "exclusive", None)):
        model = tr.parse(model_of(ruleset).simplify(keep, form=form).to_text())
        rules, after = model.ruleset.rules, [reference.the_rule(model.ruleset, row) for row in rows]
        assert [rule.outcome for rule in after] == [rule.outcome for rule in before]
        assert not model.check().has_errors
        if keep == "scores":
            assert [reference.scores(r, target) for r in after] == [
                reference.scores(r, target) for r in before
            ]
        if form is not None:
            assert [rule.is_ordered for rule in rules[:-1]] == [form == "list"] * (len(rules) - 1)
        if seed % 2 and target.labels:
            assert all(sum(rule.counts) == after.count(rule) for rule in rules if rule.counts)


def test_simplifying_a_list_drops_what_the_order_makes_needless():
    body = (
        "in order:\nrule a: if x <= 1 then 1\nrule b: if 1 < x <= 2 then 0\n"
        "rule dead: if x < 0 then 0\n"
        "rule c: if x > 2 and z > 5 then 1\nrule same: if z < 0 then 0\notherwise: 0\n"
    )
    assert tr.parse(HEADER + body).simplify().to_text().partition("in order:\n")[2] == (
        "rule a: if x <= 1 then 1\nrule b: if x <= 2 then 0\n"
        "rule c: if z > 5 then 1\notherwise: 0\n"
    )


@pytest.mark.parametrize("engine", ALL_ENGINES)
def test_an_ensembles_members_may_be_ordered(engine):
    members = [ordered_ruleset(seed, labels=(), features_seed=3) for seed in (4, 5, 6)]
    texts = [model_of(member).to_text().partition("in order:") for member in members]
    body = "".join(f"member m{at}:\nin order:{text[2]}" for at, text in enumerate(texts))
    model = tr.parse(f"{texts[0][0]}ensemble: sum\n{body}")
    assert tr.parse(model.to_text()).content == model.content
    rows = reference.probe_rows(members[0], random.Random(0), 5)
    fired = [[reference.the_rule(member, row).outcome for member in members] for row in rows]
    said = model.predict(table_of(model.features, rows), strict=False)
    assert said.tolist() == [a + b + c for a, b, c in fired]
    assert model.verify(["python", engine_url(engine)]).ok


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (" > 0 ", " >= 0 "),
        (" > 0 ", " > 1 "),
        ("<= 18", "< 18"),
        ("<> 0", "= 0"),
        ('OR "rate" IS NULL', ""),
    ],
)
def test_verify_finds_a_slip_behind_earlier_rules(tmp_path, right, wrong):
    model = tr.parse(MIXED)
    sql = model.to_sql(style="review")
    assert right in sql
    (tmp_path / "m.sql").write_text(sql.replace(right, wrong))
    assert not model.verify(against=tmp_path / "m.sql").ok


@pytest.mark.parametrize("seed", range(20))
def test_a_picture_names_each_ordered_rule(seed):
    model = model_of(ruleset := ordered_ruleset(seed))
    texts = [node.text or "" for node in ElementTree.fromstring(model.to_svg()).iter()]
    for at in range(ruleset.n_ordered):
        assert any(text.startswith(f"{at + 1}. ") for text in texts)
    assert model.tree_dict().keys() == {"first match"}


def test_dead_branches_of_sql_are_findings_and_dead_alternatives_are_not():
    model = tr.from_sql(
        "CASE WHEN a > 1 THEN 'x' WHEN a > 5 THEN 'y' WHEN a > 2 OR b > 1 THEN 'y' "
        "WHEN b BETWEEN 1 AND 0 THEN 'z' WHEN c = NULL THEN 'z' WHEN c < 0 OR b < 0 THEN 'x' "
        "ELSE 'z' END"
    )
    assert [rule.name for rule in model.ruleset.rules] == [
        *("r1", "r2", "r3", "r4", "r5", "r6", "r6_2", "r7")
    ]
    findings = model.check().findings
    assert sorted(finding.rules for finding in findings) == [("r2", "r1"), ("r4",), ("r5",)]
    assert all(f"no value of {name} " in str(model.check()) for name in "bc")


def random_case(rng, n_branches):
    def test(column):
        return f"c{column} {rng.choice(['<', '>', '<=', '>='])} {rng.randint(10, 90)}"

    tests = (" AND ".join(map(test, rng.sample(range(20), 3))) for _ in range(n_branches))
    return f"CASE {' '.join(f'WHEN {own} THEN {rng.randint(0, 4)}' for own in tests)} ELSE 9 END"


def test_a_long_entangled_case_keeps_its_branches_and_its_meaning():
    rng = random.Random(0)
    model = tr.from_sql(sql := random_case(rng, 200))
    assert model.n_rules == 201
    assert [(f.kind, f.rules[0]) for f in model.check().findings] == [("never_fires", "r177")]
    rows = [[rng.choice([None, *range(100)]) for _ in range(20)] for _ in range(300)]
    query = f"SELECT {sql} FROM (SELECT {', '.join(f'? c{at}' for at in range(20))})"
    connection = sqlite3.connect(":memory:")
    said = [connection.execute(query, row).fetchone()[0] for row in rows]
    connection.close()
    table = [{f"c{at}": value for at, value in enumerate(row)} for row in rows]
    assert model.predict(table).tolist() == said
    assert model.explain(table[0]).outcome == said[0]
    edited = tr.parse(model.to_text().replace(": 9\n", ": 0\n"))
    assert [(c.old_rule, c.new_rule) for c in model.diff(edited).changes] == [("r201", "r201")]


@pytest.mark.parametrize("test", ["k = 'v{}'", "x = {}", "x <= {}"])
@pytest.mark.slow
def test_a_long_lookup_or_ladder_works(test):
    arms = " ".join(f"WHEN {test.format(at)} THEN {at % 7}" for at in range(1500))
    model = tr.from_sql(f"CASE {arms} ELSE 9 END")
    keys = [0, 700, 1499, 1500]
    table = {"k": [f"v{key}" for key in keys], "x": keys}
    assert model.predict(table).tolist() == [0, 0, 1, 9] and model.check().ok
    edited = tr.from_sql(f"CASE {arms.replace('THEN 3', 'THEN 4', 1)} ELSE 9 END")
    assert [(c.old_rule, c.is_exact) for c in model.diff(edited).changes] == [("r4", True)]
    assert len(model.to_svg()) < 200_000


def test_a_search_that_gives_up_says_undecided(monkeypatch):
    holes, pigeons = range(4), range(5)
    header = "treerules 2 target y: 0, 1 " + "".join(
        f"feature x{p}_{h}: boolean, missing as false " for p in pigeons for h in holes
    )
    bodies = [" and ".join(f"x{p}_{h} = false" for h in holes) for p in pigeons]
    pairs = list(itertools.combinations(pigeons, 2))
    bodies += [f"x{p}_{h} = true and x{q}_{h} = true" for h in holes for p, q in pairs]
    text = f"{header}in order: " + "".join(
        f"rule r{at}: if {b} then 1 " for at, b in enumerate(bodies)
    )
    closed, constant = f"{text} otherwise: 0", tr.parse(f"{header}rule r: always 1")
    assert tr.parse(text).check().ok and tr.parse(closed).diff(constant).equivalent is True
    monkeypatch.setattr(witnesses, "FEW_STEPS", 10)
    monkeypatch.setattr(witnesses, "STEPS_FOR_ONE", 10)
    assert {f.kind for f in tr.parse(closed).check().findings} == {"undecided"}
    assert tr.parse(text).check().has_errors
    result = tr.parse(closed).diff(constant)
    assert result.equivalent is None and str(result).startswith("Undecided")
    with pytest.raises(tr.LimitError, match="undecided"):
        tr.parse(text).to_sql()


CODED = "treerules 2\ntarget y: 0, 1\nfeature x: number, missing if {0}\n"


def test_no_row_has_a_value_that_means_missing():
    body = "in order:\nrule a: if x < 0 then 1\nrule b: if x <= 0 then 0\notherwise: 1\n"
    model = tr.parse(f"{CODED}policy p: if x <= 5 then 1\n{body}")
    result = model.check()
    assert [f.rules for f in result.findings] == [("b", "a")] and result.policies_proved == ("p",)
    assert model.diff(tr.parse(f"{CODED}rule r: always 1")).equivalent
    assert model.explain({"x": 5}).change is None and model.verify().ok
    around = tr.parse(f"{CODED}rule a: if (x < 0 or missing) then 1 rule b: if x > 0 then 0")
    assert around.check().ok and around.verify().ok
    assert around.predict({"x": [-1, 0, 1]}).tolist() == [1, 1, 0]


@pytest.mark.parametrize("test", ["x <= 0", "x >= 0", "-1 < x <= 0", "x is not missing"])
def test_an_example_is_never_a_value_that_means_missing(test):
    model = tr.parse(f"{CODED}rule a: if {test} then 1 otherwise: 0")
    (change,) = model.diff(tr.parse(f"{CODED}rule r: always 0")).changes
    rows = [change.row] + [
        found.change.values
        for found in model.explain_all({"x": [-5, 5, None]})
        if found.outcome == 0
    ]
    assert set(model.predict(rows).tolist()) == {1}


def test_dividing_rules_keeps_stale_scores_marked_and_comments_in_place():
    body = "in order:\nrule a: if x > 5 and z > 5 then 1\n# The rest.\nin any order:\n"
    model = tr.parse(f"{HEADER}{body}rule b: if z > -5 then 0\notherwise: 1")
    text = model.recount({"x": [9, 0, 0], "z": [9, 0, -9], "y": [1, 0, 1]}).to_text()
    for edit, is_stale in (("x > 5", False), ("x > 50", True)):
        divided = tr.parse(text.replace("x > 5", edit)).simplify(form="exclusive").to_text()
        assert tr.parse(divided).check().has_stale_counts == is_stale
        assert "# The rest.\nrule b" in divided


def test_a_dead_branch_keeps_its_words_or_is_left_out_with_a_notice():
    text = tr.from_sql("CASE WHEN x > 1 AND x < 0 THEN 1 ELSE 0 END").to_text()
    assert "rule r1: if 1 < x < 0 then 1" in text
    for first, at in (("x > 1 THEN NULL WHEN x > 2 THEN 'b'", 2), ("1 = 0 THEN 'b'", 1)):
        with pytest.warns(tr.Notice, match=f"branch {at}, which gives 'b', can never fire"):
            model = tr.from_sql(f"CASE WHEN {first} WHEN x < 0 THEN 'c' ELSE 'd' END")
        assert {rule.outcome for rule in model.ruleset.rules} == {"c", "d"}
    with pytest.raises(tr.TreerulesError, match="NULL on every row"):
        tr.from_sql("CASE WHEN FALSE THEN 'p' END")
