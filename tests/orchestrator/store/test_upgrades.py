"""`stored/` has dumps of what each released format wrote on each database, cut short by `kill -9`."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import psycopg
import pytest

from crewline.client import State
from harness.series import Series
from harness.stacks import history

STORED = Path(__file__).with_name("stored")
FORMATS = sorted({file.name.partition(".")[0] for file in STORED.glob("*.sql")})

CLEAN = {"project": "Лавка", "history": ["one"]}


def restore(stack, name):
    """Load a sample into the stack's database, and give the ids of its runs by their request ids."""
    query = "SELECT request_id, id FROM public.crewline_runs"
    if url := stack.environment.get("CREWLINE_DATABASE_URL"):
        with psycopg.connect(url) as connection:
            connection.execute((STORED / f"{name}.postgresql.sql").read_bytes())
            return dict(connection.execute(query))
    with closing(sqlite3.connect(stack.home / "crewline.db")) as connection:
        connection.executescript((STORED / f"{name}.sqlite.sql").read_text("utf-8"))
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
async def test_what_a_released_version_stored_opens_whole_and_goes_on(name, own_stack, tmp_path):
    stack = own_stack()
    ids = restore(stack, name)
    stack.open("gate")
    async with stack.client() as client:
        done = await client.get(ids["done"])
        assert (done.state, done.result) == (State.COMPLETED, 9007199254740993)
        await client.download(done.snapshot_id, tmp_path / "files")
        assert (tmp_path / "files/a.txt").read_text() == "kept"
        assert await check_sessions(client) == CLEAN

        assert Series(stack.info["metrics_url"]).total("approvals_waiting") == 2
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
