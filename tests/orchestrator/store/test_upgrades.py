"""`stored/` has a dump of the SQLite database that each released schema wrote, cut short by `kill -9`."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command, config

from crewline.client import State
from crewline.orchestrator.store.schema import MIGRATIONS
from harness.series import Series
from harness.stacks import history


def copy_to_postgres(file, url, revision):
    source = sa.create_engine(f"sqlite:///{file}", poolclass=sa.NullPool)
    target = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
    with source.connect() as old, target.begin() as new:
        options = config.Config(attributes={"connection": new})
        options.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(options, revision)
        tables = sa.MetaData()
        tables.reflect(new, only=lambda name, _: name != "crewline_version")
        for table in tables.sorted_tables:
            if rows := old.execute(table.select()).mappings().all():
                new.execute(table.insert(), rows)


@pytest.mark.parametrize(
    "dump", sorted(Path(__file__).with_name("stored").glob("*.sql")), ids=lambda x: x.stem
)
async def test_what_a_released_version_stored_opens_whole_and_goes_on(dump, own_stack, tmp_path):
    stack = own_stack()
    with closing(sqlite3.connect(file := stack.home / "crewline.db")) as connection:
        connection.executescript(dump.read_text())
        ids = dict(connection.execute("SELECT request_id, id FROM crewline_runs"))
    if url := stack.environment.get("CREWLINE_DATABASE_URL"):
        copy_to_postgres(file, url, dump.stem)
    stack.open("gate")
    async with stack.client() as client:
        done = await client.get(ids["done"])
        assert (done.state, done.result) == (State.COMPLETED, 9007199254740993)
        await client.download(done.snapshot_id, tmp_path / "files")
        assert (tmp_path / "files/a.txt").read_text() == "kept"
        assert (await client.sessions.get("shop")).context == {"project": "Лавка"}

        assert Series(stack.info["metrics_url"]).total("approvals_waiting") == 1
        await client.approve(ids["asking"], "two")
        assert (await client.wait(ids["asking"])).step("two").result == {"b.txt": "saved"}

        cut = await client.wait(ids["cut"])
        assert cut.state is State.COMPLETED
        assert [(x["step"], x["checkpoint"]) for x in stack.effects(cut.run_id)] == [("two", "half")]
        events = await history(client, cut.run_id)
        assert [event.sequence for event in events] == list(range(1, cut.last_sequence + 1))
