"""Every speed benchmark: uv run --group peers benchmarks/speed.py [SECTION ...]"""

from commands import commands, memory, reviewing, streaming
from exports import ensembles, python, python_rows, sql
from learning import growing, learners, predicting, variations
from ordered import cases, lists
from runtimes import java, javascript
from timing import run_sections

run_sections(
    *(growing, variations, learners, predicting),
    *(sql, python, python_rows, javascript, java, ensembles),
    *(lists, cases, reviewing, commands, streaming, memory),
)
