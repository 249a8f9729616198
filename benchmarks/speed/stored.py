"""What a step and a page of the list cost in a database of many runs."""

import sqlite3
import statistics
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, closing
from functools import partial
from typing import Any

import grpc
from benchmarks.peers.front import STEPS
from benchmarks.speed.processes import cpu_seconds
from benchmarks.speed.rig import Rig, completed, new_rig
from benchmarks.speed.tables import Table, growth
from benchmarks.speed.work import chain, expect, repeat, seconds

from crewline import client
from crewline.client import Job, State
from crewline.transport.channels import call_metadata
from crewline.v1.orchestrator_pb2 import ListRunsRequest, ListRunsResponse
from crewline.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from crewline.v1.run_pb2 import Run

_TEAM = {"team": "all"}
_CANCELLED = [State.CANCELLED.wire]
_FILTERS: dict[str, dict[str, Any]] = {
    "all runs": {},
    "one state": {"states": _CANCELLED},
    "two states": {"states": [State.COMPLETED.wire, *_CANCELLED]},
    "a workflow": {"workflow": "approved"},
    "a label": {"labels": {"ending": "cancelled"}},
    "two labels, a workflow and a state": {
        "labels": {"team": "all", "ending": "cancelled"},
        "workflow": "approved",
        "states": _CANCELLED,
    },
}
_RUN_KEYS = ("run_id", "workflow_uuid")

_Measure = Callable[[], Awaitable[float]]


async def stored(quick: bool) -> list[Table]:
    count, page, pages, runs, steps = (1000, 1, 3, 4, 1) if quick else (100_000, 50, 60, 64, 5)
    async with new_rig() as tenth, new_rig() as whole, AsyncExitStack() as channels:
        small = await _prepare(tenth, count // 10, page, channels)
        large = await _prepare(whole, count, page, channels)
        costs = {name: await _in_turns(pages, small[name], large[name]) for name in small}
        costs["CPU a step"] = await _in_turns(steps, partial(_step, tenth, runs), partial(_step, whole, runs))
    method = (
        f"Against {count // 10:,} stored runs. They are clones, made in SQL with all their rows, of two real one-step "
        f"runs: nine in ten completed, and the rest cancelled. A page has {page} runs, a deep one starts four fifths "
        f"of the way down, and its time is the median of {pages} calls. A step's cost is the orchestrator's CPU over "
        f"{runs} five-step runs, 32 at once, the median of {steps} times. The two sizes take turns."
    )
    rows = [growth(f"{count:,} stored runs: {name}", *pair) for name, pair in costs.items()]
    return [Table("Stored runs", method, rows)]


async def _in_turns(times: int, *measures: _Measure) -> list[float]:
    """The median of each."""
    turns = [[await measure() for measure in measures] for _ in range(times)]
    return list(map(statistics.median, zip(*turns, strict=True)))


async def store_runs(rig: Rig, count: int) -> client.Run:
    """Store this many runs, a second apart, and then one with the label order=42. Gives the usual kind."""
    done = completed(await rig.client.run(Job("bench/rotate", {"text": "ab"}, labels=_TEAM)))
    cancelled = await rig.client.run(Job("approved", {"given": "ab"}, labels=_TEAM | {"ending": "cancelled"}))
    await rig.client.cancel(cancelled.run_id)
    await rig.client.wait(cancelled.run_id, until_paused=False)
    rig.stack.kill()
    _fill(rig, count, done.run_id, cancelled.run_id)
    await rig.client.run(
        Job("bench/rotate", {"text": "ab"}, labels=_TEAM | {"order": "42"}), request_id="order 42"
    )
    return done


async def _prepare(rig: Rig, count: int, size: int, channels: AsyncExitStack) -> dict[str, _Measure]:
    """Store this many runs, and give a way to time each kind of page."""
    done = await store_runs(rig, count)
    channel = await channels.enter_async_context(grpc.aio.insecure_channel(rig.stack.info["address"]))
    stub = OrchestratorServiceStub(channel)

    async def page(size: int, token: str, filters: dict[str, Any], expected: int) -> ListRunsResponse:
        request = ListRunsRequest(page_size=size, page_token=token, **filters)
        found: ListRunsResponse = await stub.ListRuns(request, metadata=call_metadata(rig.stack.token))
        expect(sum(_fits(run, request) for run in found.runs), expected)
        return found

    async def timed(token: str, filters: dict[str, Any], expected: int = size) -> float:
        return await seconds(page(size, token, filters, expected))

    deep, stride = ListRunsResponse(), min(count // 5, 500)
    for _ in range(count * 4 // 5 // stride):
        deep = await page(stride, deep.next_page_token, {}, stride)
    pages: dict[str, _Measure] = {
        f"{place} page of {name}": partial(timed, token, filters)
        for name, filters in _FILTERS.items()
        for place, token in {"the first": "", "a deep": deep.next_page_token}.items()
    }
    order = {"labels": _TEAM | {"order": "42"}, "workflow": done.workflow, "states": [State.COMPLETED.wire]}
    return pages | {
        "a page of the runs before a time": partial(timed, "", {"before": deep.runs[-1].start_time}),
        "one run by a label of its own and three common filters": partial(timed, "", order, 1),
        "one run by its request id": partial(timed, "", {"request_id": "order 42"}, 1),
        "the children of a run that has none": partial(timed, "", {"parent_run_id": done.run_id}, 0),
    }


def _fits(run: Run, request: ListRunsRequest) -> bool:
    return (
        run.state in (request.states or [run.state])
        and request.workflow in ("", run.workflow)
        and dict(request.labels).items() <= dict(run.labels).items()
    )


async def _step(rig: Rig, runs: int) -> float:
    before = cpu_seconds(rig.orchestrator)
    await repeat(partial(chain, rig.run), runs)
    return (cpu_seconds(rig.orchestrator) - before) / (runs * STEPS)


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
            elif table == "crewline_tags":
                values["started_at"] = "start"
            if key:
                database.execute(
                    f"""WITH t AS MATERIALIZED (SELECT * FROM {table} WHERE instr({key}, ?) OR instr({key}, ?))
                    INSERT INTO {table} SELECT {", ".join(values.values())}
                    FROM clones CROSS JOIN t WHERE instr(t.{key}, old)""",
                    [usual, rare],
                )
        expect(database.execute("SELECT count(*) FROM crewline_runs").fetchone(), (count,))
