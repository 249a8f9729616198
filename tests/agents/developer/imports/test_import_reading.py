"""A file is read as it was meant, or refused."""

import datetime as dt
import io
import zipfile

import pytest

from harness.apps import succeed
from harness.spreadsheets import apply, preview, problems

pytestmark = pytest.mark.wide

PATH = "/customers"
TWO = "name;phone;credit\nAnn Lee;030 1;10,50\nBob Ray;030 2;4\n"


def send(api, file, **options):
    return api.post(f"{PATH}/import", content=file, params=options)


def stored(api, field):
    return [x[field] for x in api.get(PATH, params={"sort": "id"}).json()["items"]]


def column(field, *cells):
    return "\n".join([f"name;{field}", *(f"Person {x};{cell}" for x, cell in enumerate(cells))])


@pytest.mark.parametrize(
    ("field", "cells", "values"),
    [
        ("joined", ["01/12/2027", "01/13/2027"], ["2027-01-12", "2027-01-13"]),
        ("joined", ["01/12/2027", "13/01/2027"], ["2027-12-01", "2027-01-13"]),
        ("joined", ["01.12.2027", "01.13.2027"], ["2027-01-12", "2027-01-13"]),
        ("joined", ["01.12.2027", "2027-01-13"], ["2027-12-01", "2027-01-13"]),
        ("credit", ["1,234", "2.50"], ["1234.00", "2.50"]),
        ("credit", ["1.234", "2,50"], ["1234.00", "2.50"]),
        ("state", ["Open", "open ", "On hold"], ["open", "open", "on_hold"]),
    ],
)
def test_a_column_is_read_in_one_way(api, field, cells, values):
    assert send(api, column(field, *cells)).json() == {"imported": len(cells)}
    assert stored(api, field) == values


@pytest.mark.parametrize(
    ("field", "cells", "options", "line", "words"),
    [
        ("joined", ["01/13/2027", "01/12/2027"], {"dates": "dmy"}, 2, "has the month first"),
        ("joined", ["13.01.2027", "01.13.2027"], {}, 3, "“13.01.2027” in line 2 has the day first"),
        ("joined", ["1/13/2027", "01.02.2027"], {}, 3, "?dates="),
        ("joined", ["2027/13/01"], {}, 2, "not a whole date"),
        ("credit", ["1.50", "2,50"], {}, 3, "“1.50” in line 2 has a decimal point"),
        ("credit", ["1,234"], {}, 2, "?decimal="),
        ("credit", ["$10", "5", "€20"], {}, 4, "another currency than “$10” in line 2"),
        ("phone", ["030", "#N/A"], {}, 3, "a spreadsheet's error"),
        ("phone", ["#WERT!"], {}, 2, "a spreadsheet's error"),
        ("phone", ["4,91701E+12"], {}, 2, "shortened"),
        ("phone", ["MÃ¼ller"], {}, 2, "“Müller”"),
        ("phone", ["Müller"], {"encoding": "cp1252"}, 1, "is in UTF-8"),
        ("state", ["shut"], {}, 2, "open, on_hold"),
    ],
)
def test_what_is_unclear_or_damaged_is_refused(api, field, cells, options, line, words):
    (fault,) = send(api, column(field, *cells), **options).json()["detail"]
    assert fault["loc"][1] == line
    assert words in fault["msg"]
    assert stored(api, "id") == []


@pytest.mark.parametrize(
    ("field", "cells", "words"),
    [
        ("phone", ["1701234567"], "leading 0 or +"),
        ("postcode", ["1067", "80331"], "leading 0 or +"),
        ("postcode", ["4111111111111110"], "rounded"),
        ("postcode", ["02-Jan"], "like a date"),
    ],
)
def test_what_may_be_damaged_is_said(api, field, cells, words):
    (note,) = send(api, column(field, *cells)).json()["notes"]
    assert note.startswith("Line 2: ")
    assert words in note


FOOTERS = [
    *("Total: 2 customers;;", "Total;;14,50", " TOTAL ; ; ", ";Sum;14,50", "Gesamt;;14,50 €", "Итого:;;14,5"),
    *("2 customers;;", "Everything;;14,50", "Customers: 2;;", "Number of rows;2;", "(2 rows affected);;"),
    *("Printed on Monday;;", "Exported by Ann;2027-01-02;", "Page 1 of 1;;", "Confidential;;", "Vertraulich"),
    *("* prices exclude VAT;;", "Alle Angaben ohne Gewähr;;", "--- end ---;;", ";;\nAcme Holdings;;"),
    *("Checked by:;Ann Lee;", "Total;2 phones;EUR 14,50", "Total: 2 customers;all active;"),
    "Total;;14,50\nAverage;;7,25\nMade with Ledger 3;;",
]


def test_a_footer_never_becomes_a_record(api):
    for footer in FOOTERS:
        shown = preview(api, PATH, TWO + footer)
        assert shown["questions"] == ["footer"], footer
        assert preview(api, PATH, TWO + footer, footer="skip")["added"] == 2, footer
    assert send(api, TWO + FOOTERS[0]).status_code == 422
    assert problems(preview(api, PATH, f"{TWO}Subtotal;;14,50\nCy;030 3;1")) == [(4, "")]


def test_a_zone_ahead_of_utc_is_ahead_however_it_is_written(api):
    zones = ["+02:00", "UTC+2", "GMT+0200", "GMT +2", "AM GMT+02:00", "AM +02:00", "EET+2"]
    texts = [f"2027-01-04 10:00 {x}" for x in zones] + ["Mon Jan 04 2027 03:00:00 GMT-0500"]
    file = "\n".join(["code,moment", *(f"c{x},{text}" for x, text in enumerate(texts))])
    assert api.post("/samples/import", content=file).json() == {"imported": len(texts)}
    assert {x["moment"] for x in api.get("/samples").json()["items"]} == {"2027-01-04T08:00:00Z"}


def test_a_subtotal_never_becomes_a_record(api):
    file = f"{TWO}Town Total;;14,50\nCy;030 3;1\nSubtotal country;;1\nDee;030 4;2\nTotal Fitness;030 5;7"
    assert problems(preview(api, PATH, file)) == [(4, ""), (6, "")]
    assert preview(api, PATH, file, footer="skip")["added"] == 5


def test_a_last_name_that_stands_alone_is_imported_with_a_note(api):
    for last in ("Jane Smith;", "Bank of the West;"):
        for count in (2, 12):
            file = column("email", *(f"p{x}@x.example" for x in range(count))) + f"\n{last}"
            shown = preview(api, PATH, file)
            assert shown["added"] == count + 1
            assert "stands alone" in shown["notes"][0]


def test_a_record_that_resembles_a_footer_is_imported(api):
    lasts = ["Total Fitness;;", "Total Fitness;030 3;5", "Cy Young;;", "Sum Yung;;", "Studio 54;030 3;7"]
    for last in [*lasts, "Ursula von der Ley;;", "3M;;", "Total Wine & More;;", "Source Ltd;030 3;"]:
        assert preview(api, PATH, TWO + last)["added"] == 3, last
    assert preview(api, PATH, "name,email\nAnn,a@x.example\nTotal,t@x.example")["added"] == 2
    assert preview(api, PATH, TWO + "Total;;", footer="keep")["added"] == 3


def test_columns_can_be_skipped(api):
    file = "name,Shoe size,phone,,phone\nAnn,38,030 1,x,030 2"
    shown = preview(api, PATH, file)
    assert shown["unknown_columns"] == ["Shoe size", "Column 4", "phone (column 5)"]
    assert send(api, file, skip=shown["unknown_columns"]).json() == {"imported": 1}
    assert stored(api, "phone") == ["030 1"]


def test_a_refusal_counts_the_bad_rows(api):
    answer = send(api, column("email", *["no address"] * 70, "ann@lee.example")).json()
    assert (answer["bad_rows"], len(answer["detail"])) == (70, 50)
    assert "70 rows" in answer["detail"][-1]["msg"]


def test_a_file_past_a_limit_is_told_the_limit(api):
    large = b"x" * 35 * 2**20
    for content in (large, iter([large])):
        refusal = send(api, content)
        assert (refusal.status_code, "32 MB" in refusal.json()["detail"]) == (413, True)
    assert "100,000 rows" in send(api, "name\n" + "A\n" * 100_001).json()["detail"][0]["msg"]


@pytest.fixture(scope="session")
def workbooks(app_python, tmp_path_factory):
    """Files that openpyxl and XlsxWriter have written, by name."""
    script = """
import datetime, openpyxl, xlsxwriter
def book(name, *rows):
    made = openpyxl.Workbook()
    for row in [["name", "phone"], *rows]:
        made.active.append(row)
    books[name] = made
    return made.active
books = {}
book("sheets", ["Ann"]).parent.create_sheet("Empty")
south = books["sheets"].create_sheet("South")
south.append(["name"]); south.append(["Bob"]); south.append(["Cy"])
book("hidden", ["Ann"], ["Bob"]).row_dimensions[3].hidden = True
book("merged", ["Ann", "030 1"], ["Bob"], ["Cy", "030 2"]).merge_cells("B2:B3")
book("formula", ["Ann", "=1+1"])
book("date", ["Ann", datetime.date(2027, 1, 2)])
book("long", ["Ann", 4111111111111111111])
book("error", ["Ann", "#DIV/0!"])
book("number", ["Ann", 1701234567])
book("padded", ["Ann", 1067])["B2"].number_format = "00000"
for name, made in books.items():
    made.save(name)
with xlsxwriter.Workbook("zero") as made:
    sheet = made.add_worksheet()
    sheet.write_row(0, 0, ["name", "phone"]); sheet.write_row(1, 0, ["Ann", "=1+1"])
"""
    succeed(app_python, folder := tmp_path_factory.mktemp("workbooks"), "-c", script)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_other_sheets_are_said_and_can_be_chosen(api, workbooks):
    answer = send(api, workbooks["sheets"]).json()
    assert answer == {
        "imported": 1,
        "notes": ["Only the sheet “Sheet” is read. The workbook also has “South”."],
    }
    assert apply(api, PATH, workbooks["sheets"], sheet="South")["sheets"] == ["Sheet", "South"]
    assert stored(api, "name") == ["Ann", "Bob", "Cy"]
    assert "Sheet, South" in send(api, workbooks["sheets"], sheet="North").json()["detail"][0]["msg"]


def test_what_a_workbook_has_done_to_text_is_refused_or_said(api, workbooks):
    refused = {"merged": 3, "formula": 2, "zero": 2, "date": 2, "long": 2, "error": 2}
    for name, line in refused.items():
        assert problems(preview(api, PATH, workbooks[name])) == [(line, "phone")], name
    assert preview(api, PATH, workbooks["hidden"])["notes"][0].startswith("Line 3: Hidden")
    assert "leading 0" in preview(api, PATH, workbooks["number"])["notes"][0]
    apply(api, PATH, workbooks["padded"])
    apply(api, PATH, workbooks["date"], verbatim=True)
    assert stored(api, "phone") == ["01067", str(dt.date(2027, 1, 2))]


def test_a_file_of_another_kind_is_refused_in_words(api, workbooks):
    with zipfile.ZipFile(other := io.BytesIO(), "w") as archive:
        archive.writestr("content.xml", "<a/>")
    for file in (other.getvalue(), workbooks["date"][:900], b"\xd0\xcf\x11\xe0" + bytes(600)):
        assert ".xlsx" in send(api, file).json()["detail"][0]["msg"]
