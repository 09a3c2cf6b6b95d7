"""Whole commands, large rule files, memory, and the first run."""

import os
import subprocess
import sys
import time
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow.csv
from timing import FULL_TREE, report, seconds, synthetic

import treerules as tr
from treerules.cli import run
from treerules.model.rule_model import RuleModel
from treerules.model.rules import Ruleset

CREDIT = Path(__file__).parents[1] / "examples" / "data" / "credit.csv"
LEARN_SCRIPT = """
import sys, pandas, sklearn.tree
table = pandas.read_csv(sys.argv[1])
y = table.pop("risk")
tree = sklearn.tree.DecisionTreeClassifier(max_depth=4).fit(pandas.get_dummies(table), y)
print(sklearn.tree.export_text(tree))
"""
PREDICT_SCRIPT = """
import sys, pandas, sklearn.tree
table = pandas.read_csv(sys.argv[1])
tree = sklearn.tree.DecisionTreeClassifier(max_leaf_nodes=100)
tree.fit(table.iloc[:2000, :-1], table.y[:2000])
table.assign(prediction=tree.predict(table.iloc[:, :-1])).to_csv(sys.argv[2], index=False)
"""
MEMORY_SCRIPT = """
import sys, numpy, treerules
X = numpy.random.default_rng(0).standard_normal((10_000_000, 20))
y = (X[:, 0] + X[:, 1] * X[:, 2] + numpy.random.default_rng(1).standard_normal(len(X)) / 4) > 0
treerules.learn(X, y, **eval(sys.argv[1]))
"""
# A child's peak starts from its parent's, so a small process in between does the measuring.
MEASURING_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3)
"""


def _python(*arguments: object, **environment: str) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, check=True, capture_output=True, text=True, env=os.environ | environment
    ).stdout


def _timed(*arguments: object) -> float:
    return seconds(lambda: _python(*arguments), 4)


def _peak_megabytes(*arguments: object) -> float:
    return float(_python("-c", MEASURING_SCRIPT, sys.executable, *arguments))


def commands() -> None:
    """Commands, from start to exit"""
    with TemporaryDirectory() as folder:
        rules, learn = f"{folder}/m.rules", ("-m", "treerules", "learn", CREDIT, "--target", "risk")
        start = time.perf_counter()
        _python(*learn, NUMBA_CACHE_DIR=folder)
        report("the first `learn` ever, compiling included", time.perf_counter() - start)
        report(
            "`learn`, 1,000 rows",
            _timed(*learn, "-o", rules),
            a_pandas_and_scikit_learn_script=_timed("-c", LEARN_SCRIPT, CREDIT),
        )
        importing = _timed("-c", "import sklearn.tree")
        for name, *rest in (
            ["check"],
            ["export", "--to", "sql"],
            ["predict", CREDIT],
            ["verify"],
            ["report", "--data", CREDIT],
        ):
            report(
                f"`{name}`, a small file",
                _timed("-m", "treerules", name, rules, *rest),
                importing_scikit_learn=importing,
            )


def streaming() -> None:
    """`predict` from CSV to CSV, ten number columns"""
    X, y = synthetic(1_000_000, 2, 10)
    table = pd.DataFrame(X.astype(float).round(4)).add_prefix("x").assign(y=y)
    with TemporaryDirectory() as folder:
        rules, source, output = (f"{folder}/{name}" for name in ("m.rules", "in.csv", "out.csv"))
        tr.learn(table[:50_000], target="y", max_leaf_nodes=100, **FULL_TREE).save(rules)
        predict = ("-m", "treerules", "predict", rules, source, "-o", output)
        for millions in (1, 5, 10):
            pyarrow.csv.write_csv(pyarrow.concat_tables([pyarrow.table(table)] * millions), source)
            peers = (
                {"a_pandas_and_scikit_learn_script": _timed("-c", PREDICT_SCRIPT, source, output)}
                if millions == 5
                else {}
            )
            report(
                f"{millions},000,000 rows, in {_peak_megabytes(*predict):.0f} MB",
                _timed(*predict),
                **peers,
            )


def memory() -> None:
    """Learning from 10,000,000 × 20 float64 (1,600 MB)"""
    for name, options in (("a full tree", FULL_TREE), ("the default learner", {})):
        start = time.perf_counter()
        peak = _peak_megabytes("-c", MEMORY_SCRIPT, options)
        report(
            f"{name}: peak {peak / 1600:.2f}× the table, itself included",
            time.perf_counter() - start,
        )


def reviewing() -> None:
    """Large rule files"""
    X, y = synthetic(300_000)
    times: dict[str, list[float]] = {}
    for n_rules in (1000, 10_000):
        text = tr.learn(X, y, max_leaf_nodes=n_rules, **FULL_TREE).to_text()
        ruleset = tr.parse(text).ruleset
        edited = tr.parse(text.replace("then 0", "then 1", n_rules // 20)).ruleset

        def fresh(ruleset: Ruleset = ruleset) -> tr.Model:
            return tr.Model(RuleModel.of(ruleset))

        for name, work in {
            "parse": lambda text=text: tr.parse(text),
            "check": lambda: fresh().check(),
            "diff": lambda edited=edited: fresh().diff(fresh(edited)),
            "simplify": lambda: fresh().simplify("labels"),
            "export to SQL": lambda: fresh().to_sql(),
        }.items():
            times.setdefault(name, []).append(seconds(work))
    for name, (small, large) in times.items():
        report(f"{name}, 10,000 rules: {large / small:.1f}× as long as 1,000", large)


def json_lines() -> None:
    """JSON Lines of 100,000 rows, ten numbers and two texts, within a process"""
    X, y = synthetic(100_000, 2, 10)
    table = pd.DataFrame(X.astype(float).round(4)).add_prefix("x")
    table = table.assign(region=np.resize(["north", "süd"], len(y)), day="2024-01-31")
    with TemporaryDirectory() as folder, chdir(folder):
        (model := tr.learn(table, y, max_depth=5)).save("m.rules")
        table.to_csv("t.csv", index=False)
        table.to_json("t.jsonl", orient="records", lines=True)
        works = {
            "`model.predict`": lambda kind: model.predict(f"t.{kind}"),
            "`predict`, to the same format": lambda kind: run(
                ["predict", "m.rules", f"t.{kind}", "-o", f"scored.{kind}"]
            ),
        }
        for name, work in works.items():
            report(name, seconds(partial(work, "jsonl")), CSV=seconds(partial(work, "csv")))
