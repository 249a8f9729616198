"""Nothing that follows an attempt overlaps it: the stream ends, or the answer leaves, only once it has cleaned up."""

import asyncio
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from crewline.protocol import limits
from crewline.sdk import SkillError
from crewline.sdk._drain import Drain
from harness.stacks import eventually
from harness.streams import serving

SLOW = 0.2
"""How long a clean-up takes. An attempt that did not wait for it would end first."""


@pytest.fixture
async def release():
    """Threads that hang wait for this."""
    yield (event := threading.Event())
    event.set()


def slow_thread(done):
    done.with_name("begun").touch()
    threading.Event().wait(SLOW)
    done.touch()


def slow_program(done):
    return ["sh", "-c", f'touch "$0/begun"; sleep {SLOW}; touch "$0/done"', done.parent]


async def slow_to_unwind(done):
    try:
        done.with_name("begun").touch()
        await asyncio.Event().wait()
    finally:
        await asyncio.sleep(SLOW)
        done.touch()


async def in_own_pool(done):
    pool = ThreadPoolExecutor(1)
    try:
        await asyncio.get_running_loop().run_in_executor(pool, slow_thread, done)
    finally:
        pool.shutdown(wait=False)


async def in_program(done):
    program = await asyncio.create_subprocess_exec(*slow_program(done))
    await program.wait()


WORK = {
    "finally": slow_to_unwind,
    "gather": lambda done: asyncio.gather(asyncio.Event().wait(), slow_to_unwind(done)),
    "to_thread": lambda done: asyncio.to_thread(slow_thread, done),
    "own pool": in_own_pool,
    "program": in_program,
}


def under_way(what, done):
    async def announce(ctx):
        await eventually(done.with_name("begun").exists)
        await ctx.log("started")

    async def work(ctx):
        if ctx.attempt == 1:
            announcing = asyncio.create_task(announce(ctx))
            await WORK[what](done)
            await announcing
            await asyncio.Event().wait()
        return done.exists()

    return work


async def abandon(function):
    """Give up on a thread once it has begun, as a timeout does."""
    begun = threading.Event()
    thread = asyncio.create_task(asyncio.to_thread(lambda: (begun.set(), function())))
    await eventually(begun.is_set)
    thread.cancel()
    await asyncio.wait([thread])


@pytest.mark.parametrize("what", WORK)
async def test_a_stopped_attempt_ends_its_stream_once_it_has_cleaned_up(what, tmp_path):
    async with serving(under_way(what, tmp_path / "done")) as start:
        stream = await start()
        await stream.read("log")
        await stream.send(stop={})
        assert await stream.rest() == []
        assert (tmp_path / "done").exists()


@pytest.mark.parametrize("what", WORK)
async def test_an_attempt_waits_for_one_whose_stream_was_cut(what, tmp_path):
    async with serving(under_way(what, tmp_path / "done")) as start:
        first = await start()
        await first.read("log")
        first.call.cancel()
        [answer] = await (await start(attempt=2)).rest()
    assert (answer.response.result.json, answer.response.gaps) == ("true", [])


async def test_only_the_same_step_waits_for_a_cut_attempt_and_only_within_the_bound(monkeypatch, release):
    monkeypatch.setattr(limits, "CLEAN_UP_SECONDS", SLOW)

    async def work(ctx):
        if ctx.attempt == 1:
            await abandon(release.wait)
            await ctx.require_approval("Go?")

    async with serving(work) as start:
        first = await start()
        await first.read("approval")
        first.call.cancel()
        answers = [await (await start(attempt=2, idempotency_key=x)).rest() for x in ("other", "key", "key")]
    gap = "An earlier attempt of step was still running when the next one began."
    assert [answer.response.gaps for [answer] in answers] == [[], [gap], []]


async def test_a_skill_that_returns_in_spite_of_a_stop_sends_its_response():
    async def work(ctx):
        with suppress(asyncio.CancelledError):
            await ctx.require_approval("Go?")
        with suppress(asyncio.CancelledError):
            await ctx.checkpoint("nobody would answer this")
        await ctx.log("going on")
        return "paid"

    async with serving(work) as start:
        stream = await start()
        await stream.read("approval")
        await stream.send(stop={})
        log, answer = await stream.rest()
    assert (log.log.message, answer.response.result.json) == ("going on", '"paid"')


async def test_an_error_that_a_skill_raises_while_it_is_stopped_is_not_sent():
    async def work(ctx):
        try:
            await ctx.require_approval("Go?")
        finally:
            raise SkillError("BROKEN", "in the clean-up")

    async with serving(work) as start:
        stream = await start()
        await stream.read("approval")
        await stream.send(stop={})
        assert await stream.rest() == []


def abandoning(thread, fails):
    async def work(ctx):
        await abandon(thread)
        if fails:
            raise SkillError("SLOW", "gave up")

    return work


def outcome(message):
    return message.error if message.HasField("error") else message.response


@pytest.mark.parametrize("fails", [False, True])
async def test_an_answer_waits_for_a_thread_that_the_skill_gave_up_on(fails, tmp_path):
    async with serving(abandoning(lambda: slow_thread(tmp_path / "done"), fails)) as start:
        answer = await (await start()).read("error" if fails else "response")
        assert (tmp_path / "done").exists() and not outcome(answer).gaps


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("bound", ["clean-up", "deadline", "drain"])
async def test_a_thread_that_outlasts_the_wait_is_a_gap(fails, bound, monkeypatch, release):
    monkeypatch.setattr(limits, "CLEAN_UP_SECONDS", SLOW if bound == "clean-up" else 600)
    monkeypatch.setattr("crewline.sdk._drain.HAND_BACK_SECONDS", 0.5)
    drain = Drain()

    async def work(ctx):
        try:
            await abandoning(release.wait, fails)(ctx)
        finally:
            if bound == "drain":
                drain.begin(SLOW)

    async with serving(work, drain=drain) as start:
        stream = await start(**{"timeout": {"nanos": 600_000_000}} if bound == "deadline" else {})
        answer = await stream.read("error" if fails else "response")
    assert outcome(answer).gaps == ["step left a thread running, which may still have effects."]


@pytest.mark.parametrize(("fails", "detached"), [(False, False), (True, True)])
async def test_a_program_that_is_meant_to_run_on_is_not_waited_for(fails, detached):
    programs = []

    async def work(ctx):
        programs.append(subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=detached))
        if fails:
            raise SkillError("BROKEN", "after starting it")

    async with serving(work) as start:
        [answer] = await (await start()).rest()
    with programs[0] as program:
        assert program.poll() is None and not outcome(answer).gaps


async def test_a_sandboxed_program_does_not_outlive_a_skill_that_fails_beside_it():
    async def work(ctx):
        async def fail():
            await eventually((ctx.workspace / "started").exists)
            raise SkillError("BROKEN", "beside the program")

        await asyncio.gather(ctx.run(["sh", "-c", "touch started; sleep 600"], trusted=True), fail())

    async with serving(work) as start:
        *_, tool, answer = await (await start()).rest()
    assert (tool.tool.message, answer.error.code, answer.error.gaps) == ("cancelled", "BROKEN", [])


async def test_the_time_left_is_the_requests_if_it_gives_one_and_else_the_streams():
    async def work(ctx):
        return ctx.seconds_left

    async with serving(work) as start:
        [given], [default] = [await (await start(**x)).rest() for x in ({"timeout": {"seconds": 20}}, {})]
    assert 0 < float(given.response.result.json) <= 20 < float(default.response.result.json)
