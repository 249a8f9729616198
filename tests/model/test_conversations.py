"""A model that calls skills, streams and remembers, on a real stack."""

import threading
from pathlib import Path

import pytest

from crewline.client import Job, State
from harness.model_skill import FORMATS
from harness.stacks import ended, eventually, history, until

pytestmark = pytest.mark.wide

SHOP = Path(__file__).with_name("shop.py")
AGENTS = f"""
[agents]
desk = {{ module = "{SHOP}:desk", model = "default", may_call = ["billing/credit", "billing/re*", "desk/talk"] }}
billing = {{ module = "{SHOP}:billing" }}
"""


def ledger(stack):
    return sorted((stack.home / "ledger").read_text().splitlines())


async def test_the_model_is_offered_only_what_may_call_allows(model_server, new_stack):
    model_server.call("billing__credit", order=1, unasked=True)
    model_server.say("Hi")
    async with new_stack(AGENTS).client() as client:
        runs = [
            await client.run(Job("desk/talk", {"skills": [pattern]}))
            for pattern in ("*", "billing/close", "billing/refnud", "mail/*")
        ]
    codes = [run.error and run.error.code for run in runs]
    assert codes == [None, "PERMISSION_DENIED", "SKILL_NOT_FOUND", "SKILL_NOT_FOUND"]
    _, request = model_server.requests
    assert "only a person may set unasked" in request.last
    assert request.tools == ["billing__credit", "billing__refund"]
    assert list(request.schemas["billing__refund"].schema["properties"]) == ["order", "parts"]


async def shown(client, run_id):
    """The texts that count, by the rule that docs/reference/runs.md gives."""
    texts, whole = {}, set()
    for event in await history(client, run_id, "text_written", "text_discarded"):
        name = event.data["id"]
        if event.type == "text_discarded" or event.data["first"]:
            texts[name] = ""
            whole.discard(name)
        if event.type == "text_written":
            texts[name] += event.data["text"]
            whole |= {name} if event.data["last"] else set()
    return [text for name, text in texts.items() if name in whole]


@pytest.mark.parametrize("name", FORMATS)
async def test_an_approval_and_a_kill_repeat_no_call_no_response_and_no_text(model_server, new_stack, name):
    stack, answer = new_stack(AGENTS, **model_server.environment_for(name)), "It is all done. " * 20
    credits = [("billing__credit", {"order": order}) for order in (7, 7, 0, "seven")]
    model_server.calls(*credits, ("billing__refund", {"order": 42}), text="One moment.")
    model_server.say("This will be lost. " * 20, halfway=threading.Event())
    model_server.say(answer)
    async with stack.client() as client:
        run = await client.run(Job("desk/talk", {"skills": ["billing/*"], "stream": True}))
        assert (run.state, len(model_server.requests)) == (State.PAUSED, 1)
        await client.approve(run.run_id, "talk/refund")
        async for event in client.events(run.run_id, after=run.last_sequence):
            if "lost" in event.data.get("text", ""):
                break
    stack.kill()
    watched = stack.cli("runs", "watch", run.run_id)
    async with stack.client() as client:
        run = await client.get(run.run_id)
        assert (run.result, await shown(client, run.run_id)) == (answer, ["One moment.", answer])
    assert ledger(stack) == ["credit 0", "credit 7", "credit 7", "refund 42"]
    _, lost, last = model_server.requests
    assert last.body == lost.body and last.results[:2] == ["credited 7"] * 2
    assert "NO_ORDER" in last.results[2] and "order" in last.results[3] and last.results[4] == "refunded 42"
    output = watched.stdout + watched.stderr
    assert output.count("One moment.") == 1
    assert output.index("| This will") < output.index("was discarded") < output.index("| It is all done.")


async def test_a_session_remembers_what_completed_and_a_long_answer_costs_few_events(model_server, new_stack):
    stack, long = new_stack(AGENTS), "word " * 4000
    model_server.say("Your pin is 12 34 56, Ada.", trickle=0.05)
    model_server.say("Forgotten")
    model_server.say(long)
    stack.cli("sessions", "create", "ada")
    talk = ["call", "desk/talk", "--session", "ada", "-p", "stream=true", "-p"]
    first = stack.cli(*talk, "text=I am Ada", "-p", "pin=12 34 56")
    assert "talk: | Your pin is ***, Ada.\n" in first.stderr
    stack.cli(*talk, "text=Fail", "-p", "fail=true", code=1)
    run = stack.json(*talk, "text=Go on")
    said = [message["content"] for message in model_server.requests[2].body["messages"]]
    assert said == ["Be kind.", "I am Ada", "Your pin is 12 34 56, Ada.", "Go on"]
    async with stack.client() as client:
        assert await shown(client, run["run_id"]) == [long]
        assert len(await history(client, run["run_id"], "text_written")) < 100


@pytest.mark.parametrize("depth", [0, 2])
async def test_a_small_budget_is_used_and_the_offer_finishes_a_cut_off_answer(model_server, new_stack, depth):
    stack = new_stack(AGENTS)

    def talking(count):
        steps = {f"talk{n}": {"skill": "desk/draft"} for n in range(count)}
        for _ in range(depth):
            steps = {"child": {"workflow": stack.child(steps)}}
        return stack.job(steps, job={"token_budget": 5000})

    async with stack.client() as client:
        for _ in range(3):
            model_server.say("Hi")
        run = await client.run(talking(3))
        assert (run.state, run.tokens_used) == (State.COMPLETED, 360)
        caps = [request.cap for request in model_server.requests]
        assert 4000 < caps[0] < 4900 and caps == [caps[0], caps[0] - 120, caps[0] - 240]

        model_server.say("Dear", finish="length", usage=lambda request: (100, request.cap))
        model_server.say("Dear Ada", usage=lambda request: (100, request.cap))
        run = await client.run(talking(1))
        assert (run.state, len(model_server.requests)) == (State.PAUSED, 4) and run.tokens_used <= 5000
        resumed = await client.resume(run.run_id, token_budget=run.token_budget_needed)
        run = await client.wait(run.run_id, after=resumed.last_sequence)
        assert run.state == State.COMPLETED and run.tokens_used <= run.token_budget


async def test_a_response_under_way_is_saved_before_another_tasks_approval_stops_the_skill(
    model_server, new_stack
):
    stack, asked = new_stack(AGENTS), threading.Event()
    model_server.say("Hi", gate=asked)
    async with stack.client() as client:
        run = await client.start(Job("desk/talk-and-refund"))
        await eventually(lambda: model_server.requests)
        (stack.home / "go").touch()
        await until(client, run.run_id, "approval_requested")
        asked.set()
        await until(client, run.run_id, "skill_paused", "talk-and-refund")
        await client.approve(run.run_id, "talk-and-refund/refund")
        run = await ended(client, run.run_id)
    assert (run.result, run.tokens_used, len(model_server.requests)) == ("Hi", 120, 1)
