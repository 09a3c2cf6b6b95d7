"""What the tests of workbooks and of DMN share."""

from html import escape

import treerules as tr
from support.random_rules import as_strategy, either_ruleset, model_of
from support.reference import firing

LOANS = """\
treerules 2

target status: "bad", "good"
event "bad"
actions "decline", "refer", "accept"

feature arrears: number, missing if {-999}, missing as 0
feature rate: number  # 2% missing
feature plan: category {"basic" | "Basic", "1", "a, b"}, missing as "basic", other as missing
feature opened: date
feature staff: boolean

policy loyal: if staff = true then never "decline"

in order:
# Agreed with the union.
rule own_staff: if staff = true then "accept" [3, 410]
rule late: if arrears > 0 and plan = "basic" then "decline" because "=In arrears" [61, 240]

in any order:
rule dear: if rate > 18 and opened < date "2024-01-31" then "refer" [80, 520]
otherwise fair: "accept" [190, 6200]
"""


def loans():
    return tr.parse(LOANS)


def random_model(seed):
    ruleset = either_ruleset(seed)
    return model_of(
        as_strategy(ruleset, seed) if seed % 3 == 0 and ruleset.target.labels else ruleset
    )


def assert_same(model, back):
    assert not model.diff(back).has_differences
    assert back.to_text() == model.to_text()


def answer(model, row):
    """By the naive evaluator, which allows gaps. None unless exactly one rule fires."""
    fired = firing(model.ruleset, row)
    return fired[0].outcome if len(fired) == 1 else None


def dmn_text(rows, inputs=("x",), hit_policy="UNIQUE", outputs=("y",), version="20191111"):
    """An input is `name`, `name:type` or `name:type:values`; an output `name:values:default`."""

    def child(tag, text):
        return f"<{tag}><text>{escape(text)}</text></{tag}>" if text else ""

    data = needs = table = ""
    for at, own in enumerate(inputs):
        name, kind, values, *_ = [*own.split(":"), "", ""]
        typed = f' typeRef="{kind}"' if kind else ""
        if f'name="{name}"' not in data:
            data += f'<inputData id="i{at}" name="{name}"><variable name="{name}"/></inputData>'
            needs += (
                f'<informationRequirement><requiredInput href="#i{at}"/></informationRequirement>'
            )
        table += f"<input><inputExpression{typed}><text>{name}</text></inputExpression>"
        table += f"{child('inputValues', values)}</input>"
    for own in outputs:
        name, values, default, *_ = [*own.split(":"), "", ""]
        table += f'<output name="{name}">{child("outputValues", values)}'
        table += f"{child('defaultOutputEntry', default)}</output>"
    for row in rows:
        tags = ["inputEntry"] * len(inputs) + ["outputEntry"] * len(outputs)
        table += f"<rule>{''.join(map(child, tags, row))}</rule>"
    return (
        f'<definitions xmlns="https://www.omg.org/spec/DMN/{version}/MODEL/" name="m" '
        'namespace="n">'
        f'{data}<decision id="d" name="d"><variable name="d"/>{needs}'
        f'<decisionTable hitPolicy="{hit_policy}">{table}</decisionTable></decision></definitions>'
    )
