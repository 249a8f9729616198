"""A ticket's conversation and history, in a real browser at a phone's width."""

import pytest
from playwright.sync_api import expect

from crewline.agents.developer.project import write_project
from crewline.agents.shared.spec import catalogue
from harness.browser import PHONE, Site, button, chromium, new_page, sign_in

pytestmark = pytest.mark.wide

TEXT = f"<b>Two</b> *lines*\n  {'x' * 200}"


@pytest.fixture
def helpdesk(app_python, tmp_path):
    write_project(catalogue.usual_spec("helpdesk"), tmp_path)
    with Site(app_python, tmp_path, tmp_path) as site, chromium() as browser:
        yield site, new_page(browser, PHONE)


def test_a_reply_is_kept_until_it_is_added_once_and_the_history_opens(helpdesk):
    site, page = helpdesk
    site.add("/tickets", subject="No sound")
    site.api.patch("/tickets/1", json={"priority": "high"}, headers=site.headers("bob")).raise_for_status()
    site.add("/replies", ticket_id=1, body="Is it plugged in?")
    page.goto(f"{site.address}/tickets?record=1")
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
    stored = [(x["written_by"], x["body"]) for x in site.read("/replies")["items"]]
    assert stored == [("admin", "Is it plugged in?"), ("ann", TEXT), ("ann", "After a restart")]

    assert "/_history" not in (site.scratch / "log").read_text()
    page.get_by_text("History", exact=True).click()
    newest = page.locator(".history > li").first
    expect(newest).to_contain_text("Changed by bob")
    expect(newest).to_contain_text("Priority: normal → high")
    assert "/_history" in (site.scratch / "log").read_text()
    for part in (newest, replies.nth(1)):
        assert part.evaluate("x => x.scrollWidth + x.getBoundingClientRect().left") <= PHONE["width"]


def test_an_unsent_reply_outlasts_its_tab_whatever_another_tab_does(helpdesk):
    site, first = helpdesk
    site.add("/tickets", subject="No sound")
    first.goto(f"{site.address}/tickets?record=1")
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


def test_a_name_that_was_typed_and_left_with_tab_is_chosen_or_said(helpdesk):
    site, page = helpdesk
    site.add("/agents", name="Beatrice", email="bea@x.example")
    site.add("/tickets", subject="No sound")
    page.goto(f"{site.address}/tickets?record=1")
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
    assert site.read("/tickets/1")["agent"]["display_name"] == "Beatrice"
