"""The demo data of each kind of app is believable, and is consistent with itself."""

import datetime as dt
import json
import re
import sqlite3
from collections import Counter
from contextlib import closing
from functools import cache

import pytest

from crewline.agents.designer.interpretation import from_request
from crewline.agents.developer.project import write_project
from crewline.agents.shared.spec import catalogue, parse_spec
from harness.apps import KINDS_TO_RUN, succeed

pytestmark = pytest.mark.wide

FILL = "import start; start.migrate(); start.add_demo_data()"
STRICT = """
name: Strict
entities:
  product:
    fields:
      name: {required: true, max_length: 8, unique: true}
      price: {type: money, required: true, min: 500, max: 600, places: 0}
  trip:
    fields:
      left: {type: date, required: true}
      birthday: date
      back: {type: date, required: true}
      status: {choices: [a, b, c, never], default: a, required: true, transitions: {a: [b], b: [c]}}
    rules: [ordered: [left, birthday], ordered: [birthday, back]]
"""
OTHERS = {
    "billing": lambda: from_request("a CRM with customers, products, orders, invoices and payments", "")[0],
    "strict": lambda: parse_spec(STRICT, "spec.yaml"),
}


@pytest.fixture(scope="module")
def demo(app_python, tmp_path_factory):
    """Gives an app's rows, by table."""

    @cache
    def tables(kind):
        folder = tmp_path_factory.mktemp(kind)
        write_project(OTHERS[kind]() if kind in OTHERS else catalogue.usual_spec(kind), folder)
        succeed(app_python, folder, "-c", FILL)
        with closing(sqlite3.connect(folder / "app.db")) as database:
            database.row_factory = sqlite3.Row
            names = [x.stem for x in (folder / "backend/models").glob("[a-z]*.py")] + ["_crewline_history"]
            return {x: [dict(row) for row in database.execute(f"SELECT * FROM {x}")] for x in names}

    return tables


def by_id(rows):
    return {row["id"]: row for row in rows}


@pytest.mark.parametrize("kind", KINDS_TO_RUN)
def test_nothing_is_a_placeholder_or_reaches_a_real_person(demo, kind):
    tables = dict(demo(kind))
    history = tables.pop("_crewline_history")
    assert all(len(rows) >= 3 for rows in tables.values())
    for name, value in (x for rows in tables.values() for row in rows for x in row.items() if x[1]):
        if name in ("name", "title", "subject", "body", "description", "notes"):
            assert not re.fullmatch(r"\w+ \d+", value)
        elif name == "email":
            assert re.fullmatch(r"[a-z.]+@example\.com", value)
        elif name == "phone":
            assert re.fullmatch(r"\+1 \d{3}-555-01\d\d", value)
    last = {}
    for entry in history:
        record = entry["table_name"], entry["record"]
        assert last.get(record, 0) <= entry["at"] <= dt.datetime.now(dt.UTC).timestamp()
        last[record] = entry["at"]


def test_orders_have_lines_and_the_old_ones_are_finished(demo):
    crm = demo("crm")
    states, products = Counter(x["status"] for x in crm["orders"]), by_id(crm["products"])
    assert len(states) == 5 and states["completed"] > 5 * states["cancelled"]
    assert {x["status"] for x in crm["orders"][:60]} == {"completed", "cancelled"}
    assert len({x["order_date"][:7] for x in crm["orders"]}) >= 9
    assert {x["order_id"] for x in crm["order_lines"]} == by_id(crm["orders"]).keys()
    assert all(x["unit_price"] == products[x["product_id"]]["price"] for x in crm["order_lines"])


def test_an_invoice_and_its_payment_agree_with_their_order(demo):
    app = demo("billing")
    orders, invoices = by_id(app["orders"]), by_id(app["invoices"])
    for invoice in invoices.values():
        order = orders[invoice["order_id"]]
        total = sum(
            x["quantity"] * x["unit_price"] for x in app["order_lines"] if x["order_id"] == order["id"]
        )
        assert (invoice["customer_id"], invoice["amount"]) == (order["customer_id"], pytest.approx(total))
        assert order["status"] != "cancelled" and order["order_date"] <= invoice["issue_date"]
    paid = [(x, invoices[x["invoice_id"]]) for x in app["payments"] if x["invoice_id"]]
    assert len(paid) > 20
    assert all((x["amount"], "paid") == (invoice["amount"], invoice["status"]) for x, invoice in paid)


def test_a_ticket_has_the_replies_that_fit_its_state(demo):
    app = demo("helpdesk")
    agents, customers = by_id(app["agents"]), by_id(app["customers"])
    assert len({x["status"] for x in app["tickets"]}) == 4
    for ticket in app["tickets"]:
        replies = [x for x in app["replies"] if x["ticket_id"] == ticket["id"]]
        agent, customer = agents[ticket["agent_id"]]["name"], customers[ticket["customer_id"]]["name"]
        writers = {"open": [], "pending": [agent]}.get(ticket["status"], [agent, customer, agent])
        assert [x["written_by"] for x in sorted(replies, key=lambda x: x["written_at"])] == writers
    assert "refunded" in json.dumps([x for x in app["replies"] if x["ticket_id"] == 2])
    assert app["tickets"][1]["subject"] == "Charged twice this month"


def test_only_published_posts_have_comments_and_none_before_that(demo):
    posts = by_id(demo("blog")["posts"])
    assert all(bool(x["published_at"]) == (x["status"] == "published") for x in posts.values())
    assert all(posts[x["post_id"]]["published_at"] <= x["written_at"] for x in demo("blog")["comments"])


def test_a_book_has_its_author_and_is_lent_to_one_reader_at_a_time(demo):
    app = demo("library")
    authors = {x["title"]: by_id(app["authors"])[x["author_id"]]["name"] for x in app["books"]}
    assert (authors["Emma"], authors["Mrs Dalloway"]) == ("Jane Austen", "Virginia Woolf")
    back = {}
    for loan in app["loans"]:
        assert back.get(loan["book_id"], "") <= loan["loan_date"]
        back[loan["book_id"]] = loan["return_date"] or "never"
    assert "never" in back.values()


def test_stock_is_never_negative_and_no_room_is_booked_twice(demo):
    stock = Counter()
    for move in demo("inventory")["stock_movements"]:
        stock[move["product_id"], move["warehouse_id"]] += move["quantity"] * (
            1 if move["direction"] == "in" else -1
        )
        assert min(stock.values()) >= 0
    free_from = {}
    for booking in sorted(demo("booking")["bookings"], key=lambda x: x["starts_at"]):
        assert free_from.get(booking["resource_id"], "") <= booking["starts_at"] < booking["ends_at"]
        free_from[booking["resource_id"]] = booking["ends_at"]


def test_the_specs_rules_come_before_the_guesses(demo):
    app = demo("strict")
    assert len(app["products"]) == 16 and len(app["trips"]) == 36
    assert all(len(x["name"]) <= 8 and 500 <= x["price"] <= 600 for x in app["products"])
    assert all(x["left"] <= x["birthday"] <= x["back"] for x in app["trips"])
    assert {x["status"] for x in app["trips"]} == {"a", "b", "c"}
