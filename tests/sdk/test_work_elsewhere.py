import json

import pytest

from crewline.protocol.errors import WaitTimeout
from crewline.sdk import Agent, SkillContext, SkillError
from crewline.sdk.testing import run_workflow


def workflow(skill, **keys):
    steps = {"a": {"skill": skill, **keys}, "b": {"needs": ["a"], "skill": "jobs/fail"}}
    return json.dumps({"name": "w", "steps": steps}, indent=1)


def jobs_agent(seen):
    agent = Agent("jobs")

    @agent.skill()
    async def start(ctx: SkillContext) -> None:
        await ctx.undo_if_unfinished("cancel", {"job": "${{ not an expression }}" * 9})
        try:
            await ctx.ask("Go on?", bool, timeout=60)
        finally:
            seen.append(ctx.is_abandoned)

    @agent.skill()
    async def cancel(job: str) -> None:
        pass

    @agent.skill()
    async def fail(ctx: SkillContext, start_over: bool = False) -> None:
        seen.append(ctx.last_checkpoint)
        await ctx.checkpoint("job")
        if start_over:
            ctx.start_over_on_failure()
        raise SkillError("FAILED", "the job failed")

    return agent


@pytest.mark.parametrize("answer", [WaitTimeout, True])
async def test_only_an_unfinished_step_has_the_undo_that_its_skill_named(answer, tmp_path):
    seen = []
    options = {"home": tmp_path, "agents": [jobs_agent(seen)], "answers": {"Go on?": answer}}
    outcome = await run_workflow(workflow("jobs/start"), **options)
    undo = ("jobs/cancel", {"job": "${{ not an expression }}" * 9})
    assert (outcome.state, outcome.undos) == ("FAILED", [undo] if answer is WaitTimeout else [])
    assert seen[0] is False


@pytest.mark.parametrize(("start_over", "checkpoints"), [(False, [None, "job"]), (True, [None, None])])
async def test_a_failure_can_drop_the_checkpoint(start_over, checkpoints, tmp_path):
    seen, keys = [], {"with": {"start_over": start_over}, "retry": {"on": ["FAILED"], "attempts": 2}}
    await run_workflow(workflow("jobs/fail", **keys), home=tmp_path, agents=[jobs_agent(seen)])
    assert seen == checkpoints
