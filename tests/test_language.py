import random

import pytest
from support.damage import parses_soundly
from support.random_rules import both_forms, either_ruleset, model_of, random_ruleset

import treerules as tr


def test_the_documented_file_is_written_back_as_it_is(churn, churn_text):
    assert churn.to_text() == churn_text
    assert (churn.n_rules, churn.n_conditions) == (3, 6)
    assert churn.predict(
        {"tenure": [3, None], "income": [9e4, None], "plan": ["new", "pro"]}
    ).tolist() == ["yes", "no"]


def test_comments_survive_in_every_position():
    text = (
        '# 1\ntreerules 1 # 2\n# 3\ntarget y: "#a", "b" # 4\nclass weights [1, 2] # 5\n'
        'feature x: number # 6\n# 7\nrule a: if x <= 1 # 8\n# 9\n then "#a" # 10\n\n'
        'otherwise: "b"\n# 11\n'
    )
    formatted = tr.parse(text).to_text()
    assert [int(part.split()[0]) for part in formatted.split("# ")[1:]] == [
        1,
        2,
        3,
        5,
        4,
        6,
        7,
        8,
        9,
        10,
        11,
    ]
    assert tr.parse(formatted).to_text() == formatted


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "(income <=",
            "(incme <=",
            "churn.rules:11:42: unknown feature 'incme'; did you mean 'income'?",
        ),
        (
            '= "basic" then',
            '= "basik" then',
            "10:43: unknown 'plan' category \"basik\"; did you mean 'basic'?",
        ),
        ('then "yes" [41', 'then "Yes" [41', "unknown label \"Yes\"; did you mean 'yes'?"),
        ('= "basic" then', "= basic then", 'write "basic"'),
        ('= "basic" then', "= “basic” then", "curly quotes"),
        ('= "basic" then', "= 'basic' then", "double quotes"),
        ("plan = ", "plan == ", "write = for equality"),
        ("tenure <= 6", "tenure ≤ 6", "write <=, >= or !="),
        ("tenure <= 6", "tenure <= –6", "plain minus sign"),
        ("31000", "31,000", "no thousands separator"),
        ("tenure <= 6", "tenure is missing", "the header says 'missing as 24'"),
        ('{"basic", "plus"} then', '{"basic", other} then', "the header says 'other as missing'"),
        ("tenure <= 6", "tenure != 6", "one rule with < and one with >"),
        ("tenure <= 6", 'tenure <= "6"', "'tenure' is a number"),
        ("plan = ", "plan < ", "has no order"),
        ("6 and plan", "6 or plan", "write a second rule"),
        ("[41, 212]", "[41]", "one per label, 2 in all"),
        ("[41, 212]", "p [0.5, 0.7]", "add up to 1"),
        ("rule stretched", "rule new_basic", "already stands on line 10"),
        ('then "yes" [41', 'than "yes" [41', "did you mean 'then'?"),
        ("treerules 1", "treerules 3", "upgrade treerules"),
        ("treerules 1", "", "starts with 'treerules 1'"),
        ('"no" [3900, 310]', "", "the text ends here"),
        ('"no", "yes"', '"no", 1', "not of the same type"),
    ],
)
def test_a_mistake_is_named_with_its_place_and_remedy(churn_text, old, new, message):
    assert old in churn_text
    with pytest.raises(tr.RuleFileError, match=r"^churn\.rules:\d+:\d+: ") as caught:
        tr.parse(churn_text.replace(old, new), "churn.rules")
    assert message in str(caught.value)


def test_a_file_saved_on_windows_reads_the_same(tmp_path, churn, churn_text):
    text = (
        churn_text.replace("\n", "\r\n")
        .replace("rule new", "Rule new")
        .replace(" then ", "\u00a0THEN ")
    )
    (tmp_path / "a.rules").write_bytes(text.encode("utf-8-sig"))
    assert tr.load(tmp_path / "a.rules").to_text() == churn_text
    (tmp_path / "b.rules").write_bytes(text.encode("utf-16"))
    with pytest.raises(tr.TreerulesError, match="save it as UTF-8"):
        tr.load(tmp_path / "b.rules")


def test_the_fingerprint_follows_meaning_and_not_layout(churn, churn_text):
    lines = churn_text.splitlines()
    shuffled = "\n".join(
        [*lines[:8], "# new", lines[10].replace(" and ", "\n and "), lines[9], lines[11]]
    )
    assert tr.parse(shuffled).fingerprint == churn.fingerprint
    for old, new in (("31000", "31001"), ("as 24", "as 25"), ("212", "213"), ("loyal", "kept")):
        assert tr.parse(churn_text.replace(old, new)).fingerprint != churn.fingerprint


@pytest.mark.parametrize("action", ["predict", "to_sql", "to_python"])
@pytest.mark.parametrize(
    ("second", "problem"),
    [("x >= 5", "overlap.*\n.*x = 5"), ("x > 6", "gap.*5 < x <= 6.*\n.*x = 6")],
)
def test_an_unsound_file_is_refused_with_a_row(action, second, problem):
    model = tr.parse(
        f"treerules 1 target y: 0, 1 feature x: number, missing as 0 rule a: if x <= 5 then "
        f"0 rule b: if {second} then 1"
    )
    with pytest.raises(tr.RuleFileError, match=problem):
        getattr(model, action)(*[{"x": [1]}] * (action == "predict"))


def test_every_stored_format_version_still_opens(root):
    for path in (files := sorted((root / "tests" / "formats").glob("*.rules"))):
        model = tr.load(path)
        assert model.to_text() == path.read_text("utf-8")
        assert model.check().ok
    assert files


def test_damaged_files_give_our_own_errors_or_round_trip():
    rng, n_parsed = random.Random(0), 0
    texts = [model_of(either_ruleset(seed, small=True)).to_text() for seed in both_forms(25)]
    words = [word for text in texts for word in text.split(" ")] + [
        "1e999",
        "\\",
        '"\\ud800"',
        "\0",
        "member m:",
        "ensemble: sum",
    ]
    for _ in range(2500):
        parts = rng.choice(texts).split(" ")
        at = rng.randrange(len(parts))
        parts[at : at + rng.randint(0, 2)] = rng.sample(words, rng.randint(0, 2))
        n_parsed += parses_soundly(" ".join(parts))
    assert n_parsed > 100


def test_a_repeated_condition_reads_as_it_did_the_first_time():
    for seed in range(40):
        ruleset = random_ruleset(seed)
        text = model_of(ruleset).to_text()
        for spelled in (text, text.replace(" and ", " AND\n").replace(" then ", "\tThen ")):
            assert tr.parse(spelled).ruleset == ruleset


def test_repeats_do_not_confuse_keywords_comments_or_places():
    header = "treerules 1 target y: 0, 1\nfeature x: number feature then: number\n"
    rules = tr.parse(
        f"{header}rule a: if x > 1 # c\n and then < 2 then 1\n"
        "rule b: if x > 1 # c and then < 2 then 1\n and then >= 2 then 0\n"
        "rule c: if x <= 1 and then < 2 then 0\nrule d: if x <= 1 and then >= 2 then 0\n"
    ).ruleset.rules
    assert [[c.low is None for c in rule.conditions] for rule in rules] == [
        *([False, True], [False, False], [True, True], [True, False])
    ]
    with pytest.raises(tr.RuleFileError, match=":5:8: unknown feature 'z'"):
        tr.parse(
            f"{header}rule a: if x > 1 and x < 5 then 1 "
            "rule b: if x > 1 and x < 5\n\n   and z < 2 then 1"
        )
