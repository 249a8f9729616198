"""Secrets, other types of field, and a type added by hand, in a real browser."""

import pytest
from playwright.sync_api import expect

from crewline.agents.shared.spec import parse_spec
from harness.browser import button, sign_in

pytestmark = pytest.mark.wide

SPEC = """
name: Doors
entities:
  door:
    fields:
      name: {type: string, required: true}
      code: {type: string, secret: true}
      opens: {type: time}
      checked: {type: datetime}
      width: {type: float}
      extra: {type: json}
      fitted: {type: date}
"""
BY_HAND = """
import streamlit as st

class Calendar(Date):
    def edit(self, input):
        st.date_input(**input.bind(), value=None)

TABLE = Table("""


@pytest.fixture(scope="module")
def site_spec():
    return parse_spec(SPEC, "doors.yaml")


@pytest.fixture(scope="module", autouse=True)
def edited_by_hand(site):
    file = site.folder / "pages/doors.py"
    file.write_text(
        file.read_text().replace("TABLE = Table(", BY_HAND).replace('Date("fitted"', 'Calendar("fitted"')
    )


def open_door(site, page, **values):
    key = site.add("/doors", name="Front", **values)["_key"]
    page.goto(f"{site.address}/doors?record={key}")
    sign_in(page, "boss")
    return f"/doors/{key}"


def test_what_would_be_dropped_or_rounded_gets_a_message(site, page):
    path = open_door(site, page, fitted="2020-03-04")
    cases = [
        ("Opens", "25:00", "does not exist", "9:30"),
        ("Checked", "2030-01-31", "Enter the year, month, day and time", "2030-01-31 08:15:20"),
        ("Width", "0.12345678901234567891", "cannot be stored exactly", "0.1"),
        ("Extra", '{"a": 1, "a": 2}', "A name is there twice", '{"a": 1.5}'),
    ]
    for label, typed, _, _ in cases:
        page.get_by_role("textbox", name=label).fill(typed)
    button(page, "Save").click()
    for _, _, message, _ in cases:
        expect(page.get_by_text(message)).to_be_visible()
    page.reload()
    for label, typed, _, _ in cases:
        expect(page.get_by_role("textbox", name=label)).to_have_value(typed)
    for label, _, _, right in cases:
        page.get_by_role("textbox", name=label).fill(right)
    button(page, "Save").click()
    expect(page.get_by_text("Saved Front")).to_be_visible()
    door = site.read(path)
    assert (door["opens"], door["checked"]) == ("09:30:00", "2030-01-31T08:15:20Z")
    assert (door["width"], door["extra"], door["fitted"]) == (0.1, {"a": 1.5}, "2020-03-04")


def test_a_secret_is_never_kept_and_never_replaced_unasked(site, page):
    path, warnings = open_door(site, page), []
    page.on("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
    code = page.get_by_label("Code (hidden")
    page.get_by_label("Name", exact=True).fill("Back")
    code.click()
    code.fill("hush-hush")
    code.press("Enter")
    drafts = "Object.keys(localStorage).filter(x => x.startsWith('draft ')).map(x => localStorage[x])"
    page.wait_for_function(f"{drafts}.some(x => JSON.parse(JSON.parse(x).draft).secrets.length)")
    assert "hush" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    page.reload()
    assert warnings == ["beforeunload"]
    expect(page.get_by_text("Secrets are not kept in drafts")).to_be_visible()
    expect(code).to_have_value("")

    site.api.patch(path, json={"code": "theirs"}).raise_for_status()
    code.fill("hush-hush")
    button(page, "Save").click()
    expect(page.get_by_text("A new value, which is hidden")).to_have_count(2)
    page.get_by_text("Keep mine").click()
    button(page, "Save").click()
    expect(page.get_by_text("Saved Back")).to_be_visible()
    expect(code).to_have_value("")
