"""Exported JavaScript and Java beside m2cgen's code for the same trees, in one process each.

A program times four loops in turn, again and again, and prints the best time and the sum of each.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from exports import SIZES
from sklearn.tree import DecisionTreeClassifier
from timing import report, synthetic

import treerules as tr
from treerules.exporters.code.runtimes import compile_java

N_FEATURES, N_ROWS, SECONDS = 10, 20_000, 6

NODE = Template("""
import { readFileSync } from "fs";
import * as Ours from "./ours.mjs";
import { score } from "./theirs.mjs";

const arrays = readFileSync("rows.csv", "utf8").trim().split("\\n")
  .map((line) => JSON.parse("[" + line + "]"));
const rows = arrays.map((array) => ({ $properties }));
const values = rows.map(Ours.valuesOf);
const label = (scores) => (scores[1] > scores[0] ? 1 : 0);
const loops = [
  () => { let sum = 0; for (const a of values) sum += Ours.$fast; return sum; },
  () => { let sum = 0; for (const a of arrays) sum += $answer(score(a)); return sum; },
  () => { let sum = 0; for (const row of rows) sum += Ours.predict(row); return sum; },
  () => { let sum = 0; for (const row of rows) sum += $answer(score([$cells])); return sum; },
];
const now = () => Number(process.hrtime.bigint()) / 1e9;
const best = loops.map(() => Infinity), sums = [];
for (const end = now() + $seconds; now() < end; ) {
  loops.forEach((loop, at) => {
    const start = now();
    sums[at] = loop();
    best[at] = Math.min(best[at], now() - start);
  });
}
best.forEach((taken, at) => console.log(taken, sums[at]));
""")

JVM = Template("""
import java.nio.file.*;
import java.util.*;
import java.util.function.DoubleSupplier;

public class Main {
    static int label(double[] scores) { return scores[1] > scores[0] ? 1 : 0; }

    static double[] of(Map<String, Object> row) { return new double[] {$cells}; }

    public static void main(String[] arguments) throws Exception {
        double[][] arrays = Files.lines(Paths.get("rows.csv"))
            .map(line -> Arrays.stream(line.split(",")).mapToDouble(Double::valueOf).toArray())
            .toArray(double[][]::new);
        List<Map<String, Object>> rows = new ArrayList<>();
        for (double[] array : arrays) {
            Map<String, Object> row = new HashMap<>();
            for (int at = 0; at < array.length; at++) row.put(("x" + at).intern(), array[at]);
            rows.add(row);
        }
        Ours.Values[] values = rows.stream().map(Ours::valuesOf).toArray(Ours.Values[]::new);
        double[][] packed = Arrays.stream(arrays).map(double[]::clone).toArray(double[][]::new);
        DoubleSupplier[] loops = {
            () -> { double s = 0; for (var a : values) s += Ours.$fast; return s; },
            () -> { double s = 0; for (var a : packed) s += $answer(Model.score(a)); return s; },
            () -> { double s = 0; for (var r : rows) s += Ours.predict(r); return s; },
            () -> { double s = 0; for (var r : rows) s += $answer(Model.score(of(r))); return s; },
        };
        double[] best = {1e9, 1e9, 1e9, 1e9}, sums = new double[4];
        for (long end = System.nanoTime() + $seconds * 1000000000L; System.nanoTime() < end; ) {
            for (int at = 0; at < 4; at++) {
                long start = System.nanoTime();
                sums[at] = loops[at].getAsDouble();
                best[at] = Math.min(best[at], (System.nanoTime() - start) / 1e9);
            }
        }
        for (int at = 0; at < 4; at++) System.out.println(best[at] + " " + sums[at]);
    }
}
""")
# In place of code of m2cgen's that does not compile.
NO_RIVAL = "public class Model { static double[] score(double[] input) { return input; } }"


class Rival(NamedTuple):
    """`blanks` are what both programs need filled in."""

    name: str
    fitted: Any
    blanks: dict[str, Any]


def _rivals(folder: Path) -> Iterator[Rival]:
    import lightgbm

    sys.setrecursionlimit(100_000)
    X, y = synthetic(100_000 + N_ROWS, 2, N_FEATURES)
    np.savetxt(folder / "rows.csv", X[100_000:], delimiter=",")
    X, y = X[:100_000], y[:100_000]
    blanks = {"seconds": SECONDS, "fast": "decideFast(a).prediction", "answer": "label"}
    for n_leaves in SIZES:
        fitted = DecisionTreeClassifier(max_leaf_nodes=n_leaves, random_state=0).fit(X, y)
        yield Rival(f"{n_leaves:,} leaves", fitted, blanks)
    booster = lightgbm.LGBMRegressor(n_estimators=100, verbose=-1).fit(X, y)
    yield Rival("100 boosted trees", booster, blanks | {"fast": "totalsFast(a)[0]", "answer": ""})


def _model_of(rival: Rival) -> tr.Model:
    return tr.from_model(rival.fitted, feature_names=[f"x{at}" for at in range(N_FEATURES)])


def _timed(command: list[str], folder: Path) -> Any:
    printed = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True)
    return np.loadtxt(printed.stdout.splitlines()).T


def _compare(rival: Rival, command: list[str], folder: Path) -> None:
    taken, sums = _timed(command, folder)
    assert np.allclose(sums, sums[0], rtol=1e-9)
    report(f"clean values, {rival.name}", taken[0], m2cgen=taken[1])
    report(f"`predict(row)`, {rival.name}", taken[2], m2cgen=taken[3])


def javascript() -> None:
    """Running as JavaScript on 20,000 rows, one call each"""
    import m2cgen

    cells = ", ".join(f"row.x{at}" for at in range(N_FEATURES))
    properties = ", ".join(f"x{at}: array[{at}]" for at in range(N_FEATURES))
    with TemporaryDirectory() as name:
        for rival in _rivals(folder := Path(name)):
            _model_of(rival).export("javascript", folder / "ours.mjs")
            theirs = m2cgen.export_to_javascript(rival.fitted)
            (folder / "theirs.mjs").write_text(f"{theirs}\nexport {{ score }};")
            main = NODE.substitute(rival.blanks, cells=cells, properties=properties)
            (folder / "main.mjs").write_text(main)
            _compare(rival, ["node", "main.mjs"], folder)


def java() -> None:
    """Running as Java on 20,000 rows, one call each"""
    import m2cgen

    cells = ", ".join(f'(Double) row.get("x{at}")' for at in range(N_FEATURES))
    with TemporaryDirectory() as name:
        for at, rival in enumerate(_rivals(folder := Path(name))):
            sources = [
                _model_of(rival).to_java(class_name="Ours"),
                m2cgen.export_to_java(rival.fitted),
                JVM.substitute(rival.blanks, cells=cells),
            ]
            (built := folder / f"build{at}").mkdir()
            command = ["java", "-cp", str(built / "classes"), "Main"]
            try:
                compile_java(sources, built)
            except tr.TreerulesError as error:
                if "Model.java" not in str(error):
                    raise
                shutil.rmtree(built)
                built.mkdir()
                compile_java([sources[0], NO_RIVAL, sources[2]], built)
                taken, _ = _timed(command, folder)
                report(f"clean values, {rival.name} (m2cgen's fails: {error})", taken[0])
                report(f"`predict(row)`, {rival.name}", taken[2])
                continue
            _compare(rival, command, folder)
