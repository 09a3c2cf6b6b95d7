"""Edits a threshold by hand, and lets the checks say what that did."""

import re
from pathlib import Path

import treerules as tr

CREDIT = Path(__file__).parent / "data" / "credit.csv"

approved = tr.learn(CREDIT, target="risk", max_rules=6)
print(approved)

half_done = re.sub(r"duration <= \d+", "duration <= 18", approved.to_text())
print(tr.parse(half_done, "edited.rules").check(), end="\n\n")

edited = tr.parse(re.sub(r"duration > \d+", "duration > 18", half_done), "edited.rules")
edited = edited.recount(CREDIT)
print(edited.check(), end="\n\n")
print(approved.diff(edited, CREDIT), end="\n\n")
print(edited.verify())
