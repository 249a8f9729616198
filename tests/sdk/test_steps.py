"""`ctx.step`: which functions run again in a later attempt, and what the others give back."""

import asyncio
import threading
from contextlib import suppress
from datetime import date
from functools import partial

import pytest
from pydantic import BaseModel, SecretStr

from crewline.protocol import errors
from crewline.sdk import Agent, SkillContext, SkillError
from crewline.sdk.testing import run_skill
from harness.streams import Nothing, serving


class Receipt(BaseModel):
    day: date
    card: SecretStr
    lines: tuple[int, ...]


async def attempt(work, after=None, **options):
    """`after` is the outcome of the attempt before."""
    agent = Agent("a")

    @agent.skill()
    async def skill(params: Nothing, ctx: SkillContext) -> object:
        return await work(ctx)

    return await run_skill(agent, "skill", named_checkpoints=after and after.named_checkpoints, **options)


class Effects(list):
    async def note(self, label):
        self.append(label)
        return label


async def test_a_result_keeps_its_declared_type_and_a_replay_runs_nothing():
    receipt, threads, got = Receipt(day=date(2030, 1, 31), card="4242", lines=(1, 2**70)), [], []

    def charge(_) -> list[Receipt]:
        threads.append(threading.current_thread())
        return [receipt]

    async def work(ctx):
        got.append([await ctx.step("charge", partial(charge, 1)), await ctx.step("day", lambda: receipt.day)])

    await attempt(work, await attempt(work))
    assert got == 2 * [[[receipt], "2030-01-31"]]
    assert len(threads) == 1 and threads != [threading.current_thread()]


async def test_repeats_of_a_name_are_counted_and_a_failure_is_not_saved():
    effects, broken = Effects(), {1}

    async def send(number):
        if number in broken:
            raise OSError
        return await effects.note(number)

    async def work(ctx):
        results = []
        for number in range(3):
            with suppress(OSError):
                results.append(await ctx.step("send", partial(send, number)))
        return results

    first = await attempt(work)
    broken.clear()
    assert (first.result, (await attempt(work, first)).result, effects) == ([0, 2], [0, 1, 2], [0, 2, 1])


async def test_a_step_that_the_skill_tries_again_itself_has_its_effect_once():
    effects, failures = Effects(), [OSError, OSError]

    async def charge():
        if failures:
            raise failures.pop()
        return await effects.note("charged")

    async def work(ctx):
        while True:
            with suppress(OSError):
                return await ctx.step("charge", charge)

    assert ((await attempt(work, await attempt(work))).result, effects) == ("charged", ["charged"])


async def test_parallel_steps_find_their_own_results_in_any_order():
    effects = Effects()

    async def work(order, ctx):
        async def write(path):
            return await effects.note(path.name)

        return await asyncio.gather(*(ctx.step("write", write, ctx.workspace / name) for name in order))

    second = await attempt(partial(work, "cba"), await attempt(partial(work, "ab")))
    assert (second.result, effects) == (["c", "b", "a"], ["a", "b", "c"])


async def test_in_order_a_step_is_replayed_though_its_arguments_have_changed():
    effects = Effects()

    async def work(ctx):
        return await ctx.step("charge", effects.note, ctx.attempt)

    assert ((await attempt(work, await attempt(work), attempt=2)).result, effects) == (1, [1])


async def test_steps_that_a_checkpoint_skips_do_not_stand_in_for_later_ones():
    effects = Effects()

    async def work(end, ctx):
        await ctx.step("open", effects.note, "open")
        return [await ctx.step("send", effects.note, x) for x in range(ctx.last_checkpoint or 0, end)]

    second = await attempt(partial(work, 4), await attempt(partial(work, 3)), checkpoint=2)
    assert (second.result, effects) == ([2, 3], ["open", 0, 1, 2, 3])


async def test_a_replay_keeps_what_a_function_reported_and_counts_apart_what_it_ran():
    effects, more = Effects(), []

    async def work(ctx):
        async def outer():
            ctx.report_gap("not checked")
            ctx.update_context("stage", "inside")
            await ctx.step("inner", effects.note, "inside")

        ctx.update_context("stage", "before")
        await ctx.step("outer", outer)
        return [await ctx.step("inner", effects.note, x) for x in more]

    first = await attempt(work)
    more.append("outside")
    second = await attempt(work, first)
    assert (second.result, effects) == (["outside"], ["inside", "outside"])
    assert (second.gaps, second.context_updates) == (["not checked"], {"stage": "inside"})


async def test_identical_calls_within_steps_are_told_apart_by_their_steps():
    async def work(ctx):
        for _ in range(2):
            await ctx.step("fetch", lambda: ctx.call("b/do"))

    async with serving(work) as start:
        stream = await start()
        await stream.send(first := await stream.read("call"), response={})
        saved = (await stream.read("checkpoint")).checkpoint
        stream.call.cancel()
        replay = await start(named_checkpoints={saved.name: saved.state})
        assert (await replay.read("call")).call.key not in ("", first.call.key)
        replay.call.cancel()


async def test_a_failure_beside_a_step_lets_it_save_its_result():
    async def work(ctx):
        failed = asyncio.Event()

        async def fail():
            asyncio.get_running_loop().call_later(0.05, failed.set)
            raise SkillError("BROKEN", "on purpose")

        await asyncio.gather(ctx.step("slow", failed.wait), ctx.step("fail", fail))

    async with serving(work) as start:
        stream = await start()
        assert (await stream.read("checkpoint")).checkpoint.name.startswith("crewline.step/slow")
        assert (await stream.read("error")).error.code == "BROKEN"


@pytest.mark.parametrize("method", ["require_approval", "wait_for", "ask", "run_workflow"])
async def test_a_function_cannot_wait(method):
    async def work(ctx):
        await ctx.step("inside", getattr(ctx, method), "it")

    with pytest.raises(errors.SkillExecutionFailed, match="cannot wait or ask"):
        await attempt(work)


@pytest.mark.parametrize(
    ("result", "said"), [("many", "does not fit its declared type"), (object(), "cannot be saved")]
)
async def test_a_result_that_cannot_be_replayed_is_refused_at_once(result, said):
    def count() -> int:
        return result

    with pytest.raises(errors.ResultInvalid, match=said):
        await attempt(lambda ctx: ctx.step("count", count))
