"""Steps, files and commands in Chromium."""

from urllib.parse import urlencode

import pytest
from playwright.async_api import expect

from harness.browser import DESKTOP, PHONE
from harness.gateways import HOSTILE
from harness.stacks import ended, step, undoable, unique, waiting

pytestmark = pytest.mark.wide


async def test_a_failed_run_is_repaired_and_its_step_followed_to_the_end(gateway, stack, client, browser):
    gate, note = unique("gate"), "\n two lines,\n\ttyped on Windows "
    script = [["${{ inputs.action }}", "NO_ADDRESS"], ["stream", "Label", "To Berlin", [["wait", gate]]]]
    steps = {
        "pay": undoable("pay"),
        "ship": step(*script, ["log", "shipped"], value="${{ [inputs.note, inputs.key] }}", needs="pay"),
    }
    inputs = {"action": "fail", "note": note, "key": "open-sesame"}
    declared = {"action": {"enum": ["fail", "note"]}, "note": {}, "key": {"writeOnly": True}}
    run = await client.run(stack.job(steps, inputs, inputs=declared, on_failure="pause"))
    page = await browser.open(gateway, f"/runs/{run.run_id}", gateway.token("run"), viewport=PHONE)

    await page.get_by_role("link", name="Retry", exact=True).click()
    await expect(page.get_by_text("NO_ADDRESS on purpose", exact=True)).to_be_visible()
    action = page.get_by_label("action", exact=True)
    await action.fill("nite")
    await page.get_by_role("button", name="Retry").click()
    await expect(page.get_by_role("alert")).to_contain_text("action")
    await expect(action).to_have_value("nite")
    await browser.check(page)
    await action.fill("note")
    await page.get_by_role("button", name="Retry").click()
    await page.locator("#timeline").get_by_role("link", name="ship", exact=True).click()

    await expect(page.locator("#output .counts")).to_contain_text("Writing")
    await browser.check(page)
    stack.open(gate)
    await expect(page.locator("#step .state")).to_have_text("Completed")
    await expect(page.locator("#log")).to_contain_text("shipped")
    run = await ended(client, run.run_id)
    assert (run.state, run.step("ship").result) == ("COMPLETED", [note, "open-sesame"])
    assert stack.labels(run.run_id) == ["pay", "NO_ADDRESS", gate]


async def test_hostile_text_is_shown_as_text_on_every_page(gateway, stack, client, browser):
    name = HOSTILE.replace("/", "|")
    script = [
        ["before_attempt", 2, [["crash", HOSTILE]]],
        ["log", HOSTILE],
        ["partial", HOSTILE],
        ["stream", HOSTILE, HOSTILE],
        ["write", f"{name}/{name}", HOSTILE],
    ]
    finding = dict.fromkeys(("file", "line", "severity", "message", "rule", "fix"), HOSTILE)
    summary = [
        HOSTILE,
        {"status": "failed", "title": HOSTILE, "figures": {HOSTILE: HOSTILE}},
        {"findings": [finding], "title": HOSTILE},
        {"failures": [dict.fromkeys(("name", "message", "traceback"), HOSTILE)]},
        {"columns": [HOSTILE], "rows": [[HOSTILE]]},
        *({kind: HOSTILE} for kind in ("code", "quote", "hint")),
    ]
    steps = {
        "work": step(
            *script,
            value={HOSTILE: HOSTILE, "run_summary": summary},
            undo=step(["crash", HOSTILE]),
            retry={"on": "SKILL_EXECUTION_FAILED", "attempts": 2, "delay": "1ms"},
        ),
        "crash": step(["crash", HOSTILE], value=HOSTILE, needs="work"),
    }
    failed = await client.run(stack.job(steps, {"text": HOSTILE}, inputs={"text": {}}, summary=summary))
    schema = {"type": "string", "title": HOSTILE}
    listening = await client.start(stack.job({"hear": {"wait_for": HOSTILE, "schema": schema}}))
    await waiting(client, listening.run_id, "signal")
    poor = await client.run(stack.job({"think": step(["spend", 9])}, job={"token_budget": 1}))
    in_files = {"version": "abandoned"}
    pages = [
        (failed, "", {}, ["#summary"]),
        (
            failed,
            "/step",
            {"id": "work"},
            ["#parameters", "#summary", "#output", "#partials", "#attempts", "#log"],
        ),
        (failed, "/step", {"id": "crash"}, ["#error", "#log"]),
        (failed, "/files", {"folder": name, **in_files}, ["#files table"]),
        (failed, "/files/view", {"path": f"{name}/{name}", **in_files}, [".source"]),
        (failed, "/files/changes", {"step": "work"}, [".source"]),
        (failed, "/retry", {"step": "crash"}, [".failure", "form.fields"]),
        (failed, "/fork", {}, ["form.fields"]),
        (failed, "/undo", {}, [".steps"]),
        (listening, "/signal", {}, ["form.fields"]),
        (listening, "/cancel", {}, []),
        (poor, "/resume", {}, []),
    ]
    page = await browser.open(gateway, "/runs")
    for number, (run, path, query, places) in enumerate(pages):
        await page.set_viewport_size(DESKTOP if number % 3 == 2 else PHONE)
        assert (await page.goto(f"{gateway.url}/runs/{run.run_id}{path}?{urlencode(query)}")).ok
        for place in places:
            await expect(page.locator(place)).to_contain_text(name if path == "/files" else HOSTILE)
        assert await page.locator("main img, main script").count() == 0
        await browser.check(page)
    await client.cancel(listening.run_id)
    await client.cancel(poor.run_id)
