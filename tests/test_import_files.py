"""Files saved by each version of each booster, against its predictions; see models/make.py."""

import gzip
import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.imports import notices_of

import treerules as tr

FOLDER = Path(__file__).parent / "models"
ROWS = pd.read_csv(FOLDER / "rows.csv")
SOURCES = sorted(path.name.removesuffix(".json.gz") for path in FOLDER.glob("*.json.gz"))
PLAN, SHOP, SIZE = ["pro", "basic", "plus", "free"], [7, 3, 5, 1], ["s", "m", "l", "xl"]
CITY = ["Köln", "Oslo", "東京"]


@cache
def cases_of(source):
    return json.loads(gzip.decompress((FOLDER / f"{source}.json.gz").read_bytes()))


def version_of(source):
    return tuple(map(int, source.partition("-")[2].split(".")[:2]))


def cases_in(library):
    return [(s, name) for s in SOURCES if s.startswith(library) for name in cases_of(s)]


@pytest.fixture
def saved(tmp_path):
    """Writes a model's file, after `change` to its text, or to its JSON in place."""

    def write(source, name, form="file", change=None):
        text = cases_of(source)[name][form]
        if change and text.startswith("{"):
            change(document := json.loads(text))
            text = json.dumps(document)
        elif change:
            text = change(text)
        (tmp_path / "model").write_text(text, "utf-8")
        return tmp_path / "model"

    return write


def assert_predicts(model, source, name):
    case = cases_of(source)[name]
    expected = np.array(case["predictions"])
    if model.labels and expected.ndim == 1:
        expected = np.column_stack([1 - expected, expected])
    by_position = {f"x{at}": ROWS[column] for at, column in enumerate(case["columns"])}
    said = (model.predict_proba if model.labels else model.predict)(ROWS.assign(**by_position))
    assert len(np.unique(expected)) > 1
    assert said == pytest.approx(expected, abs=1e-5 if "xgboost" in source else 1e-12)


@pytest.mark.parametrize(("source", "name"), cases_in("xgboost"))
def test_each_version_of_xgboost_is_exact(source, name, saved):
    path, version, options = saved(source, name), version_of(source), {}
    if name == "categories" and version < (3, 1):
        options = {"categories": {"plan": PLAN, "shop": SHOP}}
    if name == "many" and version < (3, 1):
        options = {"categories": {"branch": range(70)}}
    if name == "unicode" and version < (3, 4):
        options = {"categories": {"city": CITY}}
    if options:
        with pytest.raises(tr.TreerulesError, match=r"only the codes|cut short"):
            tr.from_model(path)
    if name == "sparse" or (name == "missing" and version >= (2, 0)):
        assert ("sparse matrix" if name == "sparse" else "`missing` was NaN") in notices_of(path)
        options = {"missing_value": 0 if name == "sparse" else -999}
    model = tr.from_model(path, **options)
    assert_predicts(model, source, name)
    assert name != "labels" or model.labels == ("no", "yes")


@pytest.mark.parametrize("form", ["file", "dump"])
@pytest.mark.parametrize(("source", "name"), cases_in("lightgbm"))
def test_each_version_of_lightgbm_is_exact(source, name, form, saved):
    path, version, options = saved(source, name, form), version_of(source), {}
    if form == "dump" and version < (2, 2):
        with pytest.raises(tr.TreerulesError, match=r"not record the objective.*save_model"):
            tr.from_model(path)
        return
    if name == "binary forest" and version < (2, 3):
        with pytest.raises(tr.TreerulesError, match=r"random forest from LightGBM 2\.2"):
            tr.from_model(path)
        return
    if name == "mixed":
        with pytest.raises(tr.TreerulesError, match="does not say whose its lists"):
            tr.from_model(path)
        options = {"categories": {"size": SIZE}}
    assert_predicts(tr.from_model(path, **options), source, name)


def test_categories_come_from_a_frame_or_the_command_line(saved, cli):
    path = saved(source := "xgboost-2.1.4", "categories")
    frame = ROWS.astype({"plan": pd.CategoricalDtype(PLAN), "shop": pd.CategoricalDtype(SHOP)})
    assert_predicts(tr.from_model(path, table=frame), source, "categories")
    with pytest.raises(tr.TreerulesError, match="'plan', 'shop', of which"):
        tr.from_model(path, table=ROWS)
    refused = cli("import", path)
    assert (refused.code, "--categories plan=A,B,C" in refused.err) == (2, True)
    for plan in (",".join(PLAN), json.dumps(PLAN)):
        done = cli("import", path, "--categories", f"plan={plan}", "--categories", "shop=7,3,5,1")
        assert_predicts(tr.parse(done.out), source, "categories")


def test_named_columns_may_have_held_codes(saved, cli):
    source, names = "xgboost-2.1.4", {"feature_names": ["a", "code"]}
    path = saved(source, "codes", change=lambda document: document["learner"].update(names))
    assert cli("import", path).code == 2
    done = cli("import", path, "--categories", "code=codes")
    assert_predicts(tr.parse(done.out), source, "codes")


@pytest.mark.parametrize(
    ("source", "option", "problem"),
    [
        ("xgboost-2.1.4", "plam=a,b", "did you mean 'plan'"),
        ("xgboost-2.1.4", "plan=pro", "given 1 categories, but"),
        ("xgboost-2.1.4", "plan=a,b,c,a", "each value once"),
        ("xgboost-2.1.4", "plan", "give NAME=A,B,C"),
        ("xgboost-2.1.4", "plan=[a", "not a JSON list"),
        ("xgboost-2.1.4", "a=1,2", "takes as numbers"),
        ("xgboost-3.5.0", "plan=basic,free,plus,pro", "records the categories"),
        ("lightgbm-4.7.0", "plan=basic,free,plus,pro", "do not fit"),
    ],
)
def test_wrong_categories_are_refused(source, option, problem, saved, cli):
    assert problem in cli("import", saved(source, "categories"), "--categories", option).err


def test_an_import_says_what_it_assumed_until_it_is_told(saved, cli):
    path = saved("xgboost-3.5.0", "sparse")
    assert "note: this import is unconfirmed: it assumes" in cli("import", path).err
    told = cli("import", path, "--missing-value", 0)
    assert told.err == cli("import", path, "--missing-value", "nan").err == ""
    assert_predicts(tr.parse(told.out), "xgboost-3.5.0", "sparse")
    assert notices_of(saved("xgboost-1.7.6", "missing")) == ""
    path = saved("lightgbm-4.7.0", "categories")
    assert notices_of(path) == ""
    assert "cannot be run" in notices_of(path, table=ROWS)


def test_lightgbm_says_when_the_owner_of_a_list_is_a_guess(saved):
    def narrow(text):
        # As an ordered category with an unused label would look.
        return text.replace("feature_infos=[-2:2]", "feature_infos=[0:2]")

    path = saved("lightgbm-4.7.0", "categories", change=narrow)
    assert "belong to 'plan', 'shop'" in notices_of(path)
    assert notices_of(path, categories={"plan": PLAN}) == ""
    path = saved("lightgbm-4.7.0", "categories", change=lambda t: t.partition("pandas_cat")[0])
    assert "'plan', 'shop' held plain codes" in notices_of(path)
    model = tr.from_model(path, categories={"plan": PLAN, "shop": SHOP})
    assert_predicts(model, "lightgbm-4.7.0", "categories")


def test_the_missing_number_is_compared_in_float32(saved):
    model = tr.from_model(saved("xgboost-1.7.6", "missing"))
    near = [np.nan, -999, -999.00002, -998.99998, -999.0001, -998.9999, -5]
    said = model.predict({"marked": near}).tolist()
    assert said == [said[0]] * 4 + [said[-1]] * 3
    assert said[0] != said[-1]
    assert model.check().ok


def parts_of(document):
    """Each object in a JSON document, but for those whose keys are the user's own."""
    found = [document]
    for part in found:
        for key, value in part.items():
            if key not in ("attributes", "feature_infos", "feature_importances"):
                found += [v for v in (value if type(value) is list else [value]) if type(v) is dict]
    return found


@pytest.mark.parametrize(
    ("source", "name", "form"),
    [
        ("xgboost-3.5.0", "categories", "file"),
        ("xgboost-1.7.6", "dart", "file"),
        ("lightgbm-4.7.0", "regression", "dump"),
    ],
)
def test_an_unknown_field_is_refused_wherever_it_is(source, name, form, saved):
    for at in range(len(parts_of(json.loads(cases_of(source)[name][form])))):
        path = saved(source, name, form, lambda d, at=at: parts_of(d)[at].update(novel=1))
        with pytest.raises(tr.TreerulesError, match="field 'novel'"):
            tr.from_model(path)


@pytest.mark.parametrize(
    ("source", "form", "old", "new", "problem"),
    [
        ("lightgbm-4.7.0", "file", "label_index=", "novel=1\nlabel_index=", "field 'novel'"),
        ("lightgbm-4.7.0", "file", "shrinkage=", "novel=1\nshrinkage=", "field 'novel'"),
        ("lightgbm-4.7.0", "file", "version=v4", "version=v5", "format 'v5'"),
        ("lightgbm-4.7.0", "file", "=regression", "=regression cube", "setting 'cube'"),
        ("lightgbm-4.7.0", "file", "decision_type=", "decision_type=16 ", "kind of split 16"),
        ("lightgbm-4.7.0", "file", "end of parameters", "", "not a whole"),
        ("lightgbm-2.1.2", "file", "feature importances:", "", "not a whole"),
        ("lightgbm-2.1.2", "file", "tree_sizes=", "tree_sizes=9 ", "not a whole"),
        ("lightgbm-4.7.0", "dump", '"<="', '"<"', "kind of split '<'"),
        ("lightgbm-4.7.0", "dump", '"NaN"', '"Both"', "missing type 'Both'"),
        ("xgboost-3.5.0", "file", '"split_type":[0', '"split_type":[2', "kind of split 2"),
        ("xgboost-3.5.0", "file", '"float"', '"text"', "feature type 'text'"),
    ],
)
def test_an_unknown_kind_or_a_damaged_file_is_refused(source, form, old, new, problem, saved):
    path = saved(source, "regression", form)
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(tr.TreerulesError, match=problem):
        tr.from_model(path)


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (b"binf\0\0\0?", "old binary format"),
        (b"\0\0\0?" + bytes(140) + b"reg:linear\6" + bytes(7) + b"gbtree", "old binary format"),
        (b"{L" + bytes(7) + b"\7learner{", "UBJSON"),
        (b"booster[0]:\n0:leaf=1\n", "dump_model"),
        (b'[\n  { "nodeid": 0, "leaf": 1 }\n]', "dump_model"),
    ],
    ids=range(5),
)
def test_other_formats_are_named_with_a_way_to_save_again(start, cause, cli, tmp_path):
    (tmp_path / "m.model").write_bytes(start)
    result = cli("import", "m.model")
    assert (result.code, cause in result.err) == (2, True)
    assert 'save_model("model.json")' in result.err


def test_columns_can_be_named_on_the_command_line(saved, cli):
    path = saved("xgboost-2.1.4", "codes")
    names = "--feature-name", "my a", "--feature-name", "code", "--categories", "code=codes"
    assert "feature `my a`" in cli("import", path, *names).out
    assert "--shorten" in cli("import", path, *names, "--table", "rows.csv").err
