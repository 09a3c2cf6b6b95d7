"""Worked values from the textbooks."""

import numpy as np
import pytest

import treerules as tr
from treerules.learning.prune.cost_complexity import COSTS, PruningPath


def close(expected):
    return pytest.approx(expected, abs=5.1e-5)


def test_loan_gains(data):
    gains = tr.gains(data / "loan.csv", target="approved")
    assert gains.entropy == close(0.9710)
    assert [g.gain for g in gains.features.values()] == close([0.0830, 0.3237, 0.4200, 0.3630])
    assert [g.gain_ratio for g in gains.features.values()] == close(
        [0.0524, 0.3524, 0.4325, 0.2319]
    )
    assert gains["age"].gini_by_value == close({"young": 0.44, "middle": 0.48, "old": 0.44})
    assert gains["has_job"].gini_by_value["yes"] == close(0.32)
    assert gains["owns_house"].gini_by_value["yes"] == close(0.2667)
    assert gains["credit"].gini_by_value == close(
        {"excellent": 0.3636, "good": 0.4741, "fair": 0.32}
    )
    below = tr.gains(data / "loan.csv", target="approved", where='owns_house = "no"')
    assert [g.gain for g in below.features.values()] == close([0.2516, 0.9183, 0, 0.4739])


@pytest.mark.parametrize("algorithm", ["id3", "c45", "cart", "auto"])
def test_loan_tree(data, algorithm):
    model = tr.learn(data / "loan.csv", target="approved", algorithm=algorithm)
    assert model.tree_dict() == {
        "owns_house": {"no": {"has_job": {"no": "no", "yes": "yes"}}, "yes": "yes"}
    }
    assert (model.n_rules, model.tree.depth) == (3, 2)


def test_purchase(data):
    coded = {"target": "buys", "categorical": ["age", "income", "job", "credit"]}
    gains = tr.gains(data / "purchase.csv", **coded)
    assert gains.entropy == close(0.9403)
    assert [g.gain for g in gains.features.values()] == close([0.2467, 0.0292, 0.1518, 0.0481])
    model = tr.learn(data / "purchase.csv", algorithm="id3", **coded)
    assert model.tree_dict() == {
        "age": {0: {"job": {0: "N", 1: "Y"}}, 1: "Y", 2: {"credit": {0: "Y", 1: "N"}}}
    }
    rows = {"age": [0, 0, 9], "income": [0, 2, 0], "job": [1, 0, 1], "credit": [1, 1, 0]}
    # The last row has an age that no branch has seen.
    assert model.predict(rows).tolist() == ["Y", "N", "Y"]


def test_weather_and_shopping(data):
    gains = tr.gains(data / "weather.csv", target="明天天气", bins=3)
    assert [g.gain for g in gains.features.values()] == close([0.2842, 0.7213, 0.0546, 0.6992])
    assert list(tr.learn(data / "weather.csv", target="明天天气", algorithm="id3").tree_dict()) == [
        "温度"
    ]
    gains = tr.gains(data / "shopping.csv", target="逛街")
    weather = gains["当天天气"]
    assert [weather.gain, weather.split_information, weather.gain_ratio] == close(
        [0.1258, 1.5850, 0.0794]
    )
    assert [gains["日期"].gain, gains["日期"].gain_ratio] == close([0.0817, 0.0817])


@pytest.mark.parametrize("algorithm", ["id3", "c45", "cart"])
def test_bank_round_trips_through_every_target(data, algorithm):
    model = tr.learn(data / "bank.csv", target="是否贷款", algorithm=algorithm, prune="none")
    assert model.n_rules > 1
    assert tr.parse(model.to_text()).verify(table=data / "bank.csv").ok
    assert model.diff(tr.from_sql(model.to_sql(), like=model)).equivalent


def rows_with(**counts_by_value):
    pairs = [
        (v, label)
        for v, counts in counts_by_value.items()
        for label, n in enumerate(counts)
        for _ in range(n)
    ]
    return {"x": [v for v, _ in pairs]}, [label for _, label in pairs]


@pytest.mark.parametrize(
    ("left", "right", "gain", "ratio"),
    [((14, 4), (14, 12), 0.0446, 0.0457), ((8, 2), (20, 14), 0.0263, 0.0340)],
)
def test_children_are_weighted_and_the_ratio_divides_by_the_split(left, right, gain, ratio):
    found = tr.gains(*rows_with(a=left, b=right))["x"]
    assert [found.gain, found.gain_ratio] == close([gain, ratio])


def test_pessimistic_pruning():
    # Three leaves with 1, 4 and 1 errors in 18 rows; 8 as one leaf. 8.5 <= 7.5 + 2.09, so prune.
    assert (
        tr.learn(
            *rows_with(a=(4, 1), b=(5, 4), c=(1, 3)), algorithm="id3", prune="pep"
        ).tree.n_leaves
        == 1
    )
    # With no errors below, 8.5 > 1.5 + 1.17.
    table, y = rows_with(a=(5, 0), b=(5, 0), c=(0, 8))
    assert tr.learn(table, y, algorithm="id3", prune="pep").tree.n_leaves == 3


def test_cost_complexity_alpha_and_its_ties():
    table, y = rows_with(a=(4, 1), b=(5, 4), c=(1, 3))
    table = {"top": ["in"] * 18 + ["out"] * 22, "x": table["x"] + ["a", "b"] * 11}
    tree = tr.learn(table, y + [2] * 22, algorithm="id3").tree
    path = PruningPath(tree, COSTS["errors"])
    assert path.alphas[1] == pytest.approx(1 / 40)
    assert path.n_leaves(path.alphas).tolist() == [4, 2, 1]
    # Both splits save one error each, so they go in one step, from the top.
    tied = PruningPath(
        tr.learn({"x": [1, 2, 3, 4, 5]}, [0, 1, 1, 1, 0], algorithm="cart", prune="none").tree,
        COSTS["errors"],
    )
    assert tied.n_leaves(tied.alphas).tolist() == [3, 1]


def test_reduced_error_pruning_keeps_a_subtree_only_if_it_is_strictly_better():
    table, y = rows_with(a=(5, 0), b=(0, 4))

    def n_leaves(held, **options):
        return tr.learn(
            table, y, algorithm="id3", validation=rows_with(**held), **options
        ).tree.n_leaves

    for options in ({"prune": "rep"}, {"early_stopping": True}):
        assert n_leaves({"a": (2, 0), "b": (1, 2)}, **options) == 2
        assert n_leaves({"a": (2, 0), "b": (2, 2)}, **options) == 1


def test_a_number_stays_available_after_it_is_split_on():
    x = np.arange(30.0)
    y = (x > 9) & (x < 20)
    assert tr.learn({"x": x}, y, algorithm="c45").predict({"x": x}).tolist() == y.tolist()
