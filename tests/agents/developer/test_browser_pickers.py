"""Pickers, filters and tabs in a real browser, with a table that is too long for any dropdown."""

import pytest
from playwright.sync_api import expect

from crewline.agents.shared.spec import Spec
from harness.browser import button, choose, sign_in

pytestmark = pytest.mark.wide

# Signs that Markdown could read, were there more of them.
LABEL = "Fee ($) [net_of_tax]"


@pytest.fixture(scope="module")
def site_spec():
    name = {"name": {"required": True}}
    fee = {"type": "money", "label": LABEL, "copy_from": "client.rate"}
    entities = {
        "client": {"fields": name | {"rate": "money"}},
        "tag": {"fields": name},
        "job": {"fields": name | {"client": {"to": "client"}, "fee": fee, "tags": {"many": "tag"}}},
        "visit": {"fields": name | {"client": {"to": "client"}}},
        # With this many tables, the menu has a search.
        **{f"spare {letter}": {"fields": name} for letter in "abcdefghijklmnopqr"},
    }
    return Spec.model_validate({"name": "Jobs", "entities": entities})


@pytest.fixture(scope="module", autouse=True)
def clients(site):
    names = ["name", *(f"Ann Lee {number}" for number in range(300)), "Lee", "Zoë Müller"]
    site.api.post("/clients/import", content="\n".join(names)).raise_for_status()


def open_job(site, page, **values):
    path = f"/jobs/{site.add('/jobs', name='Job', **values)['id']}"
    page.goto(site.address + path.replace("/jobs/", "/jobs?record="))
    sign_in(page)
    return path


def save(page):
    button(page, "Save").click()
    expect(page.get_by_text("Saved Job")).to_be_visible()


def picker(page, name):
    return page.get_by_role("combobox", name=name, exact=True)


def test_a_picker_that_has_a_value_finds_any_record(site, page):
    path, client = open_job(site, page, client_id=1), picker(page, "Client")
    expect(client).to_have_value("Ann Lee 0")
    client.fill("lee")
    expect(page.get_by_role("option").first).to_have_text("Lee")
    page.get_by_role("option", name="Show more (251)").click()
    expect(page.get_by_role("option")).to_have_count(101)
    client.fill("nobody")
    expect(page.get_by_text("Nothing matches.")).to_be_visible()
    client.press("Escape")
    expect(client).to_have_value("Ann Lee 0")
    client.fill("zoe muller")
    client.press("Enter")
    expect(client).to_have_value("Zoë Müller")
    save(page)
    assert site.read(path)["client"]["display_name"] == "Zoë Müller"


def test_a_picker_shows_what_was_added_and_changed_while_its_form_was_open(site, page):
    path, client = open_job(site, page), picker(page, "Client")
    choose(page, client, "Ann Lee 1")
    added = site.add("/clients", name="Aaron", rate="5.00")
    client.click()
    expect(page.get_by_role("option").first).to_have_text("Aaron")
    client.press("Escape")
    site.api.patch(f"/clients/{added['id']}", json={"rate": "7.50"}).raise_for_status()
    choose(page, client, "Aaron")
    expect(page.get_by_role("textbox", name=LABEL)).to_have_value("7.50")
    button(page, "Clear value").click()
    save(page)
    assert (site.read(path)["client"], site.read(path)["fee"]) == (None, "7.50")


def test_links_are_added_and_removed(site, page):
    old, kept, new = (site.add("/tags", name=name)["_key"] for name in ("old", "kept", "new"))
    path = open_job(site, page, tags=[old, kept])
    button(page, "Remove old").click()
    choose(page, picker(page, "Tags"), "new")
    save(page)
    assert {tag["_key"] for tag in site.read(path)["tags"]} == {kept, new}


def test_a_filter_finds_any_record_and_back_undoes_it(site, page):
    for name, client in (("For Lee", 301), ("For Zoë", 302)):
        site.add("/jobs", name=name, client_id=client)
    page.goto(f"{site.address}/jobs?name__contains=for&client__eq=301")
    sign_in(page)
    client, rows = picker(page, "Client"), page.locator("tbody").get_by_role("link")
    expect(rows).to_have_text(["For Lee"])
    client.fill("muller")
    page.get_by_role("option", name="Zoë Müller").click()
    expect(rows).to_have_text(["For Zoë"])
    page.go_back()
    expect(client).to_have_value("Lee")
    # Another run of the page must not bring the choice back.
    client.click()
    expect(page.get_by_role("option")).to_have_count(51)
    expect(rows).to_have_text(["For Lee"])


def test_a_filter_finds_the_records_that_have_no_value(site, page):
    site.add("/jobs", name="Spare A", client_id=1)
    site.add("/jobs", name="Spare B")
    page.goto(f"{site.address}/jobs?q=spare")
    sign_in(page)
    rows = page.locator("tbody").get_by_role("link")
    choose(page, page.get_by_role("combobox", name="Filter by"), "Client is empty")
    page.keyboard.press("Escape")
    expect(rows).to_have_text(["Spare B"])
    page.go_back()
    expect(rows).to_have_text(["Spare A", "Spare B"])


def test_a_picker_sets_a_field_of_several_records(site, page):
    jobs = [site.add("/jobs", name="Batch") for _ in range(2)]
    page.goto(f"{site.address}/jobs?q=batch")
    sign_in(page)
    page.get_by_role("checkbox", name="Select this page").check()
    button(page, "Set a field").click()
    choose(page, page.get_by_role("combobox", name="Field"), "Client")
    picker(page, "New value").fill("299")
    page.get_by_role("option", name="Ann Lee 299").click()
    button(page, "Change 2 records").click()
    expect(page.get_by_text("Changed 2 records.")).to_be_visible()
    assert [site.read(f"/jobs/{job['id']}")["client_id"] for job in jobs] == [300, 300]


def test_back_returns_to_the_tab_that_was_open(site, page):
    site.add("/visits", name="Call", client_id=5)
    page.goto(f"{site.address}/clients?record=5")
    sign_in(page)
    page.get_by_role("tab", name="Visits").click()
    page.get_by_role("link", name="Call").click()
    expect(page).to_have_title("Call · Visits")
    for name in ("Visits", "Jobs"):
        page.go_back()
        expect(page.get_by_role("tab", selected=True)).to_have_text(name)


def test_back_from_the_menus_search_is_the_record_that_was_open(site, page):
    open_job(site, page)
    address, title = page.url, page.get_by_role("heading", level=1)
    choose(page, page.get_by_role("combobox", name="Go to a table"), "Clients")
    expect(title).to_have_text("Clients")
    page.go_back()
    expect(title).to_have_text("Job")
    expect(page).to_have_url(address)
