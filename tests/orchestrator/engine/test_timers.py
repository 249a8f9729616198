from datetime import UTC, datetime, timedelta

import pytest

from crewline.client import Job, State, errors
from harness.stacks import ended, step, undoable, waiting


async def test_nothing_that_follows_a_sleep_starts_before_its_time(stack, client):
    due = datetime.now(UTC) + timedelta(seconds=0.3)
    steps = {
        "before": step(["note", "before"]),
        "cool": {"sleep": "${{ inputs.length }}", "needs": "before"},
        "after": step(["note", "after"], needs="cool"),
        "alarm": {"sleep_until": due.isoformat()},
        "woken": step(["note", "woken"], needs="alarm"),
        "past": {"sleep_until": "2001-01-01T00:00:00Z"},
        "none": {"sleep": 0},
    }
    run = await client.run(stack.job(steps, {"length": "200ms"}, inputs={"length": {}}))
    times = {x["label"]: x["time"] for x in stack.effects(run.run_id)}
    assert (run.state, run.step("cool").kind, run.step("cool").result) == (State.COMPLETED, "sleep", None)
    assert times["after"] - times["before"] >= 0.2
    assert times["woken"] >= due.timestamp()


@pytest.mark.parametrize(("key", "typed"), [("sleep", "soon"), ("sleep_until", "2030-01-31")])
async def test_an_input_that_is_no_time_is_refused_before_the_run_starts(stack, client, key, typed):
    steps = {"first": step(), "cool": {key: "${{ inputs.when }}", "needs": "first"}}
    with pytest.raises(errors.ParameterInvalid, match="when: as the time of cool"):
        await client.start(stack.job(steps, {"when": typed}, inputs={"when": {}}))


async def test_a_sleeping_run_shows_its_time_and_a_cancel_undoes_it(stack, client):
    steps = {"book": undoable("book"), "cool": {"sleep_until": "2999-01-01T01:00:00+01:00", "needs": "book"}}
    run = await client.start(stack.job(steps))
    assert (await waiting(client, run.run_id, "timer")).wait.until == datetime(2999, 1, 1, tzinfo=UTC)
    assert (await client.get(run.run_id)).state in (State.PENDING, State.RUNNING)
    await client.cancel(run.run_id)
    run = await ended(client, run.run_id)
    assert (run.state, run.step("cool").state, run.gaps) == (State.CANCELLED, State.CANCELLED, [])
    assert stack.labels(run.run_id) == ["book", "undo book"]


@pytest.mark.parametrize(
    ("key", "value"), [("sleep", "soon"), ("sleep", None), ("sleep_until", "2030-01-01T09:00")]
)
async def test_a_bad_time_from_an_expression_fails_the_step(stack, client, key, value):
    run = await client.run(stack.job({"cool": {key: "${{ item }}", "for_each": [value]}}))
    assert (run.state, run.error.code) == (State.FAILED, "PARAMETER_INVALID")


async def test_waits_take_no_share_of_the_workflows_concurrency(stack, client):
    steps = {
        "naps": {"for_each": ["1d", "2d"], "sleep": "${{ item }}"},
        "paid": {"wait_for": "payment"},
        "inside": step(["nap", 86_400]),
        "work": step(["note", "work"]),
    }
    run = await client.start(stack.job(steps, concurrency=1))
    await stack.reached(run.run_id, "work")
    for name in ("naps[0]", "naps[1]", "inside"):
        await waiting(client, run.run_id, "timer", name)
    await client.cancel(run.run_id)


async def test_a_sleeping_skill_leaves_its_agents_only_slot(stack, client):
    sleeper = await client.start(Job("solo/do", {"script": [["nap", 86_400]]}))
    await waiting(client, sleeper.run_id, "timer")
    assert await client.call("solo/do", {"value": 1}) == 1
    await client.cancel(sleeper.run_id)


async def test_a_skill_sleeps_for_each_call_and_repeats_no_step_of_its_own(stack, client):
    script = [
        ["once", "charge", [["note", "charge"], ["sign", "charge"]]],
        ["nap", 0.1],
        ["nap", 0.1],
        ["note", "end"],
    ]
    run = await client.run(stack.job({"pay": step(*script, value="card", retry={"attempts": 1})}))
    charge, end = stack.effects(run.run_id)
    assert (run.state, run.step("pay").result) == (State.COMPLETED, "charge(card)")
    assert end["time"] - charge["time"] >= 0.2
    assert end["key"] == charge["key"]


async def test_a_timer_fires_while_a_person_is_asked(stack, client):
    steps = {
        "gate": {"approval": "Go?"},
        "cool": {"sleep": "200ms"},
        "next": step(["note", "next"], needs="cool"),
    }
    run = await client.start(stack.job(steps))
    await stack.reached(run.run_id, "next")
    await client.approve(run.run_id, "gate")
    assert (await ended(client, run.run_id)).state is State.COMPLETED


async def test_a_pause_holds_a_timer_until_the_resume(stack, client):
    run = await client.start(stack.job({"cool": {"sleep": "300ms"}, "hold": {"wait_for": "end"}}))
    await waiting(client, run.run_id, "signal")
    was_done = (await client.pause(run.run_id)).step("cool").state is State.COMPLETED
    await client.run(stack.job({"longer": {"sleep": "400ms"}}))
    run = await client.get(run.run_id)
    assert (run.state, run.step("cool").state is State.COMPLETED) == (State.PAUSED, was_done)
    await client.resume(run.run_id)
    await client.signal(run.run_id, "end")
    assert (await ended(client, run.run_id)).state is State.COMPLETED


async def test_a_failure_elsewhere_ends_every_wait(stack, client):
    steps = {
        "cool": {"sleep": "1d"},
        "paid": {"wait_for": "payment"},
        "price": {"ask": "How much?"},
        "inside": step(["nap", 86_400]),
        "go": {"wait_for": "go"},
        "bad": step(["fail"], needs="go"),
    }
    run = await client.start(stack.job(steps))
    await waiting(client, run.run_id, "timer", "inside")
    await client.signal(run.run_id, "go")
    run = await ended(client, run.run_id)
    assert run.error.code == "BROKEN"
    assert {x.id for x in run.steps if x.state is State.CANCELLED} == {
        "cool",
        "paid",
        "price",
        "inside",
        "inside/sleep",
    }
    assert [x.id for x in run.steps if x.wait] == []
