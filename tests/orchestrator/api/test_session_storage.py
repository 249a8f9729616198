"""A session costs what changed in it, and what is deleted or pruned from it is gone."""

import asyncio
import json
import random
import sqlite3
from contextlib import closing
from datetime import timedelta

import psycopg
import pytest

from crewline.client import Job, State, errors
from harness.stacks import step, unique

NOW = timedelta(0)


def text(chance, size=1000):
    """Text that does not compress below half."""
    return chance.randbytes(size // 2).hex()


def files_of(stack):
    return b"".join(file.read_bytes() for file in stack.home.glob("crewline.db*"))


def stored_bytes(stack):
    """The size of all that Crewline's own tables hold."""
    if url := stack.environment.get("CREWLINE_DATABASE_URL"):
        with psycopg.connect(url, autocommit=True) as database:
            database.execute("VACUUM FULL")
            sizes = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE schemaname = 'public'"
            return database.execute(sizes).fetchone()[0]
    with closing(sqlite3.connect(stack.home / "crewline.db")) as database:
        return database.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).fetchone()[0]


async def context_at(client, name, version, current):
    """An earlier context, worked out from its differences to the current one."""
    context = json.loads(json.dumps(current))
    for change in await client.sessions.compare(name, version):
        *parents, key = change.path
        place = context
        for parent in parents:
            place = place[parent]
        if change.kind == "added":
            del place[key]
        else:
            place[key] = change.before
    return context


@pytest.mark.wide
async def test_storage_is_in_line_with_what_changed(own_stack):
    stack, chance = own_stack(), random.Random(1)
    context = {
        "history": [],
        "log": "",
        "window": [text(chance) for _ in range(100)],
        "deep": {"er": {str(n): text(chance) for n in range(100)}},
    }
    async with stack.client() as client:
        session = await client.sessions.create("chat", context)
        before, seen = stored_bytes(stack), {}
        for turn in range(100):
            context["history"].append({"role": "user", "text": text(chance)})
            context["log"] = text(chance) + context["log"]
            context["window"] = [*context["window"][1:], text(chance)]
            context["deep"]["er"][str(chance.randrange(100))] = text(chance)
            session = await client.sessions.update("chat", context, expected_version=session.version)
            if turn % 15 == 0:
                seen[session.version] = session.context
        # 400 KB changed. Whole copies would take 30 MB.
        assert stored_bytes(stack) - before < 600_000
        for version, then in seen.items():
            assert await context_at(client, "chat", version, context) == then


@pytest.mark.wide
async def test_a_history_that_grows_through_runs_is_not_kept_once_for_each(own_stack, tmp_path):
    (agent := tmp_path / "chat.py").write_text("""
import os
from pydantic import BaseModel
from crewline.sdk import Agent, SkillContext

agent = Agent("chat", "Talks.")

class Nothing(BaseModel): ...

@agent.skill(context=["history"])
async def turn(params: Nothing, ctx: SkillContext) -> None:
    '''Add a turn.'''
    ctx.update_context("history", [*ctx.context["history"], os.urandom(500).hex()])
""")
    stack, chance = own_stack(f'[agents.chat]\nmodule = "{agent}:agent"\n'), random.Random(2)
    async with stack.client() as client:
        await client.sessions.create("chat", {"history": [text(chance) for _ in range(500)]})
        before = stored_bytes(stack)
        for _ in range(20):
            assert (await client.run(Job("chat/turn", session="chat"))).gaps == []
        assert len((await client.sessions.get("chat")).context["history"]) == 520
        # One copy is 500 KB.
        assert stored_bytes(stack) - before < 400_000


@pytest.mark.wide
async def test_every_version_that_is_listed_reads_back_after_any_changes(client):
    chance, name = random.Random(0), unique("s")
    session = await client.sessions.create(name)
    known = {session.version: {}}
    for number in range(150):
        kind = chance.choices(["update", "reorder", "restore", "label", "prune"], [60, 5, 10, 5, 2])[0]
        if kind == "update":
            values = {
                chance.choice("abcdé"): chance.choice([1, 1.0, True, None, "é" * number, {"n": [number]}])
            }
            session = await client.sessions.update(name, values, expected_version=session.version)
        elif kind == "reorder":
            values = dict(reversed(known[chance.choice(session.versions).version].items()))
            gone = list(session.context.keys() - values.keys())
            session = await client.sessions.update(
                name, values, remove=gone, expected_version=session.version
            )
        elif kind == "restore":
            version = chance.choice(session.versions).version
            session = await client.sessions.restore(name, version, expected_version=session.version)
            assert session.version == version
        elif kind == "label":
            session = await client.sessions.snapshot(name, f"label{number}")
        else:
            labels = {label for item in session.versions for label in item.labels}
            await client.sessions.prune(
                session.versions[-1].time - chance.choice(session.versions).time, session=name
            )
            session = await client.sessions.get(name)
            assert {label for item in session.versions for label in item.labels} == labels
        assert known.setdefault(session.version, session.context) == session.context
    for version in {item.version for item in session.versions}:
        then = await context_at(client, name, version, session.context)
        assert json.dumps(then, sort_keys=True) == json.dumps(known[version], sort_keys=True)


@pytest.mark.wide
async def test_pruning_spares_what_is_recent_labelled_or_in_use(stack, client):
    name, gate = unique("s"), unique("gate")
    first = session = await client.sessions.create(name, {"n": 0})
    for n in range(1, 5):
        session = await client.sessions.update(name, {"n": n}, expected_version=session.version)
        if n == 1:
            await client.sessions.snapshot(name, "one")
        if n == 2:
            script = [["wait", gate], ["set_context", "code", 1]]
            run = await client.start(Job("a/do", {"script": script}, session=name))

    assert (await client.sessions.prune(timedelta(days=1), session=name, unused=True)).versions == 0
    pruned = stack.json("sessions", "prune", name, "--older-than", "0s", "--unused")
    assert pruned == {"sessions": 0, "versions": 2, "spared": 2}
    assert (await client.sessions.compare(name, "one"))[0].before == 1
    with pytest.raises(errors.NotFound):
        await client.sessions.compare(name, first.version)

    stack.open(gate)
    assert (await client.wait(run.run_id)).gaps == []
    await client.sessions.prune(NOW, session=name, labelled=True)
    session = await client.sessions.get(name)
    assert (session.context, session.create_time) == ({"n": 4, "code": 1}, first.create_time)
    assert [(x.cause, x.labels) for x in session.versions] == [(f"run {run.run_id}", [])]

    for refused in (client.sessions.prune(NOW, session=""), client.prune(NOW, session="")):
        with pytest.raises(errors.ParameterError):
            await refused
    assert (await client.sessions.prune(NOW, session=name, unused=True)).sessions == 1
    assert name not in [session.session_id async for session in client.sessions.list()]


async def test_a_retry_whose_version_was_pruned_completes_and_says_what_it_did_not_save(stack, client):
    session, gate = await client.sessions.create(context={"code": 0}), unique("gate")
    name, script = session.session_id, [["unless_open", gate, [["fail"]]], ["set_context", "code", 1]]
    run = await client.run(Job("a/do", {"script": script}, session=name))
    await client.sessions.update(name, {"code": 2}, expected_version=session.version)
    await client.sessions.prune(NOW, session=name)
    stack.open(gate)
    await client.retry(run.run_id)
    run = await client.wait(run.run_id)
    assert run.state is State.COMPLETED and "has been pruned" in run.gaps[0]
    assert (await client.sessions.get(name)).context == {"code": 2}


@pytest.mark.parametrize("made_again", [False, True])
async def test_an_open_run_outlives_its_session_and_brings_nothing_of_it_back(stack, client, made_again):
    name, context = unique("s"), {"project": "crm"}
    await client.sessions.create(name, context)
    steps = {
        "read": {"skill": "a/recall", "approval": "Go?"},
        "set": step(["set_context", "code", 1], needs="read"),
    }
    run = await client.run(stack.job(steps, job={"session": name}))
    assert (await client.sessions.delete(name)).runs == 1
    with pytest.raises(errors.NotFound):
        await client.sessions.delete(name)
    if made_again:
        await client.sessions.create(name, context)
    await client.approve(run.run_id, "read")
    run = await client.wait(run.run_id)
    assert (run.state, run.step("read").result) == (State.COMPLETED, context)
    assert "context was not saved" in run.gaps[0]
    assert [x async for x in client.runs(session=name)] == []
    listed = [
        (await client.sessions.get(name)).context
        async for x in client.sessions.list()
        if x.session_id == name
    ]
    assert listed == [context] * made_again


async def test_reads_beside_updates_and_pruning_always_find_a_whole_session(client):
    session = await client.sessions.create(context={"n": 0})
    name = session.session_id

    async def change(session):
        for n in range(1, 40):
            session = await client.sessions.update(name, {"n": n}, expected_version=session.version)
            if n % 10 == 0:
                await client.sessions.prune(NOW, session=name)

    async def read():
        seen = []
        while not changing.done():
            seen.append((await client.sessions.get(name)).context["n"])
        assert seen == sorted(seen)

    changing = asyncio.create_task(change(session))
    await asyncio.gather(changing, read(), read())


@pytest.mark.wide
async def test_a_removed_password_leaves_sqlites_files(new_stack):
    stack, chance = new_stack(), random.Random(3)
    passwords = {f"user{n}": f"hunter{n:04}" for n in range(200)}
    async with stack.client() as client:
        # Rows of many sizes move between pages, and leave copies behind.
        for name, password in passwords.items():
            await client.sessions.create(
                name, {"password": password, "notes": text(chance, chance.randrange(900))}
            )
        completed = await client.run(Job("a/do", {"script": [["set_context", "also", 1]]}, session="user0"))
        failed = await client.run(Job("a/do", {"script": [["fail"]]}, session="user1"))
        stored = files_of(stack)
        assert all(password.encode() in stored for password in passwords.values())

        assert "runs prune --session user0" in stack.cli("sessions", "delete", "user0").stderr
        assert b"hunter0000" not in files_of(stack)

        for name in chance.sample(list(passwords)[1:], 199):
            version = (await client.sessions.get(name)).version
            await client.sessions.update(name, {}, remove=["password"], expected_version=version)
        assert (await client.sessions.prune(NOW)).versions == 199
        # A failed run keeps its copy, for a retry.
        stored = files_of(stack)
        assert [name for name, password in passwords.items() if password.encode() in stored] == ["user1"]
        assert stack.json("runs", "prune", "--session", "user1", "--older-than", "0s")["runs"] == 1
        assert b"hunter" not in files_of(stack)
        assert [run.run_id async for run in client.runs()] == [completed.run_id] != [failed.run_id]
        assert (await client.prune(NOW, session="user0")).runs == 1


@pytest.mark.wide
async def test_an_erasure_that_another_reader_holds_up_is_reported_and_can_be_finished(new_stack):
    stack = new_stack()
    stack.cli("sessions", "create", "work", "--context", "password=hunter2")
    with closing(sqlite3.connect(stack.home / "crewline.db")) as backup:
        backup.execute("BEGIN")
        backup.execute("SELECT * FROM crewline_sessions")
        assert "another program is reading it" in stack.cli("sessions", "delete", "work").stderr
    assert b"hunter2" in files_of(stack)
    assert stack.cli("sessions", "prune", "--older-than", "30d").stderr == ""
    assert b"hunter2" not in files_of(stack)
