import pytest

from crewline.client import State, errors
from harness.stacks import ended, run_when, step, undoable, unique, waiting


def failing_until(gate):
    return {"book": undoable("book"), "ship": step(["unless_open", gate, [["fail"]]], needs="book")}


async def held(client, run_id):
    return await run_when(
        client, run_id, lambda run: run.state is State.PAUSED and run.wait and run.wait.kind == "repair"
    )


@pytest.mark.parametrize("command", ["retry", "resume"])
async def test_a_held_failure_undoes_nothing_and_goes_on_once_it_is_repaired(stack, client, command):
    gate = unique("gate")
    run = await client.run(stack.job(failing_until(gate), on_failure="pause"))
    assert (run.state, run.wait.kind, run.error.code) == (State.PAUSED, "repair", "BROKEN")
    assert [x.wait.kind async for x in client.waits() if x.run.run_id == run.run_id] == ["repair"]
    stack.open(gate)
    await getattr(client, command)(run.run_id)
    run = await ended(client, run.run_id)
    assert (run.state, run.error, run.wait, stack.labels(run.run_id)) == (
        State.COMPLETED,
        None,
        None,
        ["book"],
    )


async def test_cancelling_a_held_run_undoes_it(stack, client):
    run = await client.run(stack.job(failing_until(unique("gate")), on_failure="pause"))
    await client.cancel(run.run_id)
    run = await ended(client, run.run_id)
    assert (run.state, run.wait, stack.labels(run.run_id)) == (State.CANCELLED, None, ["book", "undo book"])


async def test_a_held_run_keeps_its_signals_and_the_time_of_its_timers(stack, client):
    gate = unique("gate")
    steps = {
        "cool": {"sleep": "1d"},
        "paid": {"wait_for": "payment"},
        "go": {"wait_for": "go"},
        "ship": step(["unless_open", gate, [["fail"]]], needs="go"),
    }
    run = await client.start(stack.job(steps, on_failure="pause"))
    due = (await waiting(client, run.run_id, "timer")).wait.until
    await client.signal(run.run_id, "go")
    await held(client, run.run_id)
    await client.signal(run.run_id, "payment", 7)
    stack.open(gate)
    await client.retry(run.run_id)
    await run_when(client, run.run_id, lambda run: run.step("paid").result == 7)
    assert (await waiting(client, run.run_id, "timer")).wait.until == due
    await client.cancel(run.run_id)


async def test_a_wait_that_timed_out_is_repaired_with_a_signal_that_fits(stack, client):
    paid = {"wait_for": "payment", "timeout": "20ms", "schema": {"type": "integer"}}
    run = await client.run(stack.job({"paid": paid}, on_failure="pause"))
    with pytest.raises(errors.ParameterInvalid):
        await client.signal(run.run_id, "payment", "much")
    await client.signal(run.run_id, "payment", 7)
    await client.retry(run.run_id)
    assert (await ended(client, run.run_id)).step("paid").result == 7


async def test_a_correction_reaches_the_waits_that_had_begun(stack, client):
    steps = {
        "cool": {"sleep": "${{ inputs.length }}"},
        "price": {"ask": "How much for ${{ inputs.length }}?"},
        "votes": {"for_each": [1, 2], "wait_for": "vote"},
        "go": {"wait_for": "go"},
        "ship": step(["unless_open", "${{ inputs.gate }}", [["fail"]]], needs="go"),
    }
    given = {"length": "1d", "gate": unique("gate")}
    run = await client.run(stack.job(steps, given, inputs={x: {} for x in given}, on_failure="pause"))
    assert (run.state, run.step("votes").state) == (State.PAUSED, State.RUNNING)
    await client.signal(run.run_id, "go")
    await held(client, run.run_id)
    stack.open(given["gate"])
    await client.retry(run.run_id, {"length": 0})
    await run_when(client, run.run_id, lambda run: run.step("cool").state is State.COMPLETED)
    assert (await waiting(client, run.run_id, "answer")).wait.message == "How much for 0?"
    await client.cancel(run.run_id)


async def test_a_child_that_holds_its_failure_keeps_its_parent_waiting_until_it_is_repaired(stack, client):
    gate = unique("gate")
    child = stack.child(failing_until(gate), on_failure="pause")
    run = await client.run(
        stack.job({"first": undoable("first"), "ship": {"workflow": child, "needs": "first"}})
    )
    with pytest.raises(errors.IllegalTransition) as refusal:
        await client.retry(run.run_id)
    assert (run.state, run.step("ship").child_run_id in refusal.value.suggested_fix) == (State.PAUSED, True)
    stack.open(gate)
    await client.retry(run.step("ship").child_run_id)
    run = await ended(client, run.run_id)
    assert (run.state, stack.labels(run.run_id)) == (State.COMPLETED, ["first"])
    assert stack.labels(run.step("ship").child_run_id) == ["book"]


async def test_a_retry_that_must_fail_is_refused_and_a_parameter_can_be_removed(stack, client):
    review = {
        "skill": "a/code-review",
        "with": {"file": "x", "depth": "${{ inputs.depth }}"},
        "needs": "book",
    }
    run = await client.run(
        stack.job({"book": undoable("book"), "review": review}, {"depth": "x"}, inputs={"depth": {}})
    )
    assert run.error.code == "PARAMETER_INVALID"
    with pytest.raises(errors.ParameterInvalid, match="depth"):
        await client.retry(run.run_id, {"depth": "y"})
    with pytest.raises(errors.ParameterMissing, match="file"):
        await client.retry(run.run_id, step_id="review", remove=["file", "depth"])
    assert (await client.get(run.run_id)).last_sequence == run.last_sequence
    await client.retry(run.run_id, step_id="review", remove=["depth"])
    assert (await ended(client, run.run_id)).step("review").result["depth"] == 1
    assert stack.labels(run.run_id) == ["book", "undo book", "book"]


CHANGING = """
from pydantic import BaseModel
from crewline.sdk import Agent, SkillContext

agent = Agent("post")

class Letter(BaseModel):
    {parameter}: str

@agent.skill()
async def {skill}(params: Letter, ctx: SkillContext) -> Letter:
    "Send a letter."
    return params
"""


@pytest.mark.wide
async def test_a_run_whose_skill_has_changed_or_gone_is_held_by_default(own_stack):
    stack = own_stack()
    with (stack.home / "crewline.toml").open("a") as settings:
        settings.write('[agents.post]\nmodule = "post.py:agent"\n')
    (stack.home / "post.py").write_text(CHANGING.format(skill="send", parameter="to"))
    steps = {
        "book": undoable("book"),
        "go": {"wait_for": "go", "needs": "book"},
        "send": {"skill": "post/send", "with": {"to": "Ada"}, "needs": "go"},
    }
    async with stack.client() as client:
        runs = [await client.start(stack.job(steps)) for _ in range(2)]
        for run in runs:
            await waiting(client, run.run_id, "signal")
        for run, skill, code in zip(runs, ("post", "send"), ("SKILL_NOT_FOUND", "PARAMETER_"), strict=True):
            stack.kill()
            (stack.home / "post.py").write_text(CHANGING.format(skill=skill, parameter="recipient"))
            await client.signal(run.run_id, "go")
            assert (await held(client, run.run_id)).error.code.startswith(code)
        for run in runs:
            await client.retry(run.run_id, {"recipient": "Ada"}, step_id="send", remove=["to"])
            assert (await ended(client, run.run_id)).step("send").result == {"recipient": "Ada"}
            assert stack.labels(run.run_id) == ["book"]
