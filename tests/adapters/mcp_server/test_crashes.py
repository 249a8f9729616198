"""A real stack, whose processes are killed in mid-call."""

import asyncio
import os
import signal
from contextlib import suppress

import psutil
import pytest

from crewline.client import Job
from crewline.protocol.errors import SkillNotFound
from harness.mcp_servers import NEW, OLD, command, effects, step
from harness.model_server import ModelServer
from harness.stacks import Stack, ended, eventually, is_gone, run_when, unique, waiting

pytestmark = pytest.mark.wide

AGENTS = f"""
[agents.t]
mcp = {{command = {command(OLD, "stubborn")}}}

[agents.new]
mcp = {{command = {command(NEW)}}}

[agents.broken]
mcp = {{command = ["sh", "-c", "seq 900 >&2; echo no database >&2; exit 7"]}}

[agents.clerk]
instructions = "Pay."
may_call = ["t/do"]
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory, no_crew):
    with ModelServer() as model:
        stack = Stack(tmp_path_factory.mktemp("mcp"), AGENTS + no_crew, **model.environment)
        yield stack, model
        stack.close()


@pytest.fixture
def stack(served, monkeypatch):
    for name, value in served[0].environment.items():
        monkeypatch.setenv(name, value)
    (served[0].home / "effects").write_text("")
    return served[0]


@pytest.fixture
async def client(stack):
    async with stack.client() as client:
        yield client


async def server_of(client, agent="t"):
    return psutil.Process((await client.call(f"{agent}/look"))["data"]["pid"])


async def reached(stack, effect):
    await eventually(lambda: effect in effects(stack.home))


async def question(client, run_id, text):
    def found(run):
        return [x for x in run.steps if x.wait and x.wait.kind == "answer" and text in x.wait.message]

    return found(await run_when(client, run_id, lambda run: found(run) and run.state.name == "PAUSED"))[0]


@pytest.mark.parametrize("victim", ["adapter", "orchestrator"])
async def test_a_kill_in_mid_call_repeats_only_what_is_safe_and_leaves_no_process(victim, stack, client):
    server, gate = await server_of(client), unique("gate")
    steps = {
        "a": step(["child"], ["note", "pay"], ["wait", gate]),
        "b": step(["note", "look"], ["wait", gate], tool="look"),
    }
    run_id = (await client.start(stack.job(steps))).run_id
    await reached(stack, "pay")
    await reached(stack, "look")
    family = [server, *server.children()]
    assert len(family) == 2
    stack.kill() if victim == "orchestrator" else os.kill(server.ppid(), signal.SIGKILL)
    await eventually(lambda: all(is_gone(x.pid) for x in family))
    (stack.home / gate).touch()
    async with stack.client() as client:
        asking = await question(client, run_id, "may or may not")
        await client.answer(run_id, asking.id, "done")
        run = await ended(client, run_id)
    done = effects(stack.home)
    assert (run.error, done.count("pay"), done.count("look")) == (None, 1, 2)


async def test_a_models_call_goes_to_a_person_and_not_back_to_the_model(served, stack, client):
    model = served[1]
    model.call("t__do", script=[["note", "pay"], ["die", "pay", 1]])
    model.say("Paid.")
    run_id = (await client.start(Job("clerk/ask", {"text": "Pay."}))).run_id
    asking = await question(client, run_id, "exited with code 3")
    assert len(model.requests) == 1
    await client.answer(run_id, asking.id, "done")
    assert ((await ended(client, run_id)).result, effects(stack.home)) == ({"text": "Paid."}, ["pay"])


@pytest.mark.parametrize("agent", ["t", "new"])
async def test_an_answer_that_comes_after_the_server_has_gone_is_kept_for_a_repeat(agent, stack, client):
    server = await server_of(client, agent)
    run_id = (await client.start(stack.job({"a": step(["note", "1"], ["ask", "Who?"], on=agent)}))).run_id
    asking = await question(client, run_id, "Who?")
    server.kill()
    await eventually(lambda: not server.is_running())
    await client.answer(run_id, asking.id, {"name": "Ada"})
    asking = await question(client, run_id, "may or may not")
    assert effects(stack.home) == ["1"]
    await client.answer(run_id, asking.id, "repeat")
    run = await ended(client, run_id)
    assert run.steps[0].result["data"]["said"] == [{"action": "accept", "content": {"name": "Ada"}}]


async def test_a_server_that_stops_waiting_for_its_answer_leaves_the_outcome_unknown(stack, client):
    run_id = (await client.start(stack.job({"a": step(["ask", "Who?", 1])}))).run_id
    await reached(stack, "gave up")
    # On a slow machine the server has given up before its question was put.
    asking = await waiting(client, run_id, "answer")
    if "Who?" in asking.wait.message:
        await client.answer(run_id, asking.id, {"name": "Ada"})
    await client.answer(run_id, (await question(client, run_id, "stopped waiting")).id, "fail")
    assert (await ended(client, run_id)).error.code == "OUTCOME_UNKNOWN"


async def test_a_pause_lets_a_call_finish_and_a_cancel_reaches_the_server(stack, client):
    gate = unique("gate")
    steps = {
        "a": step(["note", "a"], ["wait", gate]),
        "b": step(["note", "b"], ["wait", "never"], needs=["a"]),
    }
    run_id = (await client.start(stack.job(steps))).run_id
    await reached(stack, "a")
    await client.pause(run_id)
    (stack.home / gate).touch()
    await run_when(client, run_id, lambda run: run.steps[0].result)
    await client.resume(run_id)
    await reached(stack, "b")
    await client.cancel(run_id)
    await reached(stack, "cancelled")
    await ended(client, run_id)
    assert effects(stack.home) == ["a", "b", "cancelled"]
    assert "may have had its effect" in [x async for x in client.logs(run_id)][-1].message


async def test_the_server_gets_the_runs_trace(client):
    run = await client.run(Job("t/look", {}))
    assert run.result["data"]["_meta"]["traceparent"].split("-")[1] == run.trace_id


async def test_a_tool_that_the_server_adds_becomes_a_skill(client):
    async def attempt():
        with suppress(SkillNotFound):
            return await client.call("t/late_tool")

    await client.call("t/do", {"script": [["grow", "late.tool"]]})
    async with asyncio.timeout(60):
        while (run := await attempt()) is None:
            await asyncio.sleep(0.2)
    assert run["data"]["name"] == "late.tool"


def test_the_command_line_shows_why_a_server_did_not_start(stack):
    said = stack.cli("call", "broken/x", code=2).stderr
    assert "exited with code 7 at its start" in said and "no database" in said
