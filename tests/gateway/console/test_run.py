"""A run's overview and history."""

import html
import re

import pytest
from playwright.async_api import expect

from crewline.client import Job
from harness.browser import DESKTOP, PHONE
from harness.gateways import HOSTILE, Gateway
from harness.stacks import PUPPETS, ended, step, undoable, without_the_crew


def timeline(response):
    """Each row's step, depth and status."""
    row = r'<tr data-step="([^"]+)">\s*<td class="depth-(\d)".*?class="state (\w+)"'
    return [(x, int(depth), status) for x, depth, status in re.findall(row, response.text, re.DOTALL)]


def link(response, text):
    return html.unescape(re.search(rf'href="([^"]+)"[^>]*>{text}<', response.text)[1])


async def test_the_timeline_nests_items_calls_children_and_undos(stack, client, http):
    steps = {
        "each": step(for_each=[1, 2]),
        "pay": undoable("pay", ["call", "b/do"], needs="each"),
        "never": step(**{"if": "${{ `false` }}"}),
        "ship": {"workflow": stack.child({"book": step(["fail"])}), "needs": ["pay", "never"]},
        "tell": step(needs="ship"),
    }
    run = await client.run(stack.job(steps))

    response = await http.get(f"/runs/{run.run_id}")

    assert timeline(response) == [
        ("each", 0, "completed"),
        ("each[0]", 1, "completed"),
        ("each[1]", 1, "completed"),
        ("pay", 0, "undone"),
        ("pay/do", 1, "completed"),
        ("pay:undo", 1, "completed"),
        ("never", 0, "skipped"),
        ("ship", 0, "failed"),
        ("book", 1, "failed"),
        ("tell", 0, "cancelled"),
    ]
    assert re.findall(r'class="node (\w+)"', response.text) == [x[2] for x in timeline(response) if not x[1]]
    assert "BROKEN on purpose" in response.text


async def test_a_childs_question_is_offered_on_its_parents_page(stack, client, http):
    run = await client.run(stack.job({"ship": {"workflow": stack.child({"gate": {"approval": "Ship it?"}})}}))

    response = await http.get(f"/runs/{run.run_id}")

    assert response.text.count(">Answer<") == 1
    assert "Ship it?" in (await http.get(link(response, "Answer"), follow_redirects=True)).text
    await client.cancel(run.run_id)


async def test_a_large_run_is_read_in_pages(stack, client, http):
    scripts = [[["fail"]] if number == 203 else [] for number in range(205)]
    each = {"skill": "a/do", "for_each": scripts, "with": {"script": "${{ item }}"}, "keep_going": True}
    run = await client.run(stack.job({"each": each, "gate": {"approval": "Go?", "needs": "each"}}))

    overview = await http.get(f"/runs/{run.run_id}")
    first = await http.get(link(overview, "Show its steps"))
    second = await http.get(link(first, "Next steps"))
    failed = await http.get(link(overview, "Failed"))

    assert [x[0] for x in timeline(overview)] == ["each", "gate"] and link(overview, "Answer")
    assert [x[0] for x in timeline(first) + timeline(second)] == [f"each[{n}]" for n in range(205)]
    assert timeline(failed) == [("each[203]", 0, "failed")]

    numbers, address = [], f"/runs/{run.run_id}/history"
    while address:
        history = await http.get(address)
        numbers += map(int, re.findall(r'id="event-(\d+)"', history.text))
        address = "Older events" in history.text and link(history, "Older events")
    assert numbers == list(range(run.last_sequence, 0, -1))
    await client.cancel(run.run_id)


async def test_a_refresh_of_an_unchanged_run_has_no_body(client, http):
    run = await client.run(Job("a/do"))

    async def refresh(version):
        return (await http.get(f"/runs/{run.run_id}", headers={"crewline-version": str(version)})).status_code

    assert [await refresh(run.last_sequence), await refresh(run.last_sequence - 1)] == [204, 200]


@pytest.mark.parametrize("path", ["/runs/nothing", "/runs/%00%ff/history", "/no/such/page"])
async def test_a_wrong_address_gives_a_page_that_says_so(http, path):
    response = await http.get(path, headers={"accept": "text/html"})

    assert response.status_code in (400, 404) and "Go to the start page" in response.text


@pytest.mark.wide
async def test_a_run_is_followed_live_through_a_restart_of_the_orchestrator(new_stack, browser):
    stack = new_stack(without_the_crew(PUPPETS))
    steps = {"one": step(["wait", "one"]), "two": step(["wait", "two"], needs="one", value="all done")}
    async with stack.client() as client:
        run = await client.start(stack.job(steps, output="${{ steps.two.result }}"))
    port = stack.info["address"]
    # With an address, the gateway does not start the stack itself, so the page sees it stay away.
    with Gateway(stack, CREWLINE_ADDRESS=port) as gateway:
        page = await browser.open(gateway, f"/runs/{run.run_id}")
        await page.evaluate("window.neverReloaded = true")
        one, two = (page.locator(f".node[data-step={name}]") for name in steps)
        await expect(one).to_contain_class("running")
        await expect(two).to_contain_class("pending")
        stack.open("one")
        await expect(two).to_contain_class("running")

        stack.kill()
        await expect(page.get_by_text("Crewline is not answering")).to_be_visible()
        await expect(one).to_contain_class("completed")
        late = await page.context.new_page()
        await late.goto(page.url)
        await expect(late.get_by_text("This page keeps trying")).to_be_visible()

        stack.open("two")
        with stack.command("serve", "orchestrator", "--listen", port, stderr=None):
            await expect(page.get_by_role("heading", level=1)).to_contain_text("Completed")
            await expect(page.locator("#result")).to_contain_text("all done")
            await expect(page.get_by_text("Crewline is not answering")).to_be_hidden()
            assert await page.evaluate("window.neverReloaded")
            await expect(late.locator("#result")).to_contain_text("all done")


@pytest.mark.wide
@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
async def test_hostile_text_is_shown_as_text(gateway, stack, client, browser, viewport):
    steps = {
        "say": step(["log", HOSTILE], ["gap", HOSTILE]),
        "ask": {"approval": "${{ inputs.text }}", "needs": "say"},
        "break": step(["crash", HOSTILE], needs="ask"),
    }
    inputs = {"text": HOSTILE, "rows": [{HOSTILE: "x" * 300}] * 2}
    run = await client.run(stack.job(steps, inputs, inputs={"text": {}, "rows": {}}))

    page = await browser.open(gateway, f"/runs/{run.run_id}", viewport=viewport)
    for place in (".notice.heading", "#gaps", "#timeline", "#inputs"):
        await expect(page.locator(place)).to_contain_text(HOSTILE)
    await browser.check(page)
    await client.approve(run.run_id, "ask")
    await ended(client, run.run_id)
    await expect(page.locator("#error")).to_contain_text(HOSTILE)
    await browser.check(page)
    await page.get_by_role("link", name="History").click()
    await expect(page.locator(".history")).to_contain_text(HOSTILE)
    await browser.check(page)
    assert await page.locator("main img, main script").count() == 0
