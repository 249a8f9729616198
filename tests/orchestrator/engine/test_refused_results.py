"""A skill whose result is refused has had its effect, so it is undone and does not run again."""

import pytest

from crewline.client import State
from crewline.protocol.limits import MIB
from harness.stacks import step, undoable

NAN = ["produce_no_json", "nan"]


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        (NAN, "RESULT_INVALID"),
        (["produce_no_json", "bytes"], "RESULT_INVALID"),
        (["produce_no_json", "object"], "RESULT_INVALID"),
        (["produce", 17 * MIB], "LIMIT_EXCEEDED"),
    ],
    ids=["nan", "bytes", "object", "too large"],
)
async def test_the_step_is_undone_before_the_earlier_ones(stack, client, ending, code):
    run = await client.run(stack.job({"one": undoable("one"), "two": undoable("two", ending, needs="one")}))
    assert (run.state, run.error.code, run.owed_undos) == (State.FAILED, code, [])
    assert stack.labels(run.run_id) == ["one", "two", "undo two", "undo one"]


async def test_an_item_is_undone(stack, client):
    undo = step(["note", "undo ${{ index }}"])
    each = {"skill": "a/do", "for_each": [[], [NAN]], "with": {"script": "${{ item }}"}, "undo": undo}
    run = await client.run(stack.job({"each": each}, concurrency=1))
    assert (run.error.code, stack.labels(run.run_id)) == ("RESULT_INVALID", ["undo 1", "undo 0"])


async def test_a_fallback_is_undone_by_its_own_undo(stack, client):
    run = await client.run(stack.job({"one": undoable("one", ["fail"], fallback=undoable("spare", NAN))}))
    assert (run.error.code, stack.labels(run.run_id)) == ("RESULT_INVALID", ["one", "spare", "undo spare"])


async def test_an_undo_that_needs_the_refused_result_is_a_gap(stack, client):
    one = step(NAN, undo=step(["note", "undo ${{ steps.one.result.id }}"]))
    run = await client.run(stack.job({"one": one}))
    assert (run.error.code, stack.labels(run.run_id)) == ("RESULT_INVALID", [])
    assert any(gap.startswith("one was not undone") for gap in run.gaps)


async def test_a_caller_that_passes_on_its_calls_refusal_did_not_finish_and_is_not_undone(stack, client):
    run = await client.run(stack.job({"one": undoable("one", ["call", "b/do", [NAN]])}))
    assert (run.error.code, stack.labels(run.run_id)) == ("RESULT_INVALID", ["one"])


async def test_a_retry_after_the_undo_is_new_work(stack, client):
    run = await client.run(stack.job({"one": undoable("one", NAN)}))
    await client.retry(run.run_id)
    await client.wait(run.run_id)
    assert stack.labels(run.run_id) == ["one", "undo one"] * 2
    assert len({x["key"] for x in stack.effects(run.run_id)}) == 4


def test_the_command_exits_as_for_a_failed_run_and_not_as_for_bad_input(stack):
    run = stack.json("run", stack.job({"one": undoable("one", NAN)}).target, code=1)
    assert (run["error"]["code"], stack.labels(run["run_id"])) == ("RESULT_INVALID", ["one", "undo one"])
