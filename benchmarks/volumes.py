"""Learning to a volume, beside a tuned LightGBM: uv run --group peers benchmarks/volumes.py

On each held-out fold, the events that the rules flag are compared with those among the same number
of rows that LightGBM ranks highest.
"""

import itertools
import warnings
from typing import Any

import numpy as np
import pandas as pd
from quality import TWO_CLASSES, load

import treerules as tr

SHARE, MAX_RULES, SHUFFLINGS = 0.1, 12, 3
ACTIONS = {"flag": SHARE, "pass": None}
WAYS = {"exclusive": {}, "list": {"form": "list"}}
# Rarer events, which played no part in choosing the learner's constants.
UNSEEN = {
    "car": "good",
    "hypothyroid": "compensated_hypothyroid",
    "letter": "R",
    "soybean": "brown-spot",
}


def events_of(name: str) -> tuple[pd.DataFrame, Any]:
    table, target = load(name)
    event = UNSEEN.get(name) or table[target].value_counts().index[-1]
    return table.drop(columns=target), (table[target] == event).to_numpy()


def folds_of(n_rows: int) -> list[Any]:
    orders = (np.random.default_rng(seed).permutation(n_rows) for seed in range(SHUFFLINGS))
    return [order % 5 == fold for order in orders for fold in range(5)]


def lightgbm_scores(X: pd.DataFrame, y: Any, held: Any) -> Any:
    """Leaves, rows in a leaf and rounds are chosen by three-fold cross-validation."""
    import lightgbm

    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    X = X.set_axis([f"x{at}" for at in range(X.shape[1])], axis=1)
    fixed = {"objective": "binary", "learning_rate": 0.05, "feature_fraction": 0.7, "verbose": -1}
    trials = []
    for leaves, least in itertools.product((4, 12, 31), (5, 30)):
        settings = fixed | {"num_leaves": leaves, "min_data_in_leaf": least}
        stop = [lightgbm.early_stopping(30, verbose=False)]
        curve = lightgbm.cv(
            settings, lightgbm.Dataset(X[~held], y[~held]), 600, nfold=3, callbacks=stop
        )
        losses = curve["valid binary_logloss-mean"]
        trials.append((losses[-1], len(losses), settings))
    _, rounds, settings = min(trials, key=lambda trial: trial[:2])
    return lightgbm.train(settings, lightgbm.Dataset(X[~held], y[~held]), rounds).predict(X[held])


def measure(X: pd.DataFrame, y: Any, ranked: list[Any], **options: Any) -> list[float]:
    """Events caught as a share of LightGBM's, the share flagged, and the rules."""
    ours = theirs = flagged = rules = 0
    for held, scores in zip(folds := folds_of(len(y)), ranked, strict=True):
        settings = {"event": True, "actions": ACTIONS, "max_rules": MAX_RULES} | options
        model = tr.learn(X[~held], y[~held], cross_validate=False, **settings)
        is_flagged = model.predict(X[held]) == "flag"
        ours += y[held][is_flagged].sum()
        theirs += y[held][np.argsort(-scores, kind="stable")[: is_flagged.sum()]].sum()
        flagged, rules = flagged + is_flagged.mean(), rules + model.n_rules
    return [ours / theirs, flagged / len(folds), rules / len(folds)]


def compare(names: list[str]) -> None:
    def show(name: str, results: Any) -> None:
        cells = (
            f"{caught:.1%} / {flagged:.1%} / {rules:.1f}" for caught, flagged, rules in results
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    print(f"\n| table | {' | '.join(WAYS)} |\n|---|{'--:|' * len(WAYS)}")
    rows = []
    for name in names:
        X, y = events_of(name)
        ranked = [lightgbm_scores(X, y, held) for held in folds_of(len(y))]
        rows.append([measure(X, y, ranked, **options) for options in WAYS.values()])
        show(name, rows[-1])
    show("**mean**", np.mean(rows, axis=0))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    compare(TWO_CLASSES)
    compare(list(UNSEEN))
