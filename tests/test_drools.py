"""Runs DMN in Drools, whose program is at TREERULES_TEST_DROOLS."""

import json
import math
import os
import random
import re
import socket
import subprocess
import time
from datetime import date
from decimal import Decimal
from html import escape
from http.client import HTTPConnection
from xml.etree import ElementTree

import pytest
from support.decision_tables import answer, dmn_text, loans, random_model
from support.random_rules import both_forms
from support.reference import probe_rows, scores, the_rule

import treerules as tr
from treerules.exporters.decision_tables.feel_names import score_names

pytestmark = pytest.mark.engines


@pytest.fixture(scope="module")
def drools(tmp_path_factory):
    """Gives a function from a path and a body to the answer."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    log = tmp_path_factory.mktemp("drools") / "log"

    def post(path, body, kind="json"):
        connection = HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request("POST", path, body.encode(), {"Content-Type": f"application/{kind}"})
        return json.load(connection.getresponse())

    with log.open("wb") as file:
        program = [os.environ["TREERULES_TEST_DROOLS"], *flags]
        server = subprocess.Popen(program, stdout=file, stderr=file, cwd=log.parent)
    try:
        while b"Listening on" not in log.read_bytes():
            assert server.poll() is None, log.read_text()
            time.sleep(0.05)
        yield post
    finally:
        server.kill()
        server.wait()


def feel(value):
    """As FEEL, since JSON has no dates. Written apart from the exporter."""
    if isinstance(value, float):
        # FEEL has no infinity, so a number past the greatest float stands for it.
        exact = Decimal(repr(value).replace("inf", "1e309"))
        return "null" if math.isnan(value) else f"{exact:f}"
    if isinstance(value, date):
        return f'@"{value.isoformat()}"'
    return json.dumps(value)


def run(drools, text, rows):
    """The decision's result for each row, which has a value for each input in the file's order.

    Drools compiles the model for each request, so one more decision calls it on all the rows.
    """
    root = ElementTree.fromstring(text)
    data = "".join(f'<inputData href="#{own.get("id")}"/>' for own in root.findall("{*}inputData"))
    calls = ", ".join(f"[the_service({', '.join(map(feel, row))})]" for row in rows)
    caller = (
        '<decisionService id="service" name="the_service"><variable name="the_service"/>'
        f'<outputDecision href="#{root.find("{*}decision").get("id")}"/>{data}</decisionService>'
        '<decision id="all" name="all_rows"><variable name="all_rows"/><knowledgeRequirement>'
        '<requiredKnowledge href="#service"/></knowledgeRequirement>'
        f"<literalExpression><text>[{escape(calls)}]</text></literalExpression></decision>"
    )
    model = text.replace("</decision>", f"</decision>{caller}")
    found = drools("/jitdmn/dmnresult", json.dumps({"model": model, "context": {}}))
    (results,) = (own["result"] for own in found["decisionResults"] if own["decisionId"] == "all")
    assert results is not None, found["messages"][-3:]
    return [own for (own,) in results]


@pytest.mark.parametrize("seed", [None, *both_forms(30)])
def test_drools_gives_our_answers(seed, drools):
    model = loans() if seed is None else random_model(seed)
    ruleset, rows = model.ruleset, probe_rows(model.ruleset, random.Random(0), per_rule=4)
    given = [[row[feature.name] for feature in ruleset.used_features] for row in rows]
    for row, result in zip(rows, run(drools, model.to_dmn(), given), strict=True):
        rule = the_rule(ruleset, row)
        assert result, row
        outcome = result.pop("prediction")
        outcome = float(outcome) if ruleset.target.is_number else outcome
        said = outcome, result.pop("rule"), result.pop("reason", "")
        assert said == (rule.outcome, rule.name, rule.because or ""), row
        if result:
            assert [result[name] for name in score_names(ruleset.target)] == scores(
                rule, ruleset.target
            )


def test_drools_takes_plain_rows_and_finds_an_export_valid(credit, drools):
    text = credit.to_dmn()
    findings = drools("/jitdmn/validate", text, "xml")
    assert [own for own in findings if own["severity"] == "ERROR"] == []
    for row in probe_rows(credit.ruleset, random.Random(0), per_rule=1):
        finite = {
            name: own
            for name, own in row.items()
            if not isinstance(own, float) or math.isfinite(own)
        }
        row = dict.fromkeys(row) | finite
        found = drools("/jitdmn/dmnresult", json.dumps({"model": text, "context": row}))
        assert found["decisionResults"][0]["result"]["prediction"] == answer(credit, row)


def test_a_code_for_missing_is_missing_in_drools(drools):
    rows = [[arrears, 1.0, "Basic", None, False] for arrears in (-999.0, 1.0)]
    model = tr.parse(
        loans().to_text().replace("missing as 0", "missing as 3").replace("> 0", "> 2")
    )
    results = run(drools, model.to_dmn(), rows)
    assert [own["rule"] for own in results] == ["late", "fair"]


CELLS = (
    [
        "-",
        "< 2",
        ">= 2",
        "[1..3)",
        "1, 3",
        "not(2)",
        "not(< 2)",
        "not([1..2], 3)",
        "null",
        "not(null)",
        "< 1, > 2",
        "!= 2",
    ],
    ["-", '"a"', '"b", "c"', 'not("a")', 'not(null, "b")', 'null, "c"', '!= "b"'],
)


@pytest.mark.parametrize("hit_policy", ["UNIQUE", "ANY", "FIRST", "PRIORITY"])
def test_an_import_gives_the_answers_of_drools(hit_policy, drools, tmp_path):
    rng, n_read = random.Random(hit_policy), 0
    for _ in range(25):
        table = [[*map(rng.choice, CELLS), rng.choice(['"p"', '"q"'])] for _ in range(3)]
        inputs = rng.choice([["x", "k"], ["x", "k"], ["x:number:[0..2]", 'k:string:"a","b"']])
        text = dmn_text(table, inputs, hit_policy, ['y:"q","p"'])
        (tmp_path / "t.dmn").write_text(text)
        try:
            model = tr.from_dmn(tmp_path / "t.dmn")
        except tr.TreerulesError as error:
            assert re.search("both match|no rule", str(error))
            continue
        rows = [(x, k) for x in (None, 0.0, 1.0, 1.5, 2.0, 3.0, 4.0) for k in (None, *"abcd")]
        ours = [answer(model, {"x": x, "k": k}) for x, k in rows]
        assert dict(zip(rows, run(drools, text, rows), strict=True)) == dict(
            zip(rows, ours, strict=True)
        ), table
        n_read += 1
    assert n_read > 3
