"""The import page in a real browser, at phone width."""

import pytest
from playwright.sync_api import expect

from harness.apps import succeed
from harness.browser import PHONE, button, choose, new_page, sign_in
from harness.reruns import expect_none
from harness.spreadsheets import SHOP, as_file, export

pytestmark = pytest.mark.wide


@pytest.fixture(scope="module")
def site_spec():
    return SHOP


def upload(page, path, content):
    path.write_bytes(content)
    page.locator("input[type=file]").set_input_files(path)


def test_an_edited_export_is_settled_previewed_and_imported_once(site, browser, tmp_path):
    ann = site.add("/customers", name="Ann *Lee*", phone="030 1")
    (row,) = export(site.api, "/customers")
    empty = dict.fromkeys(row, "")
    rows = [
        row | {"Phone": "030 2", "Shoe size": "38"},
        empty | {"Name": "Bob", "Joined": "01/02/2030"},
        empty | {"Name": "Total: 2 customers"},
    ]
    page = new_page(browser, PHONE)
    page.goto(f"{site.address}/customers?view=import")
    sign_in(page)
    upload(page, tmp_path / "large.csv", b"x" * 35 * 2**20)
    expect(page.get_by_text("at most 32 MB")).to_be_visible()

    upload(page, tmp_path / "customers.csv", as_file(rows).encode())
    expect(page.get_by_text("No such column")).to_be_visible()
    expect_none(page.get_by_text("How are dates written?"))
    button(page, "Skip the unknown column").click()
    expect(page.get_by_text("could be 1 February or 2 January")).to_be_visible()
    page.get_by_text("Day first").click()
    page.get_by_text("Leave them out").click()
    expect(page.get_by_role("cell", name="Ann *Lee* Phone: 030 1 → 030 2")).to_be_visible()
    assert page.evaluate("document.querySelector('[data-testid=stMain]').scrollWidth") <= PHONE["width"]

    # Someone else is quicker, so the preview that was shown no longer holds.
    site.api.patch(f"/customers/{ann['_key']}", json={"phone": "030 3"}).raise_for_status()
    button(page, "Import: 1 record to add, 1 record to change").click()
    expect(page.get_by_text("Nothing was imported")).to_be_visible()
    assert site.read("/customers")["total"] == 1
    page.get_by_text("Use what the file has").click()
    expect(page.get_by_role("cell", name="030 3 → 030 2")).to_be_visible()
    button(page, "Import: 1 record to add").dblclick()
    expect(page.get_by_text("Imported: 1 record added, 1 record changed.")).to_be_visible()
    found = [(x["name"], x["phone"], x["joined"]) for x in site.read("/customers?sort=name")["items"]]
    assert found == [("Ann *Lee*", "030 2", None), ("Bob", None, "2030-02-01")]


def test_a_workbook_s_sheets_are_said_and_one_click_imports(site, page, tmp_path):
    script = """
import openpyxl
book = openpyxl.Workbook()
for sheet, count in ((book.active, 1), (book.create_sheet("South"), 25)):
    for row in [["name", "price"], *([f"{sheet.title} {x}", 2.5] for x in range(count))]:
        sheet.append(row)
book.save("products.xlsx")
"""
    succeed(site.python, tmp_path, "-c", script)
    page.goto(f"{site.address}/products?view=import")
    sign_in(page)
    page.locator("input[type=file]").set_input_files(tmp_path / "products.xlsx")
    expect(page.get_by_text("The workbook also has “South”")).to_be_visible()
    button(page, "Import: 1 record to add").click()
    expect(page.get_by_text("Imported: 1 record added.")).to_be_visible()

    button(page, "Import").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "products.xlsx")
    choose(page, page.get_by_role("combobox", name="Sheet"), "South")
    button(page, "Import: 25 records to add").click()
    expect(page.get_by_text("Imported: 25 records added.")).to_be_visible()
    assert site.read("/products")["total"] == 26
