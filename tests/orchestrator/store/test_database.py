import math
import sqlite3
import stat
from contextlib import closing
from datetime import timedelta

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from crewline.client import Job, errors
from crewline.config.settings import Settings
from crewline.orchestrator.store import pruning, schema, tables
from crewline.orchestrator.store.files import FileStore
from crewline.orchestrator.store.opening import open_database
from crewline.protocol.snapshots import Entry
from harness.stacks import step


def test_the_migrations_build_the_tables_that_the_code_uses(settings):
    url = (
        settings.database_url.get_secret_value() if settings.database_url else f"sqlite:///{settings.home}/db"
    )
    engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
    with engine.begin() as connection:
        schema.upgrade(connection)
        context = MigrationContext.configure(connection, opts={"version_table": "crewline_version"})
        assert compare_metadata(context, tables.metadata) == []


def test_a_second_orchestrator_on_one_sqlite_file_is_refused(tmp_path):
    first, second = (Settings(home=tmp_path / x, database_url=f"sqlite:///{tmp_path}/one.db") for x in "ab")
    refused = pytest.raises(errors.ConfigurationError, match="another orchestrator")
    with open_database(first), refused, open_database(second):
        pass


def test_a_newer_database_is_refused(settings):
    with open_database(settings) as database, database.engine.begin() as connection:
        connection.execute(sa.text("UPDATE crewline_version SET version_num = 'v9999'"))
    with pytest.raises(errors.ConfigurationError, match="newer Crewline"), open_database(settings):
        pass


def test_a_database_that_cannot_be_opened_is_named_without_its_password(tmp_path):
    settings = Settings(home=tmp_path, database_url=f"postgresql://me:hunter2@/db?host={tmp_path}")
    with pytest.raises(errors.ConfigurationError, match="cannot open") as caught, open_database(settings):
        pass
    assert "hunter2" not in caught.value.message


async def test_prune_deletes_ended_runs_and_their_files_and_keeps_what_open_runs_need(new_stack, tmp_path):
    stack = new_stack()
    file = stack.home / "crewline.db"
    async with stack.client() as client:
        ended = await client.run(Job("a/do", {"script": [["write", "shared", "s"], ["write", "own", "o"]]}))
        steps = {"one": step(["write", "shared", "s"]), "two": step(["read"], needs="one", approval="Go?")}
        paused = await client.run(stack.job(steps))
        with closing(sqlite3.connect(file)) as database, database:
            database.execute("UPDATE crewline_blobs SET used_at = used_at - 3600")
        (tmp_path / "fresh").mkdir()
        (tmp_path / "fresh/file").write_text("not yet used")
        upload = await client.upload(tmp_path / "fresh")

        assert vars(await client.prune(timedelta(days=1))) == {"runs": 0, "files": 0, "bytes": 0}
        pruned = await client.prune(timedelta(0))
        assert (pruned.runs, pruned.files) == (1, 2)
        with pytest.raises(errors.NotFound):
            await client.get(ended.run_id)
        await client.approve(paused.run_id, "two")
        assert (await client.wait(paused.run_id)).step("two").result == {"shared": "s"}
        run = await client.run(Job("a/do", {"script": [["read"]]}, files=upload.snapshot_id))
        assert run.result == {"file": "not yet used"}
    with closing(sqlite3.connect(file)) as database:
        assert not any(ended.run_id in line for line in database.iterdump())
    assert {stat.S_IMODE(x.stat().st_mode) for x in (file, stack.home / "token")} == {0o600}


@pytest.mark.parametrize("started_first", [True, False])
async def test_a_prune_that_races_a_new_run_never_leaves_it_without_its_files(settings, started_first):
    with open_database(settings) as database:
        files = FileStore(database)
        await files.put_small({"f" * 64: b"old"})
        snapshot = await files.save({"note": Entry("f" * 64, 3), "link": Entry(link_target="note")})
        await database.run(lambda connection: connection.execute(sa.update(tables.blobs).values(used_at=1)))
        if started_first:
            assert set(await files.keep(snapshot)) == {"note", "link"}
            assert await pruning.delete_unused_files(database, math.inf) == (0, 0)
        else:
            half_pruned = sa.delete(tables.blobs).where(tables.blobs.c.sha256 == "f" * 64)
            await database.run(lambda connection: connection.execute(half_pruned))
            with pytest.raises(errors.NotFound, match="pruned"):
                await files.keep(snapshot)
