"""A run whose change the database refuses, or whose records cannot be read, ends alone and stays readable."""

import asyncio
import json

import pytest

from crewline.client import Job, State, errors
from harness.databases import execute
from harness.stacks import ended, eventually, history, run_when, step, undoable


def refuse(stack, table, condition):
    """Have the database refuse for good each row of a table that meets the condition."""
    if "CREWLINE_DATABASE_URL" not in stack.environment:
        body = f"ON {table} WHEN {condition} BEGIN SELECT RAISE(ABORT, 'not this row'); END"
        execute(stack, *(f"CREATE TRIGGER {table}_{x} BEFORE {x} {body}" for x in ("INSERT", "UPDATE")))
        return
    execute(
        stack,
        "CREATE OR REPLACE FUNCTION no() RETURNS trigger AS $$ BEGIN RAISE 'not this row'; END $$ LANGUAGE plpgsql",
        f"CREATE TRIGGER no BEFORE INSERT OR UPDATE ON {table} FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION no()",
    )


def take_logged_errors(stack):
    """End the orchestrator, which may log after it has answered, and take the errors out of its log."""
    stack.kill()
    messages = [json.loads(line)["message"] for line in stack.logged_errors()]
    (stack.home / "logs/orchestrator.log").write_text("")
    return messages


def assert_failed(run, *words):
    assert (run.state, run.error.code) == (State.FAILED, "INTERNAL")
    assert all(word in run.error.message for word in words), run.error.message


async def test_a_run_whose_change_is_refused_fails_alone_and_is_undone(own_stack):
    stack = own_stack()
    async with stack.client() as client:
        await client.call("a/do")
        pid = stack.info["pid"]
        refuse(stack, "crewline_steps", "NEW.body LIKE '%poison(None)%'")
        steps = {
            "one": undoable("one"),
            "two": undoable("two", ["wait", "go"], ["sign", "poison"], needs="one"),
            "beside": step(["wait", "never"], needs="one"),
            "three": undoable("three", needs="two"),
        }
        bad = await client.start(stack.job(steps))
        others = [await client.start(Job("a/do", {"script": [["wait", "go"]], "value": x})) for x in range(8)]
        await asyncio.gather(*(stack.reached(x.run_id, "go") for x in (bad, *others)))
        stack.open("go")
        assert [(await client.wait(x.run_id)).result for x in others] == list(range(8))

        run = await client.wait(bad.run_id)
        assert_failed(run, "could not be stored", "not this row")
        assert run.gaps == [f"two was not undone: {run.error.message}"]
        await stack.reached(run.run_id, "never cut")
        labels = stack.labels(run.run_id)
        assert (labels.count("two"), labels.count("undo one"), labels.count("three")) == (1, 1, 0)
        assert all(x.state.ended for x in run.steps)
        events = await history(client, run.run_id)
        assert [x.sequence for x in events] == list(range(1, run.last_sequence + 1))

        # A call whose own change is refused is told so, and changes nothing.
        with pytest.raises(errors.CrewlineError, match="not this row"):
            await client.retry(run.run_id, {"value": "poison(None)"}, step_id="two")
        assert (await client.get(run.run_id)).last_sequence == run.last_sequence
        refuse(stack, "crewline_documents", "NEW.body LIKE '%venom%'")
        with pytest.raises(errors.CrewlineError, match="not this row"):
            await client.start(Job("a/do", {"value": "venom"}))
        assert len([x async for x in client.runs()]) == 10

        # With every event refused, it cannot even be undone.
        stuck = await client.start(
            stack.job({"one": undoable("one"), "two": step(["wait", "later"], needs="one")})
        )
        await stack.reached(stuck.run_id, "later")
        refuse(stack, "crewline_events", f"NEW.run_id = '{stuck.run_id}'")
        stack.open("later")
        stuck = await client.wait(stuck.run_id)
        assert_failed(stuck, "not this row")
        assert stuck.gaps == [f"steps may not have been undone: {stuck.error.message}"]
        assert await client.call("a/do", {"value": 1}) == 1
    assert stack.info["pid"] == pid
    assert all("could not be stored" in message for message in take_logged_errors(stack))


DAMAGE = {
    "the record": "UPDATE crewline_runs SET body = 'garbage' WHERE id = '{}'",
    "the plan": "UPDATE crewline_documents SET body = '[]' WHERE run_id = '{}' AND name = 'plan'",
    "step 1": "UPDATE crewline_steps SET body = substr(body, 1, 20) WHERE run_id = '{}' AND position = 0",
}


@pytest.mark.wide
async def test_open_runs_that_cannot_be_read_are_ended_at_the_start_and_the_others_go_on(own_stack):
    stack = own_stack()
    async with stack.client() as client:
        job = Job("a/do", {"script": [["wait", "go"]], "value": "whole"})
        ids = {part: (await client.start(job)).run_id for part in (*DAMAGE, "nothing")}
        await asyncio.gather(*(stack.reached(run_id, "go") for run_id in ids.values()))
        paused = await client.run(stack.job({"one": step(approval="Go?")}))
        stack.kill()
    execute(
        stack, *(DAMAGE[part].format(ids[part]) for part in DAMAGE), DAMAGE["step 1"].format(paused.run_id)
    )
    stack.open("go")
    async with stack.client() as client:
        assert (await client.wait(ids["nothing"])).result == "whole"
        for part in DAMAGE:
            assert_failed(await client.wait(ids[part]), f"{part} of the run {ids[part]} cannot be read")
            assert (await history(client, ids[part]))[-1].data == {"state": "FAILED"}
            with pytest.raises(errors.CrewlineError, match="cannot be read"):
                await client.retry(ids[part])
        assert "step 1" in (await client.get(paused.run_id)).gaps[0]
        with pytest.raises(errors.CrewlineError, match="cannot be read"):
            await client.cancel(paused.run_id)
        assert sorted([x.state async for x in client.runs()]) == [State.COMPLETED] + [State.FAILED] * 4
    assert all("cannot be read" in message for message in take_logged_errors(stack))


async def test_a_child_that_cannot_be_read_fails_its_parent(own_stack):
    stack = own_stack()
    child = {"workflow": stack.child({"paid": {"wait_for": "payment"}}), "needs": "book"}
    async with stack.client() as client:
        run_id = (await client.start(stack.job({"book": undoable("book"), "child": child}))).run_id
        run = await run_when(client, run_id, lambda x: x.step("child").child_run_id)
        child_id = run.step("child").child_run_id
        waits = f"SELECT 1 FROM crewline_runs WHERE id = '{child_id}' AND wake_up IS NULL"
        await eventually(lambda: execute(stack, waits))
        stack.kill()
        execute(stack, f"UPDATE crewline_steps SET body = 'damaged' WHERE run_id = '{child_id}'")
        with pytest.raises(errors.CrewlineError):
            await client.signal(child_id, "payment")
        run = await ended(client, run_id)
    assert (run.state, run.error.details["run_id"]) == (State.FAILED, child_id)
    assert stack.labels(run_id) == ["book", "undo book"]
    assert any(child_id in message for message in take_logged_errors(stack))


async def test_a_run_that_cannot_be_read_passes_its_place_on(own_stack):
    stack = own_stack()
    job = stack.job({"paid": {"wait_for": "payment"}}, limit={"runs": 1})
    async with stack.client() as client:
        first = (await client.start(job)).run_id
        await run_when(client, first, lambda run: run.step("paid").wait)
        second = (await client.start(job)).run_id
        await client.signal(second, "payment")
        busy = "SELECT 1 FROM crewline_runs WHERE wake_up IS NOT NULL"
        await eventually(lambda: not execute(stack, busy))
        stack.kill()
        execute(stack, f"UPDATE crewline_steps SET body = 'damaged' WHERE run_id = '{first}'")
        with pytest.raises(errors.CrewlineError):
            await client.signal(first, "payment")
        assert (await ended(client, second)).state is State.COMPLETED
    assert any(first in message for message in take_logged_errors(stack))
