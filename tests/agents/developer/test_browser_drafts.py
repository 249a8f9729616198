"""Ways to lose a half-filled form, tried on the CRM in a real browser."""

import pytest
from playwright.sync_api import expect

from harness.browser import PASSWORD, button, choose, sign_in
from harness.orders import OrderForm, add_catalogue, add_order, lines_of
from harness.wire import Wire

pytestmark = pytest.mark.wide

BACK = "Your unsaved changes from before are back"


@pytest.fixture(scope="module", autouse=True)
def catalogue(site):
    add_catalogue(site)


def fill_in(form):
    """Edits of every kind to an order of two lines. The notes keep the focus, so they are not sent."""
    form.choose("Customer", "Birch")
    form.remove_line(1)
    form.add_line("Cups")
    form.enter("Quantity", "7", line=2)
    form.enter("Order date", "2031-05-06")
    form.box("Notes").fill("still typing")


def expect_filled_in(form):
    expect(form.box("Notes")).to_have_value("still typing")
    expect(form.box("Customer")).to_have_value("Birch")
    expect(form.box("Quantity", 2)).to_have_value("7")


def assert_stored(site, key):
    order = site.read(f"/orders/{key}")
    assert (order["customer"]["display_name"], order["order_date"]) == ("Birch", "2031-05-06")
    assert order["notes"] == "still typing"
    assert lines_of(order) == [("Kettle", 1, "39.99"), ("Cups", 7, "12.00")]


def end_sign_ins(site, username):
    """The API refuses the user's tokens from now on, exactly as when they have run out."""
    site.api.patch(f"/auth/users/{username}", json={"password": PASSWORD}).raise_for_status()


def test_forms_on_the_screen_are_saved_after_a_restart(site, page):
    key = add_order(site)["_key"]
    stored = OrderForm(site, page, key, "ann")
    fill_in(stored)
    new = OrderForm(site, page.context.new_page())
    new.add_line("Tea")
    new.add_line("Kettle")
    fill_in(new)
    site.stop()
    for form in (stored, new):
        expect(button(form.page, "Save")).to_be_disabled()
    site.start()
    stored.save()
    assert_stored(site, key)
    assert_stored(site, new.save())


def test_what_is_entered_while_the_network_is_silent_is_saved_in_a_new_session(site, page):
    key, wire = add_order(site)["_key"], Wire(page)
    form = OrderForm(site, page, key, "ann")
    form.remove_line(1)
    form.add_line("Cups")
    form.box("Customer").click()
    expect(page.get_by_role("option", name="Birch")).to_be_visible()
    wire.hold()
    page.get_by_role("option", name="Birch").click()
    choose(page, form.box("Status"), "paid")
    form.box("Quantity", 2).fill("7")
    form.box("Order date").fill("2031-05-06")
    form.box("Notes").fill("still typing")
    # Streamlit forgets the session, as it does after two minutes.
    site.restart()
    wire.cut()
    expect(page.get_by_test_id("stMetricValue")).to_have_text("123.99")
    form.save()
    assert_stored(site, key)
    assert site.read(f"/orders/{key}")["status"] == "paid"


def test_a_draft_comes_back_after_a_reload_a_link_back_and_a_closed_tab(site, page):
    key = add_order(site)["_key"]
    form = OrderForm(site, page, key, "ann")
    fill_in(form)
    page.reload()
    expect(page.get_by_text(BACK)).to_be_visible()
    expect_filled_in(form)

    page.get_by_role("link", name="Products").click()
    expect(page.get_by_role("heading", name="Products")).to_be_visible()
    page.go_back()
    expect(page.get_by_text(BACK)).to_be_visible()
    expect_filled_in(form)

    page.close()
    form = OrderForm(site, page.context.new_page(), key)
    expect_filled_in(form)
    form.save()
    assert_stored(site, key)
    form.expect_no_drafts()


def test_two_tabs_keep_their_own_drafts_and_one_is_discarded(site, page):
    first = OrderForm(site, page, user="ann")
    first.box("Notes").fill("first")
    second = OrderForm(site, page.context.new_page())
    second.enter("Order date", "2032-01-01")
    expect(second.box("Notes")).to_have_value("")
    second.box("Notes").fill("second")
    for form, notes in ((first, "first"), (second, "second")):
        form.page.reload()
        expect(form.box("Notes")).to_have_value(notes)
    for form in (first, second):
        button(form.page, "Discard changes").click()
        button(form.page, "Yes, discard").click()
        expect(form.box("Notes")).to_have_value("")
    first.expect_no_drafts()


def test_a_draft_outlasts_the_sign_in_and_is_for_its_author_alone(site, page):
    key = add_order(site)["_key"]
    form = OrderForm(site, page, key, "ann")
    form.remove_line(1)
    form.add_line("Cups")
    form.enter("Quantity", "7", line=2)
    form.enter("Order date", "2031-05-06")
    form.box("Customer").click()
    end_sign_ins(site, "ann")
    page.get_by_role("option", name="Birch").click()

    sign_in(page, "bob")
    expect(form.box("Customer")).to_have_value("Acme")
    form.enter("Order date", "2040-01-01")
    expect(form.box("Product", 1)).to_have_value("Tea")
    end_sign_ins(site, "bob")
    form.box("Notes").fill("by bob")
    button(page, "Save").click()

    sign_in(page, "ann")
    expect(page.get_by_text(BACK)).to_be_visible()
    expect(form.box("Notes")).to_have_value("")
    form.box("Notes").fill("still typing")
    form.save()
    assert_stored(site, key)


def test_text_that_is_being_typed_when_the_sign_in_appears_comes_back(site, page):
    key, wire = add_order(site)["_key"], Wire(page)
    form = OrderForm(site, page, key, "ann")
    form.enter("Quantity", "2")
    end_sign_ins(site, "ann")
    wire.hold()
    form.box("Order date").fill("2031-05-06")
    form.box("Notes").fill("still typing")
    wire.release()
    sign_in(page, "ann")
    expect(form.box("Notes")).to_have_value("still typing")
    saved = site.read(f"/orders/{form.save()}")
    assert (saved["order_date"], saved["notes"]) == ("2031-05-06", "still typing")


def test_a_double_click_does_its_job_once(site, page):
    count = site.read("/orders")["total"]
    form = OrderForm(site, page, user="ann")
    form.choose("Customer", "Acme")
    for product in ("Tea", "Kettle"):
        form.add_line(product)

    def double_click(name, lines):
        """So slowly that the page is redrawn between the clicks."""
        box = button(page, name).bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        page.mouse.down()
        page.mouse.up()
        expect(button(page, "Remove line")).to_have_count(lines)
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)

    double_click("Remove line 1", lines=1)
    button(page, "Add a line").dblclick()
    form.choose("Product", "Cups", line=2)
    button(page, "Save").dblclick(delay=20)
    key = form.saved_key()
    assert [x[0] for x in lines_of(site.read(f"/orders/{key}"))] == ["Kettle", "Cups"]
    assert site.read("/orders")["total"] == count + 1
    form.expect_no_drafts()


def test_leaving_warns_if_the_browser_has_no_room_for_the_draft(site, page):
    form, warnings = OrderForm(site, page, user="ann"), []
    page.on("dialog", lambda dialog: (warnings.append(dialog.message), dialog.dismiss()))
    form.enter("Notes", "short")
    page.evaluate("""() => {
        for (let size = 2 ** 23; size >= 1; size /= 2)
            try { localStorage.setItem(size, "x".repeat(size)) } catch {}
    }""")
    form.box("Notes").fill("long " * 100)
    page.get_by_role("link", name="Products").click()
    assert warnings == ["This browser has no room to keep your unsaved changes. Leave them?"]
    choose(page, form.box("Customer"), "Acme")
    assert site.read(f"/orders/{form.save()}")["notes"].split() == ["long"] * 100
