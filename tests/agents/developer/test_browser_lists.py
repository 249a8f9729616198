"""The CRM's lists in a real browser: their addresses, keyboard and phone use, and selections."""

import csv
import io
import re
import uuid

import pytest
from playwright.sync_api import expect

from harness.browser import PASSWORD, PHONE, button, choose, sign_in
from harness.reruns import expect_none

pytestmark = pytest.mark.wide

MARKUP = "<img src=x onerror=alert(1)> *a* `b` [c](d) :smile: $e$ &amp;"


@pytest.fixture
def word():
    """Only this test's records have it."""
    return f"w{uuid.uuid4().hex[:8]}"


def add_customers(site, word, count):
    return [site.add("/customers", name=f"{word} {number:02}") for number in range(count)]


def visit(site, page, address, user="ann"):
    page.goto(f"{site.address}/{address}")
    sign_in(page, user)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def rows(page):
    return page.locator("tbody").get_by_role("link")


def tick(page, name):
    page.get_by_role("checkbox", name=f"Select {name}", exact=True).check()


def names(site, word):
    return [x["name"] for x in site.read(f"/customers?q={word}&sort=name")["items"]]


def test_each_move_is_one_entry_in_the_history(site, page, word):
    add_customers(site, word, 27)
    site.add("/customers", name="0 comes first")
    visit(site, page, "customers")
    title, search = page.get_by_role("heading", level=1), page.get_by_role("searchbox")
    # What each move shows: the page's title, or else the first row.
    shown = [(rows(page).first, "0 comes first")]

    def moved(locator, text):
        expect(locator).to_have_text(text)
        shown.append((locator, text))

    expect(rows(page).first).to_have_text("0 comes first")
    before = page.evaluate("history.length")
    search.press_sequentially(word[:5])
    expect(page).to_have_url(re.compile(f"q={word[:5]}$"))
    search.press_sequentially(word[5:])
    expect(page).to_have_url(re.compile(f"q={word}$"))
    moved(rows(page).first, f"{word} 00")
    # Half the word finds the same rows, so only the links show that the list has caught up.
    expect(link(page, "Name")).to_have_attribute("href", re.compile(f"q={word}"))
    link(page, "Name").click()
    moved(rows(page).first, f"{word} 26")
    link(page, "Next").click()
    moved(rows(page).first, f"{word} 01")
    expect(rows(page).first).to_be_in_viewport()
    choose(page, page.get_by_role("combobox", name="Filter by"), "Name")
    page.keyboard.press("Escape")
    page.get_by_label("Name contains").fill(f"{word} 1")
    page.keyboard.press("Enter")
    moved(rows(page).first, f"{word} 19")
    rows(page).first.dblclick()
    moved(title, f"{word} 19")
    assert page.evaluate("history.length") == before + len(shown) - 1

    for locator, text in reversed(shown[:-1]):
        page.go_back()
        expect(locator).to_have_text(text)
    expect(search).to_have_value("")
    for locator, text in shown[1:-1]:
        page.go_forward()
        expect(locator).to_have_text(text)
    page.reload()
    expect(rows(page).first).to_have_text(f"{word} 19")
    expect(search).to_have_value(word)
    expect(page.get_by_label("Name contains")).to_have_value(f"{word} 1")

    with page.context.expect_page() as opened:
        rows(page).last.click(modifiers=["Control"])
    expect(opened.value.get_by_role("heading", level=1)).to_have_text(f"{word} 10")
    rows(page).first.click()
    expect(title).to_have_text(f"{word} 19")
    page.get_by_test_id("stMain").get_by_role("link", name="Customers").click()
    expect(rows(page)).to_have_count(10)
    with page.context.expect_page() as opened:
        link(page, "Overview").click(modifiers=["Control"])
    expect(opened.value).to_have_url(f"{site.address}/")
    expect(title).to_have_text("Customers")


def test_back_from_a_related_record_is_the_record_that_was_open(site, page, word):
    customer = add_customers(site, word, 2)[1]
    orders = [site.add("/orders", customer_id=customer["id"]) for _ in range(11)]
    visit(site, page, f"customers?record={customer['id']}")
    title = page.get_by_role("heading", level=1)
    link(page, "Next").click()
    link(page, orders[0]["display_name"]).click()
    expect(title).to_contain_text(f"Order #{orders[0]['id']} ")
    page.get_by_test_id("stMain").get_by_role("link", name=f"Customer: {word}").click()
    expect(title).to_have_text(customer["name"])
    page.go_back()
    expect(title).to_contain_text(f"Order #{orders[0]['id']} ")
    page.go_back()
    expect(title).to_have_text(customer["name"])
    expect(rows(page)).to_have_count(1)
    page.go_back()
    expect(rows(page)).to_have_count(10)
    expect(page).to_have_url(f"{site.address}/customers?record={customer['id']}")


def test_an_address_that_makes_no_sense_gives_a_message(site, page, word):
    [customer] = add_customers(site, word, 1)
    visit(site, page, "orders")
    for address, message in [
        ("orders?sort=nothing", "cannot be sorted by “nothing”"),
        ("orders?page=-1", "There is no page “-1”"),
        ("orders?page=99999999999999999999", "There is no page “9999"),
        (f"customers?q={word}&page=7", "This is the last one"),
        ("orders?colour__eq=red", "no filter “colour__eq”"),
        ("orders?status__eq=*lost*", "Status cannot be “*lost*”"),
        ("orders?order_date__gte=2030-02-31", "Order date cannot be"),
        ("orders?total__lte=NaN", "Total cannot be"),
        ("orders?customer__eq=999999", "no such record"),
        ("orders?customer__eq=../auth/me", "no such record"),
        (f"customers?record={customer['id']}/history", "no such record"),
        (f"customers?record={customer['id']}&view=new", "no such page"),
        ("orders?view=edit", "no such page"),
        ("orders?q=a+b+c+d+e+f+g+h+i+j+k", "at most 10 words"),
    ]:
        # As Back does, which is much quicker than loading the page.
        page.evaluate("x => { history.pushState({}, '', x); dispatchEvent(new Event('popstate')) }", address)
        expect(page.get_by_test_id("stAlert").filter(has_text=message)).to_be_visible()
        expect_none(page.get_by_test_id("stException"))


def test_a_list_is_sorted_selected_and_opened_by_keyboard(site, page, word):
    first, last = (site.add("/customers", name=f"{word} {x}") for x in (MARKUP, "z"))
    visit(site, page, f"customers?q={word}")
    expect(page.get_by_role("table", name="Customers").get_by_role("row")).to_have_count(3)
    expect(rows(page)).to_have_text([first["name"], last["name"]])

    def tab_to(target):
        for _ in range(20):
            page.keyboard.press("Tab")
            if target.evaluate("x => x === document.activeElement"):
                return
        pytest.fail("Tab does not reach it")

    page.get_by_role("searchbox").focus()
    tab_to(link(page, "Name"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("columnheader", name="Name")).to_have_attribute("aria-sort", "descending")
    expect(link(page, "Name")).to_be_focused()
    tab_to(page.get_by_role("checkbox", name=f"Select {first['name']}"))
    page.keyboard.press("Space")
    expect(page.get_by_text("1 selected")).to_be_visible()
    tab_to(link(page, first["name"]))
    page.keyboard.press("Enter")
    title = page.get_by_role("heading", level=1)
    expect(title).to_contain_text("onerror")
    assert title.inner_text().replace("\u2060", "") == first["name"]


def test_a_list_and_the_menu_work_on_a_phone(site, page, word):
    customer = site.add("/customers", name=f"{word} {'long' * 20}", email=f"{word * 5}@example.com")
    page.set_viewport_size(PHONE)
    visit(site, page, "orders")
    page.get_by_test_id("stExpandSidebarButton").click()
    page.get_by_test_id("stSidebar").get_by_role("link", name="Customers").click()
    expect(page.get_by_test_id("stSidebar")).to_have_attribute("data-collapsed", "true")
    expect(page.get_by_role("heading", level=1)).to_have_text("Customers")
    page.get_by_role("searchbox").fill(word)
    expect(rows(page)).to_have_count(1)
    for text in (customer["name"], customer["email"]):
        expect(page.get_by_text(text)).to_be_in_viewport(ratio=1)
    page.get_by_text(customer["email"]).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(customer["name"])


def test_an_action_takes_the_chosen_records_although_the_list_has_moved(site, page, word):
    customers = add_customers(site, word, 27)
    visit(site, page, f"customers?q={word}")
    tick(page, f"{word} 00")
    link(page, "Next").click()
    tick(page, f"{word} 26")
    site.add("/customers", name=f"{word} 0")
    button(page, "Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"{word} 00, {word} 26")
    assert len(names(site, word)) == 28
    button(page, "Yes, delete 2 records").dblclick()
    expect(page.get_by_text("Deleted 2 records.")).to_be_visible()
    assert names(site, word) == [f"{word} 0", *(x["name"] for x in customers[1:26])]
    expect_none(page.get_by_role("dialog"))

    tick(page, f"{word} 25")
    site.add("/customers", name=f"{word} unseen")
    button(page, "Select all 26").click()
    expect(page.get_by_text("The list has changed")).to_be_visible()
    button(page, "Select all 27").click()
    expect(page.get_by_text("27 selected")).to_be_visible()
    page.get_by_role("checkbox", name=f"Select {word} 25").uncheck()
    site.add("/customers", name=f"{word} late")
    button(page, "Set a field").click()
    choose(page, page.get_by_role("combobox", name="Field"), "Address")
    button(page, "Change 26 records").click()
    expect(page.get_by_text("Enter the new value.")).to_be_visible()
    page.get_by_label("New value").fill("Dock 4")
    button(page, "Change 26 records").click()
    expect(page.get_by_text("Changed 26 records.")).to_be_visible()
    untouched = site.read(f"/customers?q={word}&address=&sort=name")["items"]
    assert [x["name"] for x in untouched] == [f"{word} 25", f"{word} late"]


def test_an_action_on_a_record_that_was_changed_meanwhile_changes_none(site, page, word):
    _, changed = add_customers(site, word, 2)
    visit(site, page, f"customers?q={word}")
    tick(page, "this page")
    site.api.patch(f"/customers/{changed['id']}", json={"phone": "555 0100"}).raise_for_status()
    button(page, "Delete").click()
    button(page, "Yes, delete 2 records").click()
    refusal = page.get_by_role("dialog").get_by_role("alert")
    expect(refusal).to_contain_text("Nothing was changed.")
    expect(refusal).to_contain_text(changed["name"])
    assert len(names(site, word)) == 2

    # The list now shows the change, so asking again is deliberate.
    page.keyboard.press("Escape")
    expect(page.get_by_role("cell", name="555 0100")).to_be_visible()
    button(page, "Delete").click()
    button(page, "Yes, delete 2 records").click()
    expect(page.get_by_text("Nothing matches.")).to_be_visible()


def test_a_viewer_exports_a_selection_and_can_do_nothing_else_to_it(site, page, word):
    add_customers(site, word, 3)
    site.add("/auth/users", username=word, password=PASSWORD, role="viewer")
    visit(site, page, f"customers?q={word}&sort=-name", word)
    tick(page, f"{word} 00")
    tick(page, f"{word} 02")
    expect(page.locator(".actions button")).to_have_text(["Export"])
    page.locator(".actions button").click()
    with page.expect_download() as download:
        page.get_by_role("dialog").get_by_role("button", name="CSV").click()
    exported = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    assert [row["Name"] for row in exported] == [f"{word} 02", f"{word} 00"]
