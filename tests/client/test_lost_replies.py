"""A command whose reply is lost is sent again, and applied once."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from crewline.client import Client, State, errors
from harness.links import Link
from harness.stacks import history, step, unique


@asynccontextmanager
async def losing(stack, client):
    """Gives a client, and a function that loses the first reply to its call once `applied()` is true."""
    await client.workflows()
    async with Link(stack.info["address"]) as link, Client(link.address, token=stack.token.strip()) as far:

        async def lose(call, applied):
            await far.workflows()
            link.mute()
            async with asyncio.timeout(60), asyncio.TaskGroup() as group:
                sent = group.create_task(call)
                while not await applied():
                    await asyncio.sleep(0.01)
                link.cut()
            return sent.result()

        yield far, lose


async def test_each_command_to_a_run_is_applied_once(stack, client):
    twice = step(["approve", "Go?"], ["approve", "Go?"], ["fail"])
    run_id = (await client.run(stack.job({"ask": twice}))).run_id

    def seen(event_type, count):
        async def check():
            events = client.events(run_id, types=[event_type], until_paused=True)
            return len([x async for x in events]) >= count

        return check

    async with losing(stack, client) as (far, lose):
        run = await lose(far.approve(run_id, "ask"), seen("approval_requested", 2))
        assert run.step("ask").approval == "Go?"
        await client.approve(run_id, "ask")
        assert (await client.wait(run_id)).state is State.FAILED
        await lose(far.retry(run_id), seen("skill_failed", 2))
        await client.wait(run_id)
        assert len(await history(client, run_id, "skill_failed")) == 2

        run_id = (await client.run(stack.job({"ask": twice}))).run_id

        async def cancelled():
            return (await client.get(run_id)).state is State.CANCELLED

        assert (await lose(far.cancel(run_id), cancelled)).state is State.CANCELLED


async def test_each_change_to_a_session_is_applied_once(stack, client):
    name = unique("session")
    first = await client.sessions.create(name, {"n": 1})

    def has(**expected):
        async def check():
            try:
                return expected.items() <= vars(await client.sessions.get(name)).items()
            except errors.NotFound:
                return False

        return check

    async def is_replaced():
        return not await has()() and await client.sessions.create(name, {"n": "another"})

    async with losing(stack, client) as (far, lose):
        sessions = far.sessions
        second = await lose(
            sessions.update(name, {"n": 2}, expected_version=first.version), has(context={"n": 2})
        )
        await lose(
            sessions.restore(name, first.version, expected_version=second.version), has(context={"n": 1})
        )
        assert len((await lose(sessions.close(name), has(closed=True))).versions) == 3
        await lose(sessions.delete(name), is_replaced)
    assert (await client.sessions.get(name)).context == {"n": "another"}


async def test_a_request_id_fits_one_change(client):
    request_id = unique("request")
    first, again = [await client.sessions.create(context={"n": 1}, request_id=request_id) for _ in range(2)]
    assert again == first
    with pytest.raises(errors.RequestConflict):
        await client.sessions.close(first.session_id, request_id=request_id)
    with pytest.raises(errors.ParameterInvalid, match="request_id"):
        await client.sessions.close(first.session_id, request_id="x" * 201)
