"""The agents' pages."""

import asyncio

import pytest
from playwright.async_api import expect

from harness.browser import PHONE
from harness.gateways import HOSTILE, Gateway, text_of
from harness.stacks import PUPPET, Stack, ended, step, waiting, without_the_crew

REFRESH = {"crewline-version": "none"}


async def test_a_skill_is_shown_with_its_parameters(http):
    page = text_of(await http.get("/agents/a"))

    assert "Review a file. file required text strict yes or no, by default false" in page
    assert "password secret" in page
    assert (await http.get("/agents/nobody")).status_code == 404


async def test_the_list_shows_work_and_queues(stack, http):
    async with stack.client() as client:
        run = await client.start(stack.job({x: step(["wait", "agents page"], on="solo") for x in "xy"}))
        await stack.reached(run.run_id, "agents page")
        await waiting(client, run.run_id, "agent")
        page = text_of(await http.get("/agents", headers=REFRESH))
        await client.cancel(run.run_id)
        await ended(client, run.run_id)

    assert "solo Serving Acts out scripts. Working on 1 of 1 In the queue 1" in page


@pytest.mark.wide
async def test_an_open_page_lets_agents_stop_and_starts_none(tmp_path, browser):
    loads = tmp_path / "loads"
    (tmp_path / "broken.py").write_text(
        f"open({str(loads)!r}, 'a').write('x')\nraise RuntimeError({HOSTILE!r})"
    )
    agents = f'[agents.a]\nmodule = "{PUPPET}:a"\n[agents.broken]\nmodule = "{tmp_path}/broken.py:agent"\n'
    stack = Stack(tmp_path, without_the_crew(agents), CREWLINE_IDLE_SECONDS="3")
    try:
        with Gateway(stack) as gateway:
            async with gateway.http() as http, asyncio.timeout(60):
                await http.get("/agents")
                times_loaded = loads.read_text()
                while "a Idle" not in (shown := text_of(await http.get("/agents", headers=REFRESH))):
                    await asyncio.sleep(0.1)
            assert "a Idle Acts out scripts." in shown and "broken Down" in shown
            assert loads.read_text() == times_loaded

            page = await browser.open(gateway, "/agents", viewport=PHONE)
            await expect(page.locator("#agent-broken")).to_contain_text(HOSTILE[:40])
            await browser.check(page)
            await page.get_by_role("link", name="a", exact=True).click()
            await expect(page.get_by_role("heading", name="a/code-review")).to_be_visible()
            await browser.check(page)
    finally:
        stack.close()
