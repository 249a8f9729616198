"""Makes the samples of a released format, by running that release.

    .venv/bin/python tests/orchestrator/store/stored/make.py CHECKOUT v0002
    .venv/bin/python tests/orchestrator/store/stored/make.py CHECKOUT midway/v0002

CHECKOUT is the release's checkout, with its .venv. Its own client, orchestrator and test agent do the work.
"""

import asyncio
import json
import lzma
import os
import re
import runpy
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

HERE = Path(__file__).resolve().parent


async def fill(stack):
    from harness.stacks import step, undoable

    async with stack.client() as client:
        sessions = client.sessions
        shop = await sessions.create("shop", {"project": "Лавка", "password": "hunter2"})
        await sessions.snapshot("shop", "start")
        shop = await sessions.update(
            "shop", {"history": ["one"]}, remove=["password"], expected_version=shop.version
        )
        await sessions.snapshot("shop", "clean")
        for turn in range(6):
            shop = await sessions.update("shop", {"history": ["one", turn]}, expected_version=shop.version)
        await sessions.restore("shop", "clean", expected_version=shop.version)
        await sessions.create("old", {"n": 1})
        await sessions.close("old")

        async def run(name, steps, **keys):
            started = await client.start(stack.job(steps, **keys), request_id=name)
            return (await client.wait(started.run_id)).run_id

        done = {"one": step(["write", "a.txt", "kept"], value=9007199254740993)}
        await run("done", done, output="${{ steps.one.result }}", job={"session": "shop"})
        await run(
            "asking",
            {"one": step(["write", "b.txt", "saved"]), "two": step(["read"], needs="one", approval="Go?")},
        )
        await run(
            "failed", {"one": undoable("one"), "two": step(["unless_open", "gate", [["fail"]]], needs="one")}
        )
        inside = step(
            ["unless_saved", [["write", "draft.txt", "first"], ["checkpoint", {"draft": 1}]]],
            ["call", "b/do", [["note", "nested"], ["produce", 3]]],
            ["approve", "Send it?"],
            ["note_file", "draft.txt"],
            ["set_context", "code", "sent"],
        )
        await run("inside", {"one": inside}, job={"session": "shop"})

        steps = {"one": step(["wait", "pause"]), "two": step(["note", "two"], needs="one")}
        paused = (await client.start(stack.job(steps), request_id="paused")).run_id
        await stack.reached(paused, "pause")
        await client.pause(paused)
        stack.open("pause")
        while (await client.get(paused)).step("one").state != "COMPLETED":
            await asyncio.sleep(0.05)

        steps = {
            "one": step(["note", "one"]),
            "two": step(["checkpoint", "half"], ["wait", "gate"], needs="one"),
        }
        await stack.reached((await client.start(stack.job(steps), request_id="cut")).run_id, "gate")
    stack.kill()


def dump(stack, url):
    if url:
        text = subprocess.check_output(["pg_dump", "--no-owner", "--inserts", url], text=True)
        return re.sub(r"(?m)^(--.*|\\(un)?restrict .*|)\n", "", text)
    with closing(sqlite3.connect(stack.home / "crewline.db")) as database:
        return "".join(f"{line}\n" for line in database.iterdump())


async def write_general_sample(stack, url, file):
    await fill(stack)
    file.write_text(dump(stack, url))


async def write_midway_sample(stack, url, file):
    """Beside the dump go the effects that the release itself has when it finishes those runs."""
    midway = SimpleNamespace(**runpy.run_path(HERE.parents[2] / "harness/midway.py"))
    async with stack.client() as client:
        ids = await midway.leave_midway(stack, client)
    stack.kill()
    file.with_suffix(".sql.xz").write_bytes(lzma.compress(dump(stack, url).encode()))
    (stack.home / "effects").write_text("")
    async with stack.client() as client:
        await midway.finish(stack, client, ids)
    stack.kill()
    lines = (f"{json.dumps(x)}: {json.dumps(y)}" for x, y in midway.effects_by_name(stack, ids).items())
    file.with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_sample(file, url):
    from harness.stacks import Stack

    write = write_midway_sample if Path(file).parent.name == "midway" else write_general_sample
    with tempfile.TemporaryDirectory() as folder:
        # The sample's replica is dead, and a test waits this long to evict it.
        stack = Stack(
            Path(folder), **({"CREWLINE_DATABASE_URL": url, "CREWLINE_LEASE_SECONDS": "2"} if url else {})
        )
        os.environ.update(stack.environment)
        asyncio.run(write(stack, url, Path(file)))


def main(checkout, name):
    sys.path.insert(0, str(HERE.parents[2]))
    from harness.postgres import new_database, running_postgres

    release = [Path(checkout, ".venv/bin/python"), "-B", __file__, "--inside"]
    environment = os.environ | {"PYTHONPATH": str(Path(checkout, "tests").resolve())}
    with running_postgres() as server:
        for database, url in (("sqlite", ""), ("postgresql", new_database(server.url))):
            subprocess.run([*release, HERE / f"{name}.{database}.sql", url], env=environment, check=True)


if __name__ == "__main__":
    write_sample(*sys.argv[2:]) if sys.argv[1] == "--inside" else main(*sys.argv[1:])
