"""Splits against a brute-force search, and against scikit-learn."""

import itertools
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treerules as tr
from treerules.learning.grow import grower
from treerules.learning.grow.dividing import MIN_ROWS_FOR_BITS
from treerules.learning.grow.thresholds import short_thresholds

FULL = {"algorithm": "cart", "prune": "none", "simplify": False}
TASKS = [
    ("gini", 2),
    ("gini", 4),
    ("entropy", 2),
    ("entropy", 4),
    ("squared_error", 0),
    ("absolute_error", 0),
]


def impurity(criterion, y, weights):
    if criterion == "squared_error":
        return (weights * (y - np.average(y, weights=weights)) ** 2).sum()
    if criterion == "absolute_error":
        return min((weights * np.abs(y - centre)).sum() for centre in y)
    shares = np.array([weights[y == label].sum() for label in np.unique(y)]) / weights.sum()
    return weights.sum() * (
        1 - shares @ shares if criterion == "gini" else -shares @ np.log2(shares)
    )


def every_split(column, one_vs_rest):
    if column.dtype.kind == "f":
        for cut in np.unique(column[~np.isnan(column)]):
            yield column <= cut
            yield ~(column > cut)
        return
    values = list(dict.fromkeys(column))
    for size in (1,) if one_vs_rest else range(1, len(values)):
        for subset in itertools.combinations(values, size):
            yield np.array([value in subset for value in column])


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize("seed", range(12))
def test_the_split_is_the_best_of_all(criterion, n_classes, seed):
    rng, n = np.random.default_rng(seed), 45
    columns = {
        "fine": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
        "coarse": rng.integers(0, 4, n).astype(float),
        "kind": rng.choice(np.array(["a", "b", "c", "d", "e", None], object), n),
    }
    y = rng.integers(0, n_classes, n) if n_classes else rng.normal(size=n).round(1)
    weights = rng.uniform(0.1, 3, n) if seed % 2 else np.ones(n)
    min_leaf, one_vs_rest = (1, 1, 9)[seed % 3], seed % 4 == 3
    for names in (*([name] for name in columns), list(columns)):
        best = min(
            (
                sum(impurity(criterion, y[side], weights[side]) for side in (left, ~left))
                for name in names
                for left in every_split(columns[name], one_vs_rest)
                if min(left.sum(), (~left).sum()) >= min_leaf
            ),
            default=impurity(criterion, y, weights),
        )
        table = {name: columns[name] for name in names}
        fired = tr.learn(
            table,
            y,
            **FULL,
            criterion=criterion,
            max_depth=1,
            min_samples_leaf=min_leaf,
            sample_weight=weights if seed % 2 else None,
            category_splits="one_vs_rest" if one_vs_rest else "subsets",
        ).apply(table)
        found = sum(
            impurity(criterion, y[fired == rule], weights[fired == rule]) for rule in set(fired)
        )
        assert found == pytest.approx(best, rel=1e-9), names


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 40},
        {"min_samples_split": 0.2},
        {"max_leaf_nodes": 9},
        {"min_impurity_decrease": 0.01},
    ],
    ids=str,
)
def test_trees_equal_scikit_learns(criterion, n_classes, limit):
    if criterion == "absolute_error":
        pytest.importorskip("sklearn", "1.8", reason="its weighted medians changed in 1.8")
    rng = np.random.default_rng(1)
    X = rng.normal(size=(900, 5)).astype(np.float32)
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=900)
    y = (
        np.digitize(y, [0, -1, 1][: n_classes - 1] if n_classes == 2 else [-1, 0, 1])
        if n_classes
        else y
    )
    # Unequal weights, and leaves of some size, leave no ties.
    weights, limit = rng.uniform(0.5, 2, 900), {"min_samples_leaf": 12} | limit
    peer = (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(
        criterion=criterion, random_state=0, **limit
    )
    peer.fit(X, y, sample_weight=weights)
    model = tr.learn(X, y, **FULL, criterion=criterion, sample_weight=weights, **limit)
    assert model.tree.n_leaves == peer.get_n_leaves()
    assert model.predict(X) == pytest.approx(peer.predict(X))
    assert list(model.feature_importances.values()) == pytest.approx(peer.feature_importances_)


def mixed_table(n, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "x": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "kind": rng.choice(list("abcdefghijklmnop"), n),
            "flag": rng.random(n) < 0.5,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, n), "D"),
            "seen": pd.Timestamp("2024-01-01", tz="UTC")
            + pd.to_timedelta(rng.integers(0, 10**7, n), "s"),
        }
    )
    return table, table.x.fillna(2) + table.flag + (
        table.kind < "f"
    ) + table.day.dt.month + rng.normal(size=n)


@pytest.mark.parametrize("options", [{}, FULL, {"algorithm": "c45"}], ids=str)
def test_the_bytes_do_not_depend_on_threads_or_on_the_order_of_rows(options):
    table, y = mixed_table(14_000)
    y = np.digitize(y, [3, 4])
    texts = {tr.learn(table, y, n_jobs=n_jobs, **options).to_text() for n_jobs in (1, 2, 7)}
    texts.add(tr.learn(table[::-1], y[::-1], **options).to_text())
    assert len(texts) == 1


def test_a_full_tree_reproduces_its_rows_and_its_rules_agree_with_it():
    table, y = mixed_table(3000)
    model = tr.learn(table, y, **FULL)
    assert model.predict(table).tolist() == y.tolist()
    fresh = mixed_table(3000, seed=1)[0].astype({"flag": object})
    fresh.loc[::7, ["kind", "flag", "day"]], fresh.loc[::5, "kind"] = None, "new"
    assert tr.parse(model.to_text()).predict(fresh).tolist() == model.predict(fresh).tolist()


@pytest.mark.parametrize("algorithm", ["auto", "cart", "id3", "c45"])
def test_a_count_is_that_many_copies(algorithm):
    table, y = mixed_table(400)
    y, copies = (y > 3).to_numpy(), np.random.default_rng(0).integers(0, 4, 400)
    repeated = np.repeat(np.arange(400), copies)
    weighted = tr.learn(table, y, sample_weight=copies, weights_as="counts", algorithm=algorithm)
    assert (
        weighted.ruleset == tr.learn(table.iloc[repeated], y[repeated], algorithm=algorithm).ruleset
    )


@pytest.mark.parametrize(
    ("values", "printed"),
    [
        ([0.1, 0.2], "x <= 0.15"),
        ([3.14159, 9.87654], "x <= 7"),
        ([4, 5], "x <= 4"),
        ([20180130, 20180131], "x <= 20180130"),
        ([1200, 6999], "x <= 4000"),
        ([1.0, np.nextafter(1, 2)], "x <= 1"),
        ([date(2024, 1, 1), date(2024, 1, 21)], 'x <= date "2024-01-11"'),
        (
            [datetime(2024, 1, 1, 9, 10), datetime(2024, 1, 1, 10, 40)],
            'x < timestamp "2024-01-01 10:00:00"',
        ),
        ([1.0, None], "x is not missing"),
    ],
)
def test_thresholds_are_short(values, printed):
    assert f"if {printed} then" in tr.learn({"x": values}, ["a", "b"], **FULL).to_text()


def test_a_threshold_always_divides_its_gap():
    rng = np.random.default_rng(0)
    values = np.concatenate(
        [rng.integers(-(2**63), 2**63, 4000).view(float), [-np.inf, np.inf, 0, 5e-324]]
    )
    values = np.unique(
        np.concatenate([values, np.nextafter(values[:500], 0), rng.normal(size=2000)])
    )
    values = values[~np.isnan(values)]
    cuts = short_thresholds(values[:-1], values[1:], False)
    assert ((values[:-1] <= cuts) & (cuts < values[1:])).all()
    typed = np.unique(rng.uniform(-99, 99, 3000).round(3))
    cuts, narrow = (
        short_thresholds(typed[:-1], typed[1:], False),
        typed.astype(np.float32).astype(float),
    )
    assert ((narrow[:-1] <= cuts) & (cuts < narrow[1:])).all()


def test_values_that_differ_only_in_their_last_bits_are_told_apart():
    x = np.random.default_rng(0).permutation(1e15 + np.arange(5000.0))
    model = tr.learn({"x": x}, x > 1e15 + 1234, **FULL)
    assert "x <= 1000000000001234 then false" in model.to_text()


def test_nothing_recurses_on_depth():
    x = np.arange(1500.0)
    model = tr.learn({"x": x}, x % 2 == 0, algorithm="cart", prune="none")
    assert model.tree.depth > 1400
    assert tr.parse(model.to_text()).predict({"x": x}).tolist() == (x % 2 == 0).tolist()
    assert model.to_svg().count('class="node"') == 399


def test_ordered_categories_are_cut_in_order():
    sizes, y = ["S", "M", "L", "XL"] * 9, ["a", "b", "a", "a"] * 9
    ordered = pd.DataFrame({"size": pd.Categorical(sizes, ["S", "M", "L", "XL"], ordered=True)})
    declared = tr.learn({"size": sizes}, y, **FULL, ordered={"size": ["S", "M", "L", "XL"]})
    assert declared.ruleset == tr.learn(ordered, y, **FULL).ruleset
    assert declared.tree_dict() == {
        "size": {'size in {"S", "M"}': {"size": {"S": "a", "M": "b"}}, 'size in {"L", "XL"}': "a"}
    }
    assert tr.learn({"size": sizes}, y, **FULL).n_rules == 2


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
@pytest.mark.parametrize("seed", range(6))
def test_the_best_cut_is_found_among_rows_enough_to_pass_over_some(criterion, seed):
    rng, n = np.random.default_rng(seed), 400
    X = np.where(rng.random((n, 2)) < 0.05, np.nan, rng.normal(size=(n, 2)).round(2))
    y = np.nan_to_num(X[:, 0]) * 0.1 * seed + rng.standard_t(2, n)
    y = y if criterion == "squared_error" else y > 1
    weights = rng.lognormal(size=n) if seed % 2 else np.ones(n)

    def left(side):
        return sum(impurity(criterion, y[own], weights[own]) for own in (side, ~side) if own.any())

    given = weights if seed % 2 else None
    rules = tr.learn(X, y, criterion=criterion, max_depth=1, sample_weight=given, **FULL).apply(X)
    best = min(left(side) for column in X.T for side in every_split(column, False))
    assert left(rules == rules[0]) == pytest.approx(best, rel=1e-9)


def test_a_table_long_enough_for_sides_as_bits_grows_as_in_scikit_learn():
    rng, n = np.random.default_rng(0), MIN_ROWS_FOR_BITS + 3
    X = rng.integers(0, 50, (n, 2)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + rng.normal(0, 100, n)
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1] > 20})
    theirs = DecisionTreeRegressor(max_depth=4).fit(table, y).predict(table)
    np.testing.assert_allclose(tr.learn(table, y, max_depth=4, **FULL).predict(table), theirs)


@pytest.mark.parametrize("seed", range(10))
def test_growing_best_first_gives_what_cutting_back_a_full_tree_does(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 6, (400, 4)).astype(float)
    y = (X[:, 0] + X[:, 1] + rng.integers(0, 3, 400)) % 3 + 0.5 * (seed % 2)
    texts = []
    for cells_per_call in (0, 10**9):
        monkeypatch.setattr(grower, "CELLS_PER_CALL", cells_per_call)
        monkeypatch.setattr(grower, "MIN_CELLS_FOR_THREADS", cells_per_call)
        texts.append(tr.learn(X, y, max_leaf_nodes=2 + 5 * seed, **FULL).to_text())
    assert texts[0] == texts[1]
