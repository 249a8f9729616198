"""A SQLite that cannot serve is refused at the start, and damage is named without ending the orchestrator."""

import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from crewline.client import Job, State, errors
from crewline.config.settings import Settings
from crewline.orchestrator.store.opening import open_database
from harness.stacks import CREWLINE, PUPPETS, Stack, step


def refusal(home, url=None):
    with pytest.raises(errors.CrewlineError) as caught, open_database(Settings(home=home, database_url=url)):
        pass
    assert caught.value.suggested_fix
    return f"{caught.value.message} {caught.value.suggested_fix}"


def damage(file, table):
    """Overwrite the first page of a table."""
    with closing(sqlite3.connect(file)) as database:
        [(page,)] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table])
        [(size,)] = database.execute("PRAGMA page_size")
    with file.open("r+b") as content:
        content.seek((page - 1) * size)
        content.write(b"\xff" * size)


def test_a_file_that_is_not_crewlines_is_refused_untouched(tmp_path):
    file = tmp_path / "crewline.db"
    with closing(sqlite3.connect(file)) as database:
        database.execute("CREATE TABLE customers (name)")
    before = file.read_bytes()
    assert f"{file} belongs to another program" in refusal(tmp_path)
    assert file.read_bytes() == before

    file.write_text("name,phone\n" * 100)
    assert f"{file} is damaged, or is not a SQLite file" in refusal(tmp_path)
    assert file.read_text() == "name,phone\n" * 100

    assert "its folder does not exist" in refusal(tmp_path, f"sqlite:///{tmp_path}/missing/a.db")
    assert "it is a folder" in refusal(tmp_path, f"sqlite:///{tmp_path}")


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:one@hunter2@127.0.0.1:1/db",
        "postgresql://me:one@two/hunter2@127.0.0.1:1/db",
        "postgresql://me:hunter2@two?three@127.0.0.1:1/db",
        "postgresql://me:one/hunter2@127.0.0.1:1/db",
        "postgresql://me:one%40hunter2@127.0.0.1:1/db",
        "postgresql://me@127.0.0.1:1/db?password=hunter2",
        "postgresql://me@127.0.0.1:1/db?password=one@hunter2",
        "postgresql://127.0.0.1:1/db?user=me&password=one@hunter2",
        "postgresql://me:hunter2/db",
        "host=127.0.0.1 password=hunter2",
    ],
)
def test_no_refusal_shows_a_part_of_the_password(tmp_path, url):
    assert "hunter2" not in refusal(tmp_path, url)


@pytest.mark.wide
def test_a_read_only_file_is_refused(new_stack):
    stack = new_stack()
    stack.cli("runs", "list")
    stack.cli("down")
    file = stack.home / "crewline.db"
    read_only = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", file, file]
    done = subprocess.run(
        [*read_only, CREWLINE, "runs", "list"], env=stack.variables(), capture_output=True, text=True
    )
    assert done.returncode == 2 and f"{file} is read-only" in done.stderr


@pytest.mark.wide
def test_sqlite_3_34_is_refused(new_stack):
    """`.ci/run` puts that version's programs on the PATH, and its library lies beside them."""
    found = (x for folder in os.get_exec_path() for x in Path(folder).parent.glob("conda-meta/sqlite-3.34.*"))
    library = next(found).parents[1] / "lib/libsqlite3.so.0"
    # The usual library comes second, for the few functions that this Python links to and 3.34 lacks.
    usual = next(x.path for x in psutil.Process().memory_maps() if "libsqlite3" in x.path)
    refused = new_stack().cli("runs", "list", code=2, LD_PRELOAD=f"{library} {usual}")
    assert "has SQLite 3.34" in refused.stderr and "needs 3.35" in refused.stderr
    assert "uv python install" in refused.stderr


@pytest.mark.wide
@pytest.mark.parametrize("table", ["crewline_events", "crewline_steps", "workflow_status"])
async def test_a_damaged_page_is_named_and_the_runs_go_on_once_it_is_mended(tmp_path, table):
    stack = Stack(tmp_path, PUPPETS, CREWLINE_DRAIN_SECONDS="0.1")
    file = stack.home / "crewline.db"
    try:
        open_run = stack.json("run", stack.job({"one": step(["wait", "gate"])}).target, "--detach")["run_id"]
        await stack.reached(open_run, "gate")
        stack.cli("down")
        whole = file.read_bytes()
        damage(file, table)
        stack.open("gate")
        for command in (["call", "a/do"], ["runs", "watch", open_run]):
            message = stack.cli(*command, code=1).stderr
            assert f"the database {file} is damaged" in message and "restore a backup" in message
        stack.cli("down")
        assert "stopping at once" not in (stack.home / "logs/orchestrator.log").read_text()

        file.write_bytes(whole)
        async with stack.client() as client:
            assert (await client.wait(open_run)).state is State.COMPLETED
    finally:
        stack.cli("down")


@pytest.mark.wide
async def test_damage_that_no_run_touches_stops_no_run(new_stack):
    stack = new_stack()
    stack.cli("sessions", "create", "work")
    stack.cli("down")
    damage(stack.home / "crewline.db", "crewline_sessions")
    async with stack.client() as client:
        with pytest.raises(errors.DatabaseUnusable, match=r"crewline\.db is damaged"):
            await client.sessions.get("work")
        assert (await client.run(Job("a/do"))).state is State.COMPLETED


@pytest.mark.wide
@pytest.mark.parametrize("garbage", [b"\xff", b"\0"])
async def test_damage_inside_a_long_value_is_named_without_quoting_it(new_stack, garbage):
    stack, value = new_stack(), "hunter2 " * 2000
    async with stack.client() as client:
        await client.sessions.create("work", {"long": value})
    stack.cli("down")
    file = stack.home / "crewline.db"
    file.write_bytes(file.read_bytes().replace(b"hunter2 " * 400, b"hunter2 " * 399 + garbage * 8))
    async with stack.client() as client:
        with pytest.raises(errors.DatabaseUnusable, match=r"crewline\.db is damaged") as caught:
            await client.sessions.get("work")
        assert "hunter2" not in caught.value.message


async def test_damage_inside_a_stored_file_is_named_and_never_handed_on(new_stack, tmp_path):
    stack = new_stack()
    (tmp_path / "in").mkdir()
    (tmp_path / "in/prices.csv").write_text("tea,4.10")
    async with stack.client() as client:
        snapshot = (await client.upload(tmp_path / "in")).snapshot_id
        with closing(sqlite3.connect(stack.home / "crewline.db", timeout=30)) as database, database:
            database.execute("UPDATE crewline_chunks SET data = ? WHERE data = ?", [b"tea,9.10", b"tea,4.10"])
        with pytest.raises(errors.DatabaseUnusable, match=r"crewline.db is damaged .*prices.csv"):
            await client.download(snapshot, tmp_path / "out")
        run = await client.run(Job("a/do", {"script": [["read"]]}, files=snapshot))
        assert (run.state, run.error.code) == (State.FAILED, "DATABASE_UNUSABLE")
    assert list((tmp_path / "out").iterdir()) == []
