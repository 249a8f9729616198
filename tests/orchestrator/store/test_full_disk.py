import asyncio
import shutil
import sqlite3
from contextlib import closing

import psycopg
import pytest

from crewline.client import Job, errors
from crewline.local import find_stack
from harness.disks import small_disk
from harness.stacks import Stack, eventually, step

pytestmark = pytest.mark.wide

# More than SQLite's log can have room for in what it has already taken from the disk.
LARGE = "x" * 3_000_000


async def refused(call, place):
    with pytest.raises(errors.DiskFull, match=f"the disk that holds .*{place}.* is full") as caught:
        await asyncio.wait_for(call, 60)
    assert "Free " in caught.value.suggested_fix


async def stalled_run(stack, client, disk, gate, size):
    run = await client.start(Job("a/do", {"script": [["wait", gate], ["note", "end"], ["produce", size]]}))
    await stack.reached(run.run_id, gate)
    disk.fill()
    stack.open(gate)
    return run.run_id


async def test_on_a_full_disk_calls_are_refused_and_runs_wait_even_through_a_crash(
    request, tmp_path, monkeypatch, caplog
):
    if not (disk := small_disk(request, tmp_path)):
        return
    database, home = disk.path / "home/crewline.db", disk.path / "home"
    # The puppets' own record stays off the disk, so that it is whole.
    stack = Stack(disk.path)
    (home / "effects").unlink()
    (tmp_path / "effects").touch()
    (home / "effects").symlink_to(tmp_path / "effects")
    (tmp_path / "upload").mkdir()
    (tmp_path / "upload/file").write_text(LARGE)
    monkeypatch.setenv("CREWLINE_HOME", str(home))
    monkeypatch.setenv("CREWLINE_IDLE_SECONDS", "300")
    try:
        async with stack.client() as client:
            asking = (await client.run(stack.job({"go": step(approval="Go?")}))).run_id
            first = await stalled_run(stack, client, disk, "first", len(LARGE))
            with stack.command("runs", "watch", first) as watch:
                said = await asyncio.to_thread(next, (x for x in watch.stderr if "is full" in x))
                assert str(database) in said and "goes on by itself" in said
                await refused(client.start(Job("a/do")), database)
                await refused(client.approve(asking, "go"), database)
                await refused(client.cancel(first), database)
                await refused(client.upload(tmp_path / "upload"), database)
                await refused(client.sessions.create("work"), database)
                assert (await client.get(first)).state == "RUNNING"
                disk.free()
                assert await asyncio.to_thread(watch.wait, 60) == 0
            assert (await client.get(asking)).state == "PAUSED"
            assert {run.run_id async for run in client.runs()} == {asking, first}
            with pytest.raises(errors.NotFound):
                await client.sessions.get("work")

            # The log has grown meanwhile.
            second = await stalled_run(stack, client, disk, "second", 4 * len(LARGE))
            waiting = asyncio.create_task(client.wait(second))
            await eventually(lambda: "the run is waiting" in caplog.text)
            waiting.cancel()
            stack.kill()
        disk.fill()
        copy = shutil.copytree(home, tmp_path / "copy")
        with closing(sqlite3.connect(copy / "crewline.db")) as opened:
            assert opened.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        for command in (["runs", "list"], ["up"]):
            assert f"the disk that holds {database} is full" in stack.cli(*command, code=1).stderr
        new = stack.json("runs", "list", code=1, CREWLINE_HOME=str(disk.path / "new"))
        assert new["error"]["code"] == "DISK_FULL"
        disk.free()
        async with stack.client() as client:
            assert (await client.wait(second)).result == 4 * LARGE
            await client.approve(asking, "go")
            assert (await client.wait(asking)).state == "COMPLETED"
        assert stack.labels(first) == ["first", "end"]
    finally:
        if find_stack(home):
            stack.kill()


async def test_a_full_temporary_or_output_folder_is_named(request, tmp_path, new_stack):
    if not (disk := small_disk(request, tmp_path)):
        return
    stack = new_stack(TMPDIR=str(disk.path))
    (tmp_path / "upload").mkdir()
    (tmp_path / "upload/file").write_text(LARGE)
    async with stack.client() as client:
        files = (await client.upload(tmp_path / "upload")).snapshot_id
        job = stack.job({"one": step(retry={"attempts": 1})}, job={"files": files})
        assert (await client.run(job)).state == "COMPLETED"
        disk.fill()
        await refused(client.upload(tmp_path / "upload"), "TMPDIR")
        await refused(client.download(files, disk.path / "out"), disk.path / "out")
        assert not any((disk.path / "out").iterdir())
        run = await client.run(job)
        assert run.error.code == "DISK_FULL" and "workspace" in run.error.message
        disk.free()
        await client.retry(run.run_id)
        assert (await client.wait(run.run_id)).state == "COMPLETED"


NO_ROOM = """
CREATE OR REPLACE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN RAISE EXCEPTION 'could not extend file' USING ERRCODE = 'disk_full'; END $$;
CREATE TRIGGER no_room BEFORE INSERT ON {} EXECUTE FUNCTION no_room()
"""


async def test_postgresql_without_room_takes_the_same_path(new_stack, postgres_url):
    stack = new_stack(CREWLINE_DATABASE_URL=postgres_url)
    async with stack.client() as client:
        asking = (await client.run(stack.job({"go": step(approval="Go?")}))).run_id
        with psycopg.connect(postgres_url, autocommit=True) as server:
            server.execute(NO_ROOM.format("crewline_sessions"))
            await refused(client.sessions.create("work"), "PostgreSQL")

            server.execute(NO_ROOM.format("crewline_runs"))
            await asyncio.gather(
                refused(client.start(Job("a/do")), "PostgreSQL"),
                refused(client.approve(asking, "go"), "PostgreSQL"),
            )
            server.execute("DROP FUNCTION no_room CASCADE")
            # This waits its turn behind the refused approval, and would be illegal had that applied.
            await client.reject(asking, "go")
            assert (await client.wait(asking)).error.code == "APPROVAL_REJECTED"

            asking_too = (await client.run(stack.job({"go": step(approval="Go?")}))).run_id
            running = (await client.start(Job("a/do", {"script": [["wait", "never"]]}))).run_id
            await stack.reached(running, "never")
            server.execute(NO_ROOM.format("crewline_events"))
            await refused(client.start(Job("a/do")), "PostgreSQL")
            await refused(client.approve(asking_too, "go"), "PostgreSQL")
            with pytest.raises(errors.ChangePending, match="not stored yet"):
                await client.pause(running)
            await refused(client.sessions.create("work"), "PostgreSQL")
            server.execute("DROP FUNCTION no_room CASCADE")
        assert (await client.wait(running)).state == "PAUSED"
        assert (await client.get(asking_too)).step("go").approval == "Go?"
        await client.approve(asking_too, "go")
        assert (await client.wait(asking_too)).state == "COMPLETED"
        assert {run.run_id async for run in client.runs()} == {asking, asking_too, running}
