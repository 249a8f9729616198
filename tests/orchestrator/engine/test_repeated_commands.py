"""A command that is sent again with its request id applies once."""

import asyncio

import pytest

from crewline.client import State, errors
from harness.stacks import step, unique


@pytest.mark.wide
async def test_an_answer_does_not_meet_the_next_question_even_after_a_crash(own_stack):
    stack = own_stack()
    async with stack.client() as client:
        run = await client.run(stack.job({"one": step(["approve", "First?"], ["approve", "Second?"])}))
        await asyncio.gather(*(client.approve(run.run_id, "one", request_id="yes") for _ in range(3)))
        assert (await client.wait(run.run_id)).step("one").approval == "Second?"
        stack.kill()
        await client.approve(run.run_id, "one", request_id="yes")
        assert (await client.wait(run.run_id)).step("one").approval == "Second?"


async def test_a_retry_and_an_undo_do_not_run_again_once_they_have_ended(stack, client):
    steps = {
        "one": step(undo=step(["note", "undo"], ["fail"])),
        "two": step(["note", "two"], ["fail"], needs="one"),
    }
    run_id = (await client.run(stack.job(steps))).run_id
    for command in (client.retry, client.undo):
        request_id = unique("request")
        for _ in range(2):
            await command(run_id, request_id=request_id)
            assert (await client.wait(run_id)).state is State.FAILED
    assert stack.labels(run_id) == ["two", "undo", "two", "undo", "undo"]


async def test_a_late_copy_does_not_reverse_the_command_after_it(stack, client):
    gate = unique("gate")
    pause, resume, cancel = map(unique, ("pause", "resume", "cancel"))
    run_id = (await client.start(stack.job({"one": step(["wait", gate])}))).run_id
    await stack.reached(run_id, gate)
    await client.pause(run_id, request_id=pause)
    await client.resume(run_id, request_id=resume)
    assert (await client.pause(run_id, request_id=pause)).state is State.RUNNING
    await client.pause(run_id)
    assert (await client.resume(run_id, request_id=resume)).state is State.PAUSED

    await client.cancel(run_id, request_id=cancel)
    await client.wait(run_id, until_paused=False)
    assert (await client.cancel(run_id, request_id=cancel)).state is State.CANCELLED
    await client.retry(run_id)
    await client.cancel(run_id, request_id=cancel)
    stack.open(gate)
    assert (await client.wait(run_id)).state is State.COMPLETED


async def test_an_id_is_refused_for_another_change_and_is_not_used_up_by_a_refusal(stack, client):
    request_id = unique("request")
    run_id = (await client.run(stack.job({x: step(approval="Go?") for x in ("one", "two")}))).run_id
    with pytest.raises(errors.NotFound):
        await client.approve(run_id, "none", request_id=request_id)
    await client.approve(run_id, "one", request_id=request_id)
    with pytest.raises(errors.RequestConflict):
        await client.approve(run_id, "two", request_id=request_id)
    with pytest.raises(errors.RequestConflict):
        await client.cancel(run_id, request_id=request_id)
    assert (await client.wait(run_id)).step("two").approval == "Go?"
