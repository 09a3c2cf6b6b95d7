import numpy as np
import pytest
from support import reference
from support.random_rules import model_of, random_ruleset

import treerules as tr

HEADER = (
    "treerules 1 target y: 0, 1 feature a: number, missing as 0 feature b: number, missing as 0\n"
)


@pytest.mark.parametrize("seed", range(40))
def test_no_decision_changes_on_any_row(seed):
    ruleset = random_ruleset(seed, small=True)
    rows = reference.every_row(ruleset)
    before = [reference.the_rule(ruleset, row) for row in rows]
    for keep, otherwise in (
        ("scores", False),
        ("labels", False),
        ("labels", True),
        ("scores", True),
    ):
        simpler = model_of(ruleset).simplify(keep, otherwise).ruleset
        after = [reference.the_rule(simpler, row) for row in rows]
        assert [rule.outcome for rule in after] == [rule.outcome for rule in before]
        assert len(simpler.rules) <= len(ruleset.rules)
        if keep == "scores":
            assert [reference.scores(r, ruleset.target) for r in after] == [
                reference.scores(r, ruleset.target) for r in before
            ]


def test_neighbours_merge_across_branches_keeping_a_name_and_comments():
    model = tr.parse(
        HEADER
        + "rule p: if a <= 1 and b <= 1 then 0 [5, 1] rule q: if a <= 1 and b > 1 then 1 [1, 5]\n"
        "# why\nrule r: if a > 1 and b <= 1 then 0 [7, 0] rule s: if a > 1 and b > 1 then 1 [2, 10]"
    )
    assert model.simplify().n_rules == 3
    assert (
        model.simplify("labels")
        .to_text()
        .endswith("# why\nrule p: if b <= 1 then 0 [12, 1]\nrule q: if b > 1 then 1 [3, 15]\n")
    )


def test_reshaping_shortens_rules_unless_it_would_falsify_counts():
    rules = ["rule p: if 1 < a <= 2 and 1 < b <= 2 then 0", "rule q: if a <= 1 and b <= 2 then 0"]
    bare, counted = (
        tr.parse(HEADER + "".join(rule + end for rule in rules) + "otherwise: 1")
        for end in (" ", " [1, 1] ")
    )
    assert (bare.simplify().n_conditions, counted.simplify().n_conditions) == (5, 6)
    assert bare.diff(bare.simplify()).equivalent


def test_a_merge_that_would_break_a_policy_is_skipped():
    rules = (
        "rule p: if a <= 1 and b <= 0 then 0 [9, 1] rule q: if a > 1 and b <= 0 then 0 [8, 2] "
        "rule r: if a <= 1 and b > 0 then 0 [60, 40] rule s: if a > 1 and b > 0 then 1 [1, 9]"
    )
    policy = "policy up: score of 1 never falls as a rises "
    free, bound = (tr.parse(HEADER + own + rules).simplify("labels") for own in ("", policy))
    assert bound.check().policies_proved == ("up",)
    assert not tr.parse(free.to_text() + policy).check().ok


@pytest.mark.parametrize("weights", [None, "whole", "fractions"])
def test_a_learned_model_is_simplified_with_true_counts(weights):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 4, (3000, 6))
    y = (X[:, 0] + X[:, 1] * X[:, 2] + rng.integers(0, 4, 3000)) > 5
    weights = {None: None, "whole": rng.integers(1, 4, 3000), "fractions": rng.uniform(1, 2, 3000)}[
        weights
    ]
    options = {"algorithm": "cart", "prune": "none", "max_depth": 10, "sample_weight": weights}
    plain, simple = tr.learn(X, y, simplify=False, **options), tr.learn(X, y, **options)
    assert simple.n_rules < plain.simplify("labels").n_rules < plain.n_rules
    assert plain.diff(simple).equivalent
    assert simple.check().ok
    recounted = simple.recount(X, y, sample_weight=weights).ruleset.rules
    assert np.array([r.counts for r in simple.ruleset.rules]) == pytest.approx(
        np.array([r.counts for r in recounted]), abs=1e-4
    )
