"""A commit can succeed and be reported lost. The transaction is then repeated, and no session write may mind."""

import asyncio
import math
import sqlite3

import psycopg
import pytest
import sqlalchemy as sa

from crewline.config.settings import Settings
from crewline.orchestrator.core.records import Run
from crewline.orchestrator.store import session_pruning, tables
from crewline.orchestrator.store.opening import open_database
from crewline.orchestrator.store.sessions import SessionStore
from crewline.protocol.errors import StaleWrite


@pytest.fixture
def opened(request, database, tmp_path):
    url = None if database == "sqlite" else request.getfixturevalue("postgres_url")
    with open_database(Settings(home=tmp_path, database_url=url)) as opened:
        yield opened


def lose_next_commit(database):
    """The next transaction commits, and then fails as a broken connection does."""
    transact = database._transact
    cause = psycopg.OperationalError("the connection is lost")
    if database.engine.dialect.name == "sqlite":
        cause = sqlite3.OperationalError("disk I/O error")
        cause.sqlite_errorcode, cause.sqlite_errorname = sqlite3.SQLITE_IOERR, "SQLITE_IOERR"

    def losing(work):
        result = transact(work)
        if vars(database).pop("_transact", None):
            raise sa.exc.OperationalError("COMMIT", None, cause)
        return result

    database._transact = losing


async def test_every_session_write_succeeds_once(opened):
    sessions = SessionStore(opened)

    async def lost(write):
        lose_next_commit(opened)
        return await write

    def prune(name, unused):
        return session_pruning.prune_sessions(opened, name, math.inf, labelled=True, unused=unused)

    first = (await lost(sessions.create("s", {"a": 1, "b": 1}))).session.version
    second = (await lost(sessions.update("s", first, {"a": 2}, ["b"]))).session.version
    await lost(sessions.label("s", "second"))
    await lost(sessions.restore("s", second, first))
    closed = (await lost(sessions.close("s"))).session
    assert [x.version for x in closed.history] == [first, second, first]
    assert (await lost(prune("s", unused=False))).versions == 2
    assert await lost(session_pruning.delete_session(opened, "s")) == 0
    await sessions.create("t", {})
    assert (await lost(prune("t", unused=True))).sessions == 1


async def test_one_request_sent_several_times_at_once_is_applied_once(opened):
    sessions = SessionStore(opened)
    first = (await sessions.create("s", {})).session.version
    replies = await asyncio.gather(*(sessions.update("s", first, {"a": 1}, [], "id") for _ in range(4)))
    assert [x.context for x in replies] == [{"a": 1}] * 4


async def test_a_run_that_writes_back_again_changes_nothing_and_hears_of_the_same_clash(opened):
    sessions = SessionStore(opened)
    first = (await sessions.create("s", {"a": 0, "b": 0})).session.version
    run = Run(
        id="r",
        workflow="w",
        request_id="r",
        request_digest="",
        started_at=0,
        session_id="s",
        session_version=first,
    )
    row = {"id": "r", "request_id": "r", "session_id": "s", "state": "RUNNING", "started_at": 0, "body": "{}"}
    await opened.run(lambda connection: connection.execute(sa.insert(tables.runs), row))
    await sessions.update("s", first, {"b": "theirs"}, [])

    for a in ("run's", 0):
        with pytest.raises(StaleWrite, match="'b' was changed") as caught:
            await sessions.write_back(run, {"a": "run's", "b": "run's"})
        now = await sessions.get("s")
        assert (caught.value.details, now.context) == ({"keys": ["b"]}, {"a": a, "b": "theirs"})
        await sessions.update("s", now.session.version, {"a": 0}, [])
