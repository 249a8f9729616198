import json
import shutil
import subprocess
from pathlib import Path

import httpx
import psutil
import pytest
from starlette.responses import Response

from crewline.client import Job
from crewline.protocol.errors import WaitTimeout
from crewline.sdk.testing import run_workflow
from harness.a2a_partner import Partner
from harness.stacks import Stack, ended, eventually, free_port, until, waiting

pytestmark = pytest.mark.wide

JS_PACKAGES = ["@a2a-js/sdk@1.3.0", "express@5.1.0"]


@pytest.fixture(scope="module")
def late_port():
    return free_port()


@pytest.fixture(scope="module")
def started(served, late_port, tmp_path_factory, no_crew):
    agents = f"""
        [agents.partner.a2a]
        url = "{served.url()}"
        headers.Authorization = {{file = "key", prefix = "Bearer "}}

        [agents.clerk]
        module = "{Path(__file__).with_name("clerk.py")}:agent"
        may_call = ["partner/ask"]

        [agents.late]
        a2a = "http://127.0.0.1:{late_port}/cards/rest"
    """
    stack = Stack(tmp_path_factory.mktemp("a2a"), agents + no_crew)
    (stack.home / "key").write_text("first-key-0123\n")
    yield stack
    stack.close()


@pytest.fixture
def stack(started, monkeypatch):
    for name, value in started.environment.items():
        monkeypatch.setenv(name, value)
    return started


async def start(client, text, **options):
    return (await client.start(Job("partner/ask", {"text": text}, **options))).run_id


async def answer(client, run_id, value):
    await client.answer(run_id, (await waiting(client, run_id, "answer")).id, value)


def kill_adapter(stack):
    for pid in stack.agent_pids():
        psutil.Process(pid).kill()


async def test_kills_before_and_after_the_task_is_known_start_no_second_task(stack, client, partner):
    partner.faults["SendStreamingMessage"] = ["hold"]
    run_id = await start(client, "chunks gate")
    await eventually(lambda: partner.received)
    kill_adapter(stack)
    await until(client, run_id, "skill_progress")
    stack.kill()
    partner.open_gates.add("gate")
    run = await ended(client, run_id)
    assert (run.result["text"], run.gaps) == ("one two", [])
    assert (len(partner.received), partner.cancelled) == (1, [])


async def test_each_answer_arrives_once_across_kills(stack, client, partner):
    partner.faults["SendStreamingMessage"] = [None, "hold"]
    run_id = await start(client, "interview 2")
    await answer(client, run_id, "a")
    await eventually(lambda: len(partner.received) == 2)
    stack.kill()
    await answer(client, run_id, "b")
    assert (await ended(client, run_id)).result["text"] == "a, b"
    assert (len(partner.received), partner.cancelled) == (3, [])


async def test_a_message_of_unknown_outcome_is_sent_again_only_on_approval(client, partner):
    partner.faults["SendStreamingMessage"] = [Response(status_code=504)]
    run_id = await start(client, "echo")
    step = await waiting(client, run_id, "approval")
    assert partner.received == []
    await client.approve(run_id, step.id)
    assert (await ended(client, run_id)).result["text"] == "echo"
    assert len(partner.received) == 1


@pytest.mark.parametrize("moment", ["working", "asking", "sending"])
async def test_a_cancel_reaches_the_task_and_a_retry_starts_another(moment, client, partner):
    partner.faults["SendStreamingMessage"] = ["hold"] * (moment == "sending")
    run_id = await start(client, "interview 1" if moment == "asking" else "chunks gate")
    await eventually(lambda: partner.received)
    if moment != "sending":
        await (
            waiting(client, run_id, "answer")
            if moment == "asking"
            else until(client, run_id, "skill_progress")
        )
    await client.cancel(run_id)
    run = await ended(client, run_id)
    assert (run.state, run.gaps, len(partner.cancelled)) == ("CANCELLED", [], 1)
    partner.open_gates.add("gate")
    await client.retry(run_id)
    if moment == "asking":
        await answer(client, run_id, "one two")
    assert (await ended(client, run_id)).result["text"] == "one two"


async def test_a_retry_after_a_cancel_repeats_only_the_nested_call_that_was_cut_off(client, partner):
    run_id = (await client.start(Job("clerk/consult"))).run_id
    await waiting(client, run_id, "answer")
    await client.cancel(run_id)
    assert ((await ended(client, run_id)).gaps, len(partner.cancelled)) == ([], 1)
    await client.retry(run_id)
    await answer(client, run_id, "yes")
    assert (await ended(client, run_id)).result == "yes"
    assert [x.parts[0].text for x in partner.received] == ["echo", "interview 1", "interview 1", "yes"]


async def test_a_pause_leaves_the_task_at_work(client, partner):
    partner.faults["SendStreamingMessage"] = ["delay"]
    run_id = await start(client, "chunks gate")
    await eventually(lambda: not partner.faults["SendStreamingMessage"])
    await client.pause(run_id)
    partner.open_gates.add("link")
    await until(client, run_id, "skill_paused")
    partner.open_gates.add("gate")
    await client.resume(run_id)
    assert (await ended(client, run_id)).result["text"] == "one two"
    assert (len(partner.received), partner.cancelled) == (1, [])


@pytest.mark.parametrize(
    ("text", "code", "timeout"),
    [("end FAILED Busy", "A2A_FAILED", "60s"), ("chunks never", "SKILL_TIMEOUT", "4s")],
)
async def test_a_retry_rule_starts_a_new_task_once_the_last_has_ended(
    text, code, timeout, stack, client, partner
):
    # The adapter's first call loads libraries, which must not use up the timeout.
    await ended(client, await start(client, "echo"))
    partner.reset()
    retry = {"on": [code], "attempts": 2, "delay": "0s"}
    job = stack.job(
        {"a": {"skill": "partner/ask", "with": {"text": text}, "timeout": timeout, "retry": retry}}
    )
    run = await ended(client, (await client.start(job)).run_id)
    assert (run.error.code, run.gaps) == (code, [])
    assert len({x.message_id for x in partner.received}) == 2
    assert len(partner.cancelled) == 2 * (code == "SKILL_TIMEOUT")


async def test_a_session_keeps_its_conversation_and_a_renewed_key_is_used(stack, client, partner):
    async def context_of(**options):
        return (await ended(client, await start(client, "echo", **options))).result["context_id"]

    await client.sessions.create("chat")
    first = await context_of(session="chat")
    (stack.home / "key").write_text("second-key-0123")
    assert await context_of(session="chat") == first != await context_of()
    assert partner.headers[-1]["authorization"] == "Bearer second-key-0123"


async def test_an_agent_that_is_down_at_first_works_once_it_is_back(client, late_port):
    run_id = (await client.start(Job("late/Plan_a_trip_v2", {"text": "plain Back"}))).run_id
    assert "late cannot be reached" in (await until(client, run_id, "skill_waiting")).message
    with Partner(late_port):
        assert (await ended(client, run_id)).result["text"] == "Back"


@pytest.fixture
def js_origin(tmp_path):
    options = ["--prefix", tmp_path, "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"]
    subprocess.run(["npm", "install", *options, *JS_PACKAGES], check=True, capture_output=True)
    script = shutil.copy(Path(__file__).with_name("js_agent.mjs"), tmp_path)
    with subprocess.Popen(["node", script], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


async def test_an_agent_on_the_javascript_sdk_asks_streams_and_is_cancelled(js_origin, tmp_path):
    cards = "".join(f'agents.{x}.a2a = "{js_origin}/{x}.json"\n' for x in ("jsonrpc", "rest"))
    (tmp_path / "crewline.toml").write_text(cards)
    for agent in ("jsonrpc", "rest"):
        greet = {"skill": f"{agent}/greet", "with": {"text": "Hi"}}
        workflow = json.dumps({"name": "w", "steps": {"a": greet}}, indent=1)
        outcome = await run_workflow(workflow, home=tmp_path, answers={f"{agent}: Who are you?": "Ada"})
        result = outcome.steps["a"].result
        assert (result["text"], result["data"]) == ("Hello, Ada", [{"count": 3}])
        # Another step fails the run while the question is open.
        steps = {"a": greet, "b": {"wait_for": "nothing", "timeout": "1h"}}
        workflow = json.dumps({"name": "w", "steps": steps}, indent=1)
        outcome = await run_workflow(workflow, home=tmp_path, answers={"1.1": WaitTimeout})
        assert ([skill for skill, _ in outcome.undos], outcome.gaps) == ([f"{agent}/cancel-task"], [])
    async with httpx.AsyncClient() as http:
        assert (await http.get(f"{js_origin}/received")).json() == ["Hi", "Ada", "Hi"] * 2
