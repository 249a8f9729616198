"""An approval is bound to the values that it allowed, so a retry that corrects one asks again."""

import json

import pytest

from crewline.client import State
from harness.stacks import history, step, unique

TO = "${{ inputs.to }}"
INPUTS = {"to": {"type": "string"}}
QUESTION = f"Pay {TO}?"


@pytest.fixture
def mended():
    return unique("mended")


def pay(mended, value=TO, **keys):
    """Fails until the gate `mended` opens, and then gives back whom it paid."""
    return step(["unless_open", mended, [["fail"]]], ["note", "paid"], value=value, **keys)


async def approve_and_fail(stack, client, job, asker, mended):
    run = await client.run(job)
    await client.approve(run.run_id, asker)
    assert (await client.wait(run.run_id)).state is State.FAILED
    stack.open(mended)
    return run.run_id


async def asks_again(stack, client, run_id, asker):
    """The question that the run waits on, with nothing paid yet."""
    run = await client.wait(run_id)
    assert (run.state, "paid" in stack.labels(run_id)) == (State.PAUSED, False)
    assert [x.id for x in run.steps if x.approval] == [asker]
    return run.step(asker).approval


async def approved(client, run_id, asker):
    await client.approve(run_id, asker)
    run = await client.wait(run_id)
    assert run.state is State.COMPLETED
    return run


@pytest.mark.parametrize("question", [QUESTION, "Go on?"])
@pytest.mark.parametrize("by_step", [True, False], ids=["a step's parameter", "an input"])
async def test_the_new_question_and_the_events_name_the_correction(stack, client, mended, question, by_step):
    job = stack.job({"pay": pay(mended, approval=question)}, {"to": "ada"}, inputs=INPUTS)
    run_id = await approve_and_fail(stack, client, job, "pay", mended)
    await client.retry(run_id, {"value" if by_step else "to": "grace"}, step_id="pay" if by_step else "")
    asked = await asks_again(stack, client, run_id, "pay")
    # A question that names no value stays as it is, where the step's own parameters show the change.
    assert asked == question if by_step and question != QUESTION else "grace" in asked
    assert (await approved(client, run_id, "pay")).step("pay").result == "grace"
    [corrected] = await history(client, run_id, "run_corrected")
    assert "grace" in json.dumps(corrected.data)


@pytest.mark.parametrize("question", [QUESTION, "Go on?"])
async def test_a_value_that_only_the_fallback_uses_is_asked_about(stack, client, mended, question):
    steps = {"pay": step(["fail"], approval=question, fallback=pay(mended))}
    job = stack.job(steps, {"to": "ada"}, inputs=INPUTS)
    run_id = await approve_and_fail(stack, client, job, "pay", mended)
    await client.retry(run_id, {"to": "grace"})
    assert "grace" in await asks_again(stack, client, run_id, "pay")
    assert (await approved(client, run_id, "pay")).step("pay").result == "grace"


def gated(stack, mended, question=QUESTION):
    steps = {
        "gate": step(["note", "gate"], approval=question),
        "between": step(needs="gate"),
        "pay": pay(mended, needs="between"),
    }
    return stack.job(steps, {"to": "ada"}, inputs=INPUTS)


@pytest.mark.parametrize("question", [QUESTION, "Go on?"])
@pytest.mark.parametrize("by_step", [True, False], ids=["a step's parameter", "an input"])
async def test_a_completed_gate_asks_again_and_does_not_run_again(stack, client, mended, question, by_step):
    run_id = await approve_and_fail(stack, client, gated(stack, mended, question), "gate", mended)
    await client.retry(run_id, {"value" if by_step else "to": "grace"}, step_id="pay" if by_step else "")
    assert "grace" in await asks_again(stack, client, run_id, "gate:approval")
    run = await approved(client, run_id, "gate:approval")
    assert (run.step("pay").result, run.step("gate:approval").kind) == ("grace", "approval")
    assert stack.labels(run_id) == ["gate", "paid"]


async def test_a_rejected_correction_is_not_let_through_by_another_retry(stack, client, mended):
    run_id = await approve_and_fail(stack, client, gated(stack, mended), "gate", mended)
    await client.retry(run_id, {"to": "grace"})
    await asks_again(stack, client, run_id, "gate:approval")
    await client.reject(run_id, "gate:approval")
    assert (await client.wait(run_id)).error.code == "APPROVAL_REJECTED"
    await client.retry(run_id)
    run = await client.wait(run_id)
    assert (run.state, stack.labels(run_id)) == (State.PAUSED, ["gate"])
    assert ["grace" in x.approval for x in run.steps if x.approval] == [True]


async def test_a_gate_asks_again_about_a_corrected_context(stack, client, mended):
    steps = {
        "gate": step(approval="Deploy ${{ context.project }}?"),
        "pay": pay(mended, value=None, needs="gate") | {"skill": "a/recall"},
    }
    job = stack.job(steps, job={"context": {"project": "staging"}})
    run_id = await approve_and_fail(stack, client, job, "gate", mended)
    await client.retry(run_id, context={"project": "production"})
    assert "production" in await asks_again(stack, client, run_id, "gate:approval")


async def test_a_skills_own_question_is_asked_again(stack, client, mended):
    one = step(["approve", "Pay?"], ["unless_open", mended, [["fail"]]], ["note", "paid"], value=TO)
    job = stack.job({"pay": one}, {"to": "ada"}, inputs=INPUTS)
    run_id = await approve_and_fail(stack, client, job, "pay", mended)
    await client.retry(run_id, {"to": "grace"})
    assert (await asks_again(stack, client, run_id, "pay")).startswith("Pay?")


async def test_one_approval_of_a_list_does_not_cover_another_list(stack, client, mended):
    each = pay(mended, value="${{ item }}", for_each="${{ inputs.to }}", approval="Pay them all?")
    job = stack.job({"pay": each}, {"to": ["ada"]}, inputs={"to": {"type": "array"}})
    run_id = await approve_and_fail(stack, client, job, "pay", mended)
    await client.retry(run_id, {"to": ["ada", "grace"]})
    assert "grace" in await asks_again(stack, client, run_id, "pay")
    assert (await approved(client, run_id, "pay")).step("pay").result == ["ada", "grace"]


@pytest.mark.parametrize("corrections", [{}, {"to": "ada"}], ids=["none", "the same value"])
async def test_a_retry_that_changes_nothing_asks_nothing(stack, client, mended, corrections):
    run_id = await approve_and_fail(stack, client, gated(stack, mended), "gate", mended)
    await client.retry(run_id, corrections)
    assert (await client.wait(run_id)).step("pay").result == "ada"
    assert len(await history(client, run_id, "approval_requested")) == 1


async def test_the_command_line_shows_the_corrected_question(stack, client, mended):
    job = stack.job({"pay": pay(mended, approval=QUESTION)}, {"to": "ada"}, inputs=INPUTS)
    run_id = await approve_and_fail(stack, client, job, "pay", mended)
    run = stack.json("runs", "retry", run_id, "--step", "pay", "-p", "value=grace", code=5)
    assert "grace" in run["steps"][0]["approval"]
    assert stack.labels(run_id) == []
