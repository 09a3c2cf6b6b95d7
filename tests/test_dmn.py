import re
from datetime import date
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.decision_tables import LOANS, answer, assert_same, dmn_text, loans, random_model
from support.random_rules import both_forms

import treerules as tr
from treerules.importers.decision_tables import dmn_document


@pytest.fixture
def read(tmp_path):
    def imported(text, **options):
        (tmp_path / "t.dmn").write_text(text, "utf-8")
        return tr.from_dmn(tmp_path / "t.dmn", **options)

    return imported


def edited(old, new):
    """In the table, and not in the record that comes before it."""
    head, table = loans().to_dmn().split("<decisionTable")
    assert old in table
    return f"{head}<decisionTable{table.replace(old, new)}"


@pytest.mark.parametrize("seed", both_forms(5))
def test_a_round_trip_gives_the_same_file(seed, read):
    model = random_model(seed)
    assert_same(model, read(model.to_dmn()))


def test_the_cells_alone_hold_every_decision(read):
    model = loans()
    assert_same(model, read(model.to_dmn()))
    bare = read(re.sub("(?s)<extensionElements>.*</extensionElements>", "", model.to_dmn()))
    assert model.diff(bare).equivalent
    assert not any(rule.counts for rule in bare.ruleset.rules)
    assert "=In arrears" in {rule.because for rule in bare.ruleset.rules}


@pytest.mark.parametrize(
    "rules", ['otherwise: "b"', 'rule r: if x > 1 then "a" [1, 2]\notherwise: "b"']
)
def test_an_otherwise_that_cannot_be_the_default_comes_back(rules, read):
    model = tr.parse(f'treerules 2\ntarget y: 0, 1\nactions "a", "b"\nfeature x: number\n{rules}')
    assert read(model.to_dmn()).fingerprint == model.fingerprint


def test_the_hit_policy_follows_the_form(churn):
    assert 'hitPolicy="UNIQUE"' in churn.to_dmn()
    assert 'hitPolicy="FIRST"' in loans().to_dmn()


def test_an_edited_entry_beats_the_record_and_loses_its_counts(read):
    with pytest.warns(tr.Notice, match="without counts or scores: rule 3"):
        back = read(edited("&gt; 18", "&gt; 20"))
    assert tr.parse(LOANS.replace("> 18", "> 20")).diff(back).equivalent
    assert [rule.name for rule in back.ruleset.rules if not rule.counts] == ["dear"]
    assert tr.parse(back.to_text()).check().has_stale_counts
    assert back.ruleset.features == loans().ruleset.features and back.ruleset.policies


def test_an_edit_that_tells_a_stand_in_apart_redeclares_the_feature(read):
    assert read(edited("&gt; 0<", "&gt; 5<")).ruleset.features == loans().ruleset.features
    with pytest.warns(tr.Notice, match="without stand-ins: 'arrears'"):
        back = read(edited("&gt; 0<", "&gt;= 0<"))
    row = {"rate": 1.0, "plan": "Basic", "opened": None, "staff": False}
    assert [answer(back, row | {"arrears": own}) for own in (0.0, None)] == ["decline", "accept"]


def test_a_new_outcome_drops_what_spoke_of_the_old_ones(read):
    with pytest.warns(tr.Notice, match="left out policies.*loyal"):
        back = read(edited('"refer"', '"call"'))
    assert back.ruleset.target.labels == ("decline", "call", "accept")
    assert not any(rule.counts for rule in back.ruleset.rules)


OVERLAPPING = [("< 10", '"low"'), ("< 20", '"mid"'), ("-", '"high"')]


@pytest.mark.parametrize(
    ("rows", "hit_policy", "output", "expected"),
    [
        (OVERLAPPING, "FIRST", "y", ["low", "mid", "high", "high"]),
        (OVERLAPPING, "PRIORITY", 'y:"mid","high","low"', ["mid", "mid", "high", "high"]),
        (OVERLAPPING, "UNIQUE", "y", [None, None, "high", "high"]),
        ([("< 10", "1"), ("< 20", "1.0"), (">= 20", "2")], "ANY", "y", [1, 1, 2, None]),
        ([("< 10, > 20", "true")], "UNIQUE", "y::false", [True, False, True, False]),
        ([("< 10", "null"), (">= 10", "1")], "UNIQUE", "y", [None, 1, 1, None]),
    ],
)
def test_hit_policies(rows, hit_policy, output, expected, read):
    model = read(dmn_text(rows, hit_policy=hit_policy, outputs=[output]))
    assert [answer(model, {"x": x}) for x in (5.0, 15.0, 25.0, None)] == expected


def test_a_tie_that_a_higher_priority_hides_is_no_conflict(read):
    rows = [("< 2", '"b"', "1"), ("< 3", '"b"', "2"), ("< 2", '"a"', "3")]
    model = read(dmn_text(rows, hit_policy="PRIORITY", outputs=['z:"a","b"', "y"]), column="y")
    assert [answer(model, {"x": x}) for x in (1.0, 2.0)] == [3, 2]


def test_allowed_values_limit_every_rule(read):
    text = dmn_text([("-", "not(5)", "1")], ['k:string:"a","b"', "x:number:[0..9]"])
    with pytest.warns(tr.Notice, match="not allowed matches no rule in: 'k', 'x'"):
        model = read(text)
    rows = [("a", 0.0), ("b", 9.0), ("c", 1.0), (None, 1.0), ("a", 5.0), ("a", 10.0)]
    assert [answer(model, {"k": k, "x": x}) for k, x in rows] == [1, 1, None, None, None, None]


def test_the_entries_beat_a_type_that_was_left_as_string(read):
    with pytest.warns(tr.Notice, match="has the type string, but is tested and read as a number"):
        assert answer(read(dmn_text([("< 5", "1")], ["x:string"])), {"x": 4.0}) == 1


def test_two_inputs_may_test_one_column(read):
    model = read(dmn_text([("> 1", "< 3", "7")], ["x", "x"]), otherwise=0)
    assert model.predict([{"x": own} for own in (1, 2, 3)]).tolist() == [0, 7, 0]


CAMUNDA = """\
<dmn:definitions xmlns:dmn="http://www.omg.org/spec/DMN/20151101/dmn.xsd" name="m">
<dmn:itemDefinition name="tOrder"><dmn:itemComponent name="size">
  <dmn:typeRef>feel:string</dmn:typeRef>
  <dmn:allowedValues><dmn:text>"S","L"</dmn:text></dmn:allowedValues>
</dmn:itemComponent></dmn:itemDefinition>
<dmn:inputData name="order"><dmn:variable name="order" typeRef="own:tOrder"/></dmn:inputData>
<dmn:decision id="other"><dmn:decisionTable/></dmn:decision>
<dmn:decision id="ship" name="Shipping"><dmn:decisionTable hitPolicy="FIRST">
<dmn:input><dmn:inputExpression><dmn:text>order.size</dmn:text></dmn:inputExpression></dmn:input>
<dmn:input label="due"><dmn:inputExpression typeRef="date"><dmn:text/></dmn:inputExpression></dmn:input>
<dmn:output name="by" typeRef="string"/>
<dmn:rule><dmn:description>Before
the holidays</dmn:description>
  <dmn:inputEntry><dmn:text/></dmn:inputEntry>
  <dmn:inputEntry><dmn:text><![CDATA[< date("2024-12-20")]]></dmn:text></dmn:inputEntry>
  <dmn:outputEntry><dmn:text>"air"</dmn:text></dmn:outputEntry></dmn:rule>
</dmn:decisionTable></dmn:decision></dmn:definitions>
"""  # noqa: E501


def test_a_file_of_version_1_1_with_prefixes_types_and_several_decisions(read):
    with pytest.raises(tr.TreerulesError, match="--decision among 'other', 'Shipping'"):
        read(CAMUNDA)
    model = read(CAMUNDA, decision="Shipping", otherwise="sea")
    rows = [
        {"order.size": size, "due": date(2024, 12, day)} for size, day in [("S", 19), ("S", 20)]
    ]
    assert model.predict(rows).tolist() == ["air", "sea"]
    assert model.ruleset.features[0].categories == ("S", "L")
    assert "# Before the holidays\n" in model.to_text()
    scripted = CAMUNDA.replace("<dmn:inputEntry>", '<dmn:inputEntry expressionLanguage="juel">')
    with pytest.raises(tr.TreerulesError, match="rule 1 is written in 'juel'"):
        read(scripted, decision="ship")


def test_an_expression_becomes_a_column_of_its_own(read):
    text = CAMUNDA.replace("<dmn:text/>", "<dmn:text>sent + wait</dmn:text>", 1)
    with pytest.warns(tr.Notice, match=r"computed beforehand: 'sent \+ wait'"):
        model = read(text, decision="ship")
    assert answer(model, {"order.size": "S", "sent + wait": date(2024, 1, 1)}) == "air"


TIED = [("< 2", '"a"', "1"), ("< 3", '"a"', "2")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *[
            (dmn_text(OVERLAPPING, hit_policy=own), f"the hit policy {own} is refused")
            for own in ("COLLECT", "RULE ORDER", "OUTPUT ORDER")
        ],
        (dmn_text(OVERLAPPING, hit_policy="ANY"), "rules . and . both match x = "),
        (dmn_text(OVERLAPPING, hit_policy="PRIORITY"), "needs output values"),
        (dmn_text(TIED, hit_policy="PRIORITY", outputs=['z:"a"', "y"]), "rules 1 and 2 both"),
        (dmn_text(TIED, hit_policy="ANY", outputs=["y", "z"]), "rules 1 and 2 both"),
        (dmn_text([("< limit", "1")]), "rule 1, input 'x': '< limit' is not a FEEL test"),
        (dmn_text([("1", "1"), ('"a"', "2")]), "rule 2, input 'x': 'x' is a number"),
        (dmn_text([('< "b"', "1")]), "< does not apply"),
        (dmn_text([("9007199254740993", "1")]), "does not fit a float64"),
        (dmn_text([("1", "x * 2")]), r"rule 1, output 'y': 'x \* 2' is not one constant"),
        (dmn_text([("1", '"a"'), ("2", "3")]), "rule 2, output 'y'"),
        (dmn_text([("1", '"b"')], outputs=['y:"a"']), "'b' is not an allowed value"),
        (dmn_text([("1", "null"), ("-", "3")], hit_policy="FIRST"), "gives null"),
        (dmn_text([("1",)]), "rule 1 needs one entry for each"),
        (dmn_text([]), "no rule"),
        (dmn_text([("1,3,5,7",) * 9 + ("1",)], "abcdefghi"), "the limit is 100,000"),
        ("<definitions/>", "no decision whose logic is a decision table"),
        (dmn_text([("1" * 200_001, "1")]), "the limit for a cell is 200,000"),
        (dmn_text([("1," * 1000 + "1", "1")]), "the limit is 1,000 values"),
        ("<html/>", "is not DMN"),
        ("<definitions>", "cannot read .* as XML"),
        ('<?xml version="1.0" encoding="x"?><definitions/>', "cannot read .* as XML"),
    ],
    ids=lambda own: own[-30:],
)
def test_refusals_name_the_place(text, message, read):
    with pytest.raises(tr.TreerulesError, match=message):
        read(text, column="y")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("entity", ['"5"', 'SYSTEM "five.txt"'])
def test_no_entity_is_expanded(entity, encoding, tmp_path):
    (tmp_path / "five.txt").write_text("5")
    table = dmn_text([("FIVE", "1")]).replace("FIVE", "&five;")
    (tmp_path / "t.dmn").write_text(f"<!DOCTYPE d [<!ENTITY five {entity}>]>{table}", encoding)
    with pytest.raises(tr.TreerulesError, match=r"t\.dmn:1: a DOCTYPE is refused"):
        tr.from_dmn(tmp_path / "t.dmn")


@pytest.mark.parametrize("version", ["20180521", "20191111", "20211108", "20230324"])
def test_later_versions_are_read(version, read):
    assert answer(read(dmn_text([("< 5", "1")], version=version)), {"x": 4.0}) == 1


def test_a_large_file_is_refused_unread(tmp_path):
    with (tmp_path / "t.dmn").open("wb") as file:
        file.truncate(dmn_document.MAX_TABLE_BYTES + 1)
    with pytest.raises(tr.LimitError, match="over the limit of 100 MB"):
        tr.from_dmn(tmp_path / "t.dmn")


def test_the_command_line(cli):
    Path("t.dmn").write_text(dmn_text([("< 5", '"a"', "1")], outputs=["y", "z"]))
    assert "--column among 'y', 'z'" in cli("import", "t.dmn").err
    assert "no answer for some rows" in cli("import", "t.dmn", "--column", "z").err
    done = cli("import", "t.dmn", "--column", "z", "--otherwise", "2")
    assert done.out.endswith("rule r1: if x < 5 then 1\notherwise: 2\n") and not done.err
    assert "--dialect applies only to SQL" in cli("import", "t.dmn", "--dialect", "mysql").err


CASES = Path(__file__).parents[2] / "shared" / "dmn"


def typed(node):
    value = node.find("{*}value")
    kind = next(own for name, own in value.attrib.items() if name.endswith("}type"))
    convert = {"xsd:decimal": float, "xsd:boolean": "true".__eq__, "xsd:string": str}
    return convert[kind](value.text)


@pytest.mark.shared
def test_the_conformance_cases_pass_or_are_refused_by_hit_policy():
    refused, n_answers = [], 0
    for path in sorted(CASES.glob("*.dmn")):
        hit_policy = ElementTree.parse(path).find(".//{*}decisionTable").get("hitPolicy")
        if hit_policy not in ("UNIQUE", "ANY", "FIRST", "PRIORITY"):
            with pytest.raises(tr.TreerulesError, match=f"the hit policy {hit_policy} is refused"):
                tr.from_dmn(path)
            refused.append(hit_policy)
            continue
        for case in ElementTree.parse(CASES / f"{path.stem}-test-01.xml").findall("{*}testCase"):
            row = {node.get("name"): typed(node) for node in case.findall("{*}inputNode")}
            expected = case.find("{*}resultNode/{*}expected")
            for output in expected.findall("{*}component") or [expected]:
                model = tr.from_dmn(path, column=output.get("name"), otherwise="no answer")
                assert model.predict([row]).tolist() == [typed(output)], (path.name, row)
                n_answers += 1
    assert (refused, n_answers) == (["RULE ORDER", "COLLECT"], 27)
