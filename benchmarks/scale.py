"""Tables beyond memory, beside Spark MLlib: uv run --group engines benchmarks/scale.py FOLDER

FOLDER keeps the tables between runs, and needs 25 GB. Each learner has a process of its own.
"""

import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from large_tables import N_FEATURES, folder_of, rows_of
from timing import FULL_TREE, seconds

import treerules as tr

N_ROWS, DEPTH = 20_000_000, 8
OPTIONS = {"target": "label", "max_depth": DEPTH, **FULL_TREE}
# With the rule learner's own defaults, since a tree by accuracy would have nothing to say.
RARE = {"target": "label", "max_depth": DEPTH}


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def held_out(is_rare: bool = False) -> pa.Table:
    return pa.table(rows_of(10_000_000 if is_rare else 2_000_000, 0, is_rare))


def warm_up() -> None:
    warnings.simplefilter("ignore")
    tr.learn(rows_of(20_000, 0), **OPTIONS).to_sql()


def here(folder: Path, options: dict[str, Any]) -> tuple[str, float, float]:
    """The rule file, the seconds, and the peak gigabytes."""
    warm_up()
    start = time.perf_counter()
    text = tr.learn(folder, **options).to_text()
    taken = time.perf_counter() - start
    # getrusage would count the parent's peak too.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return text, taken, int(peak) * 1024 / 1e9


def on_spark(folder: Path) -> dict[str, float]:
    from pyspark.ml.classification import DecisionTreeClassifier
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    warm_up()
    builder = SparkSession.builder.master("local[*]").config("spark.driver.memory", "10g")
    builder = builder.config("spark.ui.enabled", "false").config("spark.driver.host", "127.0.0.1")
    spark = builder.config("spark.ui.showConsoleProgress", "false").getOrCreate()
    frame, held = spark.read.parquet(str(folder)), spark.createDataFrame(held_out())
    names, found = [f"x{at}" for at in range(N_FEATURES)], {}
    assembled = VectorAssembler(inputCols=names, outputCol="features").transform
    learner = DecisionTreeClassifier(maxDepth=DEPTH)
    # Both start with a JVM that has done the same work once, on one file.
    first = spark.read.parquet(str(folder / "000.parquet"))
    learner.fit(assembled(first))
    tr.learn(first, sample_rows=100_000, **OPTIONS)

    start = time.perf_counter()
    theirs = learner.fit(assembled(frame))
    found["their seconds"] = time.perf_counter() - start
    start = time.perf_counter()
    ours = tr.learn(frame, **OPTIONS)
    found["our seconds"] = time.perf_counter() - start
    is_right = "AVG(CAST(prediction = label AS DOUBLE))"
    found["their accuracy"] = theirs.transform(assembled(held)).selectExpr(is_right).first()[0]
    found["our accuracy"] = ours.evaluate(held_out())["accuracy"]

    case = tr.parse(rules_of(theirs)).to_sql("spark")
    scorers = {
        "their scoring": lambda: theirs.transform(assembled(frame)).selectExpr("SUM(prediction)"),
        "our scoring": lambda: frame.selectExpr(f"SUM({case})"),
    }
    assert len({score().first()[0] for score in scorers.values()}) == 1
    return found | {
        name: seconds(lambda own=own: own().first(), 20) for name, own in scorers.items()
    }


def rules_of(tree: Any) -> str:
    """MLlib's own tree as a rule file."""
    lines = ["treerules 1", "target label: 0, 1"]
    lines += [f"feature x{at}: number, missing as 0" for at in range(N_FEATURES)]
    pending = [(tree._java_obj.rootNode(), {})]
    while pending:
        node, ends = pending.pop()
        if "Leaf" in node.getClass().getSimpleName():
            tests = " and ".join(f"x{at} {way} {cut!r}" for (at, way), cut in ends.items())
            lines.append(f"rule r{len(lines)}: if {tests} then {node.prediction():.0f}")
            continue
        at, cut = node.split().featureIndex(), node.split().threshold()
        pending += [
            (node.leftChild(), ends | {(at, "<="): cut}),
            (node.rightChild(), ends | {(at, ">"): cut}),
        ]
    return "\n".join(lines)


def main(root: Path) -> None:
    warnings.simplefilter("ignore")
    plain, held = folder_of(root, N_ROWS), held_out()
    print("| table | learner | seconds | peak GB | accuracy | AUC |\n|---|---|--:|--:|--:|--:|")

    def row(name: str, folder: Path, rows: pa.Table, options: dict[str, Any]) -> float:
        text, taken, peak = apart(here, folder, options)
        result = tr.parse(text).evaluate(rows)
        how = "all rows" if "all_rows" in options else "DuckDB"
        scores = f"{result['accuracy']:.5f} | {result['auc']:.4f}"
        print(f"| {name} | {how} | {taken:.1f} | {peak:.2f} | {scores} |", flush=True)
        return taken

    through_duckdb = row("20,000,000", plain, held, OPTIONS)
    row("20,000,000", plain, held, OPTIONS | {"all_rows": True})
    for column in ("label", "x0"):
        row(f"sorted by {column}", folder_of(root, N_ROWS, column), held, OPTIONS)
    row("200,000,000", folder_of(root, 10 * N_ROWS), held, OPTIONS)
    rare, rare_held = folder_of(root, N_ROWS, "rare"), held_out(is_rare=True)
    name = f"1 event in {1 / np.mean(rare_held['label']):,.0f}"
    for extra in ({}, {"all_rows": True}):
        row(name, rare, rare_held, RARE | extra)
    found = apart(on_spark, plain)
    for who, name in (("our", "Spark"), ("their", "Spark MLlib")):
        print(
            f"| 20,000,000 | {name} | {found[f'{who} seconds']:.1f} | | "
            f"{found[f'{who} accuracy']:.5f} | |"
        )
    print(f"\nLearning through DuckDB: {found['their seconds'] / through_duckdb:.1f}× MLlib")
    for name in ("seconds", "scoring"):
        ours, theirs = found[f"our {name}"], found[f"their {name}"]
        print(
            f"{'Learning' if name == 'seconds' else 'Scoring'} on Spark: {ours:.1f} s, "
            f"{theirs / ours:.2f}× MLlib"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
