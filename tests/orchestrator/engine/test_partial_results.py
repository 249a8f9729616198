"""A partial result reaches a watcher once, or says which earlier one it replaces."""

import pytest

from crewline.client import State
from harness.stacks import history, step

QUICK = {"delay": "1ms"}


async def as_watched(client, run_id):
    """The partial results, as a watcher keeps them."""
    assert (await client.wait(run_id)).state is State.COMPLETED
    kept = []
    for data in (x.data for x in await history(client, run_id, "skill_progress")):
        if data.get("replaces"):
            kept[data["index"]] = data["partial_result"]
        elif "partial_result" in data:
            kept.append(data["partial_result"])
    return kept


@pytest.mark.wide
@pytest.mark.parametrize("crash", [False, True])
async def test_those_from_before_an_approval_are_not_added_again(own_stack, crash):
    stack = own_stack()
    one = step(["partial", "a"], ["partial", "a"], ["partial", "b"], ["approve", "Go?"], ["partial", "c"])
    async with stack.client() as client:
        run = await client.run(stack.job({"one": one}))
        if crash:
            stack.kill()
        await client.approve(run.run_id, "one")
        assert await as_watched(client, run.run_id) == ["a", "a", "b", "c"]


async def test_a_retrys_other_values_replace_the_failed_attempts(stack, client):
    first = [["partial", "draft 1"], ["partial", "draft 2"], ["fail", "BUSY", True]]
    one = step(["before_attempt", 2, first], *(["partial", x] for x in "abc"), retry=QUICK)
    assert await as_watched(client, (await client.start(stack.job({"one": one}))).run_id) == ["a", "b", "c"]


async def test_those_from_before_a_checkpoint_stay(stack, client):
    saved = ["unless_saved", [["partial", "a"], ["checkpoint", 1]]]
    run = await client.run(
        stack.job({"one": step(saved, ["partial", "b"], ["approve", "Go?"], ["partial", "c"])})
    )
    await client.approve(run.run_id, "one")
    assert await as_watched(client, run.run_id) == ["a", "b", "c"]


async def test_those_from_before_the_budget_ran_out_are_not_added_again(stack, client):
    one = step(["partial", "a"], ["spend", 10], ["partial", "b"])
    run = await client.run(stack.job({"one": one}, job={"token_budget": 5}))
    await client.resume(run.run_id, token_budget=10)
    assert await as_watched(client, run.run_id) == ["a", "b"]
