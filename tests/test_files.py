"""Tables as people really save them."""

import gzip
import io
import json
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import treerules as tr
from treerules.api.learning import training_data

FULL = {"algorithm": "cart", "prune": "none", "simplify": False}
HEADER = ["when", "amount", "kind", "y"]
ROWS = [
    [date(2024, 1, 31), 1234.5, "a, b", "yes"],
    [date(2024, 2, 13), -20.25, "café", "no"],
    [date(2024, 3, 1), None, "a, b", "no"],
    [date(2024, 1, 2), 7.0, None, "yes"],
    [date(2023, 12, 5), 1000000.0, "café", "007"],
]


def csv(separator=",", number=repr, day=str, missing="", end="\n", quote_all=False):
    def cell(value):
        text = (
            missing
            if value is None
            else number(value)
            if isinstance(value, float)
            else day(value)
            if isinstance(value, date)
            else value
        )
        return f'"{text}"' if quote_all or separator.strip() in text else text

    return "".join(separator.join(map(cell, row)) + end for row in [HEADER, *ROWS])


def read(table, **options):
    """Every feature's values, as the learner gets them."""
    dataset = training_data(table, None, "y", None, options)[1]
    columns = {
        f.name: list(map(f.decode, c.tolist()))
        for f, c in zip(dataset.features, dataset.columns, strict=True)
    }
    labels = dataset.target.labels
    return columns | {
        "y": [labels[at] for at in dataset.outcomes] if labels else dataset.outcomes.tolist()
    }


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


CLEAN = dict(zip(HEADER, map(list, zip(*ROWS, strict=True)), strict=True))
EUROPEAN = str.maketrans(",.", ".,")
VARIANTS = {
    "clean": csv(),
    "mark and CRLF": csv(end="\r\n").encode("utf-8-sig"),
    "CR": csv(end="\r"),
    "gzip": gzip.compress(csv().encode()),
    "tabs": csv("\t"),
    "bars": csv("|"),
    "quoted": csv(quote_all=True),
    "spaced": csv(", "),
    "decimal commas": csv(";", lambda n: f"{n:,}".translate(EUROPEAN)),
    "thousands": csv(number="{:,}".format),
    "thin spaces": csv(";", lambda n: f"{n:,}".replace(",", "\u202f").replace(".", ",")),
    "accounting": csv(number=lambda n: f"${n:,.2f}" if n > 0 else f"(${-n})"),
    "title": "Sales, 2024\n\n" + csv(),
    "padded title": "Sales,,,\n,,,\n" + csv(),
    "sep line": "sep=;\n" + csv(";"),
    "blank rows": csv(end="\n\n") + ",,,\n   \n",
    "trailing separators": csv(end=",\n"),
    "some trailing separators": csv().replace("no\n", "no,,\n"),
    "n/a": csv(missing="n/a"),
    "NA": csv(missing="NA"),
    "day first": csv(day="{:%d/%m/%Y}".format),
    "month first": csv(day="{0.month}/{0.day}/{0:%y}".format),
    "dots": csv(day="{:%d.%m.%Y}".format),
    "month names": csv(day="{:%b %d, %Y}".format),
    "midnight": csv(day="{} 00:00:00".format),
    "json lines": "\n".join(
        json.dumps({k: v for k, v in zip(HEADER, row, strict=True) if v is not None}, default=str)
        for row in ROWS
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_reads_as_the_clean_file(saved, variant):
    assert read(path := saved(VARIANTS[variant])) == CLEAN
    model = tr.learn(CLEAN, target="y", **FULL)
    assert model.predict(path).tolist() == CLEAN["y"]


@pytest.mark.parametrize("encoding", ["cp1252", "gbk", "utf-16"])
def test_another_encoding_must_be_named(saved, encoding):
    path = saved(csv().encode(encoding))
    assert read(path, encoding=encoding) == CLEAN
    with pytest.raises(tr.DataError, match="--encoding"):
        read(path)


def test_workbooks_parquet_and_every_kind_of_frame(saved, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    sheet = book.create_sheet("data")
    for row in [[], ["Sales"], HEADER, *ROWS]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx", sheet="data") == CLEAN
    with pytest.raises(tr.DataError, match="did you mean 'data'"):
        read(tmp_path / "t.xlsx", sheet="Data")
    pl.DataFrame(CLEAN).write_parquet(tmp_path / "t.parquet")
    frames = [
        pd.DataFrame(CLEAN),
        pd.DataFrame(CLEAN).convert_dtypes(),
        pd.DataFrame(CLEAN).astype({"kind": "category", "when": "datetime64[ns]"}),
    ]
    frames += [
        pl.DataFrame(CLEAN),
        pl.LazyFrame(CLEAN).cast({"kind": pl.Categorical}),
        pa.table(CLEAN),
        pa.table(CLEAN).to_pylist(),
    ]
    for table in [
        tmp_path / "t.parquet",
        pd.read_csv(io.StringIO(csv()), dtype={"y": str}),
        *frames,
    ]:
        assert read(table) == CLEAN
    assert read({"x": [Decimal("0.3"), None], "y": [True, False]}) == {
        "x": [0.3, None],
        "y": [True, False],
    }


@pytest.mark.parametrize(
    ("content", "message", "option", "values"),
    [
        (
            'x,y\n"1,234",a\n5,b\n',
            r"t.csv, row 2, column 'x': '1,234'.*--decimal",
            {"decimal": "comma"},
            [1.234, 5],
        ),
        ("x;y\n1.234;a\n5;b\n", "row 2.*--decimal point", {"decimal": "point"}, [1.234, 5]),
        (
            "x,y\n01/02/2024,a\n03/04/2024,b\n",
            "row 2.*--date-order dmy",
            {"date_order": "mdy"},
            [date(2024, 1, 2), date(2024, 3, 4)],
        ),
        (
            "x,y\n1,a\n\n2,b\nunknown,a\n",
            "row 5, column 'x': 'unknown' is not a number.*--missing unknown.*--categorical x",
            {"missing": ["unknown"]},
            [1, 2, None],
        ),
        ("x,y\n1,a\n2,b\n3,Total\n", "row 4.*--skip-footer 1", {"skip_footer": 1}, [1, 2]),
        (
            "x,y\n1,a\n2,b\nSource: us\n",
            "row 4: found 1 cells.*--skip-footer",
            {"skip_footer": 1},
            [1, 2],
        ),
        (
            "x,x,y\n1,3,a\n2,4,b\n",
            "columns 1 and 2.*--rename-duplicates",
            {"rename_duplicates": True},
            [1, 2],
        ),
        (
            "x,y\n" + "".join(f"{n}.5 kg,a\n" for n in range(6)),
            "unit 'kg'.*--categorical x",
            {"categorical": ["x"]},
            [f"{n}.5 kg" for n in range(6)],
        ),
    ],
)
def test_an_ambiguous_file_names_the_place_and_the_option(saved, content, message, option, values):
    with pytest.raises(tr.DataError, match=message):
        read(saved(content))
    assert read(saved(content), **option)["x"] == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("x,y\n1,\n2,\n", "every value of the target is missing"),
        ("x,y\n1,0.5\n2,inf\n", "row 3, column 'y': the target is inf"),
        ('x,y\n1,"a\n2,b\n3,c\n', "row 2: a quote is not closed"),
        ("x,y\n1,a\n2,b,c\n3,a\n", "row 3: found 3 cells"),
        ("x,why\n1,a\n", "no column 'y'"),
        ('x,y\n"1,5",a\n2.5,b\n', "write them all one way"),
        ("x,y\n2024-01-01 10:00,a\n2024-01-01 10:00Z,b\n", "no time zone"),
        ('{"x": 1, "y": 2}\n{"x": \n', "row 2: this is not a whole JSON object"),
        (gzip.compress(b"x,y\n1,a\n" * 99, mtime=0)[:30], "cannot read"),
        (b"PK\x03\x04junk", "as a workbook"),
    ],
)
def test_a_bad_file_gets_a_clear_error(saved, content, message):
    with pytest.raises(tr.DataError, match=message):
        read(saved(content))


def test_labels_and_codes_stay_as_typed(saved):
    found = read(
        saved("zip,country,flag,y\n007,NA,TRUE,None\n120,DE,false,yes\n120,None,TRUE,True\n")
    )
    assert found == {
        "zip": ["007", "120", "120"],
        "country": ["NA", "DE", "None"],
        "flag": [True, False, True],
        "y": ["None", "yes", "True"],
    }


def test_numbers_left_as_text_in_a_frame_do_not_become_categories():
    values = [f"{n / 7:.2f}" for n in range(99)]
    assert read({"x": [*values, "n/a"], "y": [0, 1] * 50})["x"][-2:] == [14.0, None]
    with pytest.raises(tr.DataError, match=r"row 99, column 'x'.*missing=\['unknown'\]"):
        read({"x": [*values, "unknown"], "y": [0, 1] * 50})


def test_what_is_left_out_is_reported(saved):
    rows = "".join(f"{n + 1},c{n},1,,{n % 3},{'ab'[n % 2] if n else ''}\n" for n in range(40))
    with pytest.warns(tr.Notice) as notices:
        model = tr.learn(saved("n,customer,same,none,x,y\n" + rows), target="y")
    assert "left out 1 row with no target" in str(notices[0].message)
    assert model.training.left_out == {
        "n": "it looks like an identifier",
        "customer": "it looks like an identifier",
        "same": "it is constant",
        "none": "it is empty",
    }


def test_spellings_are_one_value_that_every_export_honours(saved):
    model = tr.learn(
        saved("plan,y\nbasic,a\nbasic,a\nBasic,a\n basic ,a\npro,b\npro,b\npro,b\npro,b\npro,b\n"),
        target="y",
        **FULL,
    )
    assert 'category {"basic" | " basic " | "Basic", "pro"}' in model.to_text()
    assert model.verify().ok
    with pytest.warns(tr.Notice, match="read 'BASIC' as 'basic'.*\"basic\" \\| \"BASIC\""):
        assert model.predict(saved("PLAN\nBASIC\n")).tolist() == ["a"]
    with pytest.raises(tr.DataError, match=r"'BASIC'.*strict=False"):
        model.predict({"plan": ["BASIC"]})
    with pytest.warns(tr.Notice, match="2 rows have a value that the model has not seen"):
        assert model.predict({"plan": ["BASIC", "new"]}, strict=False).tolist() == ["b", "b"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"tenure": [1], "plan": ["pro"]}, "no column 'income'"),
        ({"tenure": [1], "income": ["much"], "plan": ["pro"]}, "'much' is not a number"),
        ({"tenure": [1], "income": [1], "plan": [3]}, "takes text"),
        ({"tenure": [datetime(2024, 1, 1)], "income": [1], "plan": ["pro"]}, "needs a number"),
        (
            {"tenure": [1, "a"], "income": [1, 2], "plan": ["pro"] * 2},
            "not all of one supported type",
        ),
        (np.zeros((1, 3)), "An array has no names"),
    ],
)
def test_a_table_that_does_not_fit_the_model_is_refused(churn, table, message):
    with pytest.raises(tr.DataError, match=message):
        churn.predict(table)


def test_naive_and_zoned_timestamps_do_not_mix():
    times = pd.to_datetime(["2024-01-01 10:00", "2024-01-01 12:00"])
    naive, zoned = (
        tr.learn({"t": pd.Series(t)}, [0, 1], **FULL) for t in (times, times.tz_localize("UTC"))
    )
    assert zoned.predict({"t": pd.Series(times.tz_localize("Asia/Tokyo"))}).tolist() == [0, 0]
    with pytest.raises(tr.DataError, match="remove the time zone"):
        naive.predict({"t": pd.Series(times.tz_localize("UTC"))})
    with pytest.raises(tr.DataError, match="give the values their time zone"):
        zoned.predict({"t": pd.Series(times)})


def test_other_columns_settle_how_a_number_is_written(saved):
    assert read(saved("x\tz\ty\n1.500\t2,5\ta\n7\t3\tb\n"))["x"] == [1500, 7]
    assert read(saved("x\tz\ty\n1.500\t2\ta\n7\t3\tb\n"))["x"] == [1.5, 7]
    assert read(saved('x,z,y\n"1,500",2.5,a\n7,3,b\n'))["x"] == [1500, 7]


def test_a_numeric_sentinel_matches_by_value_in_any_source(saved):
    for table in (saved("x,y\n-999.0,a\n1,b\n"), {"x": [-999, 1], "y": ["a", "b"]}):
        assert read(table, missing=[-999])["x"] == [None, 1]


def test_a_missing_word_elsewhere_never_drops_a_label(saved):
    path = saved("x,k,y\nNone,None,None\n1,u,Mild\n2,v,None\n")
    assert read(path) == {"x": [None, 1, 2], "k": [None, "u", "v"], "y": ["None", "Mild", "None"]}
    assert read(path, categorical=["k"])["k"] == ["None", "u", "v"]


def test_more_files_as_they_come(saved):
    assert read(saved('"x","y"\n"1",8,"a"\n"2",9,"b"\n'))["x"] == [8, 9]
    assert read(saved("x,y\n$ 5.00,a\n$ -,b\n"))["x"] == [5, 0]
    for content, message in (
        ("x,y\n$5,a\n£5,b\n", "one currency"),
        ("k,y\nu,a\nk,y\n", "row 3.*repeats"),
    ):
        with pytest.raises(tr.DataError, match=message):
            read(saved(content))


def test_more_frames_as_they_come():
    months, y = pd.period_range("2020-01", periods=4, freq="M"), ["hi", "HI", "lo", "lo"]
    frame = pd.DataFrame({"band": pd.cut([1, 2, 3, 4], [0, 2, 4]), "month": months, "y": y})
    assert (read(frame)["band"][0], read(frame)["month"][1]) == ("(0, 2]", date(2020, 2, 1))
    model = tr.learn(frame, frame["y"], **FULL)
    assert "y" not in [feature.name for feature in model.training.features]
    assert model.evaluate(frame)["accuracy"] == 1
    assert tr.TreeClassifier(prune="none").fit(frame[["month"]], y).score(frame[["month"]], y) == 1
    by_position = tr.learn(np.eye(2), [0, 1], **FULL)
    assert by_position.predict(pd.DataFrame(np.eye(2))).tolist() == [0, 1]
    with pytest.raises(tr.DataError, match="no column 'x0'"):
        by_position.predict(pd.DataFrame(np.eye(2), columns=[1, 0]))


SMALL = {"n": [35, 93, 17, 99], "y": ["short", "very tall", "short", "very tall"]}
ARFF = """% made up
@RELATION toy
@attribute n numeric
@attribute 'the code' {1, 2}
@attribute y {short,'very tall'}

@data
35,1,short
% a remark
93, ?, 'very tall'
17,2,"short"
99,2,'very tall'
"""


@pytest.mark.parametrize(
    "content",
    [
        "  n          y\n 35      short\n 93  very tall\n 17      short\n 99  very tall\n",
        'n y\n35 short\n93 "very tall"\n17 short\n99 "very tall"\n',
        ARFF,
        gzip.compress(ARFF.encode(), mtime=0),
    ],
    ids=range(4),
)
def test_aligned_columns_and_arff_are_read(saved, content):
    assert read(saved(content), features=["n"]) == SMALL


def test_arff_says_which_columns_are_categories_and_where_a_fault_is(saved):
    assert tr.learn(saved(ARFF), target="y").training.features[1].categories == (1, 2)
    for wrong, message in (("17,2", "row 11: found 2 cells"), ("{0 17}", "row 11: sparse")):
        with pytest.raises(tr.DataError, match=message):
            read(saved(ARFF.replace('17,2,"short"', wrong)))


def test_one_column_of_names_is_not_split_at_its_spaces(saved):
    model = tr.learn({"city": ["New York", "San Jose"]}, [0, 1], **FULL)
    assert model.predict(saved("city\n" + "San Jose\nNew York\n" * 9)).tolist() == [1, 0] * 9


@pytest.mark.parametrize("rows", ["35.5,a\n34,a\n93,b\n", "u,a\nv,a\nu,b\n", "7,3\n9,1\n8,2\n"])
def test_a_file_with_no_header_is_not_taken_to_have_one(saved, rows):
    with pytest.raises(tr.DataError, match=r"row 1 looks like data.*--no-header"):
        read(saved(rows))
    assert tr.learn(saved(rows), target="column_2", no_header=True).training.n_rows == 3


def test_years_and_positions_can_be_names(saved):
    assert read(saved("2019,2020,y\n1,5,a\n2,6,b\n"))["2020"] == [5, 6]
    assert tr.learn(saved("0,1\n1,5\n2,6\n"), target="1").training.n_rows == 2


def test_percentages_are_the_shares_that_a_workbook_holds(saved):
    with pytest.warns(tr.Notice, match="5% as 0.05"):
        assert read(saved("x,y\n8.1%,a\n-7 %,b\n0,a\n,b\n"))["x"] == [0.081, -0.07, 0, None]
    assert read(saved("x;y\n8,1%;a\n(2%);b\n"))["x"] == [0.081, -0.02]
    with pytest.raises(tr.DataError, match=r"row 3.*'7' is among percentages"):
        read(saved("x,y\n8%,a\n7,b\n"))


def test_zero_padded_amounts_can_be_named_as_numbers(saved):
    path = saved("x,y\n" + "".join(f"{n % 20:05},{n % 20 > 9}\n" for n in range(60)))
    with pytest.warns(tr.Notice, match="for amounts give --number x"):
        assert read(path)["x"][1] == "00001"
    assert tr.learn(path, target="y", number=["x"]).predict(path).tolist()[9:11] == [
        "False",
        "True",
    ]


def test_a_last_row_is_totals_only_if_its_numbers_say_so(saved):
    assert read(saved("x,y\n1,Good\n2,Poor\n9,Average\n"))["y"][-1] == "Average"
    for last in ('"2,000.5",Average', '"4,001",Total'):
        with pytest.raises(tr.DataError, match="row of totals"):
            read(saved(f'x,y\n"1,000.5",Good\n"3,000.5",Poor\n{last}\n'))


def test_a_frames_numbered_columns_go_by_name():
    frame = pd.DataFrame(np.eye(3), columns=[1, 2, 3])
    assert tr.learn(frame, [0, 1, 1], ignore=[1]).training.left_out == {"1": "ignored"}
    assert tr.learn(np.eye(3), [0, 1, 1], ignore=[1]).training.left_out == {"x1": "ignored"}
    with pytest.raises(tr.TreerulesError, match="'2' but must be a number"):
        tr.learn(frame, list("abb"), class_weight={"a": "2"})


def test_a_quote_that_swallows_a_long_file_is_found(saved):
    with pytest.raises(tr.DataError, match="row 3: a quote is not closed"):
        read(saved('x,y\n1,a\n2,"b\n' + "3,c\n" * 900_000))
    with pytest.raises(tr.LimitError, match="1 MB"):
        read(saved("x,y\n1,a\n2," + "b" * 4_000_000))
