"""The API tells what a run is, and gives only as much of it as was asked for."""

import re

import grpc
import pytest

from crewline.client import Job, RunView, State
from crewline.transport.channels import call_metadata
from crewline.v1.orchestrator_pb2 import GetRunRequest
from crewline.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from harness.stacks import step, unique, until, waiting


async def test_a_run_names_its_inputs_its_starter_and_each_steps_kind(stack, client):
    steps = {
        "plain": step(["call", "b/do"], value="${{ inputs.to }}", undo=step()),
        "each": step(for_each=[1], needs="plain"),
        "bad": step(["fail"], needs="each", recover=step(value="none"), fallback=step(["fail"])),
    }
    run = await client.run(stack.job(steps, {"to": "ada"}, inputs={"to": {}, "times": {"default": 2}}))
    assert (run.inputs, run.started_by, run.step_count) == ({"to": "ada", "times": 2}, "admin", 8)
    assert re.fullmatch("[0-9a-f]{32}", run.trace_id)
    assert {x.id: x.kind for x in run.steps} == {
        "plain": "skill",
        "plain/do": "call",
        "plain:undo": "undo",
        "each": "for_each",
        "each[0]": "item",
        "bad": "skill",
        "bad:recover": "recover",
        "bad:fallback": "fallback",
    }
    assert run.step("plain").parameters["value"] == "ada"
    assert [x.wait for x in run.steps] == [None] * 8


async def test_each_step_says_what_it_waits_for(stack, client):
    gate = unique("never")
    steps = {
        "asking": step(approval="Go?"),
        "later": step(needs="asking"),
        "each": step(["wait", gate], for_each=[1]),
        "flaky": step(["fail", "BUSY", True], retry={"delay": "1h", "max_delay": "1h"}),
    }
    run_id = (await client.start(stack.job(steps))).run_id
    await stack.reached(run_id, gate)
    failed = await until(client, run_id, "skill_failed", "flaky")
    run = await client.get(run_id)
    await client.cancel(run_id)
    assert {x.id: x.wait and x.wait.kind for x in run.steps} == {
        "asking": "approval",
        "later": None,
        "each": "children",
        "each[0]": None,
        "flaky": "timer",
    }
    due = (run.step("flaky").wait.until - failed.time).total_seconds()
    assert due == pytest.approx(failed.data["retry_in"], abs=5)
    poor = await client.run(Job("a/do", {"script": [["spend", 10]]}, token_budget=5))
    # The run is PAUSED before its step has stopped.
    assert (await waiting(client, poor.run_id, "budget")).id == "do"


async def test_a_view_leaves_out_what_was_not_asked_for(stack, client):
    steps = {"one": step(["produce", 1000]), "two": step(value=7, needs="one")}
    job = stack.job(steps, {"to": "ada"}, inputs={"to": {}}, output="${{ steps.two.result }}")
    run_id = (await client.run(job)).run_id
    full, outline, basic = [
        await client.get(run_id, view=x) for x in (RunView.FULL, RunView.STEPS, RunView.BASIC)
    ]
    assert [x.result for x in full.steps] == ["x" * 1000, 7]
    assert (outline.result, outline.inputs) == (7, {"to": "ada"})
    assert [(x.id, x.state, x.result, x.parameters) for x in outline.steps] == [
        (x, State.COMPLETED, None, None) for x in steps
    ]
    assert (basic.state, basic.steps, basic.step_count, basic.result) == (State.COMPLETED, [], 2, None)


@pytest.mark.parametrize("last", [{}, {"approval": "Go?"}], ids=["ended", "open"])
async def test_pages_hold_every_step_once_and_in_order(stack, client, last):
    steps = {"each": step(value="${{ item }}", for_each=list(range(10))), "last": step(needs="each", **last)}
    run = await client.run(stack.job(steps))
    assert [(x.id, x.result) async for x in client.steps(run.run_id)] == [(x.id, x.result) for x in run.steps]
    request, pages = GetRunRequest(run_id=run.run_id, page_size=5), []
    async with grpc.aio.insecure_channel(stack.info["address"]) as channel:
        while request.page_token or not pages:
            page = await OrchestratorServiceStub(channel).GetRun(request, metadata=call_metadata(stack.token))
            pages.append([x.id for x in page.run.steps])
            request.page_token = page.next_page_token
    ids = [x.id for x in run.steps]
    assert pages == [ids[:5], ids[5:10], ids[10:]]


async def test_a_page_of_large_values_is_shorter_and_only_the_first_has_the_inputs(stack, client):
    steps = {"each": step(["sign", "${{ index }}"], value="${{ inputs.text }}", for_each=[1, 2, 3])}
    run = await client.run(
        stack.job(steps, {"text": "x" * 1_500_000}, inputs={"text": {}}), view=RunView.BASIC
    )
    request, pages = GetRunRequest(run_id=run.run_id, page_size=100), []
    options = [("grpc.max_receive_message_length", 8 * 2**20)]
    async with grpc.aio.insecure_channel(stack.info["address"], options) as channel:
        while request.page_token or not pages:
            page = await OrchestratorServiceStub(channel).GetRun(request, metadata=call_metadata(stack.token))
            pages.append((page.run.HasField("inputs"), [x.id for x in page.run.steps]))
            request.page_token = page.next_page_token
    assert pages == [(True, ["each"]), (False, ["each[0]", "each[1]"]), (False, ["each[2]"])]
