"""`run_skill` ends attempts and answers requests as the orchestrator does."""

import asyncio

import pytest
from pydantic import BaseModel

from crewline.protocol import errors
from crewline.sdk import Agent, SkillContext
from crewline.sdk.testing import run_skill


class Nothing(BaseModel):
    pass


def agent_with(body):
    agent = Agent("tested")

    @agent.skill()
    async def work(params: Nothing, ctx: SkillContext) -> int:
        return await body(ctx)

    return agent


async def test_a_call_that_the_skill_gives_up_on_is_cancelled_and_can_be_made_again():
    started, cancelled = asyncio.Event(), []

    async def slow_at_first(parameters):
        if started.is_set():
            return 7
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append(parameters)

    async def body(ctx):
        first = asyncio.create_task(ctx.call("other/do", {"n": 1}))
        await started.wait()
        first.cancel()
        await asyncio.wait([first])
        result = await ctx.call("other/do", {"n": 1})
        assert cancelled == [{"n": 1}]
        return result

    outcome = await run_skill(agent_with(body), "work", calls={"other/do": slow_at_first})
    assert (outcome.result, len(outcome.calls)) == (7, 2)


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_failing_answer_fails_the_test_and_not_the_skill(is_async):
    def answer(parameters):
        raise AssertionError("wrong parameters")

    async def later(parameters):
        answer(parameters)

    agent = agent_with(lambda ctx: ctx.call("other/do", {}))
    with pytest.raises(AssertionError, match="wrong parameters"):
        await run_skill(agent, "work", calls={"other/do": later if is_async else answer})


async def test_questions_are_approved_by_key_and_once_is_asked_once():
    async def body(ctx):
        for _ in range(2):
            await ctx.require_approval("Use the card?", key="card", once=True)
            await ctx.require_approval("Refund?", key="refund")
        return 0

    outcome = await run_skill(agent_with(body), "work", approve=["card", "refund"])
    assert outcome.approvals == ["Use the card?", "Refund?", "Refund?"]
    with pytest.raises(errors.ApprovalRejected, match="Refund"):
        await run_skill(agent_with(body), "work", approve="card")


async def test_a_timeout_stops_the_skill_and_waits_for_its_clean_up():
    cleaned = []

    async def body(ctx):
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.to_thread(cleaned.append, True)

    with pytest.raises(errors.SkillTimeout, match="more than 1 s"):
        await run_skill(agent_with(body), "work", timeout=1)
    assert cleaned == [True]


async def test_a_refused_result_says_that_the_work_was_done():
    async def body(ctx):
        return "seven"

    with pytest.raises(errors.ResultInvalid) as refused:
        await run_skill(agent_with(body), "work")
    assert (refused.value.after_success, refused.value.result) == (True, "seven")
