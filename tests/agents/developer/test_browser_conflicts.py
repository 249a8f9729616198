"""Someone else changes an order while it is open in a real browser."""

import pytest
from playwright.sync_api import expect

from harness.browser import button
from harness.orders import OrderForm, add_catalogue, add_order, lines_of
from harness.reruns import expect_none
from harness.wire import Wire

pytestmark = pytest.mark.wide


@pytest.fixture(scope="module", autouse=True)
def catalogue(site):
    add_catalogue(site)


def as_bob(site, method, order, **body):
    path = f"/orders/{order['_key']}"
    site.api.request(method, path, json=body or None, headers=site.headers("bob")).raise_for_status()


def keys_of(order):
    return [{"_key": line["_key"]} for line in order["order_lines"]]


def answer(page, subject, choice):
    page.get_by_role("radiogroup", name=subject).get_by_text(choice).click()


def test_edits_to_different_fields_and_lines_merge_unasked(site, page):
    order = add_order(site)
    form = OrderForm(site, page, order["_key"], "ann")
    form.enter("Quantity", "4")
    form.enter("Notes", "by ann")
    tea, kettle = keys_of(order)
    lines = [tea, kettle | {"quantity": 9}, {"product_id": 3}]
    as_bob(site, "PATCH", order, status="paid", order_lines=lines)
    saved = site.read(f"/orders/{form.save()}")
    assert (saved["status"], saved["notes"]) == ("paid", "by ann")
    assert [x[:2] for x in lines_of(saved)] == [("Tea", 4), ("Kettle", 9), ("Cups", 1)]
    expect(form.box("Quantity", 2)).to_have_value("9")


def test_the_second_to_save_sees_both_sides_and_chooses(site, page):
    order = add_order(site)
    form = OrderForm(site, page, order["_key"], "ann")
    form.enter("Notes", "by ann")
    form.enter("Quantity", "4")
    form.enter("Quantity", "5", line=2)
    as_bob(site, "PATCH", order, notes="by bob", order_lines=[keys_of(order)[0] | {"quantity": 8}])
    button(page, "Save").click()
    expect(page.get_by_text("Theirs, by bob")).to_have_count(3)
    expect(page.get_by_text("Quantity: 8")).to_be_visible()
    expect(page.get_by_text("Removed", exact=True)).to_be_visible()
    assert site.read(f"/orders/{order['_key']}")["notes"] == "by bob"

    answer(page, "Notes", "Keep mine")
    answer(page, "line 1", "Keep theirs")
    answer(page, "line 2", "Keep mine")
    # An answer does not cover a value that the person has not seen.
    as_bob(site, "PATCH", order, notes="bob again")
    button(page, "Save").click()
    expect(page.get_by_text("bob again")).to_be_visible()
    answer(page, "Notes", "Keep mine")
    saved = site.read(f"/orders/{form.save()}")
    assert saved["notes"] == "by ann"
    assert [x[:2] for x in lines_of(saved)] == [("Tea", 8), ("Kettle", 5)]


def test_edits_to_a_deleted_order_can_become_a_new_one(site, page):
    order = add_order(site)
    add_order(site)
    form = OrderForm(site, page, order["_key"], "ann")
    form.enter("Notes", "by ann")
    as_bob(site, "DELETE", order)
    button(page, "Save").click()
    expect(page.get_by_text("deleted by bob")).to_be_visible()
    page.reload()
    button(page, "Keep it as a new record").click()
    expect(page.get_by_role("heading", name="New")).to_be_visible()
    form.save()
    [saved] = site.read("/orders?sort=-id&limit=1")["items"]
    assert (saved["notes"], saved["total"]) == ("by ann", "44.09")


@pytest.mark.parametrize("which", [0, 1], ids=["new", "stale"])
def test_either_save_button_of_a_half_redrawn_page_saves_once(site, page, which):
    order, wire = add_order(site), Wire(page)
    add_order(site)
    form = OrderForm(site, page, order["_key"], "ann")
    form.enter("Notes", f"button {which}")
    as_bob(site, "DELETE", order)
    button(page, "Save").click()
    keep, saves = button(page, "Keep it as a new record"), button(page.main_frame, "Save")
    expect(keep).to_be_visible()
    page.reload()
    expect(keep).to_be_visible()
    wire.hold_replies()
    button(page.main_frame, "Keep it as a new record").click()
    wire.release_replies_until(lambda: saves.count() == 2)
    assert button(page, "Save").count() == 0, "the other tests' locators would meet both buttons"
    saves.nth(which).dispatch_event("click")
    wire.release_replies()
    form.saved_key()
    assert [x["total"] for x in site.read("/orders")["items"] if x["notes"] == f"button {which}"] == ["44.09"]


def test_edits_never_reach_a_later_order_with_the_same_number(site, page):
    order = add_order(site)
    form = OrderForm(site, page, order["_key"], "ann")
    form.enter("Notes", "by ann")
    as_bob(site, "DELETE", order)
    site.api.post("/orders/import", content=f"id,Customer\n{order['id']},Birch").raise_for_status()
    later = site.read(f"/orders/{order['_key']}")
    button(page, "Save").click()
    expect(page.get_by_text("This record was deleted")).to_be_visible()
    assert site.read(f"/orders/{later['_key']}") == later


def test_deleting_a_changed_order_asks_again(site, page):
    order = add_order(site)
    OrderForm(site, page, order["_key"], "ann")
    as_bob(site, "PATCH", order, status="paid")
    button(page, "Delete").click()
    button(page, "Yes, delete").dblclick()
    expect(page.get_by_text("changed by bob")).to_be_visible()
    expect(page.get_by_text("Status: new → paid")).to_be_visible()
    assert site.api.get(f"/orders/{order['_key']}").status_code == 200
    button(page, "Delete anyway").click()
    expect(page.get_by_text("Deleted Order")).to_be_visible()
    assert site.api.get(f"/orders/{order['_key']}").status_code == 404


def test_an_order_that_becomes_final_changes_only_after_an_admin_unlocks_it(site, page):
    order = add_order(site)
    form = OrderForm(site, page, order["_key"], "boss")
    form.enter("Quantity", "4")
    as_bob(site, "PATCH", order, status="cancelled")
    button(page, "Save").click()
    expect(page.get_by_text("Status is “cancelled”, which is final")).to_be_visible()
    expect(page.get_by_text("Not saved")).to_be_visible()
    expect(form.box("Quantity")).to_have_value("4")
    button(page, "Unlock").click()
    button(page, "Yes, unlock").click()
    expect(page.get_by_text("Unlocked until you save")).to_be_visible()
    assert lines_of(site.read(f"/orders/{form.save()}"))[0][:2] == ("Tea", 4)
    expect_none(button(page, "Save"))
    expect_none(form.box("Quantity"))

    page.reload()
    button(page, "Unlock").click()
    button(page, "Yes, unlock").click()
    expect(form.box("Quantity")).to_have_value("4")
    form.choose("Status", "new")
    assert site.read(f"/orders/{form.save()}")["status"] == "new"
