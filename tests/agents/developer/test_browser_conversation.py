"""A ticket's conversation and history, in a real browser at a phone's width."""

import pytest
from playwright.sync_api import expect

from crewline.agents.shared.spec import catalogue
from harness.browser import PHONE, button, new_page, sign_in

pytestmark = pytest.mark.wide

TEXT = f"<b>Two</b> *lines*\n  {'x' * 200}"


@pytest.fixture(scope="module")
def site_spec():
    return catalogue.usual_spec("helpdesk")


@pytest.fixture
def page(browser):
    page = new_page(browser, PHONE)
    yield page
    page.context.close()


@pytest.fixture
def ticket(site):
    return site.add("/tickets", subject="No sound")["id"]


def test_a_reply_is_kept_until_it_is_added_once_and_the_history_opens(site, page, ticket):
    log = site.scratch / "log"
    history_reads = log.read_text().count("/_history")
    site.api.patch(
        f"/tickets/{ticket}", json={"priority": "high"}, headers=site.headers("bob")
    ).raise_for_status()
    site.add("/replies", ticket_id=ticket, body="Is it plugged in?")
    page.goto(f"{site.address}/tickets?record={ticket}")
    sign_in(page)
    box, replies, add = (
        page.get_by_label("Your reply"),
        page.locator(".comments li"),
        button(page, "Add reply"),
    )
    expect(page.get_by_text("Added by admin on")).to_be_visible()

    # The box never loses the focus, so Streamlit has not seen the text.
    box.fill(TEXT)
    page.reload()
    expect(box).to_have_value(TEXT)
    add.dblclick(delay=20)
    expect(replies).to_have_count(2)
    expect(box).to_have_value("")
    expect(replies.last.locator("strong")).to_have_text("ann")
    assert replies.last.locator("p").inner_text() == TEXT

    box.fill("x" * 100_001)
    add.click()
    expect(page.get_by_text("Not added.")).to_be_visible()
    assert len(box.input_value()) == 100_001

    box.fill("After a restart")
    site.restart()
    expect(page.locator(".stApp")).to_have_attribute("data-test-connection-state", "CONNECTED")
    box.press("Control+Enter")
    # Another run of the page interrupts the one that takes the reply.
    page.evaluate("dispatchEvent(new PopStateEvent('popstate'))")
    expect(replies).to_have_count(3)
    stored = [(x["written_by"], x["body"]) for x in site.read(f"/replies?ticket_id={ticket}")["items"]]
    assert stored == [("admin", "Is it plugged in?"), ("ann", TEXT), ("ann", "After a restart")]

    assert log.read_text().count("/_history") == history_reads
    page.get_by_text("History", exact=True).click()
    newest = page.locator(".history > li").first
    expect(newest).to_contain_text("Changed by bob")
    expect(newest).to_contain_text("Priority: normal → high")
    assert log.read_text().count("/_history") > history_reads
    for part in (newest, replies.nth(1)):
        assert part.evaluate("x => x.scrollWidth + x.getBoundingClientRect().left") <= PHONE["width"]


def test_an_unsent_reply_outlasts_its_tab_whatever_another_tab_does(site, page, ticket):
    first = page
    first.goto(f"{site.address}/tickets?record={ticket}")
    sign_in(first)
    expect(first.get_by_label("Your reply")).to_be_visible()
    second = first.context.new_page()
    second.goto(first.url)
    expect(second.get_by_label("Your reply")).to_be_visible()

    first.get_by_label("Your reply").fill("Not sent yet")
    second.get_by_label("Your reply").fill("Sent")
    button(second, "Add reply").click()
    expect(second.locator(".comments li")).to_have_count(1)
    expect(second.get_by_label("Your reply")).to_have_value("")
    first.close()
    second.reload()
    expect(second.get_by_label("Your reply")).to_have_value("Not sent yet")


def test_a_name_that_was_typed_and_left_with_tab_is_chosen_or_said(site, page, ticket):
    site.add("/agents", name="Beatrice", email="bea@x.example")
    page.goto(f"{site.address}/tickets?record={ticket}")
    sign_in(page)
    agent = page.get_by_role("combobox", name="Agent")

    def leave(text):
        agent.fill(text)
        expect(page.get_by_role("option", name="Beatrice")).to_be_visible()
        agent.press("Tab")

    leave("Bea")
    button(page, "Save").click()
    expect(page.get_by_text("“Bea” was typed into a dropdown")).to_be_visible()
    leave("beatrice")
    expect(agent).to_have_value("Beatrice")
    button(page, "Save").click()
    expect(page.get_by_role("link", name="Agent: Beatrice")).to_be_visible()
    assert site.read(f"/tickets/{ticket}")["agent"]["display_name"] == "Beatrice"
