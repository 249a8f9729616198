"""The import page in a real browser, at phone width."""

import pytest
from playwright.sync_api import expect

from harness.browser import PHONE, button, new_page, sign_in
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
    expect(page.get_by_text("How are dates written?")).to_have_count(0)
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
