"""Runs a generated Python module in an interpreter that has no packages."""

import pickle
import subprocess
import sys

import pyarrow as pa

from treerules.data.sql.connections import EngineError
from treerules.data.table import dicts_of
from treerules.exporters.code.running import Returned

_RUNNER = """
import pickle, sys
source, rows = pickle.load(sys.stdin.buffer)
results, sys.stdout = sys.stdout.buffer, sys.stderr
module = {"__name__": "model"}
exec(compile(source, "model.py", "exec"), module)

def call(function, row):
    try:
        return function(row)
    except Exception as error:
        return repr(error)

names = [name for name in ("predict", "rule", "reason", "predict_proba") if name in module]
pickle.dump({name: [call(module[name], row) for row in rows] for name in names}, results)
"""


def run_python(source: str, table: pa.Table) -> Returned:
    done = subprocess.run(
        [sys.executable, "-I", "-S", "-c", _RUNNER],
        input=pickle.dumps((source, dicts_of(table))),
        capture_output=True,
    )
    if done.returncode or not done.stdout:
        said = done.stderr.decode(errors="replace").strip().splitlines()
        raise EngineError(f"python: {said[-1] if said else 'the file exits when it is loaded'}")
    results: Returned = pickle.loads(done.stdout)
    if "predict" not in results:
        raise EngineError("python: the file defines no predict(row)")
    return results
