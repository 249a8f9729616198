"""What the API says of agents and of workflows."""

import json

import pytest

from crewline.client import Job
from harness.stacks import PUPPETS, free_port, run_when, step, without_the_crew


@pytest.mark.wide
async def test_agents_show_their_health_and_their_queues(new_stack):
    stack = new_stack(without_the_crew(f'{PUPPETS}[agents.far]\naddress = "127.0.0.1:{free_port()}"\n'))

    async def agents():
        listed = await client.agents()
        return {x.name: (x.health, x.active_attempts, x.queued_attempts, x.concurrency) for x in listed}

    async with stack.client() as client:
        job = stack.job({"each": step(["wait", "gate"], on="solo", for_each=[1, 2, 3])})
        run_id = (await client.start(job)).run_id
        await stack.reached(run_id, "gate")
        await run_when(client, run_id, lambda run: sum(bool(x.wait) for x in run.steps) == 3)
        found = await agents()
        assert (found["solo"], found["far"]) == (("serving", 1, 2, 1), ("down", 0, 0, 32))
        stack.open("gate")
        await client.wait(run_id)
        assert (await agents())["solo"] == ("serving", 0, 0, 1)
    stack.kill()
    async with stack.client() as client:
        assert (await agents())["solo"] == ("idle", 0, 0, 1)


async def test_a_workflows_steps_have_the_kinds_that_its_run_gives_them(new_stack):
    stack = new_stack()
    steps = {
        "gate": {"approval": "Go?"},
        "plain": step(needs="gate", approval="Sure?"),
        "each": step(for_each=[1], needs="plain"),
        "again": step(repeat={"until": "${{ true }}", "max": 2}, needs="gate"),
        "nap": {"sleep": "1s", "needs": "gate"},
        "paid": {"wait_for": "payment", "needs": "gate"},
        "how": {"ask": "How?", "needs": "gate"},
        "child": {"workflow": "small", "needs": "gate"},
    }
    (stack.home / "workflows").mkdir()
    for name, content in {"large": steps, "small": {"one": step()}, "broken": 1}.items():
        (stack.home / f"workflows/{name}.yaml").write_text(json.dumps({"name": name, "steps": content}))
    async with stack.client() as client:
        [large], [broken] = await client.workflows("large"), await client.workflows("broken")
        plan, run = await client.plan(Job("large")), await client.run(Job("large"))
        assert await client.workflows("nowhere") == []
        assert not any(x.steps for x in await client.workflows())
    assert broken.error and not broken.steps
    kinds = ["approval", "skill", "for_each", "repeat", "sleep", "signal", "question", "workflow"]
    for listed in (large.steps, plan.steps, run.steps):
        assert [(x.id, x.kind) for x in listed] == list(zip(steps, kinds, strict=True))
    plain, child = large.steps[1], large.steps[-1]
    assert (plain.skill, plain.needs, plain.approval, child.workflow) == ("a/do", ["gate"], "Sure?", "small")
