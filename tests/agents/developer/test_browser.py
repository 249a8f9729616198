"""The CRM's pages in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from harness.browser import PASSWORD, button, choose
from harness.reruns import expect_none

pytestmark = pytest.mark.wide

MARKDOWN = "*A* `b` :smile: $c$ -> <i>d</i> www.example.com [e](f)"


def test_a_clerk_signs_in_and_enters_an_order(site, page):
    api, address = site.api, site.address
    clerk = {"username": "clerk", "password": PASSWORD, "role": "editor"}
    api.post("/auth/users", json=clerk).raise_for_status()
    # More customers than a dropdown holds.
    names = "\n".join(["name", MARKDOWN, *(f"Customer {number}" for number in range(300))])
    api.post("/customers/import", content=names).raise_for_status()
    api.post("/products/import", content="name,price\nTea,4.10\nKettle,39.99").raise_for_status()

    page.goto(f"{address}/orders")
    page.get_by_label("Username").fill("clerk")
    expect_none(page.get_by_text("Orders"))
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    button(page, "Sign in").click()
    button(page, "New").click()
    page.get_by_label("Customer").fill("smile")
    page.get_by_role("option", name="smile").click()
    expect(page.get_by_role("combobox", name="Customer")).to_be_visible()
    for line, (product, price) in enumerate([("Tea", "4.10"), ("Kettle", "39.99")]):
        button(page, "Add a line").click()
        choose(page, page.get_by_role("combobox", name="Product").nth(line), product)
        expect(page.get_by_label("Unit price").nth(line)).to_have_value(price)

    quantity = page.get_by_label("Quantity").first
    quantity.fill("0")
    button(page, "Save").click()
    expect(page.get_by_text("Must be at least 1")).to_be_visible()
    quantity.fill("3")
    quantity.press("Enter")
    expect(page.get_by_test_id("stMetricValue")).to_have_text("52.29")
    expect_none(page.get_by_text("Not saved"))
    button(page, "Save").dblclick(delay=20)
    title = page.get_by_role("heading", level=1)
    expect(title).to_contain_text("Order #1")

    [order] = api.get("/orders").json()["items"]
    assert (order["total"], order["customer"]["display_name"]) == ("52.29", MARKDOWN)
    assert [x["quantity"] for x in api.get("/orders/1").json()["order_lines"]] == [3, 1]
    assert title.inner_text().replace("\u2060", "") == order["display_name"]

    # A fresh load is still signed in, and a click on the list's first row opens the order.
    page.goto(f"{address}/orders")
    page.get_by_role("cell", name="52.29").click()
    expect(page).to_have_url(re.compile(r"/orders\?record=1$"))
