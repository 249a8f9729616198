"""The inbox, and answering from it."""

import asyncio
import html
import re
from contextlib import asynccontextmanager, suppress

import pytest
from playwright.async_api import expect

from crewline.gateway.console.rendering import url
from crewline.protocol.errors import ApprovalRejected, IllegalTransition
from harness.browser import PHONE
from harness.gateways import HOSTILE, hidden_fields, text_of
from harness.stacks import ended, history, run_when, step, unique, waiting

GATE = {"check": {"approval": "Ship it?"}}
AMOUNT = {"check": {"ask": "How much?", "schema": {"type": "number", "maximum": 50}}}


@pytest.fixture
async def start(stack, client):
    """Starts a run and waits for its pause. It is cancelled afterwards, since the inbox is shared."""
    started = []

    async def start(steps, *arguments, **keys):
        started.append(await client.run(stack.job(steps, *arguments, **keys)))
        return started[-1].run_id

    yield start
    for run in started:
        with suppress(IllegalTransition):
            await client.cancel(run.run_id)


def address(run_id, step_id="check"):
    return url("inbox", run_id, step=step_id)


@asynccontextmanager
async def opened(gateway, path, role="approve"):
    """Someone who has the page open. It yields the function that sends its form."""
    async with gateway.signed_in(gateway.token(role)) as http:
        fields = hidden_fields((await http.get(path)).text)
        yield lambda **typed: http.post(path, data=fields | typed)


async def test_every_wait_is_listed_once_across_pages(start, client, http):
    mark = unique("mark")
    run_id = await start({"each": {"for_each": list(range(55)), "ask": mark + " ${{ item }}?"}})
    await run_when(client, run_id, lambda run: sum(bool(x.wait and x.wait.id) for x in run.steps) == 55)

    pages = [(await http.get("/inbox")).text]
    while more := re.search(r'href="([^"]+)" rel="next"', pages[-1]):
        pages.append((await http.get(html.unescape(more[1]))).text)

    found = re.findall(rf'href="([^"]+)" dir="auto">{mark} (\d+)\?', "".join(pages))
    assert len(pages) > 1
    assert sorted(found) == sorted((address(run_id, f"each[{n}]"), str(n)) for n in range(55))


@pytest.mark.parametrize(
    ("asker", "kind", "shown"),
    [
        (step(value="own value", approval="Go?"), "approval", "own value"),
        (step(["approve", "Go?"], value="own value"), "approval", "own value"),
        (step(["ask", "Go?"], value="own value"), "answer", "own value"),
        ({"approval": "Go?"}, "approval", "earlier value"),
        ({"ask": "Go?", "for_each": [1]}, "answer", "earlier value"),
    ],
)
async def test_an_item_shows_the_values_at_stake(start, client, http, asker, kind, shown):
    steps = {
        "first": step(value="earlier value"),
        "nap": {"needs": ["first"], "sleep": "1ms"},
        "check": {"needs": ["nap"], **asker},
    }
    inputs = {"order": {"type": "string"}, "key": {"type": "string", "writeOnly": True}}
    run_id = await start(steps, {"order": "A-17", "key": "hunter2"}, inputs=inputs, labels={"desk": "north"})

    page = text_of(await http.get(address(run_id, (await waiting(client, run_id, kind)).id)))

    assert [x for x in ("own value", "earlier value") if x in page] == [shown]
    assert "Go?" in page and "order A-17" in page and "desk north" in page and "hunter2" not in page


async def test_a_rejection_keeps_its_comment_for_those_who_come_later(gateway, start, client, http):
    run_id = await start(GATE)
    async with opened(gateway, address(run_id)) as send:
        assert "You rejected: Ship it?" in text_of(await send(action="reject", comment="Not (yet)\r\n"))

    assert isinstance((await ended(client, run_id)).error, ApprovalRejected)
    later = text_of(await http.get(address(run_id)))
    assert "approve rejected this." in later and "“Not (yet)”" in later and "Approve" not in later


async def test_a_refused_answer_comes_back_as_typed(gateway, start, client):
    run_id = await start(AMOUNT)
    async with opened(gateway, address(run_id)) as send:
        refused = await send(action="answer", v="51.0")
        assert refused.status_code == 400
        assert "Must be at most 50." in refused.text and 'value="51.0"' in refused.text
        await send(action="answer", v="12.5")

    assert (await ended(client, run_id)).step("check").result == 12.5


@pytest.mark.parametrize(
    ("steps", "kind", "typed"),
    [
        (GATE, "approval", {"action": "approve"}),
        (AMOUNT, "answer", {"action": "answer", "v": "5"}),
        ({"check": step(["ask", "How many?"])}, "answer", {"action": "answer", "v": "007"}),
    ],
)
async def test_a_double_click_counts_once_with_no_alarm(gateway, start, client, steps, kind, typed):
    run_id = await start(steps)
    async with opened(gateway, address(run_id, (await waiting(client, run_id, kind)).id)) as send:
        replies = [*await asyncio.gather(send(**typed), send(**typed))]
        await ended(client, run_id)
        replies.append(await send(**typed))

    assert [(x.status_code, x.url.path) for x in replies] == [(200, "/inbox")] * 3
    assert len(await history(client, run_id, "approval_resolved", "question_answered")) == 1


async def test_a_late_answer_is_told_who_came_first_and_with_what(gateway, start, client):
    run_id = await start(AMOUNT)
    async with opened(gateway, address(run_id)) as send:
        await client.answer(run_id, "check", 20)
        late = await send(action="answer", v="35")

    assert late.status_code == 409
    assert "admin already answered this." in text_of(late) and "The answer: 20" in text_of(late)
    assert "What you had written Your answer 35" in text_of(late)


async def test_a_question_that_is_asked_again_is_not_answered_from_the_old_page(gateway, start, client):
    run_id = await start(GATE)
    async with opened(gateway, address(run_id)) as send:
        await client.cancel(run_id)
        await ended(client, run_id)
        await client.retry(run_id)
        await waiting(client, run_id, "approval")
        stale = await send(action="approve")
        unnamed = await send(action="approve", wait="")

    assert stale.status_code == 409 and "This question has been replaced." in stale.text
    assert unnamed.status_code == 400
    assert (await client.get(run_id)).step("check").wait.kind == "approval"


async def test_a_link_that_is_opened_too_late_or_too_early_says_so(stack, start, client, http):
    expired = await client.start(stack.job({"check": {"approval": "Go?", "timeout": "10ms"}}))
    await ended(client, expired.run_id)
    cancelled = await start(GATE | {"later": {"needs": ["check"], "approval": "More?"}})
    assert "has no question at the moment" in text_of(await http.get(address(cancelled, "later")))
    await client.cancel(cancelled)
    await ended(client, cancelled)

    assert "Nobody answered in time." in (await http.get(address(expired.run_id))).text
    assert "The run was cancelled" in (await http.get(address(cancelled))).text
    assert "needs no budget or repair" in (await http.get(url("inbox", cancelled))).text
    for missing in (address(cancelled, "nothing"), address("0" * 16)):
        assert (await http.get(missing)).status_code == 404


async def test_a_childs_question_is_answered_in_the_child(gateway, stack, start, client, http):
    run_id = await start({"sub": {"workflow": stack.child(GATE)}})
    child_id = (await waiting(client, run_id, "approval")).child_run_id

    assert (await http.get(address(run_id, "sub"))).headers["location"] == address(child_id)
    async with opened(gateway, address(child_id)) as send:
        await send(action="approve")
    assert (await ended(client, run_id)).state == "COMPLETED"


async def test_a_budget_is_raised_once(gateway, start, client):
    run_id = await start({"x": step(["spend", 500])}, job={"token_budget": 100})
    path = url("inbox", run_id)
    async with (
        opened(gateway, path, "approve") as without_the_role,
        opened(gateway, path, "run") as first,
        opened(gateway, path, "admin") as second,
    ):
        refused = await without_the_role(v="600", wait="100")
        assert refused.status_code == 403 and "you cannot change its budget" in refused.text
        assert "at least 500 tokens" in (await first(v="200")).text
        assert (await first(v="9" * 30)).status_code == 400
        assert [(await first(v="600")).url.path for _ in range(2)] == ["/inbox"] * 2
        assert "someone has dealt with this, and the budget is 600" in (await second(v="900")).text

    run = await ended(client, run_id)
    assert (run.state, run.token_budget) == ("COMPLETED", 600)


async def test_a_held_failure_links_to_its_repair(start, http):
    run_id = await start({"x": step(["fail"])}, on_failure="pause")

    page = (await http.get(url("inbox", run_id))).text

    assert "BROKEN on purpose" in page and f'href="/runs/{run_id}/retry"' in page


@pytest.mark.wide
async def test_an_approver_follows_a_link_and_answers_on_a_phone(gateway, start, client, browser):
    properties = {
        "amount": {"type": "number", "maximum": 50},
        "restock": {"type": "boolean"},
        "tell_by": {"type": "array", "items": {"enum": ["Mail", "SMS"]}},
        "pickup": {"type": "string", "format": "date-time"},
        "note": {"type": "string"},
        "spare": {"type": "string"},
    }
    schema = {"type": "object", "properties": properties, "required": ["amount", "restock"]}
    run_id = await start({"check": {"ask": "How do we settle?", "schema": schema, "timeout": "1d"}})
    page = await browser.open(gateway, address(run_id), "", PHONE, timezone_id="Asia/Tokyo")
    await page.get_by_label("Token").fill(gateway.token("approve"))
    await page.get_by_role("button", name="Sign in").click()

    await expect(page.get_by_text("Expires")).to_be_visible()
    await page.get_by_label("Amount").fill("12,5")
    await page.get_by_label("SMS").check()
    await page.get_by_label("Pickup").fill("2030-01-31T09:00")
    await page.get_by_label("Note").fill("\nTwo\nlines")
    await page.get_by_role("button", name="Send answer").click()
    await expect(page.get_by_label("Amount")).to_have_accessible_description(re.compile("no comma"))
    await browser.check(page)
    await page.get_by_label("Amount").fill("12.5")
    await page.get_by_role("button", name="Send answer").click()
    await expect(page.get_by_role("group", name="Restock")).to_contain_text("This is required.")
    await page.get_by_label("No", exact=True).check()
    await page.get_by_role("button", name="Send answer").click()

    await expect(page.get_by_text("You answered: How do we settle?")).to_be_visible()
    answered = (await ended(client, run_id)).step("check")
    assert answered.answered_by == "approve"
    assert answered.result == {
        "amount": 12.5,
        "restock": False,
        "tell_by": ["SMS"],
        "pickup": "2030-01-31T09:00:00+09:00",
        "note": "\nTwo\nlines",
    }


@pytest.mark.wide
async def test_a_reader_sees_an_item_come_and_is_refused(gateway, start, client, browser):
    page = await browser.open(gateway, "/inbox", gateway.token("read"), PHONE)
    question = unique("Ship")
    run_id = await start({"check": {"approval": question}})
    await page.get_by_role("link", name=question).click()

    await expect(page.get_by_text("You can see this, but you cannot answer it.")).to_be_visible()
    await expect(page.locator("main").get_by_role("button")).to_have_count(0)
    await browser.check(page)
    wait = (await client.get(run_id)).step("check").wait
    form = hidden_fields(await page.content()) | {"wait": wait.id, "action": "approve"}
    refused = await page.request.post(page.url, form=form)

    assert refused.status == 403 and "Nothing was changed." in await refused.text()
    assert (await client.get(run_id)).step("check").wait == wait


@pytest.mark.wide
async def test_two_people_at_once_give_one_answer_and_one_notice(gateway, start, client, browser):
    run_id = await start(GATE)
    people = {"approve": "Approve", "admin": "Reject"}
    pages = {name: await browser.open(gateway, address(run_id), gateway.token(name)) for name in people}
    both_sent = asyncio.Barrier(2)

    async def hold_until_both_have_clicked(route):
        if route.request.method == "POST":
            await both_sent.wait()
        await route.continue_()

    for page in pages.values():
        await page.route("**/inbox/**", hold_until_both_have_clicked)
    await asyncio.gather(*(pages[x].get_by_role("button", name=people[x]).click() for x in people))

    await ended(client, run_id)
    [answer] = await history(client, run_id, "approval_resolved")
    first, how = answer.data["by"], "approved" if answer.data["approved"] else "rejected"
    await expect(pages.pop(first).locator(".notice:visible")).to_have_text(f"You {how}: Ship it?")
    [late] = pages.values()
    await expect(late.locator(".notice:visible")).to_have_text(
        re.compile(f"{first} already {how} this.*What you sent just now was not used", re.DOTALL)
    )
    await browser.check(late)


@pytest.mark.wide
async def test_a_refresh_keeps_typed_text_and_never_swaps_the_question(gateway, start, client, browser):
    steps = {"check": {"approval": "Pay ${{ inputs.sum }}?"}}
    run_id = await start(steps, {"sum": 5}, inputs={"sum": {"type": "integer"}})
    typing, idle = [await browser.open(gateway, address(run_id)) for _ in range(2)]
    await typing.get_by_label("Comment").fill("Half a thou")
    await typing.get_by_role("heading", level=1).click()

    await client.cancel(run_id)
    await ended(client, run_id)
    await client.retry(run_id, {"sum": 5000})

    for page in (typing, idle):
        await expect(page.get_by_text("This question has been replaced.")).to_be_visible()
        await expect(page.get_by_role("heading", level=1)).to_have_text("Pay 5?")
        await expect(page.get_by_role("button", name="Approve")).to_be_hidden()
    await expect(typing.get_by_label("Comment")).to_be_visible()
    await expect(typing.get_by_label("Comment")).to_have_value("Half a thou")
    await idle.get_by_role("link", name="Read the new question").click()
    await expect(idle.get_by_role("heading", level=1)).to_contain_text("Pay 5000?")


@pytest.mark.wide
async def test_hostile_text_is_shown_as_text(gateway, start, client, browser):
    described = {"title": HOSTILE, "description": HOSTILE, "default": HOSTILE}
    properties = {HOSTILE: {"type": "string", **described}, "pick": {"enum": [HOSTILE, "b"], **described}}
    steps = {
        "first": step(value={HOSTILE: HOSTILE}),
        "check": {"needs": ["first"], "ask": HOSTILE, "schema": {"properties": properties}},
        "gate": {"needs": ["check"], "approval": HOSTILE},
    }
    given = {"inputs": {"x": {"default": HOSTILE}}, "labels": {"x": HOSTILE}}
    run_id = await start(steps, **given)
    broken = await start({"x": step(["crash", HOSTILE])}, on_failure="pause", **given)
    poor = await start({"x": step(["spend", 500])}, job={"token_budget": 100}, **given)
    page = await browser.open(gateway, "/inbox", viewport=PHONE)

    async def check():
        await expect(page.locator("body")).to_contain_text(HOSTILE)
        await expect(page.locator("main :is(img, script), .notices :is(img, script)")).to_have_count(0)
        await browser.check(page)

    for path in ("/inbox", url("inbox", broken), url("inbox", poor), address(run_id)):
        await page.goto(gateway.url + path)
        await check()
    await page.get_by_role("button", name="Send answer").click()
    await expect(page.get_by_text("You answered")).to_contain_text(HOSTILE)
    await waiting(client, run_id, "approval")
    assert (await client.get(run_id)).step("check").result == {HOSTILE: HOSTILE, "pick": HOSTILE}
    await client.reject(run_id, "gate", HOSTILE)
    await page.goto(gateway.url + address(run_id, "gate"))
    await expect(page.locator("#outcome")).to_contain_text(f"“{HOSTILE}”")
    await check()
