"""Learns rules for penguin species, and runs them in a Python that has no packages."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import treerules as tr

PENGUINS = Path(__file__).parent / "data" / "penguins.csv"
APPLICATION = """
import penguins

bird = {"island": "Dream", "bill_length_mm": 50.2, "flipper_length_mm": None}
print(penguins.predict(bird), penguins.rule(bird), penguins.predict_proba(bird))
"""

measured = ["island", "bill_length_mm", "flipper_length_mm"]
model = tr.learn(PENGUINS, target="species", features=measured, max_rules=5)
print(model)

with TemporaryDirectory() as folder:
    Path(folder, "penguins.py").write_text(model.to_python(), encoding="utf-8")
    subprocess.run([sys.executable, "-S", "-c", APPLICATION], cwd=folder, check=True)
