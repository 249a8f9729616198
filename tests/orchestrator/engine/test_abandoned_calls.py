"""A nested call that its caller gives up on is stopped, and nothing of it lands."""

import asyncio

import pytest

from crewline.client import State
from harness.stacks import eventually, step, unique

TRACES = [["write", "late", "x"], ["gap", "late"], ["set_context", "late", 1]]


@pytest.mark.parametrize("shape", ["plain", "with a checkpoint", "two deep"])
async def test_the_call_is_stopped_while_its_caller_goes_on(stack, client, shape):
    held, expire, go_on = map(unique, ("held", "expire", "go on"))
    called = {
        "plain": [*TRACES, ["wait", held]],
        "with a checkpoint": [*TRACES, ["checkpoint", 1], ["wait", held]],
        "two deep": [["call", "a/do", TRACES], ["call", "a/do", [["wait", held]]]],
    }[shape]
    one = step(["give_up", expire, [["call", "b/do", called]]], ["wait", go_on], ["write", "own", "x"])
    session = await client.sessions.create()
    job = stack.job({"one": one, "two": step(["read"], needs="one")}, job={"session": session.session_id})
    run_id = (await client.start(job)).run_id
    await stack.reached(run_id, held)
    stack.open(expire)
    await stack.reached(run_id, f"{held} cut")
    stack.open(held)
    stack.open(go_on)
    run = await client.wait(run_id)
    assert (run.state, run.gaps, run.step("two").result) == (State.COMPLETED, [], {"own": "x"})
    assert run.step("one/do").state is State.CANCELLED
    assert (await client.sessions.get(session.session_id)).context == {}


async def test_the_callers_other_calls_go_on(stack, client):
    held, other, expire = map(unique, ("held", "other", "expire"))
    dropped = [["give_up", expire, [["call", "b/do", [["wait", held]]]]]]
    kept = [["call", "b/do", [["wait", other], ["write", "kept", "x"]]]]
    run_id = (await client.start(stack.job({"one": step(["together", dropped, kept], ["read"])}))).run_id
    await eventually(lambda: {held, other} <= set(stack.labels(run_id)))
    stack.open(expire)
    await stack.reached(run_id, f"{held} cut")
    stack.open(other)
    assert (await client.wait(run_id)).step("one").result == {"kept": "x"}


async def test_a_call_that_is_still_in_the_queue_never_starts(stack, client):
    busy, expire, go_on = map(unique, ("busy", "expire", "go on"))
    blocker = await client.start(stack.job({"one": step(["wait", busy], on="solo")}))
    await stack.reached(blocker.run_id, busy)
    one = step(["give_up", expire, [["call", "solo/do", [["note", "late"]]]]], ["wait", go_on])
    run_id = (await client.start(stack.job({"one": one}))).run_id

    async def call_is(state):
        while [x.state for x in (await client.get(run_id)).steps[1:]] != [state]:
            pass

    try:
        async with asyncio.timeout(60):
            await call_is(State.PENDING)
            stack.open(expire)
            await call_is(State.CANCELLED)
    finally:
        stack.open(busy)
    await client.call("solo/do")
    stack.open(go_on)
    assert (await client.wait(run_id)).state is State.COMPLETED
    assert "late" not in stack.labels(run_id)
