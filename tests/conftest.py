from pathlib import Path
from types import SimpleNamespace

import pytest

import treerules as tr
from treerules.cli import run

ROOT = Path(__file__).parents[1]

CHURN = """\
treerules 1

target churn: "no", "yes"

feature tenure: number, missing as 24
feature income: number
feature plan: category {"basic", "plus", "pro"}, missing as "basic", other as missing

# Comments and rule names survive formatting.
rule new_basic: if tenure <= 6 and plan = "basic" then "yes" [41, 212]
rule stretched: if 6 < tenure <= 24 and (income <= 31000 or missing) and plan in {"basic", "plus"} then "yes" [30, 95]
otherwise loyal: "no" [3900, 310]
"""  # noqa: E501


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def data():
    return ROOT / "examples" / "data"


@pytest.fixture
def churn_text():
    return CHURN


@pytest.fixture
def churn():
    return tr.parse(CHURN, "churn.rules")


@pytest.fixture(scope="session")
def credit(data):
    return tr.learn(data / "credit.csv", target="risk")


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        code = run(list(map(str, arguments)))
        out, err = capfd.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return invoke
