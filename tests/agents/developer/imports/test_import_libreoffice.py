"""Exports that LibreOffice has opened and saved."""

from itertools import cycle, islice

import pytest

from harness.spreadsheets import apply, edits, preview, saved_by_libreoffice

pytestmark = pytest.mark.wide

PATH = "/samples"
TEXTS = [
    *("007", "+49170", "4917012345678", "4111111111111111111", "1.500", "12.50", "1,5", "1e5", "12E3", "-3"),
    *("1/2", "1-2", "2030-01-31", "3 Mar", "10:30", "true", "5%", "$5", "(5)", "1 000", "=1+1", "'=1", "'a"),
    *("#N/A", "Total", "Müller; “Ёж”", 'a "b", c', "1.2.2030"),
]
VALUES = {
    "line": TEXTS,
    "story": ["one\r\ntwo\n", "  indented", "tab\there", "_x0041_", None],
    "whole": [0, -7, 1234, 2**53 - 1, 4917012345678, None],
    "real": [0.1 + 0.2, 1.234, 1e-7, -123456789.12345679, 1e15, 2 / 3, None],
    "fine": ["1.500", "0.001", "-12.345", "1234567.890", "100.000", None],
    "flag": [True, False, None],
    "day": ["2030-01-02", "2030-12-31", "1899-05-06", "0999-01-01", None],
    "moment": ["2030-01-02T03:04:05Z", "2030-01-02T00:00:00Z", "2030-01-02T03:04:05.678901Z", None],
    "local": ["2030-01-02T23:59:59", "2030-01-02T03:04:05.999999", "2030-03-04T00:00:00"],
    "clock": ["00:00:00", "13:14:15", "01:02:03.456789", None],
    "token": ["12345678-1234-5678-1234-567812345678", None],
    "data": [{"b": [1, "é"], "a": None}, "text", 5, 1.5, True, [], None],
    "size": ["01", "1.50", "true", None],
}
# The separator of the saved CSV file, and the language's number in LibreOffice's filter options.
LOCALES = {"en-US": (",", 1033), "de-DE": (";", 1031), "fr-FR": (";", 1036), "ru-RU": (";", 1049)}


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("libreoffice")


def test_an_export_that_was_only_saved_again_changes_nothing(api, folder):
    assert_saving_changes_nothing(api, folder, "de-DE")


# In one list with `locale`, `shop` would be started anew for each case.
@pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
@pytest.mark.parametrize("locale", ["en-US", "fr-FR", "ru-RU"])
def test_nor_does_it_in_other_locales(api, folder, locale):
    assert_saving_changes_nothing(api, folder, locale)


def assert_saving_changes_nothing(api, folder, locale):
    product = api.post("/products", json={"name": "0042", "price": "1.00"}).json()
    columns = VALUES | {"code": TEXTS, "product_id": [product["id"], None]}
    for row in islice(zip(*map(cycle, columns.values()), strict=True), len(TEXTS)):
        api.post(PATH, json=dict(zip(columns, row, strict=True))).raise_for_status()
    files = {f"from-{x}.{x}": api.get(f"{PATH}/export.{x}").content for x in ("csv", "xlsx")}
    separator, language = LOCALES[locale]
    as_csv = f"csv:Text - txt - csv (StarCalc):{ord(separator)},34,76,1,,0,false,true,true"
    as_utf8 = f"--infilter=Text - txt - csv (StarCalc):44,34,76,1,,{language},false"
    only_csv = {"from-csv.csv": files["from-csv.csv"]}
    saved = [
        *files.values(),
        *saved_by_libreoffice(folder, locale, only_csv, as_csv, f"{as_utf8},false"),
        # Unless it is told, LibreOffice opens a CSV file as Western text.
        *saved_by_libreoffice(folder, locale, files, as_csv),
        # With "detect special numbers", as Excel always does.
        *saved_by_libreoffice(folder, locale, only_csv, "xlsx", f"{as_utf8},true"),
        *saved_by_libreoffice(folder, locale, files, "xlsx"),
    ]
    assert (b"1234567,89" if separator == ";" else b"1234567.89") in saved[4], "the locale was used"
    for index, file in enumerate(saved):
        shown = preview(api, PATH, file)
        assert (shown["problems"], edits(shown), shown["unchanged"]) == ([], [], len(TEXTS)), index


def test_edits_and_formulas_arrive_through_a_german_workbook(api, folder):
    ann = api.post("/customers", json={"name": "Ann", "phone": "030123", "credit": "5.50"}).json()
    exported = api.get("/customers/export.csv").content.replace(b"5.50", b"=6/4")
    (saved,) = saved_by_libreoffice(folder, "de-DE", {"edited.csv": exported}, "xlsx")
    shown = apply(api, "/customers", saved)
    assert edits(shown) == [(2, "Credit", "5.50", "1.50")]
    assert "Phone differs only" in shown["notes"][0]
    assert api.get(f"/customers/{ann['_key']}").json()["phone"] == "030123"
