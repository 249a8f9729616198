from datetime import timedelta

import grpc
import pytest

from crewline.client import Job, State, errors
from crewline.transport.channels import call_metadata
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from harness.databases import execute
from harness.stacks import step, unique


async def rpc(stack, name, request):
    async with grpc.aio.insecure_channel(stack.info["address"]) as channel:
        method = getattr(OrchestratorServiceStub(channel), name)
        return await method(request, metadata=call_metadata(stack.token))


async def test_runs_are_found_by_workflow_time_and_request_id(stack, client):
    name = unique("listed")
    job = stack.job({"one": step()}, name=name)
    first, second, third = [await client.run(job, request_id=f"{name} {x}") for x in range(3)]

    async def found(**filters):
        return [run.run_id async for run in client.runs(workflow=name, **filters)]

    assert await found() == [third.run_id, second.run_id, first.run_id]
    assert await found(since=second.start_time) == [third.run_id, second.run_id]
    assert await found(since=second.start_time + timedelta(microseconds=1)) == [third.run_id]
    assert await found(before=second.start_time) == [first.run_id]
    assert await found(request_id=f"{name} 1", states=[State.COMPLETED]) == [second.run_id]
    assert await found(request_id=f"{name} 1", states=[State.FAILED]) == []


async def test_what_waits_for_a_person_is_listed_oldest_first_until_it_is_dealt_with(stack, client):
    items = await client.run(stack.job({"each": step(["approve", "Item?"], for_each=[1, 2])}))
    budget = await client.run(Job("a/do", {"script": [["spend", 70]]}, token_budget=10))
    twice = await client.run(Job("a/do", {"script": [["approve", "First?"], ["approve", "Second?"]]}))
    ours = [items.run_id, budget.run_id, twice.run_id]

    async def waits():
        found, token = [], None
        while token != "":
            page = await rpc(stack, "ListWaits", pb.ListWaitsRequest(page_size=2, page_token=token))
            found, token = [*found, *page.waits], page.next_page_token
        times = [x.since.ToNanoseconds() for x in found]
        assert times == sorted(times)
        return [(x.wait.kind, x.step_id, x.wait.message) for x in found if x.run.run_id in ours]

    found = await waits()
    assert sorted(found[:2]) == [("approval", "each[0]", "Item?"), ("approval", "each[1]", "Item?")]
    assert found[2:] == [("budget", "", "a budget of 70 tokens"), ("approval", "do", "First?")]

    await client.approve(twice.run_id, "do")
    await client.wait(twice.run_id)
    await client.resume(budget.run_id, token_budget=100)
    await client.approve(items.run_id, "each[0]")
    assert await waits() == [("approval", "each[1]", "Item?"), ("approval", "do", "Second?")]

    for run_id in (items.run_id, twice.run_id):
        await client.cancel(run_id)
        await client.wait(run_id, until_paused=False)
    assert not [x for (x,) in execute(stack, "SELECT run_id FROM crewline_open_waits") if x in ours]


@pytest.mark.parametrize("token", ["x", "nan_a_1", "1_a_99999999999", "1_\0_1"])
async def test_a_made_up_page_token_is_refused(stack, client, token):
    await client.workflows()
    with pytest.raises(grpc.aio.AioRpcError, match="page_token") as caught:
        await rpc(stack, "ListWaits", pb.ListWaitsRequest(page_token=token))
    assert caught.value.code() is grpc.StatusCode.INVALID_ARGUMENT


async def test_a_signal_by_label_reaches_the_one_open_run_and_counts_once(stack, client):
    shop = unique("shop")
    steps = {"paid": {"wait_for": "payment"}}
    first, second = [
        await client.start(stack.job(steps, job={"labels": {"shop": shop, "order": x}}))
        for x in ("1", "' OR 1")
    ]
    assert [x.labels async for x in client.runs(labels={"shop": shop})] == [second.labels, first.labels]
    with pytest.raises(errors.IllegalTransition, match="several open runs"):
        await client.signal("", "payment", 1, labels={"shop": shop})

    await client.signal("", "payment", 5, labels=first.labels, request_id=shop)
    assert (await client.wait(first.run_id)).step("paid").result == 5
    assert (
        await client.signal("", "payment", 5, labels={"shop": shop}, request_id=shop)
    ).run_id == first.run_id
    with pytest.raises(errors.NotFound, match="no open run has the labels order=1"):
        await client.signal("", "payment", 6, labels=first.labels)
    assert not (await client.get(second.run_id)).state.ended
    await client.cancel(second.run_id)


async def test_a_childs_question_is_listed_once_and_a_held_failure_is_listed(stack, client):
    name = unique("child")
    (stack.home / "workflows").mkdir(exist_ok=True)
    file = stack.home / f"workflows/{name}.yaml"
    file.write_text(f"name: {name}\nsteps:\n  how: {{ask: 'How many?', schema: {{type: integer}}}}")
    parent = await client.run(stack.job({"sub": {"workflow": name}}))
    file.unlink()
    held = await client.run(stack.job({"one": step(["fail"])}, on_failure="pause"))
    [child] = [x async for x in client.runs(parent=parent.run_id)]
    assert child.parent_run_id == parent.run_id

    ours = (parent.run_id, child.run_id, held.run_id)
    found = [(x.run.run_id, x.step_id, x.wait.kind) async for x in client.waits() if x.run.run_id in ours]
    assert found == [(child.run_id, "how", "answer"), (held.run_id, "", "repair")]
    for run in (parent, held):
        await client.cancel(run.run_id)
        await client.wait(run.run_id, until_paused=False)
    assert not [x async for x in client.waits() if x.run.run_id in ours]
