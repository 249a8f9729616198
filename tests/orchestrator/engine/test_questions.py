import pytest

from crewline.client import Job, State, errors
from harness.stacks import ended, history, step, undoable, waiting


async def test_an_answer_is_checked_recorded_and_becomes_the_result(stack, client):
    schema = {"type": "number", "maximum": 50}
    steps = {"off": {"ask": "How much off ${{ inputs.price }}?", "schema": schema}}
    run = await client.run(stack.job(steps, {"price": 90}, inputs={"price": {}}))
    wait = run.step("off").wait
    assert (run.state, wait.kind, wait.message, wait.schema) == (
        State.PAUSED,
        "answer",
        "How much off 90?",
        schema,
    )
    assert [(x.step_id, x.wait) async for x in client.waits() if x.run.run_id == run.run_id] == [
        ("off", wait)
    ]
    with pytest.raises(errors.ParameterInvalid, match="at most 50"):
        await client.answer(run.run_id, "off", 60)
    with pytest.raises(errors.IllegalTransition):
        await client.approve(run.run_id, "off")
    await client.answer(run.run_id, "off", 0, question_id=wait.id)
    off = (await ended(client, run.run_id)).step("off")
    asked, answered = await history(client, run.run_id, "question_asked", "question_answered")
    assert (off.result, asked.message, answered.data["by"]) == (0, wait.message, off.answered_by)
    assert off.answered_by


async def test_a_skill_asks_twice_and_an_answer_to_the_first_does_not_serve_the_second(client):
    run = await client.run(Job("a/do", {"script": [["ask", "How many?"], ["ask", "How many?"]]}))
    await client.answer(run.run_id, "do/question", 1)
    assert (await waiting(client, run.run_id, "answer")).id == "do/question#2"
    with pytest.raises(errors.IllegalTransition):
        await client.answer(run.run_id, "do/question", 3)
    await client.answer(run.run_id, "do/question#2", 2)
    assert (await ended(client, run.run_id)).result == [1, 2]


async def test_a_gate_needs_no_skill_and_takes_no_value(stack, client):
    steps = {
        "book": undoable("book"),
        "one": {"approval": "Pack it?", "needs": "book"},
        "two": {"approval": "Ship it?", "needs": "one"},
    }
    run = await client.run(stack.job(steps))
    with pytest.raises(errors.IllegalTransition):
        await client.answer(run.run_id, "one", True)
    await client.approve(run.run_id, "one")
    await waiting(client, run.run_id, "approval", "two")
    await client.reject(run.run_id, "two")
    run = await ended(client, run.run_id)
    assert (run.step("one").state, run.step("one").result) == (State.COMPLETED, None)
    assert (run.error.code, stack.labels(run.run_id)) == ("APPROVAL_REJECTED", ["book", "undo book"])


async def test_questions_and_approvals_expire(stack, client):
    steps = {
        "question": {"ask": "How many?", "timeout": "50ms", "optional": True},
        "gate": {"approval": "Go?", "timeout": "50ms", "optional": True},
        "guarded": step(["note", "ran"], approval="Go?", approval_timeout="50ms", optional=True),
        "asking": step(["ask", "How many?", 0.05], optional=True),
        "approving": step(["approve", "Go?", {"timeout": 0.05}], ["note", "ran"], optional=True),
    }
    run = await ended(client, (await client.start(stack.job(steps))).run_id)
    assert {name: run.step(name).error.code for name in steps} == dict.fromkeys(steps, "WAIT_TIMEOUT")
    assert (run.state, stack.labels(run.run_id)) == (State.COMPLETED, [])
    assert [x async for x in client.waits() if x.run.run_id == run.run_id] == []


async def test_a_wait_is_skipped_or_approved_like_any_step_and_hides_secrets(stack, client):
    steps = {
        "never": {"ask": "Why?", "if": False},
        "pin": {"ask": "Which pin for ${{ inputs.key }}?", "approval": "Ask for it?"},
    }
    run = await client.run(stack.job(steps, {"key": "hunter2"}, inputs={"key": {"writeOnly": True}}))
    assert (run.step("never").skipped, run.step("pin").wait.kind) == (True, "approval")
    await client.approve(run.run_id, "pin")
    assert (await waiting(client, run.run_id, "answer")).wait.message.startswith("Which pin for")
    assert "hunter2" not in repr([await client.get(run.run_id), await history(client, run.run_id)])
    await client.cancel(run.run_id)
