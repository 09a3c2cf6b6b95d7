"""Options are declared once, and what users call follows from that."""

import inspect
import subprocess
import sys

import pytest

import treerules as tr
from treerules.api.options import LearnArguments
from treerules.common.options import declared

FUNCTIONS = ["learn", "gains", "distill", "load", "parse", "from_sql", "from_model", "check_sql"]


def test_every_option_is_in_the_signature_the_help_and_the_command(cli):
    parameters, shown = inspect.signature(tr.learn).parameters, cli("learn", "--help").out
    assert not any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    for name, (_, option) in declared(LearnArguments).items():
        assert parameters[name].default == option.default
        assert " ".join(option.help.split()[:3]) in tr.learn.__doc__
        flag = option.flag or "--" + name.replace("_", "-")
        assert (flag in shown) == option.has_flag
    assert inspect.signature(tr.distill).parameters["max_rules"].default == 20
    assert tr.TreeRegressor(max_rules=3).get_params().keys() - parameters.keys() == {"strict"}


def test_every_public_member_has_a_docstring():
    members = [getattr(tr, name) for name in FUNCTIONS]
    for kind in (tr.Model, tr.TreeClassifier, tr.TreeRegressor):
        own = [k for k in kind.__mro__ if k.__module__.startswith("treerules")]
        members += [m for k in own for name, m in vars(k).items() if not name.startswith("_")]
    ours = [m for m in members if type(m).__module__.partition(".")[0] != "sklearn"]
    assert len(ours) > 50
    assert [member for member in ours if not member.__doc__] == []


@pytest.mark.slow
def test_a_type_checker_catches_a_misspelt_or_mistyped_option(tmp_path, root):
    (tmp_path / "use.py").write_text(
        "import treerules as tr\n"
        "model = tr.learn('t.csv', target='y', max_rules=3, encoding='gbk')\n"
        "tr.learn('t.csv', max_rule=3)\n"
        "model.predict('t.csv', header_row='2')\n"
        "model.to_sql(stile='review')\n"
        "tr.TreeClassifier(prnue='none')\n"
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "use.py"]
    skipped = ["sqlglot", "typer", "lark", "jinja2", "numpy", "rich", "matplotlib", "duckdb"]
    skipped += ["sklearn", "numba", "pyarrow", "pandas", "polars"]
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\n[mypy-{','.join(f'{name}.*' for name in skipped)}]\nfollow_imports = skip\n"
    )
    command += ["--config-file", tmp_path / "mypy.ini", "--cache-dir", tmp_path]
    said = subprocess.run(command, cwd=root, capture_output=True, text=True).stdout
    assert [line.split(":")[1] for line in said.splitlines() if ": error" in line] == list("3456")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.to_svg("x.svg"), "max_leaves is 'x.svg' but must be a whole number.*export"),
        (lambda m: m.to_python("m.py"), "to_python: too many positional.*export"),
        (lambda m: m.to_sql(stile="review"), "no parameter 'stile'; did you mean 'style'"),
        (lambda m: m.to_sql(probabilities="no"), "probabilities is 'no' but must be True or False"),
        (lambda m: m.predict([], encodng="gbk"), "did you mean 'encoding'"),
        (lambda m: m.predict([], header_row="2"), "header_row is '2' but must be a whole number"),
        (lambda m: m.predict(), "missing a required argument: 'table'"),
        (lambda m: m.diff("old.rules"), "other is 'old.rules' but must be a Model"),
        (lambda m: m.export("python", table="t"), "exporting to python has no parameter 'table'"),
        (lambda m: m.check().to_frame(3), "library is 3 but must be text"),
        (lambda m: tr.load(m), "path is <treerules.Model.*but must be text or a path"),
        (lambda m: tr.parse(b"treerules 1"), "text is b'treerules 1' but must be text"),
        (lambda m: tr.TreeClassifier(max_rule=3), "did you mean 'max_rules'"),
    ],
)
def test_a_wrong_argument_gets_one_of_our_errors(churn, call, message):
    with pytest.raises(tr.ArgumentError, match=message):
        call(churn)


def test_export_writes_any_target_to_a_file(churn, tmp_path):
    churn.export("sql", tmp_path / "m.sql", dialect="sqlite", table="t")
    assert (tmp_path / "m.sql").read_text() == churn.to_sql("sqlite", "t")


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_results_are_frames_and_show_in_notebooks(churn_text, data, library):
    hostile = churn_text.replace("new_basic", "`<script>`")
    old, new = tr.parse(hostile), tr.parse(hostile.replace("6 < tenure", "5 < tenure"))
    moved = tr.parse(hostile.replace("31000", "35000"))
    rows = [{"tenure": 3, "income": None, "plan": "basic"}] * 2
    results = [
        (new.check(), "rules", 1),
        (old.check(), "message", 0),
        (old.diff(moved), "conditions", 1),
        (old.explain(rows[0]), "reason", 1),
        (old.explain_all(rows), "change", 2),
        (old.evaluate(rows, ["yes", "no"]), "lift", 3),
        (old.verify("sqlite"), "n_mismatches", 1),
        (tr.gains(data / "weather.csv", target="明天天气"), "gain", 4),
    ]
    for result, column, n_rows in results:
        assert len(result.to_frame(library)[column]) == n_rows
        html = result._repr_html_()
        assert html.count("<tr>") == (n_rows and n_rows + 1) and "<script>" not in html
