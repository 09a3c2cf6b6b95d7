"""JavaScript and Java, run for real. Many models share each process, which is slow to start."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.artefacts import answers_in, table_of
from support.code_cases import large_cases, small_cases, with_hostile_text

import treerules as tr
from treerules.exporters.code import java
from treerules.exporters.code.runtimes import compile_java, run_java_in, run_javascript

runtimes = pytest.mark.runtimes
ENGINES = ["node", "java"]
STRICTEST = ("--release", "8", "-Xlint:all,-options", "-Werror", "-encoding", "US-ASCII")


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def source_of(model, engine):
    return model.to_javascript() if engine == "node" else model.to_java()


def jobs_of(cases, write):
    return [
        (write(case.model, f"M{at}"), table_of(case.model.features, case.rows))
        for at, case in enumerate(cases.values())
    ]


def assert_agree(cases, returned):
    for (name, case), answers in zip(cases.items(), map(answers_in, returned), strict=True):
        assert answers == case.expected, name
        assert {type(own[0]) is bool for own in answers} == {type(case.expected[0][0]) is bool}


@runtimes
@pytest.mark.parametrize("cases_of", [small_cases, large_cases])
def test_javascript_agrees_with_the_reference(cases_of):
    jobs = jobs_of(cases_of(), lambda model, _: model.to_javascript())
    assert_agree(cases_of(), run_javascript(jobs))


@runtimes
@pytest.mark.parametrize("cases_of", [small_cases, large_cases])
def test_java_agrees_with_the_reference_in_methods_that_the_jvm_compiles(cases_of, tmp_path):
    jobs = jobs_of(cases_of(), lambda model, name: model.to_java(class_name=name))
    assert_agree(cases_of(), run_java_in(tmp_path, jobs, *STRICTEST))
    classes = map(str, tmp_path.glob("classes/*.class"))
    listing = output_of("javap", "-J-XX:TieredStopAtLevel=1", "-c", "-p", *classes)
    offsets = re.findall(r"^ +(\d+): \w*return$", listing, re.MULTILINE)
    assert len(offsets) > 1000
    assert max(map(int, offsets)) < 7999


REFUSED, MISSING = "refused", "missing"
# For each feature: a condition, and then what values of either language do with it.
READINGS = {
    "number": (
        "x <= 0.3",
        {
            "yes": [
                '0.3 | 0 | "0.3" | " -1e3 " | "-inf" | ".1" | false',
                "0n",
                'new BigDecimal("0.3") | 0L',
            ],
            "no": ['1 | "Infinity" | "1." | true', "Math.fround(0.3) | 2n ** 64n", "0.3f"],
            MISSING: ['null | "" | "NaN"', "NaN", "Double.NaN | Float.NaN"],
            REFUSED: [
                '" " | "0x10" | "1f" | "1d" | "1,5" | "١" | "0x1p4" | "1e"',
                "[] | [0] | ({}) | new Date(0) | undefined | Symbol() | Object.create(null)",
                "'1' | new int[0] | Instant.EPOCH",
            ],
        },
    ),
    'number, missing if {-1, "n/a"}': ("x < 0", {MISSING: ['"n/a" | -1 | "-1"', "", ""]}),
    'category {"1", ""}': (
        'x in {"1", ""}',
        {
            "yes": ['"1" | ""', "", 'new StringBuilder("1")'],
            "no": ['"1 "', "", ""],
            MISSING: ["null", "NaN", "Double.NaN"],
            REFUSED: ["1 | true", '["1"]', ""],
        },
    ),
    "category {0, 7, 9007199254740992}": (
        "x in {0, 7, 9007199254740992}",
        {
            "yes": [
                '7 | 7.0 | "7" | -0.0 | "9007199254740992"',
                "7n | 2n ** 53n",
                '1L << 53 | (short) 7 | 7f | new BigDecimal("7.00") | BigInteger.valueOf(7)',
            ],
            "no": [
                '8 | "9007199254740993"',
                "2n ** 53n + 1n",
                "(1L << 53) + 1 | 9007199254740991.0",
            ],
            MISSING: ['null | ""', "NaN", "Double.NaN"],
            REFUSED: [
                '7.5 | 9007199254740993.0 | " " | "0x7" | "7.0" | "٧" | "18446744073709551623"',
                "[7] | Infinity | 2n ** 64n",
                "16777217f | Double.POSITIVE_INFINITY | BigInteger.ONE.shiftLeft(64)",
            ],
        },
    ),
    "boolean": (
        "x = true",
        {
            "yes": ['true | 1 | 1.0 | "TRUE" | "1"', "1n", ""],
            "no": ['false | 0 | "false"', "", ""],
            MISSING: ['null | ""', "NaN", ""],
            REFUSED: ['2 | "yes"', "[1]", ""],
        },
    ),
    "date": (
        'x <= date "2024-01-31"',
        {
            "yes": [
                '"2024-01-31" | "2024-01-31 23:59:59" | "2024-01-31T23:00-08:00" | "0001-01-01"',
                "",
                "LocalDateTime.of(2024, 1, 31, 23, 0) | "
                'ZonedDateTime.parse("2024-01-31T23:00-08:00")',
            ],
            "no": ['"2024-02-01" | "2024-02-29"', "", "LocalDate.of(2024, 2, 1)"],
            MISSING: ['null | ""', "NaN", ""],
            REFUSED: [
                '"2023-02-29" | "2024-13-01" | "31/01/2024" | "2024-01-31x" | 20240131',
                "new Date(0)",
                "new java.sql.Date(0) | new java.util.Date(0) | Instant.EPOCH",
            ],
        },
    ),
    "timestamp": (
        'x <= timestamp "2024-03-10 02:30:00.000001"',
        {
            "yes": [
                '"2024-03-10" | "2024-03-10 02:30" | "2024-03-10T02:30:00.000001999"',
                "",
                "LocalDateTime.MIN",
            ],
            "no": ['"2024-03-10 02:30:00.000002" | "2024-03-10T02:30:00.1" | "9999-12-31"', "", ""],
            REFUSED: [
                '"2024-03-10T02:30:00Z" | "2024-03-10T24:00" | "2024-03-10T02:30:61" | 0',
                "new Date(0)",
                "new java.sql.Timestamp(0) | Instant.EPOCH",
            ],
        },
    ),
    "timestamp utc": (
        'x < timestamp "1970-01-01 00:00:00Z"',
        {
            "yes": [
                '"1969-12-31T23:59:59.999999Z" | "1970-01-01 01:59+02:00"',
                "new Date(-1)",
                "Instant.EPOCH.minusNanos(1) | new java.sql.Timestamp(-1) | new java.util.Date(-1)",
            ],
            "no": [
                '"1969-12-31T19:00-05:00"',
                "new Date(0)",
                'Instant.EPOCH.atZone(ZoneId.of("-08:00"))',
            ],
            REFUSED: [
                '"1970-01-01T00:00" | "1970-01-01" | 0',
                "new Date(NaN)",
                "LocalDateTime.MIN | new java.sql.Date(0)",
            ],
        },
    ),
}
NODE_TRIAL = """
function trial(rule, row) {
  try { console.log(rule(row)); } catch (error) {
    console.log(error instanceof TypeError && error.message.startsWith("x: ") ? "refused" : error);
  }
}
"""
JAVA_TRIAL = """
import java.math.*; import java.time.*; import java.util.*; import java.util.function.Function;
public class Trial {
    static void trial(Function<Map<String, ?>, String> rule, Map<String, ?> row) {
        try { System.out.println(rule.apply(row)); } catch (IllegalArgumentException error) {
            System.out.println(error.getMessage().startsWith("x: ") ? "refused" : error);
        }
    }
    public static void main(String[] arguments) { CALLS }
}
"""


def printed_by(engine, models, calls, folder):
    """In a time zone and a locale that would spoil a careless reader."""
    if engine == "node":
        for at, model in enumerate(models):
            model.export("javascript", folder / f"m{at}.mjs")
        imports = [f'import * as M{at} from "./m{at}.mjs";' for at in range(len(models))]
        (folder / "main.mjs").write_text("\n".join([*imports, NODE_TRIAL, *calls]), "utf-8")
        command = ["node", "main.mjs"]
    else:
        sources = [model.to_java(class_name=f"M{at}") for at, model in enumerate(models)]
        compile_java([JAVA_TRIAL.replace("CALLS", "\n".join(calls)), *sources], folder)
        command = ["java", "-Duser.language=tr", "-cp", "classes", "Trial"]
    zone = {"TZ": "America/Los_Angeles"}
    return output_of(*command, cwd=folder, env=os.environ | zone).splitlines()


@runtimes
@pytest.mark.parametrize("engine", ENGINES)
def test_values_of_every_usual_type_are_read_or_refused_by_name(engine, tmp_path):
    models, calls, expected = [], [], []
    row, empty = ("{x: %s}", "{}")
    if engine == "java":
        row, empty = 'Collections.singletonMap("x", %s)', "Collections.emptyMap()"
    for at, (kind, (condition, outcomes)) in enumerate(READINGS.items()):
        rules = f"rule yes: if {condition} then 1 rule `missing`: if x is missing then 1"
        models.append(
            tr.parse(f"treerules 2 target y: 0, 1 feature x: {kind} {rules} otherwise no: 0")
        )
        rows = [(empty, REFUSED)]
        for outcome, (shared, *own) in outcomes.items():
            values = f"{shared} | {own[engine == 'java']}".split(" | ")
            rows += [(row % value, outcome) for value in values if value]
        calls += [f"trial(M{at}{'.' if engine == 'node' else '::'}rule, {r});" for r, _ in rows]
        expected += [outcome for _, outcome in rows]
    found = printed_by(engine, models, calls, tmp_path)
    assert list(zip(calls, found, strict=True)) == list(zip(calls, expected, strict=True))


@runtimes
def test_the_fast_entries_take_clean_values(churn, tmp_path):
    call = 'const d = M0.decideFast([24, NaN, "plus"]); console.log(d.rule, d.scores[1]);'
    assert printed_by("node", [churn], [call], tmp_path) == ["stretched 0.76"]
    call = """M0.Values values = new M0.Values(); values.tenure = 24; values.plan = "plus";
        M0.Decision d = M0.decideFast(values); System.out.println(d.rule + " " + d.score(1));"""
    assert printed_by("java", [churn], [call], tmp_path) == ["stretched 0.76"]


@runtimes
def test_an_inherited_property_is_not_a_value(tmp_path):
    rules = "feature constructor: number rule a: if constructor > 0 then 1 otherwise: 0"
    model = tr.parse(f"treerules 1 target y: 0, 1 {rules}")
    call = "try { M0.predict({}); } catch (error) { console.log(error.message); }"
    (said,) = printed_by("node", [model], [call], tmp_path)
    assert said.startswith("constructor: the row has no such property")


@runtimes
@pytest.mark.parametrize(("to", "path"), [("javascript", "m.js"), ("java", "Churn.java")])
def test_verify_runs_a_file_and_catches_a_moved_threshold(churn, cli, to, path):
    churn.save("m.rules")
    package = ["--package", "com.example"] * (to == "java")
    assert cli("export", "m.rules", "--to", to, "-o", path, *package).code == 0
    assert cli("verify", "m.rules", "--against", path).code == 0
    Path(path).write_text(re.sub(r"31000(\.0)?", "31000.000000000004", Path(path).read_text()))
    done = cli("verify", "m.rules", "--against", path, "--json")
    (mismatch, *_) = json.loads(done.out)["runs"][0]["mismatches"]
    assert (done.code, mismatch["got"], mismatch["row"]["income"]) == (1, "yes", 31000.000000000004)


@runtimes
def test_verify_runs_fresh_exports_on_a_table(credit, data):
    result = credit.verify(ENGINES, table=data / "credit.csv")
    assert result.ok
    assert [(run.engine, run.n_rows > 1000) for run in result.runs] == [(e, True) for e in ENGINES]


PREDICT = "public class A { public static Object predict(java.util.Map<String, ?> row) { %s } }"


@runtimes
@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("a.mjs", "", "node: the file exports no predict"),
        ("a.js", "export function predict( {", "node: SyntaxError"),
        ("a.js", "module.exports = {}", "node: ReferenceError"),
        ("a.js", "export const predict = () => process.exit(0)", "exits before"),
        ("a.js", "export const predict = () => { console.log(1); throw 1 }", None),
        ("a.js", "export const predict = () => new Map([[{}, []]]), predictProba = predict", None),
        ("A.java", "", "java: the file defines no class"),
        ("A.java", "/* class B */ class A {}", "no static predict"),
        ("A.java", PREDICT % "return", "java: A.java:1: error"),
        ("A.java", "class A { static int a = 1 / 0; }", "java: java.lang.ArithmeticException"),
        ("A.java", PREDICT % "return row.get(0).toString();", None),
    ],
)
def test_a_broken_file_gives_an_error_or_mismatches(churn, cli, name, text, problem):
    churn.save("m.rules")
    Path(name).write_text(text)
    done = cli("verify", "m.rules", "--against", name)
    assert done.code == (2 if problem else 1)
    assert problem in done.err if problem else "disagree" in done.out


@pytest.mark.parametrize(("engine", "remedy"), [("node", "Node.js"), ("java", "a JDK")])
def test_a_missing_runtime_is_named(churn, monkeypatch, engine, remedy):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    with pytest.raises(tr.TreerulesError, match=f"{engine}: cannot find .*install {remedy}"):
        churn.verify(engine)


def test_text_cannot_end_a_script_or_depend_on_an_encoding():
    model = with_hostile_text().model
    assert not re.search("</script|<!--|[\u2028\0]", model.to_javascript())
    assert model.to_java().isascii()
    for engine in ENGINES:
        assert source_of(model, engine).startswith(f"// treerules model {model.fingerprint}\n")


def test_the_class_is_named_after_its_file(churn, cli):
    churn.save("m.rules")
    export = ("export", "m.rules", "--to", "java")
    assert "public final class Model {" in cli(*export).out
    assert cli(*export, "-o", "Churn.java", "--package", "a.b").code == 0
    assert Path("Churn.java").read_text() == churn.to_java(class_name="Churn", package="a.b")
    assert "public final class Other {" in churn.export("java", "Other.java")
    for name in ("my-model", "class", "Decision", "Map", "String"):
        done = cli(*export, "-o", f"{name}.java")
        assert (done.code, "like CreditModel" in done.err) == (2, True)
    for package in ("a..b", "a.new", "a; class B {}", "java.models"):
        with pytest.raises(tr.TreerulesError, match="must be a name like"):
            churn.to_java(package=package)


@pytest.mark.parametrize(
    ("limits", "problem"),
    [({"MAX_FEATURES": 2}, "3 features"), ({"MAX_CLASSES": 2, "MAX_CLASS_SIZE": 1}, "nested")],
)
def test_java_past_a_limit_is_refused(churn, monkeypatch, limits, problem):
    for name, limit in limits.items():
        monkeypatch.setattr(java, name, limit)
    with pytest.raises(tr.LimitError, match=problem):
        churn.to_java()
