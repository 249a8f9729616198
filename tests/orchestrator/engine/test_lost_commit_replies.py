"""A change whose commit PostgreSQL applied, and could not acknowledge, counts once and as a success."""

import asyncio
from functools import partial
from urllib.parse import urlsplit

import psycopg
import pytest

from crewline.client import Job, State
from harness.links import Link
from harness.stacks import eventually

pytestmark = pytest.mark.wide

# A deferred trigger runs during COMMIT, so the test can hold a commit there with its own lock.
HOLD_COMMITS = """
CREATE FUNCTION hold() RETURNS trigger AS $$ BEGIN PERFORM pg_advisory_xact_lock(15); RETURN NULL; END $$
LANGUAGE plpgsql;
CREATE CONSTRAINT TRIGGER hold AFTER INSERT OR UPDATE ON crewline_sessions DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION hold()
"""
HELD = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"


async def losing_the_reply(database, link, change):
    def bodies():
        return database.execute("SELECT body FROM crewline_sessions").fetchall()

    before = bodies()
    database.execute("SELECT pg_advisory_lock(15)")
    changing = asyncio.create_task(change)
    await eventually(lambda: database.execute(HELD).fetchall())
    link.mute()
    database.execute("SELECT pg_advisory_unlock(15)")
    await eventually(lambda: bodies() != before)
    link.cut()
    return await changing


async def test_each_change_to_a_session_applies_once(new_stack, postgres_url):
    address = urlsplit(postgres_url).netloc.partition("@")[2]
    async with Link(address) as link:
        stack = new_stack(CREWLINE_DATABASE_URL=postgres_url.replace(address, link.address))
        async with stack.client() as client:
            sessions = client.sessions
            first = await sessions.create("work", {"n": 0, "old": 1})
            with psycopg.connect(postgres_url, autocommit=True) as database:
                database.execute(HOLD_COMMITS)
                lose = partial(losing_the_reply, database, link)
                second = await lose(
                    sessions.update("work", {"n": 1}, remove=["old"], expected_version=first.version)
                )
                assert second.context == {"n": 1}
                third = await lose(sessions.restore("work", first.version, expected_version=second.version))
                assert third.context == first.context
                run = await lose(
                    client.run(Job("a/do", {"script": [["set_context", "n", 2]]}, session="work"))
                )
                assert (run.state, run.gaps) == (State.COMPLETED, [])
                await lose(sessions.close("work"))
            last = await sessions.get("work")
            assert (last.closed, last.context, len(last.versions)) == (True, {"n": 2, "old": 1}, 4)
        stack.kill()
