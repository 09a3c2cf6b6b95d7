import io
import subprocess
from datetime import date, time
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pytest
import xlsxwriter
from support.decision_tables import LOANS, answer, assert_same, loans, random_model
from support.random_rules import both_forms

import treerules as tr

# The columns of the loans' sheet are order, rule, arrears, rate, plan, opened, staff (G),
# prediction (H), reason, rows, rate "bad" (K), n "bad", n "good" and note (N).
EXPORTED = loans().to_xlsx()
RISKY_TEXTS = ["=1+1", "+1", "-1", "@SUM(A1)", "{=A1}", "'a", " a", "_x0041_", "<r>a</r>", "TRUE"]
RISKY_TEXTS += ["01", "1e5", "5%", "2024-01-31", "“a”", '"a"', "http://a.example", "-", "null"]
RISKY_TEXTS += ["order", "note", "rows", "prediction", "a  b", "#N/A"]


def risky_model():
    """Each text is a feature, a category, a label, a rule's name and a reason."""
    texts = ['"{}"'.format(own.replace('"', '\\"')) for own in RISKY_TEXTS]
    lines = ["treerules 2", f"target y: {', '.join(texts)}"]
    pairs = list(zip(RISKY_TEXTS, texts, strict=True))
    lines += [f"feature `{name}`: category {{{text}}}" for name, text in pairs] + ["in order:"]
    lines += [f"rule `{n}`: if `{n}` = {t} then {t} because {t}  # {n}" for n, t in pairs]
    return tr.parse(tr.parse("\n".join([*lines, 'otherwise: "01"'])).to_text())


@pytest.fixture
def read(tmp_path):
    def imported(book, **options):
        path = tmp_path / "t.xlsx"
        path.write_bytes(book) if isinstance(book, bytes) else book.save(path)
        return tr.from_xlsx(path, **options)

    return imported


@pytest.fixture
def book():
    return openpyxl.load_workbook(io.BytesIO(EXPORTED))


def changed(old, new):
    assert old in LOANS
    return tr.parse(LOANS.replace(old, new))


def uncounted(model):
    return [rule.name for rule in model.ruleset.rules if not rule.counts]


@pytest.mark.parametrize("seed", both_forms(5))
def test_a_round_trip_gives_the_same_file(seed, read):
    model = random_model(seed)
    assert_same(model, read(model.to_xlsx()))


@pytest.mark.filterwarnings("error::treerules.Notice")
def test_a_learned_model_comes_back_with_fresh_counts_and_no_notice(credit, read):
    assert_same(credit, read(credit.to_xlsx()))


def test_rates_are_numbers_shown_as_percentages(book):
    heading, cell = book["Rules"]["K1"], book["Rules"]["K3"]
    assert (heading.value, cell.value) == ('rate "bad"', pytest.approx(61 / 301))
    assert cell.number_format.endswith("0.0%")


def test_text_never_becomes_a_formula(read):
    model = risky_model()
    sheets = openpyxl.load_workbook(io.BytesIO(content := model.to_xlsx()))
    cells = [cell for sheet in sheets for row in sheet.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert not any(cell.hyperlink or str(cell.value).startswith(("=", "+", "@")) for cell in cells)
    assert_same(model, read(content))


@pytest.mark.parametrize(
    ("cell", "typed", "old", "new"),
    [
        ("D4", "≥\u00a020 ", "rate > 18", "rate >= 20"),
        ("D4", 0.05, "rate > 18", "rate = 0.05"),
        ("D4", "(−1..2.5], NULL", "rate > 18", "(-1 < rate <= 2.5 or missing)"),
        ("D4", None, "rate > 18 and ", ""),
        ("E3", "“1”, “Basic”", 'plan = "basic"', 'plan in {"basic", "1"}'),
        ("E3", 1, 'plan = "basic"', 'plan = "1"'),
        ("E3", "a, b", 'plan = "basic"', 'plan = "a, b"'),
        ("E3", "Not(basic)", 'plan = "basic"', 'plan != "basic"'),
        ("F4", date(2024, 2, 1), '< date "2024-01-31"', '= date "2024-02-01"'),
        ("F4", "> 2024-02-01", '< date "2024-01-31"', '> date "2024-02-01"'),
        ("G3", False, "arrears > 0", "arrears > 0 and staff = false"),
    ],
)
def test_a_retyped_condition_is_read_and_its_counts_go(cell, typed, old, new, book, read):
    book["Rules"][cell] = typed
    back = read(book)
    assert changed(old, new).diff(back).equivalent
    assert uncounted(back) == [book["Rules"][f"B{cell[1]}"].value]
    assert tr.parse(back.to_text()).check().has_stale_counts


def test_names_outcomes_and_notes_change_without_spoiling_counts(book, read):
    sheet = book["Rules"]
    sheet["B4"], sheet["H4"], sheet["N4"] = 7, "“decline”", "Too\nrisky"
    sheet["P1"], sheet["P4"] = "Reviewer", "Ana"
    back = read(book)
    assert_same(
        changed(
            'rule dear: if rate > 18 and opened < date "2024-01-31" then "refer"',
            '# Too risky Ana\nrule `7`: if rate > 18 and opened < date "2024-01-31" then "decline"',
        ),
        back,
    )


@pytest.mark.parametrize(
    ("cell", "typed", "message"),
    [
        ("D4", date(2024, 1, 5), "took this for the date"),
        ("D4", time(1, 5), "took this for a time"),
        ("D4", "> 18%", "without %"),
        ("D4", "> 1,500", "the comma"),
        ("D4", "1-5", r"range as \[1..5\]"),
        ("D4", "[5..1]", "no value passes"),
        ("D4", True, "is a number"),
        ("D4", "#NAME?", "shows #NAME"),
        ("C3", "null", "missing as 0"),
        ("E3", '"basik"', "did you mean"),
        ("F4", "< 31/01/2024", "write a date"),
        ("F4", 45000, "is a date"),
        ("D5", "> 1", "'otherwise' has no conditions"),
        ("H4", "reffer", "did you mean 'refer'"),
        ("H4", None, "no outcome"),
        ("B4", "late", "same as B3"),
        ("A3", 1, "same as A2"),
        ("A3", None, "no order"),
        ("A5", "last", "is no order"),
        ("D1", "rates", "did you mean 'rate'"),
        ("D1", None, "no heading"),
        ("D1", "Arrears", "two columns"),
        ("Features!C6", "numbr", "did you mean 'number'"),
        ("Features!C6", None, "expected"),
        ("Features!C10", "if staff = true then", "expected"),
        ("Features!A6", "featur", "did you mean 'feature'"),
    ],
)
def test_a_mistake_is_named_by_its_cell(cell, typed, message, book, read):
    sheet, _, address = cell.rpartition("!")
    book[sheet or "Rules"][address] = typed
    with pytest.raises(tr.TreerulesError, match=f"xlsx, {sheet or 'Rules'}!{address}: .*{message}"):
        read(book)


def test_a_formula_without_a_value_is_not_taken_for_an_empty_cell(book, read):
    book["Rules"]["D4"] = "=5+1"
    with pytest.raises(tr.TreerulesError, match="formula in D4 was never calculated"):
        read(book)


def test_sorted_rows_titles_and_remarks_change_nothing(book, read):
    sheet = book["Rules"]
    heading, *rows = sheet.values
    sheet.delete_rows(1, 5)
    for row in [["Loan policy"], [], heading, ["Exceptions"], *rows[::-1], [], [None, "Seen, Ana"]]:
        sheet.append(row)
    sheet.merge_cells("A4:N4")
    with pytest.warns(tr.Notice, match="by the column 'order'"):
        assert_same(loans(), read(book))


def test_a_new_order_leaves_the_counts_stale(book, read):
    book["Rules"]["A3"] = 0.5
    back = tr.parse(read(book).to_text())
    assert [rule.name for rule in back.ruleset.rules[:2]] == ["late", "own_staff"]
    assert back.check().has_stale_counts


def test_a_copied_row_takes_no_counts_and_a_deleted_one_leaves_them_stale(book, read):
    sheet = book["Rules"]
    sheet.append([1.5, None, *(cell.value for cell in sheet[3][2:])])
    assert uncounted(read(book)) == ["row_6"]
    sheet.delete_rows(6)
    sheet.delete_rows(4)
    back = read(book)
    assert back.n_rules == 3 and back.check().has_stale_counts
    assert read(back.to_xlsx()).check().has_stale_counts


def test_a_typed_figure_is_not_believed(book, read):
    book["Rules"]["L3"], book["Rules"]["K4"] = 0, 0.5
    with pytest.warns(tr.Notice, match="ignored: K4, L3"):
        assert_same(loans(), read(book))


def test_a_new_stand_in_takes_the_counts_of_the_rules_that_test_it(book, read):
    book["Features"]["C6"] = "number, missing as 20"
    back = read(book)
    assert changed("rate: number", "rate: number, missing as 20").diff(back).equivalent
    assert uncounted(back) == ["dear"]


def test_a_merged_cell_holds_for_each_of_its_rows(book, read):
    book["Rules"].merge_cells("E3:E4")
    assert changed("rate > 18", 'rate > 18 and plan = "basic"').diff(read(book)).equivalent
    book["Rules"].merge_cells("C3:D3")
    with pytest.raises(tr.TreerulesError, match="C3: this is merged across columns"):
        read(book)


def test_the_visible_sheets_alone_hold_every_decision(book, read):
    del book["Exported"]
    back = read(book)
    assert loans().diff(back).equivalent and len(uncounted(back)) == 4


def test_text_that_is_both_a_value_and_a_list_is_refused(book, read):
    book["Features"]["C7"] = 'category {"basic", "a", "b", "a, b"}'
    book["Rules"]["E3"] = "a, b"
    with pytest.raises(tr.TreerulesError, match="E3: 'a, b' could be one value or several"):
        read(book)


def test_a_column_among_the_conditions_is_a_note_only_if_it_is_no_feature(book, read):
    book["Rules"].insert_cols(3)
    book["Rules"]["C1"], book["Rules"]["C4"] = "description", "> 1"
    with pytest.warns(tr.Notice, match="read as notes.*C1"):
        assert loans().diff(read(book)).equivalent
    book["Features"].append(["feature", "description", "number"])
    assert "if description > 1 and rate > 18" in read(book).to_text()


def test_a_table_made_by_hand(read):
    book = openpyxl.Workbook()
    for row in [("age", "plan", "Fee"), ("< 18, > 65", "basic", 0), ("[18..65]", None, 9.5)]:
        book.active.append(row)
    with pytest.raises(tr.TreerulesError, match="no column is headed 'prediction'"):
        read(book)
    with pytest.warns(tr.Notice, match="no answer for some rows"):
        model = read(book, column="fee")
    rows = [(17.0, "basic"), (66.0, "basic"), (18.0, None), (66.0, "pro")]
    assert [answer(model, {"age": a, "plan": p}) for a, p in rows] == [0, 0, 9.5, None]


def repacked(part, change):
    file = io.BytesIO()
    with ZipFile(io.BytesIO(EXPORTED)) as old, ZipFile(file, "w", ZIP_DEFLATED) as new:
        for name in old.namelist():
            text = old.read(name).decode()
            new.writestr(name, change(text) if name.endswith(part) else text)
    return file.getvalue()


@pytest.mark.parametrize(
    ("part", "old", "new", "message"),
    [
        ("Strings.xml", "<sst", '<!DOCTYPE sst [<!ENTITY a "b">]><sst', "a DOCTYPE is refused"),
        ("Strings.xml", 'uniqueCount="', 'uniqueCount="9999999', "over the limit"),
        ("sheet1.xml", 'r="B5"', 'r="XFD1048576"', "XFD1048576.*2,000,000 cells"),
        ("sheet1.xml", "</sheetData>", "", "cannot read"),
    ],
)
def test_a_hostile_workbook_is_refused(part, old, new, message, read):
    with pytest.raises(tr.TreerulesError, match=message):
        read(repacked(part, lambda text: text.replace(old, new)))


def test_a_small_file_that_unpacks_to_too_much_is_refused(read):
    # The archive's directory has each part's size 24 bytes into its entry.
    at = EXPORTED.index(b"PK\x01\x02") + 24
    with pytest.raises(tr.LimitError, match="100 MB"):
        read(EXPORTED[:at] + (2**30).to_bytes(4, "little") + EXPORTED[at + 4 :])
    book = io.BytesIO()
    with xlsxwriter.Workbook(book) as writing:
        writing.add_worksheet().write_column(0, 0, ["x" * 32_000] * 4_000)
    with pytest.raises(tr.LimitError, match=r"the text in .* 100 MB"):
        read(book.getvalue())
    with pytest.raises(tr.TreerulesError, match=r"save it as \.xlsx"):
        read(b"rule,prediction")


def test_the_command_line(cli):
    Path("m.rules").write_text(LOANS)
    assert cli("export", "m.rules", "--to", "xlsx", "-o", "m.xlsx").code == 0
    done = cli("import", "m.xlsx")
    assert (done.out, done.err) == (LOANS, "")


@pytest.mark.engines
def test_a_round_trip_survives_libreoffice(credit, tmp_path):
    models = [loans(), risky_model(), credit, *map(random_model, both_forms(15))]
    for at, model in enumerate(models):
        model.export("xlsx", tmp_path / f"{at}.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    saving = ["--headless", "--convert-to", "xlsx", "--outdir", tmp_path / "saved"]
    subprocess.run(["soffice", profile, *saving, *tmp_path.glob("*.xlsx")], check=True, timeout=120)
    for at, model in enumerate(models):
        saved = tmp_path / "saved" / f"{at}.xlsx"
        assert saved.read_bytes() != model.to_xlsx()
        assert_same(model, tr.from_xlsx(saved))
