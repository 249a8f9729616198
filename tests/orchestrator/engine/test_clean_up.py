"""A retry, a fallback or an undo waits for a stopped skill's clean-up, within a bound."""

import pytest

from crewline.client import State
from harness.stacks import step, undoable, unique

SLOWLY = ["when_stopped", [["sleep", 0.5], ["note", "cleaned"]]]
TIMEOUT = "2s"


async def cancel_at_work(stack, client, two):
    run = await client.start(stack.job({"one": undoable("one"), "two": two | {"needs": "one"}}))
    await stack.reached(run.run_id, "working")
    await client.cancel(run.run_id)
    return await client.wait(run.run_id)


@pytest.mark.parametrize(
    "action",
    [SLOWLY, ["in_thread", "cleaned", 1], ["call", "b/do", [SLOWLY]]],
    ids=["its own", "a thread", "a nested call's"],
)
async def test_an_undo_waits(stack, client, action):
    run = await cancel_at_work(stack, client, step(action))
    assert (run.state, run.gaps) == (State.CANCELLED, [])
    assert stack.labels(run.run_id) == ["one", "working", "cleaned", "undo one"]


@pytest.mark.wide
async def test_whatever_follows_a_time_out_waits(stack, client):
    await client.call("a/do")

    def twice(action):
        retry = {"on": "SKILL_TIMEOUT", "attempts": 2, "delay": "1ms"}
        return step(["before_attempt", 2, [action]], ["note", "next"], timeout=TIMEOUT, retry=retry)

    following = {
        "a retry": twice(SLOWLY),
        "a retry after a thread": twice(["in_thread", "cleaned", 3]),
        "a fallback": step(SLOWLY, timeout=TIMEOUT, fallback=step(["note", "next"])),
        "a recovery": step(
            SLOWLY, timeout=TIMEOUT, recover=step(["note", "next"], value={"action": "roll_back"})
        ),
    }
    ids = {name: (await client.start(stack.job({"one": one}))).run_id for name, one in following.items()}
    for run_id in ids.values():
        await client.wait(run_id)
    assert {name: stack.labels(x) for name, x in ids.items()} == {
        x: ["working", "cleaned", "next"] for x in ids
    }


async def test_a_skill_that_finishes_although_it_was_stopped_is_undone(stack, client):
    run = await cancel_at_work(stack, client, undoable("two", ["when_stopped", [], False]))
    assert run.state is State.CANCELLED
    assert stack.labels(run.run_id) == ["one", "two", "working", "undo two", "undo one"]


async def test_a_refused_result_that_comes_after_a_stop_is_undone_too(stack, client):
    two = undoable("two", ["when_stopped", [["produce_no_json", "nan"]], False])
    run = await cancel_at_work(stack, client, two)
    assert stack.labels(run.run_id)[-2:] == ["undo two", "undo one"]


async def test_a_thread_that_a_failed_attempt_leaves_is_a_gap_even_if_the_retry_succeeds(stack, client):
    await client.call("a/do")
    gate = unique("gate")
    first = ["before_attempt", 2, [["leave_thread", gate], ["fail", "BUSY", True]]]
    run = await client.run(stack.job({"one": step(first, timeout=TIMEOUT, retry={"delay": "1ms"})}))
    stack.open(gate)
    assert (run.state, run.gaps) == (
        State.COMPLETED,
        ["one left a thread running, which may still have effects."],
    )


@pytest.mark.wide
async def test_a_clean_up_that_outlasts_the_bound_is_a_gap(own_stack):
    stack, never = own_stack(), unique("never")
    async with stack.client() as client:
        run = await cancel_at_work(stack, client, step(["when_stopped", [["wait", never]]]))
    [gap] = run.gaps
    assert run.state is State.CANCELLED and "two" in gap
    times = {x["label"]: x["time"] for x in stack.effects(run.run_id)}
    assert times["undo one"] - times["working"] >= 9.9


async def test_the_tokens_of_a_response_that_comes_after_a_cancel_are_charged(stack, client):
    run = await cancel_at_work(stack, client, step(["when_stopped", [["admit", 7]], False]))
    assert (run.state, run.tokens_used) == ("CANCELLED", 7)
