"""Signing in and out of a generated app, in a real browser."""

import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from harness.apps import environment
from harness.browser import PASSWORD, button, new_page, sign_in

pytestmark = pytest.mark.wide


def signed_in(page, site, username="ann"):
    """Sign in, and give the cookie."""
    page.goto(site.address)
    with page.expect_response("**/_session"):
        sign_in(page, username)
    (cookie,) = (x for x in page.context.cookies() if x["name"].startswith("session_"))
    return cookie


def status(site, cookie):
    return site.api.get("/auth/me", headers={"Authorization": f"Bearer {cookie['value']}"}).status_code


def test_signing_out_ends_the_session_in_every_tab_and_on_no_other_device(site, browser, page):
    cookie = signed_in(page, site, "boss")
    elsewhere = signed_in(new_page(browser), site, "boss")
    assert cookie["httpOnly"] and cookie["value"] not in page.evaluate("document.cookie") + page.content()
    second = page.context.new_page()
    second.goto(f"{site.address}/manage-users")
    expect(second.get_by_role("heading", name="Users")).to_be_visible()

    button(page, "Sign out").click()
    for tab in (page, second):
        expect(button(tab, "Sign in")).to_be_visible()
    assert (status(site, cookie), status(site, elsewhere)) == (401, 200)
    assert not [x for x in page.context.cookies() if x["name"] == cookie["name"]]


def test_a_tab_that_did_not_hear_of_the_sign_out_can_change_nothing(site, page):
    cookie = signed_in(page, site, "boss")
    page.goto(f"{site.address}/change-password")
    page.get_by_label("Current password").fill(PASSWORD)
    for label in ("New password", "New password again"):
        page.get_by_label(label, exact=True).fill("another password")
    headers = {"Authorization": f"Bearer {cookie['value']}"}
    assert site.api.post("/auth/logout", headers=headers).status_code == 204
    button(page, "Change password").click()
    expect(button(page, "Sign in")).to_be_visible()
    assert site.headers("boss")


def test_a_new_password_keeps_the_browsers_tabs_signed_in(site, page):
    old = signed_in(page, site, "bob")
    second = page.context.new_page()
    second.goto(f"{site.address}/orders")
    expect(second.get_by_text("Signed in as bob")).to_be_attached()
    page.goto(f"{site.address}/change-password")
    page.get_by_label("Current password").fill(PASSWORD)
    for label in ("New password", "New password again"):
        page.get_by_label(label, exact=True).fill("another password")
    with second.expect_event("load"):
        button(page, "Change password").click()
    expect(second.get_by_text("Signed in as bob")).to_be_attached()
    assert status(site, old) == 401


def test_the_pages_load_nothing_from_another_host(site, page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    signed_in(page, site)
    page.goto(f"{site.address}/orders?view=new")
    expect(button(page, "Save")).to_be_visible()
    icon = page.locator("link[rel~=icon]").get_attribute("href")
    assert [x for x in [*asked, icon] if x.startswith("http") and not x.startswith(site.address)] == []


def test_listening_on_every_address_makes_no_outside_call(site, tmp_path):
    script = Path(__file__).with_name("outside_calls.py")
    settings = environment(HOST="0.0.0.0", DATABASE_URL=f"sqlite:///{tmp_path}/app.db")
    done = subprocess.run(
        ["unshare", "--net", site.python, script],
        cwd=site.folder,
        env=settings,
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == ["own:101", "foreign:403", "calls:0"], done.stderr
