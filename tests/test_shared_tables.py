"""On real tables, with the results of Weka, rpart and C5.0 beside them."""

import random
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from quality import CLASSES, DATA, NUMBERS, load, measure, summarise, treerules_learner
from spoiled import junk_costs, scores, slipped
from support import reference
from support.artefacts import ALL_ENGINES, engine_url, python_answers, run_sql, table_of

import treerules as tr
from treerules.learning.grow import finishing
from treerules.model.rule_model import RuleModel

pytestmark = pytest.mark.shared
COMPLETE = [
    "car",
    "churn",
    "credit-g",
    "diabetes",
    "glass",
    "letter",
    "segment",
    "spambase",
    "tic-tac-toe",
]


@pytest.mark.parametrize("algorithm", ["auto", "cart"])
@pytest.mark.parametrize("name", CLASSES + NUMBERS)
def test_every_form_gives_the_same_decision(name, algorithm):
    table, target = load(name)
    model = tr.learn(DATA / f"{name}.csv.gz", target=target, algorithm=algorithm)
    assert model.check().ok
    tree = tr.Model(RuleModel.of(model.tree))
    unsimplified = tr.parse(tree.to_text())
    probes = reference.probe_rows(
        unsimplified.ruleset, random.Random(0), 1 + 2000 // unsimplified.n_rules
    )
    rows = table.astype(object).where(table.notna(), None).to_dict("records") + probes
    arrow = table_of(unsimplified.features, rows)
    expected = tree.predict(arrow, strict=False).tolist()
    assert [reference.the_rule(model.ruleset, row).outcome for row in rows[-300:]] == expected[
        -300:
    ]
    for form in (unsimplified, model, reparsed := tr.parse(model.to_text())):
        assert form.predict(arrow, strict=False).tolist() == expected
    assert [row[0] for row in python_answers(reparsed, rows)] == expected
    for engine in ("sqlite", "duckdb"):
        assert [row[0] for row in run_sql(engine, reparsed, rows)[1]] == expected


@cache
def small_model(name):
    table, target = load(name)
    # With its rule names, a model of a thousand rules is longer than ClickHouse takes.
    return tr.learn(table, target=target, max_rules=300), table[:2000]


@pytest.mark.parametrize("engine", ALL_ENGINES)
def test_the_models_verify_on_every_engine(engine):
    for name in CLASSES + NUMBERS:
        model, rows = small_model(name)
        result = model.verify(engine_url(engine), table=rows)
        assert result.ok, f"{name}: {result}"


def weka_leaves(name, kind):
    """The label, rows and errors of each leaf that has rows."""
    found = re.findall(
        r": (.+) \(([\d.]+)(?:/([\d.]+))?\)", (DATA / "j48" / f"{name}.{kind}.txt").read_text()
    )
    return sorted(
        (label, float(rows), float(errors or 0)) for label, rows, errors in found if float(rows)
    )


def our_leaves(name, prune):
    table, target = load(name)
    if name == "glass":
        # Weka does not cut between values that are within 1e-5 of each other.
        values = np.unique(table.RI)
        starts = values[np.append(True, values[:-1] + 1e-5 < values[1:])]
        table["RI"] = starts[np.searchsorted(starts, table.RI, side="right") - 1]
    # Weka gives a tie to the first column, and we to the first name.
    table = table.rename(columns={n: f"x{at}" for at, n in enumerate(table.columns[:-1])})
    textbook = {"algorithm": "c45", "objective": "labels", "many_valued": "keep"}
    tree = tr.learn(table, target=target, prune=prune, **textbook).tree
    leaves = np.flatnonzero(tree.is_leaf & (tree.weight > 0))
    return sorted((tree.outcome_at(leaf), tree.weight[leaf], tree.errors[leaf]) for leaf in leaves)


@pytest.mark.parametrize(("kind", "prune"), [("unpruned", "none"), ("pruned", "ebp")])
@pytest.mark.parametrize("name", COMPLETE)
def test_c45_grows_wekas_tree(name, kind, prune, monkeypatch):
    if name in ("credit-g", "spambase"):
        # Raising a subtree sends new rows through its gaps, so where a threshold lies matters.
        monkeypatch.setattr(finishing, "thresholds_for", lambda _, low, high, __: (low + high) / 2)
    assert our_leaves(name, prune) == weka_leaves(name, kind)


@pytest.mark.parametrize("name", [*COMPLETE, "abalone", "ames", "concrete"])
def test_the_pruning_path_is_rparts(name):
    table, target = load(name)
    theirs = pd.read_csv(DATA / "rpart" / f"{name}.csv")
    limits = {"min_samples_split": 20, "min_samples_leaf": 7, "max_depth": 30}
    path = tr.learn(
        table, target=target, algorithm="cart", prune="none", ccp_cost="errors", **limits
    ).pruning_path
    splits = [step.leaves - 1 for step in path[::-1]]
    errors = [step.training_loss / path[-1].training_loss for step in path[::-1]]
    excess = theirs["rel error"] - np.interp(theirs.nsplit, splits, errors)
    # rpart lists a few subtrees that are the best at no alpha. All others lie on our path.
    assert excess.min() > -1e-9
    assert (excess > 1e-9).sum() == {"credit-g": 1, "diabetes": 1, "letter": 3}.get(name, 0)


def peer_score(peer):
    peers = pd.read_csv(DATA / "peers.csv")
    return peers.score[(peers.peer == peer) & (peers.task == "classification")].mean()


def cross_validate(names, **options):
    return summarise([measure(*load(name), treerules_learner(**options)) for name in names])


def test_c45_is_as_accurate_as_wekas():
    assert cross_validate(CLASSES, algorithm="c45")[0] >= peer_score("j48") - 0.005


def test_junk_text_costs_little():
    assert np.mean(junk_costs(CLASSES + NUMBERS, 3)) <= 0.3


def test_one_slipped_target_costs_little():
    table = load("concrete")[0]
    assert scores(table, slipped)[0] > scores(table)[0] - 0.02


def test_a_budget_is_part_of_the_printed_score():
    table, target = load("segment")
    model = tr.learn(table, target=target, algorithm="c45", max_rules=2, cross_validate=True)
    _, printed, error = model.training.score
    assert abs(printed - model.evaluate(table)["accuracy"]) <= error < 0.011


@pytest.mark.parametrize(
    ("name", "target", "least", "most_rules"),
    [("titanic", "Survived", 0.8, 12), ("many-valued-text", "y", 0.7, 2)],
)
def test_raw_files_with_many_valued_text(name, target, least, most_rules):
    model = tr.learn(DATA.parent / "cases" / f"{name}.csv", target=target)
    assert model.training.score.value >= least and 2 <= model.n_rules <= most_rules


def test_the_default_learner_is_as_accurate_as_c50_in_few_rules():
    accuracy, rules, conditions = cross_validate(CLASSES)
    assert accuracy >= peer_score("c50_tree")
    assert rules <= 22
    assert conditions <= 110
    r2, rules, _ = cross_validate(NUMBERS)
    assert r2 >= 0.70
    assert rules <= 38
