import asyncio

import psycopg
import pytest

from crewline.client import Job, errors
from harness.stacks import PUPPETS, history, step, unique


async def test_versions_are_content_hashes_that_can_be_labelled_compared_and_restored(client):
    sessions, name = client.sessions, unique("s")
    first = await sessions.create(name, {"project": {"name": "crm", "size": 1}, "user": "ada"})
    await sessions.snapshot(name, "start")
    values = {"project": {"name": "crm", "size": 1.0}, "code": None}
    second = await sessions.update(name, values, remove=["user"], expected_version=first.version)
    assert [(x.path, x.kind) for x in await sessions.compare(name, "start")] == [
        (["code"], "added"),
        (["project", "size"], "changed"),
        (["user"], "removed"),
    ]
    third = await sessions.restore(name, "start", expected_version=second.version[:8])
    assert (third.version, third.context) == (first.version, first.context)
    assert [(x.cause, x.labels) for x in third.versions] == [
        ("create", ["start"]),
        ("update", []),
        ("restore start", ["start"]),
    ]
    assert (await sessions.create(context=dict(reversed(first.context.items())))).version == first.version
    assert name in [session.session_id async for session in sessions.list()]


async def test_of_writes_based_on_one_version_only_one_wins(client):
    session = await client.sessions.create()
    writes = [
        client.sessions.update(session.session_id, {"n": n}, expected_version=session.version)
        for n in range(6)
    ]
    outcomes = await asyncio.gather(*writes, return_exceptions=True)
    assert sorted(type(x).__name__ for x in outcomes) == ["Session"] + ["StaleWrite"] * 5


async def test_a_closed_session_stays_readable_and_takes_nothing_more(client):
    session = await client.sessions.create(context={"a": 1})
    name = session.session_id
    with pytest.raises(errors.RequestConflict):
        await client.sessions.create(name, {"a": 2})
    await client.sessions.close(name)
    for refused in (
        client.start(Job("a/do", session=name)),
        client.sessions.update(name, {}, expected_version=session.version),
    ):
        with pytest.raises(errors.IllegalTransition, match="is closed"):
            await refused
    assert (await client.sessions.get(name)).context == {"a": 1}


async def test_a_skill_gets_only_the_keys_that_it_declares_and_a_runs_updates_reach_the_session(
    stack, client
):
    name = (await client.sessions.create(context={"project": "old", "user": "private"})).session_id
    steps = {
        "before": {"skill": "a/recall"},
        "set": step(["call", "b/do", [["set_context", "project", "new"]]], needs="before"),
        "after": {"skill": "a/recall", "needs": "set"},
    }
    run = await client.run(stack.job(steps, job={"session": name}))
    assert (run.step("before").result, run.step("after").result) == ({"project": "old"}, {"project": "new"})
    assert [x.data["keys"] for x in await history(client, run.run_id, "context_updated")] == [["project"]]
    assert (await client.sessions.get(name)).context == {"project": "new", "user": "private"}


async def test_a_failed_run_changes_no_session_and_a_retry_can_supply_missing_context(stack, client):
    name = (await client.sessions.create()).session_id
    steps = {"set": step(["set_context", "code", 1]), "read": {"skill": "a/recall", "needs": "set"}}
    run = await client.run(stack.job(steps, job={"session": name}))
    assert type(run.error) is errors.ContextNotFound
    assert [x.data["keys"] for x in await history(client, run.run_id, "context_invalidated")] == [["code"]]
    assert (await client.sessions.get(name)).context == {}
    await client.retry(run.run_id, context={"project": "p"})
    assert (await client.wait(run.run_id)).step("read").result == {"project": "p"}
    assert (await client.sessions.get(name)).context == {"code": 1}


async def test_a_run_does_not_overwrite_a_key_that_changed_under_it(stack, client):
    session, gate = await client.sessions.create(context={"code": 0}), unique("gate")
    run = await client.start(
        Job("a/do", {"script": [["wait", gate], ["set_context", "code", 1]]}, session=session.session_id)
    )
    await client.sessions.update(session.session_id, {"code": 2}, expected_version=session.version)
    stack.open(gate)
    assert "'code' was changed in the session" in (await client.wait(run.run_id)).gaps[0]
    assert (await client.sessions.get(session.session_id)).context == {"code": 2}


@pytest.mark.wide
async def test_a_session_that_cannot_be_read_in_time_is_a_context_timeout(new_stack, postgres_url):
    async with new_stack(PUPPETS, CREWLINE_DATABASE_URL=postgres_url).client() as client:
        await client.sessions.create("locked")
        with psycopg.connect(postgres_url) as blocker:
            blocker.execute("LOCK TABLE crewline_sessions")
            with pytest.raises(errors.ContextTimeout):
                await client.start(Job("a/do", session="locked"))
