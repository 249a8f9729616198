"""`stored/` has dumps of what each released format wrote on each database, cut short by `kill -9`."""

import json
import lzma
import re
import sqlite3
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import grpc
import psycopg
import pytest

from crewline.client import State
from crewline.transport.channels import call_metadata
from crewline.v1.orchestrator_pb2 import GetRunRequest
from crewline.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from harness import midway
from harness.databases import execute
from harness.series import Series
from harness.stacks import history

STORED = Path(__file__).with_name("stored")
FORMATS = sorted({file.name.partition(".")[0] for file in STORED.glob("*.sql")})

CLEAN = {"project": "Лавка", "history": ["one"]}

# What is left to do in each run of `harness.midway`. Work that had finished is not in it.
LEFT = {
    "approval": ["two", "last"],
    "skill approval": ["two", "third call", "last"],
    "second approval": ["two", "sent", "last"],
    "pause": ["last"],
    "budget": ["two", "last"],
    "failed": ["two"],
    "failed and undone": ["one", "two", "last"],
    "retried": ["two", "last"],
    "back-off": ["two", "last"],
    "undo": ["undo two", "undo one"],
    "cancel": ["undo two", "undo one"],
    "attempt": ["two", "last"],
    "call": ["two", "second call", "last"],
    "for_each": ["item gate", "last"],
    "fallback": ["fallback", "last"],
    "recover": ["recover", "two", "last"],
}


def sample(name, database):
    return (STORED / f"{name}.{database}.sql").read_text("utf-8")


def restore(stack, dump):
    """Load a dump into the stack's database, and give the ids of its runs by their request ids."""
    query = "SELECT request_id, id FROM public.crewline_runs"
    if url := stack.environment.get("CREWLINE_DATABASE_URL"):
        with psycopg.connect(url) as connection:
            connection.execute(dump.encode())
            return dict(connection.execute(query))
    with closing(sqlite3.connect(stack.home / "crewline.db")) as connection:
        connection.executescript(dump)
        return dict(connection.execute(query.replace("public.", "")))


async def check_sessions(client):
    shop = await client.sessions.get("shop")
    assert [(x.cause, x.labels) for x in shop.versions[:9]] == [
        ("create", ["start"]),
        ("update", ["clean"]),
        *[("update", [])] * 6,
        ("restore clean", ["clean"]),
    ]
    assert [(x.path, x.before, x.after) for x in await client.sessions.compare("shop", "start", "clean")] == [
        (["history"], None, ["one"]),
        (["password"], "hunter2", None),
    ]
    for turn, item in enumerate(shop.versions[2:8]):
        [change] = await client.sessions.compare("shop", "clean", item.version)
        assert change.after == ["one", turn]
    old = await client.sessions.get("old")
    assert (old.closed, old.context) == (True, {"n": 1})
    return shop.context


@pytest.mark.parametrize("name", FORMATS)
async def test_what_a_released_version_stored_opens_whole_and_goes_on(name, database, own_stack, tmp_path):
    stack = own_stack()
    ids = restore(stack, sample(name, database))
    stack.open("gate")
    async with stack.client() as client:
        done = await client.get(ids["done"])
        assert (done.state, done.result) == (State.COMPLETED, 9007199254740993)
        await client.download(done.snapshot_id, tmp_path / "files")
        assert (tmp_path / "files/a.txt").read_text() == "kept"
        assert await check_sessions(client) == CLEAN

        assert Series(stack.info["metrics_url"]).total("approvals_waiting") == 2
        async with grpc.aio.insecure_channel(stack.info["address"]) as channel:
            request = GetRunRequest(run_id=ids["asking"], parent_id="", states=[State.PAUSED.wire])
            reply = await OrchestratorServiceStub(channel).GetRun(
                request, metadata=call_metadata(stack.token)
            )
            assert [x.id for x in reply.run.steps] == ["two"]
        await client.approve(ids["asking"], "two")
        assert (await client.wait(ids["asking"])).step("two").result == {"b.txt": "saved"}

        # It keeps its checkpoint and that checkpoint's file, and does not make its finished call again.
        await client.approve(ids["inside"], "one")
        inside = await client.wait(ids["inside"])
        assert (inside.state, inside.step("one").result, inside.gaps) == (State.COMPLETED, "xxx", [])
        assert [(x["label"], x["saw"], x["checkpoint"]) for x in stack.effects(inside.run_id)] == [
            ("draft.txt", "first", {"draft": 1})
        ]

        assert (await client.get(ids["paused"])).state is State.PAUSED
        await client.resume(ids["paused"])
        assert (await client.get(ids["failed"])).error.code == "BROKEN"
        await client.retry(ids["failed"])
        for run_id in ids.values():
            run = await client.wait(run_id)
            assert run.state is State.COMPLETED
            events = await history(client, run_id)
            assert [event.sequence for event in events] == list(range(1, run.last_sequence + 1))
        assert (stack.labels(ids["paused"]), stack.labels(ids["failed"])) == (["two"], ["one"])
        assert [(x["step"], x["checkpoint"]) for x in stack.effects(ids["cut"])] == [("two", "half")]

        # This deletes nothing, and turns the remaining whole versions into deltas.
        assert (await client.sessions.prune(timedelta(days=365_000))).versions == 0
        assert await check_sessions(client) == CLEAN | {"code": "sent"}


@pytest.mark.parametrize("name", FORMATS)
async def test_unfinished_runs_do_only_what_was_left_under_the_same_keys(name, database, own_stack):
    stack, due = own_stack(), time.time() + 4
    dump = lzma.decompress((STORED / f"midway/{name}.{database}.sql.xz").read_bytes()).decode()
    dump, back_offs = re.subn(r'(?<="retry_at":)[0-9.]+', str(due), dump)
    assert back_offs == 1
    ids = restore(stack, dump)
    async with stack.client() as client:
        paused = {x: await client.get(ids[x]) for x in ("approval", "skill approval", "second approval")}
        assert [x.step("two").approval for x in paused.values()] == ["Go?", "Send it?", "Second?"]
        budget = await client.get(ids["budget"])
        assert (budget.state, budget.tokens_used, budget.token_budget_needed) == (State.PAUSED, 70, 140)
        waits = [x async for x in client.waits()]
        assert {(x.run.run_id, x.step_id, x.wait.kind) for x in waits} == {
            *((run.run_id, "two", "approval") for run in paused.values()),
            (budget.run_id, "", "budget"),
        }
        assert all(x.run.start_time < x.since for x in waits)
        assert {x.run_id async for x in client.runs(workflow=budget.workflow)} == set(ids.values())

        runs = await midway.finish(stack, client, ids)
        assert execute(stack, "SELECT * FROM crewline_open_waits") == []
        for run in runs.values():
            events = await history(client, run.run_id)
            assert [event.sequence for event in events] == list(range(1, run.last_sequence + 1))

    effects = midway.effects_by_name(stack, ids)
    assert {x: [effect["label"] for effect in done] for x, done in effects.items()} == LEFT
    # The release that wrote the sample used these keys and checkpoints when it finished the same runs.
    assert effects == json.loads((STORED / f"midway/{name}.{database}.json").read_text())
    assert {x: run.state for x, run in runs.items() if run.state is not State.COMPLETED} == {
        "undo": State.FAILED,
        "cancel": State.CANCELLED,
    }
    assert [gap for run in runs.values() for gap in run.gaps] == []
    assert (runs["undo"].error.code, runs["budget"].tokens_used) == ("BROKEN", 140)
    assert runs["retried"].step("two").result == "corrected"
    assert runs["fallback"].step("two").result == "fell back"
    assert runs["for_each"].step("last").result == {"open": "x", "gate": "x"}
    retry = stack.effects(ids["back-off"])[0]
    assert retry["attempt"] == 2 and retry["time"] >= due - 0.1


@pytest.mark.wide
async def test_versions_stay_whole_for_as_long_as_a_replica_of_format_2_runs(new_stack, postgres_url):
    def whole():
        return {json.loads(body)["n"] for (body,) in database.execute("SELECT body FROM crewline_contexts")}

    async with new_stack(CREWLINE_DATABASE_URL=postgres_url).client() as client:
        session = await client.sessions.create("work", {"n": 0})
        with psycopg.connect(postgres_url, autocommit=True) as database:
            database.execute(
                "INSERT INTO crewline_replicas (id, beat, lease_seconds) VALUES ('old', 0, 3600)"
            )
            for n in range(1, 20):
                session = await client.sessions.update("work", {"n": n}, expected_version=session.version)
            assert whole() == set(range(20))

            database.execute("DELETE FROM crewline_replicas WHERE id = 'old'")
            await client.sessions.prune(timedelta(days=1))
            assert whole() == {19}
        for n, item in enumerate(session.versions[:-1]):
            assert (await client.sessions.compare("work", item.version))[0].before == n
