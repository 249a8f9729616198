import pytest

from crewline.client import Job, errors
from harness.stacks import unique

ARRIVALS = ["low 1", "medium 1", "high 1", "medium 2", "critical 1", "high 2"]
SERVED = ["critical 1", "high 1", "high 2", "medium 1", "medium 2", "low 1"]


async def fill_the_queue(stack, client):
    gate = unique("gate")
    blocker = await client.start(Job("solo/do", {"script": [["wait", gate]]}, priority="critical"))
    await stack.reached(blocker.run_id, gate)
    jobs = [Job("solo/do", {"script": [["note", label]]}, priority=label.split()[0]) for label in ARRIVALS]
    runs = [await client.start(job) for job in jobs]
    return gate, [run.run_id for run in runs]


async def order_served(stack, client, run_ids):
    for run_id in run_ids:
        await client.wait(run_id)
    return [effect["label"] for effect in stack.effects() if effect["run"] in run_ids]


async def test_a_busy_agent_serves_by_priority_then_arrival_and_refuses_past_its_bound(stack, client):
    gate, run_ids = await fill_the_queue(stack, client)
    assert (await client.get(run_ids[-1])).state == "PENDING"
    with pytest.raises(errors.QueueFull, match="the queue of solo is at its limit of 6"):
        await client.start(Job("solo/do"))
    stack.open(gate)
    assert await order_served(stack, client, run_ids) == SERVED


@pytest.mark.wide
async def test_the_queue_keeps_its_order_across_a_crash(own_stack):
    stack = own_stack()
    async with stack.client() as client:
        gate, run_ids = await fill_the_queue(stack, client)
        await client.get(run_ids[-1])
        stack.kill()
        stack.open(gate)
        assert await order_served(stack, client, run_ids) == SERVED


async def test_a_nested_call_has_its_runs_priority(stack, client):
    gate, run_ids = await fill_the_queue(stack, client)
    await client.cancel(run_ids.pop(0))
    caller = await client.start(
        Job("a/do", {"script": [["call", "solo/do", [["note", "nested"]]]]}, priority="high")
    )
    while len((await client.get(caller.run_id)).steps) < 2:
        pass
    stack.open(gate)
    served = await order_served(stack, client, [*run_ids, caller.run_id])
    assert served == ["critical 1", "high 1", "high 2", "nested", "medium 1", "medium 2"]
