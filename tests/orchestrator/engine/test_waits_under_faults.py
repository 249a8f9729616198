"""Every kind of wait across a crash of the orchestrator, and against whatever can end it at the same moment."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from crewline.client import State, errors
from harness.stacks import ended, eventually, history, is_gone, run_when, step, undoable, unique, waiting

# Each race is run with these head starts, in seconds. Whichever side wins, the outcome must be a whole one.
HEAD_STARTS = [0.001, 0.005, 0.01, 0.02, 0.04, 0.08]


@pytest.mark.wide
async def test_every_kind_of_wait_outlives_a_crash(own_stack):
    stack, gate = own_stack(), unique("gate")
    child = stack.child(
        {"book": undoable("book"), "n": {"ask": "N?", "needs": "book"}}, output="${{ steps.n.result }}"
    )
    steps = {
        "signal": {"wait_for": "signal", "timeout": "1d"},
        "early": {"wait_for": "early", "needs": "signal"},
        "question": {"ask": "How many?"},
        "gate": {"approval": "Go?"},
        "child": {"workflow": child},
        "skill": step(["once", "charge", [["note", "charge"]]], ["receive", "inside"], ["ask", "More?"]),
        "loop": step(
            ["receive", "round"], value="${{ previous }}", repeat={"until": "${{ index }}", "max": 2}
        ),
    }
    limited = stack.job(steps, limit={"runs": 1})
    broken = {"book": undoable("book"), "ship": step(["unless_open", gate, [["fail"]]], needs="book")}
    async with stack.client() as client:
        run, behind = [(await client.start(limited)).run_id for _ in range(2)]
        held = (await client.run(stack.job(broken, on_failure="pause"))).run_id
        await client.signal(run, "early", 2, request_id="early")
        await client.signal(run, "round", 7)
        kinds = {
            "signal": "signal",
            "child": "answer",
            "skill": "signal",
            "loop[1]": "signal",
            "gate": "approval",
        }
        before = [(await waiting(client, run, kind, name)).wait for name, kind in kinds.items()]
        timed = {
            "cool": {"sleep": "1s"},
            "inside": step(["nap", 1]),
            "late": {"wait_for": "x", "timeout": "1s"},
        }
        timed["late"]["optional"] = True
        sleeper = (await client.start(stack.job(timed))).run_id
        stack.kill()

        assert [(await waiting(client, run, kind, name)).wait for name, kind in kinds.items()] == before
        assert [(await client.get(x)).wait.kind for x in (behind, held)] == ["limit", "repair"]
        for name, value in {"signal": 1, "early": 2, "inside": 5, "round": 8}.items():
            await client.signal(run, name, value, request_id=name)
        await client.approve(run, "gate")
        for name, value in {"question": 3, "child": 4, "skill": 6}.items():
            await client.answer(run, (await waiting(client, run, "answer", name)).id, value)
        stack.open(gate)
        await client.retry(held)

        done = await ended(client, run)
        assert ([done.step(x).result for x in steps], done.gaps) == ([1, 2, 3, None, 4, [5, 6], [7, 8]], [])
        assert [stack.labels(x) for x in (run, done.step("child").child_run_id)] == [["charge"], ["book"]]
        assert [(await ended(client, x)).state for x in (held, sleeper)] == [State.COMPLETED] * 2
        await waiting(client, behind, "signal")


@pytest.mark.wide
async def test_a_parent_and_its_children_finish_undoing_across_crashes(own_stack):
    stack = own_stack()
    book = step(["wait", "do"], undo=step(["wait", "undo"], ["note", "undone"]))
    steps = {
        "all": {"for_each": [1, 2], "workflow": stack.child({"book": book})},
        "bad": step(["fail"], needs="all"),
    }
    async with stack.client() as client:
        run = await client.start(stack.job(steps))
        for gate in ("do", "undo"):
            await stack.reached(None, gate)
            stack.kill()
            await eventually(lambda: all(is_gone(x["pid"]) for x in stack.effects()))
            stack.open(gate)
            await client.get(run.run_id)
        run = await ended(client, run.run_id)
        children = [x.run_id async for x in client.runs(parent=run.run_id)]
    assert (run.error.code, run.owed_undos) == ("BROKEN", [])
    assert [stack.labels(x).count("undone") for x in children] == [1, 1]


async def test_a_signal_against_its_time_out_is_read_exactly_once(stack, client):
    async def race(seconds):
        steps = {
            "first": {"wait_for": "bid", "timeout": seconds, "optional": True},
            "second": {"wait_for": "bid", "needs": "first", "if": "${{ steps.first.error }}"},
        }
        run = await client.start(stack.job(steps))
        await client.signal(run.run_id, "bid", 7)
        run = await ended(client, run.run_id)
        assert [x.result for x in run.steps] in ([7, None], [None, 7])
        [signal] = await history(client, run.run_id, "signal_received")
        began, *_ = await history(client, run.run_id, "skill_waiting")
        came_in_time = signal.time <= datetime.fromtimestamp(began.data["until"], UTC)
        assert came_in_time == (run.step("first").result == 7)

    for seconds in HEAD_STARTS:
        await race(seconds)


async def test_an_answer_against_its_time_out_counts_if_it_was_accepted(stack, client):
    for seconds in HEAD_STARTS:
        run = await client.start(stack.job({"n": {"ask": "How many?", "timeout": seconds}}))
        accepted = None
        with suppress(errors.IllegalTransition):
            await client.answer(run.run_id, "n", 7)
            accepted = 7
        assert (await ended(client, run.run_id)).step("n").result == accepted


@pytest.mark.parametrize("within_a_child", [False, True])
async def test_a_cancel_against_a_wake_up_leaves_nothing_undone(stack, client, within_a_child):
    async def race(seconds):
        name = unique("book")
        steps = {"book": undoable(name), "cool": {"sleep": 0.01, "needs": "book"}}
        steps = {"cool": {"workflow": stack.child(steps)}} if within_a_child else steps
        run = await client.start(stack.job(steps | {"hold": {"wait_for": "never", "needs": "cool"}}))
        booked = (await stack.reached(None, name))["run"]
        await run_when(client, booked, lambda run: run.step("book").state is State.COMPLETED)
        await asyncio.sleep(seconds)
        await client.cancel(run.run_id)
        run = await ended(client, run.run_id)
        assert (run.state, run.gaps, stack.labels(booked)) == (State.CANCELLED, [], [name, f"undo {name}"])
        assert (await client.get(booked)).state.ended

    for seconds in HEAD_STARTS:
        await race(seconds)
