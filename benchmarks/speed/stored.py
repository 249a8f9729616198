"""What a step and a page of the list cost in a database of many runs."""

import sqlite3
import statistics
from contextlib import closing
from functools import partial

import grpc
from benchmarks.peers.front import STEPS
from benchmarks.speed.processes import cpu_seconds
from benchmarks.speed.rig import Rig, completed, new_rig
from benchmarks.speed.tables import Table, growth
from benchmarks.speed.work import chain, expect, repeat, seconds

from crewline.client import Job, State
from crewline.protocol.channels import call_metadata
from crewline.v1.orchestrator_pb2 import ListRunsRequest
from crewline.v1.orchestrator_pb2_grpc import OrchestratorServiceStub

_FILTERS = {
    "all runs": [],
    "one state": [State.CANCELLED.wire],
    "two states": [State.COMPLETED.wire, State.CANCELLED.wire],
}
_RUN_KEYS = ("run_id", "workflow_uuid")


async def stored(quick: bool) -> list[Table]:
    count, page, runs = (1000, 1, 4) if quick else (100_000, 50, 100)
    costs = []
    async with new_rig() as rig:
        done = completed(await rig.client.run(Job("bench/rotate", {"text": "ab"})))
        cancelled = await rig.client.run(Job("approved", {"given": "ab"}))
        await rig.client.cancel(cancelled.run_id)
        await rig.client.wait(cancelled.run_id, until_paused=False)
        for size in (count // 10, count):
            rig.stack.kill()
            _fill(rig, size, done.run_id, cancelled.run_id)
            await anext(rig.client.runs())
            costs.append(await _pages(rig, size, page) | await _step(rig, runs))
    method = (
        f"Against {count // 10:,} stored runs. They are clones, made in SQL with all their rows, of two real one-step "
        f"runs: nine in ten completed, and the rest cancelled. A page has {page} runs, a deep one starts four fifths "
        "of the way down, and its time is the median of 15 calls. A step's cost is the orchestrator's CPU over "
        f"{runs} five-step runs, 32 at once."
    )
    rows = [growth(f"{count:,} stored runs: {name}", *(x[name] for x in costs)) for name in costs[0]]
    return [Table("Stored runs", method, rows)]


async def _step(rig: Rig, runs: int) -> dict[str, float]:
    await repeat(partial(chain, rig.run), runs // 4)
    before = cpu_seconds(rig.orchestrator)
    await repeat(partial(chain, rig.run), runs)
    return {"CPU a step": (cpu_seconds(rig.orchestrator) - before) / (runs * STEPS)}


async def _pages(rig: Rig, count: int, size: int) -> dict[str, float]:
    async with grpc.aio.insecure_channel(rig.stack.info["address"]) as channel:
        list_runs = partial(
            OrchestratorServiceStub(channel).ListRuns, metadata=call_metadata(rig.stack.token)
        )

        async def page(size: int, token: str, states: list[int]) -> str:
            found = await list_runs(ListRunsRequest(page_size=size, page_token=token, states=states))
            expect(sum(not states or run.state in states for run in found.runs), size)
            return found.next_page_token

        deep, stride = "", min(count // 5, 500)
        for _ in range(count * 4 // 5 // stride):
            deep = await page(stride, deep, [])
        return {
            f"{place} page of {name}": statistics.median(
                [await seconds(page(size, token, states)) for _ in range(15)]
            )
            for name, states in _FILTERS.items()
            for place, token in {"the first": "", "a deep": deep}.items()
        }


def _fill(rig: Rig, count: int, usual: str, rare: str) -> None:
    """Clone two runs, in Crewline's tables and the engine's, until there are `count`. The clones are older."""
    with closing(sqlite3.connect(rig.stack.home / "crewline.db")) as database, database:
        database.executescript("PRAGMA synchronous=OFF; PRAGMA cache_size=-500000")
        have, oldest = database.execute("SELECT count(*), min(started_at) FROM crewline_runs").fetchone()
        database.execute("CREATE TEMP TABLE clones (old, new, start)")
        database.execute(
            """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :more)
            INSERT INTO clones SELECT iif(i % 10, :usual, :rare), substr(lower(hex(randomblob(32))), 1, length(:usual)),
            round(:oldest) - i FROM n""",
            {"more": count - have, "usual": usual, "rare": rare, "oldest": oldest},
        )
        for (table,) in database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
            columns = [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [table])]
            values = {x: f"iif(typeof(t.{x}) = 'text', replace(t.{x}, old, new), t.{x})" for x in columns}
            key = next((name for name in _RUN_KEYS if name in columns), None)
            if table == "crewline_runs":
                body = f"json_set({values['body']}, '$.started_at', start, '$.request_id', new)"
                key, values = "id", values | {"request_id": "new", "started_at": "start", "body": body}
            if key:
                database.execute(
                    f"""WITH t AS MATERIALIZED (SELECT * FROM {table} WHERE instr({key}, ?) OR instr({key}, ?))
                    INSERT INTO {table} SELECT {", ".join(values.values())}
                    FROM clones CROSS JOIN t WHERE instr(t.{key}, old)""",
                    [usual, rare],
                )
        expect(database.execute("SELECT count(*) FROM crewline_runs").fetchone(), (count,))
