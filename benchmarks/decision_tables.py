"""CPU seconds to export and import decision tables: python benchmarks/decision_tables.py"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import treerules as tr


def model_with(n_rules: int) -> tr.Model:
    """A tree on noise in 10 columns, read from its rule file and checked."""
    rng = np.random.default_rng(0)
    table = {f"x{at}": rng.normal(size=10 * n_rules + 500).round(4) for at in range(10)}
    table["y"] = rng.choice(["bad", "good"], len(table["x0"]))
    options = {"algorithm": "cart", "prune": "none", "max_leaf_nodes": n_rules, "simplify": False}
    model = tr.parse(tr.learn(table, target="y", **options).to_text())
    model.to_csv()
    return model


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for n_rules in (10, 1_000, 20_000):
            model = model_with(n_rules)
            for to, read in (("xlsx", tr.from_xlsx), ("dmn", tr.from_dmn)):
                _, writing = timed(model.export, to, path := Path(folder, f"table.{to}"))
                back, reading = timed(read, path)
                assert model.n_rules == n_rules
                assert back.fingerprint == model.fingerprint
                size = path.stat().st_size / 1e6
                print(f"{n_rules:,} {to}: out {writing:.2f} s, in {reading:.2f} s, {size:.2f} MB")
