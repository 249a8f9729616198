"""What sleeping runs cost, how late a timer is, and how soon a signal has its effect."""

import asyncio
import statistics
import time
from typing import Any

from benchmarks.speed.processes import cpu_seconds, resident_mb
from benchmarks.speed.rig import Rig, completed, new_rig
from benchmarks.speed.tables import Row, Table, at_most, number
from benchmarks.speed.work import chain, expect, repeat, rotation

from crewline.client import EventType, Job, RunView, State
from harness.stacks import until

# Longer than a run stays in memory, so that DBOS must wake it.
_LONG_SLEEP = 8
_NEXT = rotation("'ab'", needs="wait")


async def waits(quick: bool, database: str = "sqlite") -> list[Table]:
    count, timers, signals = (20, 2, 3) if quick else (100_000, 20, 50)
    async with new_rig(database=database) as rig:
        await repeat(lambda: chain(rig.run), 2 if quick else 100)
        rows = await _sleepers(rig, count, 0.5 if quick else 20)
        late = await _lateness(rig, timers, 0.2 if quick else _LONG_SLEEP)
        restarted = await _lateness(rig, timers, 0.2 if quick else _LONG_SLEEP, restart=True)
        delays = [await _signal_delay(rig) for _ in range(signals)]
    rows += [
        at_most(f"A timer: the latest of {timers}", 1000 * max(late), 50, " ms", _median(late)),
        at_most(
            "The same, with a crash and a restart", 1000 * max(restarted), 2000, " ms", _median(restarted)
        ),
        at_most(
            f"A signal, to the next step: the median of {signals}",
            1000 * statistics.median(delays),
            30,
            " ms",
        ),
    ]
    method = (
        "Each sleeping run is really started, and sleeps for a day. Their cost is the orchestrator's, against what it "
        f"had before them. The timers and signals are measured beside those runs. A timer of {_LONG_SLEEP} s "
        "is late by the time from when it is due, or from the restart if that is later, to its step's end. "
        "A signal is timed from the client's call to the start of the next step, in a run that is not in memory."
    )
    return [Table(f"Waits, on {database}", method, rows)]


def _job(rig: Rig, **wait: Any) -> Job:
    return rig.stack.job({"wait": wait, "next": _NEXT})


def _median(seconds: list[float]) -> str:
    return f"median {number(1000 * statistics.median(seconds))}"


async def _sleepers(rig: Rig, count: int, window: float) -> list[Row]:
    job, before = _job(rig, sleep="1d"), resident_mb(rig.orchestrator)
    await repeat(lambda: rig.client.start(job, view=RunView.BASIC), count)
    while await anext(rig.client.runs(states=[State.PENDING]), None):
        await asyncio.sleep(0.1)
    await asyncio.sleep(window / 5)
    cpu, started = cpu_seconds(rig.orchestrator), time.monotonic()
    await asyncio.sleep(window)
    share = (cpu_seconds(rig.orchestrator) - cpu) / (time.monotonic() - started)
    return [
        at_most(f"{count:,} sleeping runs: share of a core", 100 * share, 3, "%"),
        at_most(f"{count:,} sleeping runs: more memory", resident_mb(rig.orchestrator) - before, 20, " MB"),
    ]


async def _lateness(rig: Rig, count: int, seconds: float, *, restart: bool = False) -> list[float]:
    due = {}
    for _ in range(count):
        run = await rig.client.start(_job(rig, sleep=seconds))
        due[run.run_id] = (await until(rig.client, run.run_id, EventType.SKILL_WAITING)).data["until"]
        await asyncio.sleep(seconds / 80)
    back = 0.0
    if restart:
        rig.stack.kill()
        await anext(rig.client.runs())
        back = time.time()
    ends = [await until(rig.client, run_id, EventType.SKILL_COMPLETED, "wait") for run_id in due]
    for run_id in due:
        completed(await rig.client.wait(run_id))
    return [max(end.time.timestamp() - max(at, back), 0) for end, at in zip(ends, due.values(), strict=True)]


async def _signal_delay(rig: Rig) -> float:
    run = await rig.client.start(_job(rig, wait_for="go"))
    await until(rig.client, run.run_id, EventType.SKILL_WAITING)
    await asyncio.sleep(0.05)
    sent = time.time()
    await rig.client.signal(run.run_id, "go", 1)
    started = await until(rig.client, run.run_id, EventType.SKILL_STARTED, "next")
    expect(completed(await rig.client.wait(run.run_id)).step("wait").result, 1)
    return started.time.timestamp() - sent
