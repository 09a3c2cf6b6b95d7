"""Learning from a sample, and counting every row."""

import numpy as np
import pandas as pd
import pytest

import treerules as tr
from treerules.api import sampled
from treerules.data import in_place

QUICK = {"cross_validate": False, "max_rules": 8}


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """With the limits a hundredth of what they are."""
    for module, names in (
        (in_place, ("MAX_ROWS", "MAX_TEXT_BYTES")),
        (sampled, ("SAMPLE_CELLS", "FEW_ROWS", "MANY_ROWS")),
    ):
        for name in names:
            monkeypatch.setattr(module, name, getattr(module, name) // 100)
    monkeypatch.setattr(in_place, "MAX_CELLS", 0)

    def save(frame):
        frame.to_parquet(tmp_path / "rows.parquet")
        return tmp_path / "rows.parquet"

    return save


def table(n_rows=60_000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((n_rows, 3)), columns=["a", "b", "c"])
    return frame, rng


def test_a_large_file_is_sampled_unless_all_rows_are_asked_for(saved):
    frame, rng = table()
    frame["y"] = (frame.a + rng.normal(0, 0.2, len(frame)) > 0.5).astype(int)
    with pytest.warns(tr.Notice, match=r"of 60,000 rows, drawn by duckdb.*--all-rows"):
        model = tr.learn(saved(frame), target="y", **QUICK)
    assert "of 60,000 rows" in model.summary() and "sample of the 60,000 rows" in str(model)
    assert sum(sum(rule.counts) for rule in model.ruleset.rules) == 60_000
    whole = tr.learn(saved(frame), target="y", all_rows=True, **QUICK)
    assert str(whole) == str(tr.learn(frame, target="y", **QUICK))
    assert model.evaluate(frame)["accuracy"] > whole.evaluate(frame)["accuracy"] - 0.005


@pytest.mark.parametrize("labels", [(0, 1), (False, True), ("ok", "it's"), (0.0, 1.0)])
def test_a_rare_label_at_the_end_of_the_file_is_kept_and_weighted_back(saved, labels):
    frame, rng = table()
    is_event = (frame.a > 0.99) & (frame.b > 0.8) | (rng.random(len(frame)) < 0.0005)
    frame = frame.assign(y=np.array(labels)[is_event * 1]).iloc[np.argsort(is_event, stable=True)]
    model = tr.learn(saved(frame), target="y", sample_rows=2000, **QUICK)
    assert "weighted back" in model.summary()
    assert (model.predict(frame) != frame.y).sum() < 0.6 * is_event.sum()
    assert sum(rule.counts[model.labels.index(labels[1])] for rule in model.ruleset.rules) == sum(
        is_event
    )


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_values_are_those_of_the_whole_table(saved, criterion):
    frame, rng = table()
    frame["y"] = 10 * frame.a + rng.exponential(size=len(frame))
    model = tr.learn(saved(frame), target="y", criterion=criterion, sample_rows=2000, **QUICK)
    wanted = frame.y.groupby(model.apply(frame)).agg(
        "mean" if criterion == "squared_error" else "median"
    )
    found = {rule.name: rule.outcome for rule in model.ruleset.rules}
    assert found == pytest.approx(wanted.to_dict(), rel=1e-3)


def test_actions_keep_their_shares_on_the_whole_table(saved):
    frame, rng = table()
    frame["y"] = (rng.random(len(frame)) < frame.a * frame.b / 2).astype(int)
    shares = {"decline": 0.05, "accept": None}
    model = tr.learn(saved(frame), target="y", actions=shares, **QUICK)
    assert 0.035 < np.mean(model.predict(frame) == "decline") <= 0.05


def test_a_sample_that_falls_short_is_drawn_again(saved):
    frame, _ = table()
    frame["y"] = (np.sin(40 * frame.a) * np.sin(40 * frame.b) + frame.c > 0.5).astype(int)
    model = tr.learn(saved(frame), target="y", algorithm="cart", prune="none", max_depth=9)
    assert "after a smaller sample fell short" in model.summary()


def test_a_large_text_file_is_sampled_too(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(in_place, "MAX_TEXT_BYTES", 10_000)
    frame, _ = table(25_000)
    frame["y"] = np.where(frame.a > 0.3, "yes", "no")
    frame.assign(a=frame.a.mask(frame.a < 0.05)).to_csv(
        tmp_path / "rows.csv", sep=";", decimal=",", na_rep="NA"
    )
    model = tr.learn(tmp_path / "rows.csv", target="y", **QUICK)
    assert "drawn by" in model.summary()
    assert model.evaluate(tmp_path / "rows.csv")["accuracy"] > 0.999
    assert sum(sum(rule.counts) for rule in model.ruleset.rules) == 25_000


def test_a_least_number_of_rows_is_of_the_whole_table(saved):
    frame, rng = table()
    frame["y"] = frame.a + rng.normal(0, 0.1, len(frame))
    model = tr.learn(saved(frame), target="y", min_samples_leaf=5000, sample_rows=3000, **QUICK)
    assert model.n_rules >= 5 and min(rule.counts[0] for rule in model.ruleset.rules) >= 5000


def test_weights_as_counts_take_every_row(saved):
    frame = table(21_000)[0].assign(w=2, y=lambda own: own.a > 0.5)
    options = {"target": "y", "sample_weight": "w", "weights_as": "counts", **QUICK}
    assert str(tr.learn(saved(frame), **options)) == str(tr.learn(frame, **options))
