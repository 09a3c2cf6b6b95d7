"""Every speed benchmark: uv run --group peers benchmarks/speed.py [SECTION ...]"""

from commands import commands, json_lines, memory, reviewing, streaming
from exports import ensembles, python, python_rows, selects, sql
from learning import growing, learners, predicting, variations
from ordered import audits, cases, lists
from runtimes import java, javascript
from timing import run_sections

run_sections(
    *(growing, variations, learners, predicting),
    *(sql, selects, python, python_rows, javascript, java, ensembles),
    *(lists, cases, audits, reviewing, commands, streaming, json_lines, memory),
)
