"""The real tables, spoiled as raw ones are: uv run benchmarks/spoiled.py [SECTION …]

Scores are accuracy or R² on the five given folds, and differences are in points, or hundredths.
"""

import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from quality import CLASSES, NUMBERS, load
from sklearn import metrics

import treerules as tr

VISITS = 3
# From the rows to learn from: other rows, and options.
Spoiler = Callable[[pd.DataFrame, np.random.Generator], tuple[pd.DataFrame, dict[str, Any]]]


def with_junk(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    n = len(table)
    junk = {
        "ref": rng.integers(0, n // 3, n),
        "surname": rng.zipf(1.3, n) % n,
        "branch": rng.integers(0, 50, n),
    }
    return pd.concat([pd.DataFrame(junk).map("v{}".format), table], axis=1)


def slipped(table: pd.DataFrame, rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
    table = table.copy()
    table.iloc[rng.integers(len(table)), -1] *= 10
    return table, {}


def weighted(table: pd.DataFrame, rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
    return table, {"sample_weight": rng.integers(1, 50, len(table))}


def repeated(table: pd.DataFrame, rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Each row is a customer who comes several times, and spends something else each time."""
    who = np.repeat(np.arange(len(table)), VISITS)
    visits = pd.DataFrame({"customer_id": who, "spent": rng.gamma(2, 20, len(who)).round(2)})
    return pd.concat([visits, table.iloc[who].reset_index(drop=True)], axis=1), {}


def scores(table: pd.DataFrame, spoil: Spoiler | None = None, **options: Any) -> Any:
    """The held-out score, the printed one if there is any, and rules: means over folds."""
    target, rng, results = table.columns[-1], np.random.default_rng(0), []
    is_number = table[target].dtype.kind in "fi"
    for fold in range(5):
        held = np.arange(len(table)) % 5 == fold
        kept, more = spoil(table[~held], rng) if spoil else (table[~held], {})
        model = tr.learn(kept, target=target, **{"cross_validate": False} | options | more)
        said = model.predict(table[held].assign(spent=40.0))
        score = (metrics.r2_score if is_number else metrics.accuracy_score)(
            table[target][held], said
        )
        printed = model.training.validated.scores[-1].value if model.training.validated else np.nan
        results.append((score, printed, model.n_rules))
    return np.mean(results, axis=0)


def junk_costs(names: Sequence[str], n_shufflings: int, **options: Any) -> list[float]:
    """For each table. Other columns make other folds inside the learner, so one run is noisy."""
    costs = []
    for name in names:
        rng, table, own = np.random.default_rng(0), load(name)[0], []
        for seed in range(1 if len(table) > 4000 else n_shufflings):
            clean = table.sample(frac=1, random_state=seed).reset_index(drop=True)
            own.append(scores(clean, **options)[0] - scores(with_junk(clean, rng), **options)[0])
        costs.append(100 * float(np.mean(own)))
    return costs


def junk() -> None:
    """Points lost to three columns of random text"""
    print("| algorithm | mean | worst table |\n|---|--:|--:|")
    for algorithm in ("auto", "id3", "c45", "cart"):
        costs = junk_costs(_tables_for(algorithm), 6, algorithm=algorithm)
        print(f"| {algorithm} | {np.mean(costs):.2f} | {max(costs):.2f} |", flush=True)


def spoilers() -> None:
    """The default learner on spoiled rows, scored on clean ones"""
    print("| spoiled by | points lost | printed less held out | rules, as a share |")
    print("|---|--:|--:|--:|")
    clean = {name: scores(load(name)[0]) for name in CLASSES + NUMBERS}
    for title, spoil, names in (
        ("one target times ten", slipped, NUMBERS),
        ("random weights from 1 to 49", weighted, CLASSES + NUMBERS),
        (f"{VISITS} rows for each customer", repeated, CLASSES + NUMBERS),
    ):
        before = np.array([clean[name] for name in names])
        after = np.array([scores(load(name)[0], spoil, cross_validate=True) for name in names])
        lost, gap = 100 * (before - after)[:, 0].mean(), 100 * (after[:, 1] - after[:, 0]).mean()
        size = np.exp(np.log(after[:, 2] / before[:, 2]).mean())
        print(f"| {title} | {lost:.2f} | {gap:+.2f} | {size:.2f} |", flush=True)


def printed() -> None:
    """The printed score less the held-out one: the mean, and the mean size for a table"""
    budgets: list[dict[str, Any]] = [{}, {"max_rules": 2}, {"max_rules": 8}, {"max_conditions": 3}]
    titles = [" ".join(f"{k}={v}" for k, v in budget.items()) or "no budget" for budget in budgets]
    print(f"| algorithm | {' | '.join(titles)} |\n|---|{'--:|' * len(budgets)}")
    every = []
    for algorithm in ("auto", "id3", "c45", "cart"):
        cells = []
        for budget in budgets:
            options = {"algorithm": algorithm, "cross_validate": True, **budget}
            found = np.array([scores(load(name)[0], **options) for name in _tables_for(algorithm)])
            every += (gaps := 100 * (found[:, 1] - found[:, 0])).tolist()
            cells.append(f"{gaps.mean():+.2f} / {np.abs(gaps).mean():.2f}")
        print(f"| {algorithm} | {' | '.join(cells)} |", flush=True)
    print(f"\nOver all: {np.mean(every):+.2f} / {np.abs(every).mean():.2f}")


def _tables_for(algorithm: str) -> list[str]:
    return CLASSES + (NUMBERS if algorithm in ("auto", "cart") else [])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for section in (junk, spoilers, printed):
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            print(f"\n### {section.__doc__}\n")
            section()
