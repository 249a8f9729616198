"""The CRM's pages in a real browser. It needs `chromium` on PATH."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.apps import running
from harness.stacks import free_port

pytestmark = pytest.mark.wide

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PASSWORD = "only for this test"
MARKDOWN = "*A* `b` :smile: $c$ -> <i>d</i> www.example.com [e](f)"


@pytest.fixture
def app(installed_crm, tmp_path):
    """A client of the API, and the pages' address."""
    port = free_port()
    database = f"sqlite:///{tmp_path}/app.db"
    with running(installed_crm, tmp_path / "log", pages_port=port, DATABASE_URL=database) as api:
        yield api, f"http://127.0.0.1:{port}"


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or pytest.fail("chromium is not on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(60_000)
        yield page
        browser.close()


def button(page, name):
    return page.get_by_role("button", name=name)


def choose(page, picker, name):
    picker.click()
    page.get_by_role("option", name=name, exact=True).click()


def test_a_clerk_signs_in_and_enters_an_order(app, page):
    api, address = app
    clerk = {"username": "clerk", "password": PASSWORD, "role": "editor"}
    api.post("/auth/users", json=clerk).raise_for_status()
    # More customers than a dropdown holds.
    names = "\n".join(["name", MARKDOWN, *(f"Customer {number}" for number in range(300))])
    api.post("/customers/import", content=names).raise_for_status()
    api.post("/products/import", content="name,price\nTea,4.10\nKettle,39.99").raise_for_status()

    page.goto(f"{address}/orders")
    page.get_by_label("Username").fill("clerk")
    expect(page.get_by_text("Orders")).to_have_count(0)
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    button(page, "Sign in").click()
    button(page, "New").click()
    page.get_by_label("Customer").fill("smile")
    button(page, "smile").click()
    expect(page.get_by_role("combobox", name="Customer")).to_be_visible()
    for line, (product, price) in enumerate([("Tea", "4.10"), ("Kettle", "39.99")]):
        button(page, "Add a line").click()
        choose(page, page.get_by_role("combobox", name="Product").nth(line), product)
        expect(page.get_by_label("Unit price").nth(line)).to_have_value(price)

    quantity = page.get_by_label("Quantity").first
    quantity.fill("0")
    button(page, "Save").click()
    expect(page.get_by_text("greater than or equal to 1")).to_be_visible()
    quantity.fill("3")
    quantity.press("Enter")
    expect(page.get_by_test_id("stMetricValue")).to_have_text("52.29")
    expect(page.get_by_text("Not saved")).to_have_count(0)
    button(page, "Save").dblclick(delay=20)
    title = page.get_by_role("heading", level=1)
    expect(title).to_contain_text("Order #1")

    [order] = api.get("/orders").json()["items"]
    assert (order["total"], order["customer"]["display_name"]) == ("52.29", MARKDOWN)
    assert [x["quantity"] for x in api.get("/orders/1").json()["order_lines"]] == [3, 1]
    assert title.inner_text().replace("\u2060", "") == order["display_name"]

    # A fresh load is still signed in, and a click on the list's first row opens the order.
    page.goto(f"{address}/orders")
    grid = page.get_by_test_id("stDataFrame")
    expect(grid.locator("td").last).to_have_text("52.29")
    grid.click(position={"x": 300, "y": 50}, delay=100)
    expect(page).to_have_url(re.compile(r"/orders\?record=1$"))
    button(page, "Sign out").click()
    expect(button(page, "Sign in")).to_be_visible()
    page.wait_for_function("!document.cookie.includes('session_')")
    page.reload()
    expect(button(page, "Sign in")).to_be_visible()
