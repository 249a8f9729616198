"""The sessions' pages."""

import pytest
from playwright.async_api import expect

from crewline.client import Job
from harness.browser import PHONE
from harness.gateways import HOSTILE, text_of
from harness.stacks import unique


async def test_a_session_shows_its_context_runs_and_changes(client, http):
    name = unique("shop")
    await client.sessions.create(name, {"project": {"language": "de"}, "old": None})
    first = await client.sessions.snapshot(name, "launch")
    await client.sessions.update(
        name, {"project": {"language": "en"}}, remove=["old"], expected_version=first.version
    )
    run = await client.run(Job("a/do", {"script": [["set_context", "ticket", 7]]}, session=name))

    page = await http.get(f"/sessions/{name}")
    latest = text_of(await http.get(f"/sessions/{name}/compare"))
    since_launch = text_of(await http.get(f"/sessions/{name}/compare?from=launch"))

    assert "project language en" in text_of(page) and f"{first.version[:8]} launch" in text_of(page)
    assert page.text.count(f'href="/runs/{run.run_id}"') == 2
    assert "1 change " in latest and "ticket Added 7" in latest
    assert "old Removed null project › language Before de After en ticket Added 7" in since_launch


async def test_long_histories_and_comparisons_are_paged(client, http):
    session = first = await client.sessions.create()
    for number in range(21):
        values = {f"key{number:02}{x}": 1 for x in range(5)}
        session = await client.sessions.update(first.session_id, values, expected_version=session.version)
    path = f"/sessions/{first.session_id}"

    newer, older = [text_of(await http.get(path, params={"skip": x})) for x in (0, 20)]
    changes = [
        (await http.get(f"{path}/compare", params={"from": first.version, "skip": x})).text for x in (0, 100)
    ]

    assert (newer.count("What changed"), older.count("What changed")) == (20, 1)
    assert [x.count(">Added<") for x in changes] == [100, 5] and "skip=100" in changes[0]
    for wrong, status in (
        (f"{path}?skip=x", 400),
        (f"{path}/compare?from=nothing", 404),
        ("/sessions/no", 404),
    ):
        assert (await http.get(wrong)).status_code == status


@pytest.mark.wide
async def test_hostile_context_is_shown_as_text(gateway, client, browser):
    # The list is in id order, and this puts it on the first page.
    session = await client.sessions.create(unique("0"), {HOSTILE: "before"})
    await client.sessions.update(session.session_id, {HOSTILE: HOSTILE}, expected_version=session.version)
    page = await browser.open(gateway, "/sessions", viewport=PHONE)
    await browser.check(page)

    for link, heading in ((session.session_id, session.session_id), ("What changed", "1 change")):
        await page.get_by_role("link", name=link).click()
        await expect(page.get_by_role("heading", level=1)).to_contain_text(heading)
        await expect(page.get_by_text(HOSTILE, exact=True)).to_have_count(2)
        await browser.check(page)
