"""The page of schedules."""

import pytest
from playwright.async_api import expect

from harness.browser import PHONE
from harness.gateways import hidden_fields, text_of
from harness.stacks import step

LEAP_DAY = {"cron": "0 0 29 2 *", "timezone": "Europe/Berlin"}


async def test_run_now_counts_a_double_click_once_and_needs_the_role(gateway, stack, add_workflow):
    name = add_workflow({"x": step()}, schedule=LEAP_DAY)
    async with gateway.signed_in() as http, gateway.http(gateway.token("read")) as reader:
        form = hidden_fields((await http.get("/schedules")).text) | {"action": "run"}
        replies = [await http.post(f"/schedules/{name}", data=form) for _ in range(2)]
        refused = await reader.post(f"/schedules/{name}", data={"action": "pause"})
        shown = await reader.get("/schedules")
    async with stack.client() as client:
        [run] = [x async for x in client.runs(workflow=name)]

    assert {x.url.path for x in replies} == {f"/runs/{run.run_id}"}
    assert refused.status_code == 403
    assert f"{name} Active 0 0 29 2 * Europe/Berlin Next run" in text_of(shown)
    assert "-02-28 23:00:00 UTC" in shown.text and f'href="/runs/{run.run_id}"' in shown.text
    assert "Run now" not in shown.text


@pytest.mark.wide
async def test_a_schedule_is_paused_and_resumed(gateway, stack, add_workflow, browser):
    name = add_workflow({"x": step()}, schedule=LEAP_DAY)
    page = await browser.open(gateway, "/schedules", viewport=PHONE)

    for button, state in (("Pause", "Paused"), ("Resume", "Active")):
        await page.get_by_role("button", name=f"{button} {name}").click()
        await expect(page.get_by_role("heading", name=name)).to_contain_text(state)
    await browser.check(page)
