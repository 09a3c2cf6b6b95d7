"""Runs the examples, and every command and snippet in the documentation."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import treerules as tr

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_works_as_written(page, cli):
    Path("examples").symlink_to(ROOT / "examples")
    text = page.read_text("utf-8")
    for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, {})
        elif language == "rules":
            assert tr.parse(code).check().ok
        for line in code.splitlines() if language == "console" else ():
            program, *arguments = shlex.split(line.removeprefix("$ "), comments=True)
            done = (
                cli(*arguments).code
                if program == "treerules"
                else subprocess.call([program, *arguments])
            )
            assert done == int(line.endswith("# exits with 1")), line
    for link in re.findall(r"\]\(([\w./-]+)", text):
        assert (page.parent / link).exists()


def test_the_readme_shows_rules_that_the_main_job_prints(credit):
    shown, listed = re.findall(r"```text\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL)
    as_list = credit.simplify(form="list")
    assert as_list.to_text().endswith(listed)
    assert (credit.n_rules, credit.n_conditions, as_list.n_conditions) == (6, 18, 6)
    assert all(part.strip() in credit.to_text() for part in shown.split("…"))


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("sql_scoring", "r1 says"),
        ("python_predictor", "Chinstrap r"),
        ("review_edit", "error: gap.*ok: .*Not equivalent.*duckdb: ok"),
        pytest.param("spark_scoring", "scored 1,000 rows", marks=pytest.mark.engines),
    ],
)
@pytest.mark.slow
def test_an_example_runs(script, expected):
    done = subprocess.run(
        [sys.executable, ROOT / "examples" / f"{script}.py"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert re.search(expected, done.stdout, re.DOTALL)
