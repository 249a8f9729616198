"""A nested call that the skill gives up on, as the orchestrator's end of the stream sees it."""

import asyncio

import pytest

from crewline.v1.values_pb2 import Json
from harness.streams import serving


def giving_up(sent):
    async def work(ctx):
        call = asyncio.create_task(ctx.call("b/slow", key="k"))
        await sent.wait()
        call.cancel()
        await asyncio.wait([call])
        again = asyncio.create_task(ctx.call("b/slow", key="k"))
        await ctx.call("b/other")
        return await again

    return work


@pytest.mark.parametrize("answer", [{"error": {"code": "CALL_CANCELLED"}}, {"response": {}}])
async def test_it_is_cancelled_and_made_again_only_once_it_has_ended(answer):
    async with serving(giving_up(sent := asyncio.Event())) as start:
        stream = await start(can_cancel_calls=True)
        first = await stream.read("call")
        sent.set()
        assert (await stream.read("cancel_call")).cancel_call.call_id == first.message_id
        await stream.send(await stream.read("call"), response={})
        await stream.send(first, **answer)
        second = await stream.read("call")
        assert second.call == first.call
        await stream.send(second, response={"result": Json(json="2")})
        assert (await stream.read("response")).response.result.json == "2"


async def test_an_orchestrator_that_cannot_cancel_is_not_asked_to():
    async with serving(giving_up(sent := asyncio.Event())) as start:
        stream = await start()
        await stream.read("call")
        sent.set()
        for _ in range(2):
            await stream.send(await stream.read("call"), response={})
        await stream.read("response")
