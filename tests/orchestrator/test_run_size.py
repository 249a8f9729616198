"""A run that grows too large fails alone, early, and by the name of its limit."""

import asyncio
import sqlite3
from contextlib import asynccontextmanager, closing
from pathlib import Path

import pytest

from crewline.client import Job, State
from crewline.protocol.limits import MIB
from harness.stacks import PUPPET, PUPPETS, history, step, undoable

pytestmark = pytest.mark.wide

BULKY = f"""{PUPPETS}
[agents.bulky]
module = "{Path(PUPPET).with_name("bulky.py")}:agent"
may_call = ["bulky/*"]
"""
NEARLY_16_MIB = 16 * MIB - 1000


def bulky(*script, **keys):
    return step(*script, on="bulky", **keys)


@asynccontextmanager
async def healthy_runs(stack, client):
    """Small runs, one after another, for as long as the block lasts. The orchestrator must stay the same one."""
    assert await client.call("b/do", {"value": "first"}) == "first"
    pid, done = stack.info["pid"], asyncio.Event()

    async def keep_running():
        while not done.is_set():
            assert await client.call("b/do", {"value": "healthy"}) == "healthy"
            await asyncio.sleep(0.1)

    async with asyncio.TaskGroup() as group:
        group.create_task(keep_running())
        yield
        done.set()
    assert stack.info["pid"] == pid


def assert_too_large(run, limit="run size"):
    assert (run.state, run.error.code) == (State.FAILED, "LIMIT_EXCEEDED")
    assert run.error.details["limit"] == limit
    assert f"{limit} limit of" in run.error.message


async def test_61_items_of_16_mib_fail_early_are_undone_and_can_be_retried(own_stack):
    stack = own_stack(BULKY)
    undo = bulky(["note_value", "undo"], value="${{ steps.each.result.id }}")
    each = bulky(["note", "ran"], ["receipt", "${{ inputs.size }}"], for_each=list(range(61)), undo=undo)
    steps = {"first": undoable("first"), "each": each | {"needs": "first"}}
    job = stack.job(steps, {"size": NEARLY_16_MIB}, inputs={"size": {"type": "integer"}}, concurrency=4)
    async with stack.client() as client, healthy_runs(stack, client):
        run = await client.run(job)
        assert_too_large(run)
        assert "256 MiB" in run.error.message and "files" in run.error.suggested_fix
        effects = stack.effects(run.run_id)
        ran = [x["step"] for x in effects if x["label"] == "ran"]
        assert 16 < len(ran) <= 16 + 4
        # Even an item whose result was not kept is undone with what its undo reads of that result.
        assert sorted(x["value"] for x in effects if x["label"] == "undo") == sorted(ran)
        assert (effects[-1]["label"], run.gaps) == ("undo first", [])

        await client.retry(run.run_id, {"size": 3})
        run = await client.wait(run.run_id)
        assert run.step("each").result == [{"id": f"each[{x}]", "text": "xxx"} for x in range(61)]


async def test_a_run_that_was_stored_with_no_limit_and_is_too_large_to_gather_is_ended(new_stack):
    stack = new_stack()
    steps = {
        "first": undoable("first"),
        "each": step(["wait", "never"], for_each=list(range(61)), needs="first"),
    }
    async with stack.client() as client:
        run_id = (await client.start(stack.job(steps))).run_id
        await stack.reached(run_id, "never")
        stack.kill()
    with closing(sqlite3.connect(stack.home / "crewline.db")) as database, database:
        database.execute("UPDATE crewline_runs SET body = json_remove(body, '$.size_limit', '$.event_bytes')")
        result = f"json_object('size', {NEARLY_16_MIB + 2}, 'inline', ?)"
        ended = "json_remove(body, '$.wait', '$.unfinished')"
        complete = f"json_set({ended}, '$.phase', 'completed', '$.result', {result})"
        database.execute(
            f"UPDATE crewline_steps SET body = {complete} WHERE position > 1", ["x" * NEARLY_16_MIB]
        )
    async with stack.client() as client, healthy_runs(stack, client):
        await history(client, run_id, "run_state")
        assert_too_large([x async for x in client.runs()][-1])
    assert stack.labels(run_id)[-1] == "undo first"
    stack.kill()
    (stack.home / "crewline.db").unlink()


async def test_100_mb_of_results_are_kept_whole_and_can_be_read_by_a_later_step(new_stack):
    stack = new_stack(BULKY)
    steps = {
        "each": bulky(["receipt", 10**7], for_each=list(range(10))),
        "last": step(value="${{ steps.each.result[*].{id: id, size: length(text)} }}", needs="each"),
    }
    async with stack.client() as client:
        run = await client.run(stack.job(steps))
    assert (run.state, run.gaps) == (State.COMPLETED, [])
    assert run.step("last").result == [{"id": f"each[{x}]", "size": 10**7} for x in range(10)]
    assert [len(x["text"]) for x in run.step("each").result] == [10**7] * 10
    item = run.step("each[9]")
    assert (item.parent_id, item.state, item.attempts, item.result["id"]) == (
        "each",
        State.COMPLETED,
        1,
        "each[9]",
    )


MANY = {"for_each": list(range(9000)), "optional": True, "retry": {"on": "LIMIT_EXCEEDED", "attempts": 99}}
BIG = "${{ steps.source.result }}"
GROWTH = {
    "nested results": bulky(["catch", [["calls", 100, [["produce", NEARLY_16_MIB]]]]]),
    "nested parameters": bulky(["calls", 100, [["produce", 1]], 15 * MIB]),
    "parameters": bulky(["produce", 1], value=BIG, **MANY),
    "checkpoints": bulky(["big_checkpoint", 15 * MIB], ["fail"], **MANY),
    "context updates": bulky(["big_context", 15 * MIB], **MANY),
    "errors": bulky(["big_error", 15 * MIB], **MANY),
}


@pytest.mark.parametrize("name", GROWTH)
async def test_no_kind_of_value_can_grow_past_the_limit_whatever_tolerates_failures(name, new_stack):
    stack = new_stack(BULKY)
    steps = {"source": undoable("source", ["produce", 15 * MIB]), "grow": GROWTH[name] | {"needs": "source"}}
    async with stack.client() as client, healthy_runs(stack, client):
        run_id = (await client.start(stack.job(steps, concurrency=2))).run_id
        await history(client, run_id, "run_state")
        assert_too_large(next(x for x in [x async for x in client.runs()] if x.run_id == run_id))
    assert stack.labels(run_id) == ["source", "undo source"]
    assert (stack.home / "crewline.db").stat().st_size < 300 * MIB


async def test_a_list_of_runs_with_large_errors_comes_in_short_pages(own_stack):
    stack = own_stack(BULKY)
    async with stack.client() as client:
        job = Job("bulky/do", {"script": [["big_error", 3 * MIB]]})
        ids = [(await client.run(job)).run_id for _ in range(5)]
        listed = [(x.run_id, len(x.error.details["text"])) async for x in client.runs()]
    assert listed == [(run_id, 3 * MIB) for run_id in reversed(ids)]


async def test_large_events_are_replayed_whole_and_in_order(own_stack):
    stack = own_stack(BULKY)
    script = [["partials", 2, 3 * MIB], ["partials", 1, 5], ["partials", 1, MIB]]
    async with stack.client() as client:
        run = await client.run(Job("bulky/do", {"script": script}))
        events = await history(client, run.run_id, "skill_progress")
    assert [len(x.data["partial_result"]) for x in events] == [3 * MIB, 3 * MIB, 5, MIB]
