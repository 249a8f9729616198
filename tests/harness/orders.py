"""The CRM's order form in a browser, and records to fill it with."""

import re

from playwright.sync_api import expect

from harness.browser import button, choose, sign_in
from harness.reruns import count_elements, expect_none

PRICES = {"Tea": "4.10", "Kettle": "39.99", "Cups": "12.00"}


def add_order(site):
    """An order of Acme's, for one Tea and one Kettle."""
    lines = [{"product_id": 1}, {"product_id": 2}]
    return site.add("/orders", customer_id=1, order_lines=lines)


def add_catalogue(site):
    for name in ("Acme", "Birch", "Cedar"):
        site.add("/customers", name=name)
    for name, price in PRICES.items():
        site.add("/products", name=name, price=price)


def lines_of(order):
    return [(x["product"]["display_name"], x["quantity"], x["unit_price"]) for x in order["order_lines"]]


class OrderForm:
    """Opens an order, or without `key` a new one. Each action waits until the server has it."""

    def __init__(self, site, page, key=None, user=None):
        self.page = page
        page.goto(f"{site.address}/orders?" + (f"record={key}" if key else "view=new"))
        if user:
            sign_in(page, user)
        expect(page.get_by_test_id("stMetricValue")).to_be_visible()

    def box(self, label, line=1):
        return self.page.get_by_label(label, exact=True).nth(line - 1)

    def enter(self, label, text, line=1):
        self.box(label, line).fill(text)
        self.box(label, line).blur()
        self._wait_for_draft(text)

    def choose(self, label, name, line=1):
        choose(self.page, self.box(label, line), name)
        self._wait_for_draft(name)

    def add_line(self, product):
        line = self._count_lines() + 1
        button(self.page, "Add a line").click()
        choose(self.page, self.box("Product", line), product)
        expect(self.box("Unit price", line)).not_to_have_value("")

    def remove_line(self, line):
        count = self._count_lines()
        button(self.page, f"Remove line {line}").click()
        expect_none(button(self.page, f"Remove line {count}"))

    def save(self):
        button(self.page, "Save").click()
        return self.saved_key()

    def saved_key(self):
        expect(self.page.get_by_text("Saved Order").last).to_be_visible()
        expect_none(button(self.page, "Discard changes"))
        self.page.wait_for_url(re.compile(r"record=\d+"))
        return re.search(r"record=(\d+)", self.page.url)[1]

    def expect_no_drafts(self):
        self.page.wait_for_function("!Object.keys(localStorage).some(key => key.startsWith('draft '))")

    def _count_lines(self):
        return count_elements(self.page, '[class*="-remove-line"]')

    def _wait_for_draft(self, text):
        """Until this tab's draft, as the server last described it, has a field with this value."""
        self.page.wait_for_function(
            """text => Object.values(sessionStorage).some(key => {
                const stored = JSON.parse(localStorage.getItem(key))
                return stored?.draft.includes(`"${text}"`) && !Object.keys(stored.typed).length
            })""",
            arg=text,
        )
