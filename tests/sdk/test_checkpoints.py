import json
import sqlite3
from contextlib import closing

import pytest

from crewline.client import Job, State
from harness.stacks import ROOT, step

JOURNAL = {"model": "openai:scripted", "responses": {"draft#1": ["{}"]}}


def saved(effect):
    return effect["checkpoint"], effect["named_checkpoints"]


@pytest.mark.parametrize("order", [1, -1])
async def test_each_name_keeps_its_own_state_across_an_approval(order, stack, client):
    saves = [["remember_as", "x", 1], ["checkpoint", "own"], ["remember_as", "y", None]][::order]
    run = await client.run(Job("a/do", {"script": [["note", "start"], *saves, ["approve", "Go?"]]}))
    await client.approve(run.run_id, "do")
    assert (await client.wait(run.run_id)).state is State.COMPLETED
    assert [saved(x) for x in stack.effects(run.run_id)] == [(None, {}), ("own", {"x": 1, "y": None})]


async def test_a_retry_gets_the_last_state_of_each_name(stack, client):
    first = [["remember_as", "x", 1], ["remember", "own"], ["remember_as", "x", 2], ["fail", "BUSY", True]]
    run = await client.run(
        stack.job({"top": step(["before_attempt", 2, first], ["note", "again"], retry={"delay": 0})})
    )
    assert [saved(x) for x in stack.effects(run.run_id)] == [("own", {"x": 2})]


@pytest.mark.wide
async def test_a_restart_keeps_names_apart_even_when_a_state_looks_like_the_models(new_stack):
    stack = new_stack()
    async with stack.client() as client:
        script = [["note", "start"], ["remember", JOURNAL], ["remember_as", "x", 1], ["approve", "Go?"]]
        both = await client.run(Job("a/do", {"script": script}))
        unnamed = await client.run(Job("a/do", {"script": script[:2] + script[3:]}))
    stack.kill()
    async with stack.client() as client:
        for run, named in ((both, {"x": 1}), (unnamed, {})):
            await client.approve(run.run_id, "do")
            assert (await client.wait(run.run_id)).state is State.COMPLETED
            assert saved(stack.effects(run.run_id)[-1]) == (JOURNAL, named)


@pytest.mark.wide
async def test_model_responses_stored_before_checkpoints_had_names_get_their_name(new_stack):
    stack = new_stack()
    dump = (ROOT / "tests/orchestrator/store/stored/v0001.sqlite.sql").read_text()
    with closing(sqlite3.connect(stack.home / "crewline.db")) as connection:
        connection.executescript(dump.replace('"checkpoint":"half"', f'"checkpoint":{json.dumps(JOURNAL)}'))
        run_id = dict(connection.execute("SELECT request_id, id FROM crewline_runs"))["cut"]
    stack.open("gate")
    async with stack.client() as client:
        assert (await client.wait(run_id)).state is State.COMPLETED
    assert [saved(x) for x in stack.effects(run_id)] == [(None, {"crewline.model": JOURNAL})]


@pytest.mark.parametrize("save", ["checkpoint", "remember"])
async def test_gaps_and_context_from_before_a_checkpoint_count_though_that_work_is_skipped(
    save, stack, client
):
    called = ["call", "b/do", [["gap", "in a call"], ["set_context", "called", 1]]]
    once = [["gap", "its own"], ["set_context", "own", 1], ["set_context", "twice", 1], called, [save, 1]]
    script = [["unless_saved", once], ["approve", "Go?"], ["set_context", "twice", 2]]
    session = await client.sessions.create()
    run = await client.run(Job("a/do", {"script": script}, session=session.session_id))
    await client.approve(run.run_id, "do")
    assert sorted((await client.wait(run.run_id)).gaps) == ["in a call", "its own"]
    assert (await client.sessions.get(session.session_id)).context == {"own": 1, "twice": 2, "called": 1}
