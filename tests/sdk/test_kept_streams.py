"""Several attempts in turn on one stream, which must know nothing of each other."""

import asyncio
from contextvars import ContextVar

from opentelemetry import trace

from crewline.sdk import SkillError
from crewline.sdk._drain import Drain
from harness.streams import serving

KEEP = {"may_keep_stream": True, "timeout": {"seconds": 60}}


async def again(stream, **request):
    await stream.send(request={"skill_name": "skill", "idempotency_key": "next", **KEEP, **request})


async def test_each_attempt_has_its_own_variables_and_trace():
    tenant = ContextVar("tenant", default="nobody")

    async def work(ctx):
        found = [tenant.get(), ctx.attempt, f"{trace.get_current_span().get_span_context().trace_id:032x}"]
        tenant.set("ada")
        return found

    async with serving(work) as start:
        stream = await start(attempt=1, **KEEP)
        assert (await stream.read("response")).response.keeps_stream
        for number, trace_id in ((2, "a" * 32), (3, "b" * 32)):
            await again(stream, attempt=number, trace_context={"traceparent": f"00-{trace_id}-{'1' * 16}-01"})
            assert (await stream.read("response")).response.result.json == f'["nobody",{number},"{trace_id}"]'
        await stream.call.done_writing()
        assert await stream.rest() == []


async def test_a_task_that_outlives_its_skill_says_nothing_in_the_next_attempt():
    second_began, left_over = asyncio.Event(), []

    async def late(ctx, send):
        await second_began.wait()
        await send(ctx)

    async def work(ctx):
        if not left_over:
            sends = (lambda x: x.log("late"), lambda x: x.partial("late"), lambda x: x.checkpoint("late"))
            left_over.extend(asyncio.create_task(late(ctx, send)) for send in sends)
            return "first"
        second_began.set()
        await asyncio.wait(left_over)
        return "second"

    async with serving(work) as start:
        stream = await start(**KEEP)
        await stream.read("response")
        await again(stream)
        assert (await stream.read("response")).response.result.json == '"second"'
        assert all(task.cancelled() for task in left_over)


async def test_a_stop_that_crossed_the_answer_does_not_stop_the_next_attempt_and_a_later_one_does():
    async def work(ctx):
        await ctx.log("working")
        if ctx.attempt == 3:
            await asyncio.Event().wait()

    async with serving(work) as start:
        stream = await start(attempt=1, **KEEP)
        for number in (2, 3):
            await stream.read("log")
            await stream.read("response")
            await stream.send(stop={})
            await again(stream, attempt=number)
        await stream.read("log")
        await stream.send(stop={})
        assert await stream.rest() == []


async def test_the_stream_ends_unless_asked_and_after_an_error_files_or_a_drain():
    drain = Drain()

    async def work(ctx):
        if ctx.attempt == 2:
            raise SkillError("BROKEN", "on purpose")
        if ctx.attempt == 3:
            assert ctx.workspace.is_dir()
        if ctx.attempt == 4:
            drain.begin(60)

    async with serving(work, drain=drain) as start:
        for number, request in ((1, {}), (2, KEEP), (3, KEEP), (4, KEEP)):
            [answer] = await (await start(attempt=number, **request)).rest()
            assert not answer.response.keeps_stream
