"""Accuracy and size on real tables: uv run benchmarks/quality.py [exclusive|lists]

scikit-learn is fitted in the same run. The figures for C5.0 and J48, which need R and Weka, are
those recorded beside the tables for the same folds.
"""

import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets, metrics
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treerules as tr

DATA = Path(__file__).parents[2] / "shared" / "data"
NUMBERS = ["abalone", "ames", "auto-mpg", "concrete"]
CLASSES = [
    *("adult", "car", "churn", "credit-g", "diabetes", "glass", "hypothyroid", "letter"),
    *("mushroom", "segment", "soybean", "spambase", "tic-tac-toe", "vote"),
]
TWO_CLASSES = [
    *("adult", "churn", "credit-g", "diabetes", "mushroom", "spambase", "tic-tac-toe", "vote")
]
SHUFFLINGS, LIST_SHUFFLINGS = 10, 5
# Never looked at while choosing the learner's constants.
UNSEEN = ["breast_cancer", "digits", "iris", "wine"]

# From features, targets and the rows to test: predictions, rules and conditions.
Learner = Callable[[pd.DataFrame, pd.Series, Any], tuple[Any, int, int]]


def load(name: str) -> tuple[pd.DataFrame, str]:
    if name in UNSEEN:
        table = getattr(datasets, f"load_{name}")(as_frame=True).frame
        return table.astype({"target": str}).sample(frac=1, random_state=0), "target"
    table = pd.read_csv(DATA / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    return table, table.columns[-1]


def treerules_learner(**options: Any) -> Learner:
    def learn(X: pd.DataFrame, y: pd.Series, held: Any) -> tuple[Any, int, int]:
        model = tr.learn(X[~held], y[~held], cross_validate=False, **options)
        is_ranking = options.get("objective") == "scores"
        said = model.predict_proba(X[held])[:, 1] if is_ranking else model.predict(X[held])
        return said, model.n_rules, model.n_conditions

    return learn


def tuned_scikit_learn(X: pd.DataFrame, y: pd.Series, held: Any) -> tuple[Any, int, int]:
    """One-hot, with ccp_alpha chosen from twelve by three-fold cross-validation."""
    encoded = pd.get_dummies(X, dummy_na=True).to_numpy(np.float32)
    tree = (DecisionTreeRegressor if y.dtype.kind in "fi" else DecisionTreeClassifier)(
        random_state=0
    )
    alphas = np.unique(
        tree.cost_complexity_pruning_path(encoded[~held], y[~held]).ccp_alphas.clip(0)
    )
    middles = np.sqrt(alphas[1:] * alphas[:-1])[::-1]
    grid = {"ccp_alpha": middles[np.unique(np.geomspace(1, len(middles), 12).astype(int)) - 1]}
    best = (
        GridSearchCV(tree, grid, cv=KFold(3), n_jobs=-1)
        .fit(encoded[~held], y[~held])
        .best_estimator_
    )
    depths = best.tree_.compute_node_depths()[best.tree_.children_left < 0] - 1
    return best.predict(encoded[held]), len(depths), int(depths.sum())


def measure(table: pd.DataFrame, target: str, learner: Learner) -> Any:
    """Score, rules and conditions, each the mean over the five given folds."""
    X, y, results = table.drop(columns=target), table[target], []
    score = metrics.r2_score if y.dtype.kind in "fi" else metrics.accuracy_score
    for fold in range(5):
        held = np.arange(len(table)) % 5 == fold
        predicted, rules, conditions = learner(X, y, held)
        if y.dtype.kind not in "fi" and predicted.dtype.kind == "f":
            score = metrics.roc_auc_score
        results.append((score(y[held], predicted), rules, conditions))
    return np.mean(results, axis=0)


def reshuffled(name: str, learner: Learner, n_shufflings: int = SHUFFLINGS) -> Any:
    """The same, averaged over other orders of the rows, and so over other folds."""
    table, target = load(name)
    orders = (table.sample(frac=1, random_state=100 + seed) for seed in range(n_shufflings))
    return np.mean([measure(own, target, learner) for own in orders], axis=0)


def summarise(results: Sequence[Any]) -> tuple[float, float, float]:
    """The mean score, and the geometric means of the sizes."""
    scores, rules, conditions = np.array(results).T
    return scores.mean(), np.exp(np.log(rules).mean()), np.exp(np.log(conditions).mean())


def compare(names: Sequence[str], learners: dict[str, Learner], recorded: Sequence[str]) -> None:
    def show(name: str, results: Sequence[Any]) -> None:
        cells = (f"{score:.3f} / {rules:.1f} / {size:.0f}" for score, rules, size in results)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    peers = pd.read_csv(DATA / "peers.csv").set_index(["dataset", "peer"]).drop(columns="task")
    columns, rows = [*learners, *recorded], []
    print(f"\n| table | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name in names:
        results = [measure(*load(name), learner) for learner in learners.values()]
        rows.append([*results, *(peers.loc[name, peer].tolist() for peer in recorded)])
        show(name, rows[-1])
    show("**all**", list(map(summarise, zip(*rows, strict=True))))


def converted_learner(X: pd.DataFrame, y: pd.Series, held: Any) -> tuple[Any, int, int]:
    model = tr.learn(X[~held], y[~held], cross_validate=False).simplify("labels", form="list")
    return model.predict(X[held]), model.n_rules, model.n_conditions


def lists() -> None:
    learners = {"converted": converted_learner, "learned": treerules_learner(form="list")}
    compare(CLASSES, learners, ["c50_rules", "jrip"])
    compare(UNSEEN, learners, [])
    compare(NUMBERS, learners, [])
    over_shufflings(LIST_SHUFFLINGS, form="list")


def exclusive() -> None:
    over_shufflings(SHUFFLINGS)
    both = {"treerules": treerules_learner(), "tuned scikit-learn": tuned_scikit_learn}
    compare(
        CLASSES,
        both | {"treerules c45": treerules_learner(algorithm="c45")},
        ["j48", "c50_tree", "c50_rules"],
    )
    compare(NUMBERS, both, [])
    compare(UNSEEN, both, [])


def over_shufflings(n_shufflings: int, **shared: Any) -> None:
    print("\n| tables | score / rules / conditions |\n|---|--:|")
    for title, names, options in (
        ("classes: accuracy", CLASSES, {}),
        ("the four unseen tables: accuracy", UNSEEN, {}),
        ("numbers: R²", NUMBERS, {}),
        (
            "two classes, scores in 12 rules: AUC",
            TWO_CLASSES,
            {"objective": "scores", "max_rules": 12},
        ),
    ):
        learner = treerules_learner(**options, **shared)
        score, rules, size = summarise([reshuffled(n, learner, n_shufflings) for n in names])
        print(f"| {title} | {score:.4f} / {rules:.1f} / {size:.0f} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for section in (exclusive, lists):
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            section()
