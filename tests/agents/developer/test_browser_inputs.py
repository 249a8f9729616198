"""What is typed into the CRM's order form, by mouse, by keyboard and on a phone."""

import pytest
from playwright.sync_api import expect

from harness.browser import PHONE, button
from harness.orders import OrderForm, add_catalogue, add_order, lines_of
from harness.reruns import expect_none
from harness.wire import Wire

pytestmark = pytest.mark.wide


@pytest.fixture(scope="module", autouse=True)
def catalogue(site):
    add_catalogue(site)


def test_what_is_no_value_gets_a_message_and_stays_as_typed(site, page):
    order = add_order(site)
    form = OrderForm(site, page, order["_key"], "ann")
    for label, typed, message, right in [
        ("Order date", "26-11-20", "Enter the year, month and day", "2026-11-20"),
        ("Order date", "2026-02-31", "2026-02-31 does not exist", "2026-2-3"),
        ("Unit price", "4.105", "at most 2 digits after", "4.2"),
    ]:
        form.box(label).fill(typed)
        button(page, "Save").click()
        expect(page.get_by_text(message)).to_be_visible()
        expect(form.box(label)).to_have_value(typed)
        form.enter(label, right)
        expect_none(page.get_by_text("Not saved"))
    form.box("Customer").fill("Bir")
    button(page, "Save").click()
    expect(page.get_by_text("“Bir” was typed")).to_be_visible()
    assert site.read(f"/orders/{order['_key']}") == order
    assert site.read(f"/orders/{form.save()}")["order_date"] == "2026-02-03"

    # The calendar itself is the browser's, and out of a test's reach.
    page.locator(".calendar input").fill("2031-07-08")
    expect(form.box("Order date")).to_have_value("2031-07-08")
    expect(button(page, "Discard changes")).to_be_visible()
    assert site.read(f"/orders/{form.save()}")["order_date"] == "2031-07-08"


def test_a_price_is_the_products_when_it_is_picked(site, page):
    product = site.add("/products", name="Jam", price="1.00")
    form = OrderForm(site, page, add_order(site)["_key"], "ann")
    form.add_line("Jam")
    site.api.patch(f"/products/{product['_key']}", json={"price": "2.50"}).raise_for_status()
    form.add_line("Jam")
    prices = [x[2] for x in lines_of(site.read(f"/orders/{form.save()}"))]
    assert prices[2:] == ["1.00", "2.50"]


def test_a_save_before_the_price_has_arrived_stores_the_new_products(site, page):
    wire = Wire(page)
    form = OrderForm(site, page, add_order(site)["_key"], "ann")
    form.box("Product").click()
    expect(page.get_by_role("option", name="Cups")).to_be_visible()
    wire.hold()
    page.get_by_role("option", name="Cups").click()
    wire.wait_for_messages(1)
    button(page, "Remove line 2").click()
    wire.wait_for_messages(2)
    sent = len(wire.held)
    button(page, "Save").click()
    wire.wait_for_messages(sent + 1)
    wire.release(count=len(wire.held) - 1)
    expect(page.get_by_test_id("stMetricValue")).to_have_text("12.00")
    wire.release()
    assert lines_of(site.read(f"/orders/{form.saved_key()}")) == [("Cups", 1, "12.00")]


def test_on_a_phone_each_line_has_its_own_labels_and_bin(site, page):
    page.set_viewport_size(PHONE)
    form = OrderForm(site, page, add_order(site)["_key"], "ann")
    expect(form.box("Product", 2)).to_have_value("Kettle")
    for label in ("Product", "Quantity", "Unit price"):
        expect(page.locator("label:visible", has_text=label)).to_have_count(2)
    first, second = (button(page, f"Remove line {number}") for number in (1, 2))
    order = [form.box("Product", 1), first, form.box("Product", 2), second]
    boxes = [x.bounding_box() for x in order]
    assert boxes == sorted(boxes, key=lambda box: box["y"])
    assert all(box["x"] + box["width"] <= PHONE["width"] for box in boxes)


def test_an_order_is_entered_by_keyboard(site, page):
    form = OrderForm(site, page, user="ann")

    def tab_to(role, name, key="Tab"):
        target = page.get_by_role(role, name=name, exact=role != "button")
        expect(target).to_be_visible()
        for _ in range(30):
            page.keyboard.press(key)
            if target.evaluate("x => x === document.activeElement"):
                return
        pytest.fail(f"{key} does not reach {name}")

    def pick(name):
        page.keyboard.type(name[:3])
        expect(page.get_by_role("option", name=name)).to_be_visible()
        page.keyboard.press("Enter")

    tab_to("combobox", "Customer")
    pick("Birch")
    tab_to("button", "Add a line")
    page.keyboard.press("Enter")
    tab_to("combobox", "Product", "Shift+Tab")
    pick("Cups")
    expect(form.box("Unit price")).to_have_value("12.00")
    tab_to("textbox", "Quantity")
    page.keyboard.type("3")
    tab_to("button", "Save")
    page.keyboard.press("Enter")
    assert lines_of(site.read(f"/orders/{form.saved_key()}")) == [("Cups", 3, "12.00")]
