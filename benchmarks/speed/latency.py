"""How soon an event reaches a watcher, a cancel a subprocess, and a command its end."""

import asyncio
import os
import statistics
import time
import uuid
from contextlib import suppress

import psutil
from benchmarks.speed.commands import on_a_running_stack
from benchmarks.speed.rig import PROBE, Rig, completed, new_rig
from benchmarks.speed.tables import Table, at_most, number
from benchmarks.speed.work import expect

from crewline.client import EventType, Job, State
from harness.stacks import eventually

# Fewer than a burst, so that none is coalesced.
_TICKS = 15
_DEPTH = 3


async def latency(quick: bool) -> list[Table]:
    runs = 1 if quick else 10
    async with new_rig(PROBE, 'may_call = ["bench/descend"]') as rig:
        events = [1000 * delay for _ in range(runs) for delay in await _event_delays(rig)]
        cancels = [1000 * await _cancel_delay(rig) for _ in range(runs)]
        commands = on_a_running_stack(rig.stack, 2 if quick else 40)
    typical, slowest = statistics.median(cancels), max(cancels)
    rows = [
        at_most(
            f"An event, from agent to watcher: the median of {len(events)}",
            statistics.median(events),
            10,
            " ms",
            f"slowest {number(max(events))}",
        ),
        at_most(
            f"A cancel, to the deepest subprocess: the slowest of {runs}",
            slowest,
            250,
            " ms",
            f"median {number(typical)}",
        ),
    ]
    method = (
        "An event is timed from the skill's `ctx.progress` until the client has it. A cancel is timed from the "
        f"client's call until the end of a process under two shells, in a skill {_DEPTH} nested calls deep."
    )
    return [Table("Latency", method, rows), commands]


async def _event_delays(rig: Rig) -> list[float]:
    gate, delays = rig.stack.folder / uuid.uuid4().hex, []
    run = await rig.client.start(Job("bench/tick", {"gate": str(gate), "count": _TICKS}))
    async for event in rig.client.events(run.run_id):
        if event.type == EventType.SKILL_STARTED:
            gate.touch()
        elif event.type == EventType.SKILL_PROGRESS:
            delays.append(time.monotonic() - float(event.message))
    completed(await rig.client.get(run.run_id))
    expect(len(delays), _TICKS)
    return delays


async def _cancel_delay(rig: Rig) -> float:
    def sleeper() -> psutil.Process | None:
        with suppress(psutil.NoSuchProcess):
            return next(
                (x for x in rig.agent.children(recursive=True) if x.cmdline() == ["sleep", "60"]), None
            )
        return None

    run = await rig.client.start(Job("bench/descend", {"depth": _DEPTH}))
    loop, handle = asyncio.get_running_loop(), os.pidfd_open((await eventually(sleeper)).pid)
    ended: asyncio.Future[float] = loop.create_future()

    def on_end() -> None:
        loop.remove_reader(handle)
        os.close(handle)
        ended.set_result(time.perf_counter())

    loop.add_reader(handle, on_end)
    asked = time.perf_counter()
    await rig.client.cancel(run.run_id)
    delay = await ended - asked
    expect((await rig.client.wait(run.run_id)).state, State.CANCELLED)
    return delay
