"""Plain `def` skills: their thread, their context, and how they are stopped."""

import asyncio
import contextvars
import inspect
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry import baggage, context

from crewline.protocol import errors, payloads
from crewline.sdk import Agent, SkillContext, SyncSkillContext
from crewline.sdk._drain import Drain
from crewline.sdk.testing import run_skill
from harness.streams import serving


async def run(function, parameters=None, **options):
    agent = Agent("author")
    agent.skill("it")(function)
    return await run_skill(agent, "it", parameters, **options)


async def test_the_context_has_every_member_of_the_async_one_and_no_coroutine():
    async def members(ctx: SkillContext):
        return {name for name in dir(ctx) if not name.startswith("_")}

    def work(ctx: SyncSkillContext):
        missing = ctx.run_async(members) - set(dir(ctx))
        return missing, [name for name, _ in inspect.getmembers(ctx, inspect.iscoroutinefunction)]

    # The hooks are async functions, for async libraries.
    assert (await run(work)).result == [["approval_hooks"], []]


async def test_the_whole_context_works_without_await(tmp_path):
    def work(ctx: SyncSkillContext):
        ctx.log("begun")
        ctx.progress(50, "half")
        ctx.partial(1)
        ctx.report_gap("a gap")
        ctx.update_context("seen", True)
        ctx.checkpoint("state")
        ctx.require_approval("Go?")
        ctx.spend_tokens(5)
        with ctx.reserve_tokens(100) as usage:
            usage.input_tokens = 2
        ctx.sleep(600)
        (ctx.workspace / "note").write_text("kept")
        return [
            ctx.call("other/double", {"n": 2}),
            ctx.wait_for("paid", int),
            ctx.ask("Why?", str),
            ctx.run_workflow("child"),
            ctx.step("sum", sum, [1, 2]),
            ctx.run(["cat", "note"], trusted=True).stdout,
            ctx.run_async(lambda ctx: asyncio.gather(ctx.call("other/double", {"n": 3}), ctx.ask("Why?"))),
            ctx.seconds_left > 0,
        ]

    outcome = await run(
        work,
        workspace=tmp_path,
        calls={"other/double": lambda given: given["n"] * 2},
        signals={"paid": 12},
        answers={"Why?": "so"},
        workflows={"child": "done"},
    )
    assert outcome.result == [4, 12, "so", "done", 3, "kept", [6, "so"], True]
    assert (outcome.logs, outcome.progress, outcome.partial_results) == (["begun"], [(50, "half")], [1])
    assert (outcome.gaps, outcome.context_updates) == (["a gap"], {"seen": True})
    assert (outcome.checkpoints, outcome.approvals, outcome.tokens_used) == (["state"], ["Go?"], 7)
    assert (tmp_path / "note").read_text() == "kept"


async def test_a_step_runs_in_the_skills_thread_and_is_replayed_by_its_order():
    inserted = []

    def work(stamp: int, ctx: SyncSkillContext):
        def insert(stamp) -> int:
            inserted.append(stamp)
            # SQLite refuses a connection that another thread made.
            return ctx.step("inner", lambda: database.execute("select ?", [stamp]).fetchone()[0])

        database = sqlite3.connect(":memory:")
        try:
            return ctx.step("insert", insert, stamp)
        finally:
            database.close()

    first = await run(work, {"stamp": 1})
    again = await run(work, {"stamp": 2}, named_checkpoints=first.named_checkpoints)
    assert (first.result, again.result, inserted) == (1, 1, [1])


async def test_the_threads_that_a_skill_starts_can_call_but_not_wait():
    def work(ctx: SyncSkillContext):
        with ThreadPoolExecutor(4) as pool:
            doubled = list(pool.map(lambda n: ctx.call("other/double", {"n": n}), range(8)))
            return doubled, str(pool.submit(ctx.sleep, 1).exception())

    doubled, refusal = (await run(work, calls={"other/double": lambda given: given["n"] * 2})).result
    assert doubled == list(range(0, 16, 2))
    assert refusal.startswith("only the skill's own thread can use ctx.sleep")


async def test_async_code_that_uses_the_blocking_context_is_told_so():
    def work(ctx: SyncSkillContext):
        async def on_the_loop():
            ctx.log("this would wait for itself")

        ctx.step("log", on_the_loop)

    with pytest.raises(errors.SkillExecutionFailed, match=r"ctx\.run_async"):
        await run(work)


async def test_context_variables_reach_steps_and_async_code():
    user = contextvars.ContextVar("user")

    def read():
        return [user.get(), baggage.get_baggage("order")]

    async def read_on_the_loop(ctx):
        return read()

    def work(ctx: SyncSkillContext):
        user.set("Ada")
        context.attach(baggage.set_baggage("order", "42"))
        return ctx.step("read", read), ctx.run_async(read_on_the_loop)

    assert (await run(work)).result == [["Ada", "42"]] * 2
    assert user.get(None) is None


@pytest.mark.parametrize("in_a_step", [False, True])
@pytest.mark.parametrize(
    ("fail", "message"),
    [(lambda: sys.exit(3), "SystemExit: 3"), (lambda: next(iter(())), "StopIteration")],
)
async def test_an_exit_or_a_stop_iteration_fails_the_attempt(fail, message, in_a_step):
    def work(ctx: SyncSkillContext):
        ctx.step("fail", fail) if in_a_step else fail()

    with pytest.raises(errors.SkillExecutionFailed, match=message):
        await run(work)


async def test_more_skills_run_at_once_than_a_default_pool_has_threads():
    count = 50
    everyone = threading.Barrier(count)

    def work(ctx):
        everyone.wait(60)
        (ctx.workspace / "note").touch()

    async with serving(work, plain=True) as start:
        streams = [await start(idempotency_key=str(n)) for n in range(count)]
        for stream in streams:
            assert (await stream.rest())[-1].HasField("response")


class Worker:
    """A skill that blocks in its first attempt until it is released."""

    def __init__(self, then):
        self.released, self.trail = threading.Event(), []
        self._then = then

    def work(self, ctx):
        self.trail.append(f"attempt {ctx.attempt}")
        if ctx.attempt == 1:
            ctx.log("blocked")
            self.released.wait(60)
            return self._then(ctx, self.trail)
        return None

    def release_soon(self):
        """Late enough for whatever does not wait for the thread to overtake it."""
        asyncio.get_running_loop().call_later(0.2, self.released.set)


def use_the_context(ctx, trail):
    try:
        # A loop that swallows the cancel gets it again.
        for _ in range(2):
            try:
                while True:
                    ctx.report_gap("not yet stopped")
            except asyncio.CancelledError:
                trail.append("cancelled")
        ctx.progress(1)
        trail.append("went on")
    finally:
        ctx.log("cleaning up")
        trail.append(f"cleaned up in {ctx.workspace.is_dir()}")


STOPPED = ["attempt 1", "cancelled", "cancelled", "cleaned up in True"]


async def test_a_stop_is_confirmed_once_the_thread_has_ended():
    worker = Worker(use_the_context)
    async with serving(worker.work, plain=True) as start:
        stream = await start()
        await stream.read("log")
        await stream.send(stop={})
        worker.release_soon()
        assert [x.log.message for x in await stream.rest()] == ["cleaning up"]
        assert worker.trail == STOPPED


async def test_a_retry_waits_for_the_thread_of_a_stream_that_was_cut():
    def finish(ctx, trail):
        trail.append("finished")

    worker = Worker(finish)
    async with serving(worker.work, plain=True) as start:
        first = await start()
        await first.read("log")
        first.call.cancel()
        worker.release_soon()
        await (await start(attempt=2)).rest()
        assert worker.trail == ["attempt 1", "finished", "attempt 2"]


@pytest.mark.parametrize("how", ["stop", "drain"])
async def test_a_thread_that_finishes_in_spite_of_a_stop_still_gives_its_result(how):
    worker, drain = Worker(lambda ctx, trail: "charged"), Drain()
    async with serving(worker.work, plain=True, drain=drain) as start:
        stream = await start()
        await stream.read("log")
        await stream.send(stop={}) if how == "stop" else drain.begin(0)
        worker.release_soon()
        [answer] = await stream.rest()
        assert payloads.unwrap(answer.response.result) == "charged"


async def test_a_hand_back_names_a_thread_that_does_not_end(monkeypatch):
    monkeypatch.setattr("crewline.sdk._drain.HAND_BACK_SECONDS", 0.6)
    worker, drain = Worker(lambda ctx, trail: None), Drain()
    async with serving(worker.work, plain=True, drain=drain) as start:
        stream = await start()
        await stream.read("log")
        drain.begin(0)
        [answer] = await stream.rest()
        worker.released.set()
    assert answer.error.code == "AGENT_DRAINING"
    assert answer.error.gaps == ["step left a thread running, which may still have effects."]


async def test_a_thread_that_waits_is_idle_and_a_stop_ends_its_wait():
    trail = []

    def work(ctx):
        try:
            ctx.wait_for("paid")
        except asyncio.CancelledError:
            trail.append("cancelled")
            raise

    async with serving(work, plain=True) as start:
        stream = await start()
        wait = await stream.read("wait")
        assert (await stream.read("idle")).idle.waiting_for == [wait.message_id]
        await stream.send(stop={})
        assert (await stream.rest(), trail) == ([], ["cancelled"])
