"""Times rivals side by side, and prints the ratios as rows of a Markdown table."""

import sys
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import treerules as tr

FULL_TREE: dict[str, Any] = {"algorithm": "cart", "prune": "none", "simplify": False}


def seconds(work: Callable[[], object], budget: float = 1.5) -> float:
    """The best of as many runs as fit in the budget, and at least one."""
    best, deadline = float("inf"), time.perf_counter() + budget
    for _ in range(200):
        start = time.perf_counter()
        work()
        best = min(best, time.perf_counter() - start)
        if time.perf_counter() > deadline:
            break
    return best


def cpu_seconds(rivals: Sequence[Callable[[], object]], budget: float = 5) -> list[float]:
    """The best of each. They take turns, so that a busy spell does not fall on one alone."""
    best, deadline = [float("inf")] * len(rivals), time.perf_counter() + budget
    while time.perf_counter() < deadline:
        for at, work in enumerate(rivals):
            start = time.process_time()
            work()
            best[at] = min(best[at], time.process_time() - start)
    return best


def report(work: str, ours: float, **peers: float) -> None:
    cells = [f"{name.replace('_', '-')} {theirs / ours:.3g}×" for name, theirs in peers.items()]
    print(f"| {work} | {ours:.3g} s | {', '.join(cells)} |", flush=True)


def synthetic(n_rows: int, n_classes: int = 2, n_features: int = 20) -> tuple[Any, Any]:
    """float32, with half the features informative. No classes means a number."""
    from sklearn.datasets import make_classification, make_friedman1

    if n_classes:
        shape = {"n_informative": n_features // 2, "n_classes": n_classes}
        X, y = make_classification(n_rows, n_features, random_state=0, **shape)
    else:
        X, y = make_friedman1(n_rows, n_features, noise=1, random_state=0)
    return np.ascontiguousarray(X, np.float32), y


def run_sections(*sections: Callable[[], None]) -> None:
    """All of them, or those named on the command line."""
    warnings.simplefilter("ignore")
    tr.learn(*synthetic(300)).predict(synthetic(9000)[0])
    for section in sections:
        if section.__name__ in sys.argv or len(sys.argv) == 1:
            print(f"\n### {section.__doc__}\n")
            print("| work | treerules | times faster than |\n|---|--:|---|")
            section()
