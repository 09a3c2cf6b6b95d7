"""Ordered rules: learning them beside Weka's JRip, and working with long CASE expressions."""

import os
import random
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from quality import CLASSES, NUMBERS, load
from timing import report, seconds

import treerules as tr

WEKA = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")


def _jrip_seconds(table: pd.DataFrame) -> float:
    """Its own figure for building the model, without starting Java or reading the file."""
    with TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "table.csv"), index=False, na_rep="?")
        command = ["java", "-cp", WEKA, "weka.classifiers.rules.JRip", "-t", str(path), "-no-cv"]
        said = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return float(re.findall(r"build model: ([\d.]+) seconds", said)[0])


def lists() -> None:
    """Learning a list, and scoring it"""
    times = {}
    # The search compiles on its first use.
    tr.learn(load("glass")[0], target=load("glass")[1], form="list")
    for name in CLASSES + NUMBERS:
        table, target = load(name)
        table = table.sample(min(len(table), 10_000), random_state=0)
        times[name] = seconds(lambda t=table, c=target: tr.learn(t, target=c, form="list"), 0)
    ranked = sorted(times, key=times.__getitem__)
    for title, at in (
        ("the median", len(ranked) // 2),
        ("the second slowest", -2),
        ("the slowest", -1),
    ):
        report(f"up to 10,000 rows, {title} of 18 tables: {ranked[at]}", times[ranked[at]])
    table, target = load("adult")
    ours = seconds(lambda: tr.learn(table, target=target, form="list"), 4)
    report("adult, 48,842 rows", ours, JRip=_jrip_seconds(table))


def _steps(title: str, arms: list[str], edited: list[str]) -> None:
    sql, other = (f"CASE {' '.join(own)} ELSE 9 END" for own in (arms, edited))
    old, new = tr.from_sql(sql).content, tr.from_sql(other).content
    for name, work in {
        "import": lambda: tr.from_sql(sql).to_text(),
        "check": lambda: tr.Model(old).check(),
        "diff": lambda: tr.Model(old).diff(tr.Model(new)),
        "export": lambda: tr.Model(old).to_sql(),
    }.items():
        report(f"{name}, {title}", seconds(work, 1))


def cases() -> None:
    """Long CASE expressions"""
    rng = random.Random(0)

    def arm() -> str:
        columns = rng.sample(range(20), 3)
        tests = (f"c{at} {rng.choice('<>')} {rng.randint(10, 90)}" for at in columns)
        return f"WHEN {' AND '.join(tests)} THEN {rng.randint(0, 4)}"

    arms = [arm() for _ in range(200)]
    _steps(
        "200 entangled branches", arms, [arm() if at % 70 == 9 else a for at, a in enumerate(arms)]
    )
    for shape, test in (("lookup", "k = 'v{}'"), ("ladder", "x <= {}")):
        for size in (1000, 10_000):
            arms = [f"WHEN {test.format(at)} THEN {at % 7}" for at in range(size)]
            _steps(f"a {shape} of {size:,}", arms, arms[:500] + arms[501:])


def audits() -> None:
    """Auditing SQL"""
    for n in (1000, 10_000):
        bands = (f"WHEN x BETWEEN {10 * at} AND {10 * at + 9} THEN {at}" for at in range(n))
        flags = (f"CASE WHEN a{at} / b > 1 THEN 1 WHEN c = 'x' THEN 2 END" for at in range(n))
        for name, sql in (
            (f"one CASE of {n:,} bands", f"CASE {' '.join(bands)} END"),
            (f"{n:,} short CASEs", f"SELECT {', '.join(flags)} FROM t"),
        ):
            report(name, seconds(lambda sql=sql: tr.check_sql(sql)))
