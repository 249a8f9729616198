"""An answer holds for one asking of one question."""

import pytest

from crewline.client import State, errors
from harness.stacks import history, step

REFUND = "Refund this line?"


def refunds(count, **options):
    return [x for n in range(count) for x in (["approve", REFUND, options], ["note", f"refund {n}"])]


async def answer(client, run, step_id="one"):
    await client.approve(run.run_id, step_id, approval_id=run.step(step_id).wait.id)
    return await client.wait(run.run_id)


@pytest.mark.wide
async def test_the_same_words_are_asked_each_time_also_after_a_crash(own_stack):
    stack, ids = own_stack(), set()
    async with stack.client() as client:
        run = await client.run(stack.job({"one": step(*refunds(3))}))
        for answered in range(3):
            assert (run.state, run.step("one").approval) == (State.PAUSED, REFUND)
            assert set(stack.labels(run.run_id)) == {f"refund {n}" for n in range(answered)}
            ids.add(run.step("one").wait.id)
            if answered == 1:
                stack.kill()
                assert (await client.get(run.run_id)).step("one").wait == run.step("one").wait
            run = await answer(client, run)
    assert (run.state, len(ids)) == (State.COMPLETED, 3)


async def test_askings_that_a_checkpoint_skips_do_not_answer_a_later_one(stack, client):
    script = [
        ["unless_saved", [["approve", REFUND], ["checkpoint", 1]]],
        ["approve", REFUND],
        ["note", "last"],
    ]
    run = await answer(client, await client.run(stack.job({"one": step(*script)})))
    assert (run.state, stack.labels(run.run_id)) == (State.PAUSED, [])
    assert (await answer(client, run)).state is State.COMPLETED


async def test_an_answer_is_not_used_again_after_a_checkpoint_and_a_retry(stack, client):
    first = [["approve", REFUND], ["checkpoint", 1], ["fail", "BUSY", True]]
    one = step(["unless_saved", first], ["approve", REFUND], ["note", "last"], retry={"delay": "1ms"})
    run = await answer(client, await client.run(stack.job({"one": one})))
    assert (run.state, stack.labels(run.run_id)) == (State.PAUSED, [])


async def test_one_answer_covers_a_question_that_is_asked_with_once(stack, client):
    run = await answer(client, await client.run(stack.job({"one": step(*refunds(3, once=True))})))
    assert (run.state, len(stack.labels(run.run_id))) == (State.COMPLETED, 3)


async def test_a_second_asking_can_be_rejected(stack, client):
    run = await answer(client, await client.run(stack.job({"one": step(*refunds(2))})))
    await client.reject(run.run_id, "one", approval_id=run.step("one").wait.id)
    assert (await client.wait(run.run_id)).error.code == "APPROVAL_REJECTED"
    assert "refund 1" not in stack.labels(run.run_id)


@pytest.mark.parametrize("verdict", ["approve", "reject"])
async def test_an_earlier_askings_id_is_refused(stack, client, verdict):
    first = await client.run(stack.job({"one": step(*refunds(2))}))
    second = await answer(client, first)
    with pytest.raises(errors.IllegalTransition):
        await getattr(client, verdict)(first.run_id, "one", approval_id=first.step("one").wait.id)
    assert (await client.get(first.run_id)).step("one").wait == second.step("one").wait


@pytest.mark.wide
async def test_the_command_printed_for_one_asking_does_not_answer_the_next(stack, client):
    printed = stack.cli("run", stack.job({"one": step(*refunds(2))}).target, code=5).stderr
    command = next(x for x in printed.splitlines() if "runs approve" in x)
    arguments = command[command.index("runs approve") :].split()
    stack.cli(*arguments, code=5)
    stack.cli(*arguments, code=2)
    assert stack.labels(arguments[2]) == ["refund 0"]


async def test_the_longest_questions_differ_by_their_last_byte(stack, client):
    questions = ["x" * 7999 + last for last in "ab"]
    run = await client.run(stack.job({"one": step(*(["approve", x] for x in questions))}))
    for question in questions:
        assert run.step("one").approval == question
        run = await answer(client, run)
    assert run.state is State.COMPLETED


@pytest.mark.parametrize("question", ["x" * 8001, "я" * 4001], ids=["ascii", "two bytes each"])
@pytest.mark.parametrize("asker", ["skill", "workflow"])
async def test_too_long_a_question_is_refused_and_never_cut(stack, client, question, asker):
    text = "${{ inputs.question }}"
    one = (
        step(["approve", text], ["note", "done"])
        if asker == "skill"
        else step(["note", "done"], approval=text)
    )
    run = await client.run(stack.job({"one": one}, {"question": question}, inputs={"question": {}}))
    assert (run.state, run.error.code, stack.labels(run.run_id)) == (State.FAILED, "LIMIT_EXCEEDED", [])
    assert await history(client, run.run_id, "approval_requested") == []


async def test_a_question_has_a_key_that_does_not_depend_on_its_words(stack, client):
    steps = {"ship": step(approval="Ship?"), "one": step(["approve", "Refund 3?", {"key": "refund"}])}
    run = await client.run(stack.job(steps))
    assert [(x.wait.kind, x.wait.key, x.wait.message) for x in run.steps] == [
        ("approval", "ship", "Ship?"),
        ("approval", "refund", "Refund 3?"),
    ]
