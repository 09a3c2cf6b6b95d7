"""Audits each CASE of a script apart, so that one that cannot be read hides no other."""

import re
from collections.abc import Iterator

from treerules.common.errors import LimitError
from treerules.data.sql.dbt import COMPILE_FIRST
from treerules.data.sql.dialects import dialect_named
from treerules.data.sql.scripts import Script, likely_dialects
from treerules.importers.sql.inputs import Inputs
from treerules.importers.sql.regions import product
from treerules.importers.sql.written import needs_jinja, written_cases
from treerules.review.sql_audit.choices import Choice, ChoiceReader, Unreadable
from treerules.review.sql_audit.findings import SqlCheck, SqlFinding
from treerules.review.sql_audit.ground import Ground, Setting, grounds_of
from treerules.review.sql_audit.hidden import never_fires, partly_hidden
from treerules.review.sql_audit.holes import holes
from treerules.review.sql_audit.nulls import null_into_else

_LAST_RESORTS = ("snowflake", "bigquery", "postgres", "sqlserver", "mysql", "oracle")
_WAIVER = re.compile(r"(?:--|/\*|#)\s*treerules:\s*ignore\b")


def audit_sql(text: str, dialect: str | None, path: str) -> SqlCheck:
    """Without a dialect, in the first of the likely ones that reads the most."""
    dialects = likely_dialects(text, dialect)
    if dialect is None:
        dialects += [own for own in map(dialect_named, _LAST_RESORTS) if own not in dialects]
    if not re.search(r"(?i)\bcase\b", text):
        return SqlCheck(path, dialects[0].name, 0, 0, ())
    lines = tuple(re.split(r"\r\n?|\n", text.removeprefix("\ufeff")))
    checks = []
    for own in dialects:
        checks.append(_audit(Script(text, own, path), lines))
        if not checks[-1].has_unreadable:
            return checks[-1]
    return max(checks, key=lambda check: check.n_analysed)


def _audit(script: Script, lines: tuple[str, ...]) -> SqlCheck:
    cases = {case.span.start: case for case in written_cases(script)}
    problem = (
        "a quote or a comment in this statement is never closed; close it, or try another --dialect"
    )
    findings = [SqlFinding("unreadable", problem, line) for line in script.unclosed]
    analysed: set[int] = set()
    given_up = range(0)
    for start, case in cases.items():
        if start in analysed or start in given_up:
            continue
        if needs_jinja(script, case):
            problem = f"this CASE depends on Jinja, and was not analysed; {COMPILE_FIRST}"
            findings.append(SqlFinding("needs_compiling", problem, script.line_of(start)))
            continue
        reader = ChoiceReader(script, cases)
        try:
            findings += _findings(reader.choice(case), Inputs(script, is_wary=True))
            analysed.update(reader.read)
        except Unreadable as fault:
            problem = f"{fault.problem}; correct it, or try another --dialect"
            findings.append(SqlFinding("unreadable", problem, script.line_of(fault.token)))
        except (LimitError, RecursionError):
            given_up = case.span
            problem = "this CASE is too large or too entangled to search, and was not analysed"
            findings.append(SqlFinding("undecided", problem, script.line_of(start)))
    kept = [own for own in findings if not _WAIVER.search(lines[own.line - 1])]
    kept.sort(key=lambda finding: finding.line)
    return SqlCheck(script.path, script.dialect.name, len(cases), len(analysed), tuple(kept), lines)


def _findings(choice: Choice, inputs: Inputs) -> list[SqlFinding]:
    """Those that hold however text is compared."""
    exact, *loose = (list(_walk(own, Setting(choice, [{}]))) for own in grounds_of(choice, inputs))
    agreed = [{(about, finding.kind) for about, finding in found} for found in loose]
    held = ((about, own) for about, own in exact if all((about, own.kind) in e for e in agreed))
    return list({(about, own.message): own for about, own in held}.values())


def _walk(ground: Ground, setting: Setting) -> Iterator[tuple[object, SqlFinding]]:
    """Each finding, with the branch or the choice that it is about."""
    choice, within, avoid = setting
    for when in choice.whens:
        if finding := never_fires(ground, when, within, avoid):
            yield when, finding
        else:
            if finding := partly_hidden(ground, when, within, avoid ^ setting.avoid):
                yield when, finding
            if when.inner:
                inner = Setting(when.inner, product(within, ground.boxes[when]), avoid)
                yield from _walk(ground, inner)
        avoid |= ground.sets[when]
    for finding in filter(None, [*holes(ground, setting), null_into_else(ground, setting)]):
        yield choice, finding
