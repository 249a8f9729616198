import asyncio
from dataclasses import replace

import pytest

from crewline.client import Priority, State
from harness.replicas import Replicas
from harness.stacks import ended, run_when, step, unique, waiting


def one_at_a_time(stack, steps=None):
    """Gives jobs of one workflow, whose runs stay open until the signal `end`."""
    job = stack.job(
        steps or {"hold": {"wait_for": "end"}},
        name=unique("limited"),
        inputs={"customer": {}},
        limit={"key": "${{ inputs.customer }}", "runs": 1},
    )
    return lambda customer, **options: replace(job, parameters={"customer": customer}, **options)


async def held(client, run_id):
    run = await run_when(client, run_id, lambda run: run.wait)
    return (run.state, run.wait.kind) == (State.PENDING, "limit")


async def test_runs_of_one_key_go_by_priority_then_arrival_and_delay_no_other_key(stack, client):
    job = one_at_a_time(stack)
    first = await client.start(job("ada"))
    await waiting(client, first.run_id, "signal")
    second, third, urgent = [
        await client.start(job("ada", priority=x)) for x in (Priority.MEDIUM, Priority.MEDIUM, Priority.HIGH)
    ]
    other = await client.start(job("bob"))
    await client.signal(other.run_id, "end")
    assert (await ended(client, other.run_id)).state is State.COMPLETED
    line = [run.run_id for run in (first, urgent, second, third)]
    while line:
        await waiting(client, current := line.pop(0), "signal")
        assert all([await held(client, run_id) for run_id in line])
        await client.signal(current, "end")


async def test_a_held_run_keeps_its_signals_and_can_be_cancelled(stack, client):
    job = one_at_a_time(stack)
    first, cancelled, last = [await client.start(job("ada")) for _ in range(3)]
    await client.signal(last.run_id, "end", 7)
    await client.cancel(cancelled.run_id)
    assert (await ended(client, cancelled.run_id)).state is State.CANCELLED
    await client.pause(last.run_id)
    await client.resume(last.run_id)
    assert await held(client, last.run_id)
    await client.cancel(first.run_id)
    assert (await ended(client, last.run_id)).step("hold").result == 7


async def test_a_retried_run_waits_for_its_place_again(stack, client):
    job = one_at_a_time(stack)
    first = await client.start(job("ada"))
    await client.cancel(first.run_id)
    await ended(client, first.run_id)
    second = await client.start(job("ada"))
    await waiting(client, second.run_id, "signal")
    await client.retry(first.run_id)
    assert await held(client, first.run_id)
    for run in (first, second):
        await client.signal(run.run_id, "end")
    assert (await ended(client, first.run_id)).state is State.COMPLETED


async def test_a_rate_spreads_the_starts(stack, client):
    job = stack.job({"s": step(["note", "ran"])}, name=unique("rated"), limit={"rate": "2/500ms"})
    runs = [await client.start(job) for _ in range(3)]
    for run in runs:
        await ended(client, run.run_id)
    assert stack.effects(runs[2].run_id)[0]["time"] - runs[0].start_time.timestamp() >= 0.5


WORK = {"begin": step(["note", "begin"]), "end": step(["note", "end"], needs="begin")}


async def test_a_childs_limit_holds_for_the_items_of_one_parent(stack, client):
    child = stack.child(WORK, name=unique("limited"), limit={"runs": 1})
    run = await client.run(stack.job({"all": {"for_each": [1, 2, 3], "workflow": child}}))
    children = {x.child_run_id for x in run.steps}
    assert [x["label"] for x in stack.effects() if x["run"] in children] == ["begin", "end"] * 3


@pytest.mark.wide
async def test_a_limit_holds_across_two_replicas(tmp_path, postgres_url):
    async with Replicas(tmp_path, 2, CREWLINE_DATABASE_URL=postgres_url) as replicas:
        job = one_at_a_time(replicas, WORK)
        async with replicas.orchestrators[0].client() as one, replicas.orchestrators[1].client() as other:
            runs = await asyncio.gather(*(client.run(job("ada")) for client in [one, other] * 5))
        assert {run.state for run in runs} == {State.COMPLETED}
        assert [x["label"] for x in replicas.effects()] == ["begin", "end"] * 10
        assert [x.logged_errors() for x in replicas.orchestrators] == [[], []]
