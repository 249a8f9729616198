"""What many open runs cost, and many steps in one."""

import asyncio
import uuid
from collections.abc import Awaitable
from functools import partial

from benchmarks.peers.front import STEPS
from benchmarks.speed.processes import cpu_seconds, peak_mb, resident_mb
from benchmarks.speed.rig import PROBE, Rig, completed, new_rig
from benchmarks.speed.tables import Row, Table, at_most, growth, untargeted
from benchmarks.speed.work import chain, expect, in_line, kilobyte, repeat, rotated, seconds

from crewline.client import Job, State

_METHOD = "CPU is the orchestrator's. Time is from the first start until the client has every result."


async def paused(quick: bool) -> list[Table]:
    count, window = (20, 0.5) if quick else (5000, 10)
    async with new_rig() as rig:
        waiting = {}

        async def pause() -> None:
            run = await rig.client.run(Job("approved", {"given": (text := kilobyte())}))
            expect(run.state, State.PAUSED)
            waiting[run.run_id] = text

        await repeat(partial(chain, rig.run), count // 50 + 1)
        before = resident_mb(rig.orchestrator)
        await repeat(pause, count)
        await asyncio.sleep(window / 5)
        cpu, elapsed = await _cost(rig, asyncio.sleep(window))
        grown = resident_mb(rig.orchestrator) - before
        expect({run.run_id async for run in rig.client.runs(states=[State.PAUSED])}, set(waiting))
        run_id, text = next(iter(waiting.items()))
        await rig.client.approve(run_id, "s0")
        expect(completed(await rig.client.wait(run_id, until_paused=False)).result, rotated(text))
    rows = [
        at_most(f"{count:,} paused runs: share of a core", 100 * cpu / elapsed, 3, "%"),
        at_most(f"{count:,} paused runs: more memory", grown, 50, " MB"),
    ]
    method = f"Each run waits for an approval. The figures are the orchestrator's, and its CPU is read over {window} s."
    return [Table("Paused runs", method, rows)]


async def flight(quick: bool) -> list[Table]:
    count = 40 if quick else 1000
    async with new_rig(PROBE) as rig:
        await _in_flight(rig, count // 10)
        tenth = await _cost(
            rig, repeat(partial(_in_flight, rig, count // 10), 3, at_once=1), 3 * count // 10 * STEPS
        )
        whole = await _cost(rig, _in_flight(rig, count), count * STEPS)
        rows = _rows(f"{count:,} runs in flight", tenth, whole)
        rows.append(untargeted("The orchestrator's peak memory", peak_mb(rig.orchestrator), " MB"))
    method = (
        f"Runs of five steps, against {count // 10} of them. No first step ends until every run has started, and "
        f"each run has a watcher. {_METHOD}"
    )
    return [Table("Runs in flight", method, rows)]


async def queued(quick: bool) -> list[Table]:
    count, texts = 200 if quick else 10_000, {}
    async with new_rig(PROBE) as rig:
        gate = rig.stack.folder / "gate"

        async def start() -> None:
            run = await rig.client.start(Job("bench/hold", {"text": (text := kilobyte()), "gate": str(gate)}))
            texts[run.run_id] = text

        async def collect() -> None:
            run_id = next(in_order)
            expect(completed(await rig.client.wait(run_id)).result, {"text": rotated(texts[run_id])})

        await repeat(start, count)
        waiting, in_order = peak_mb(rig.orchestrator), iter(texts)
        gate.touch()
        elapsed = await seconds(repeat(collect, count))
        rows = [
            at_most(f"{count:,} runs queued: the orchestrator's peak memory", waiting, 170, " MB"),
            at_most("The same, until the last has ended", peak_mb(rig.orchestrator), 170, " MB"),
            untargeted("Runs a second from the queue", count / elapsed, ""),
        ]
    method = (
        "The runs have one step of 1 KB, and none ends until all have been started. Then 32 watchers collect "
        "their results in order."
    )
    return [Table("Queued runs", method, rows)]


async def steps(quick: bool) -> list[Table]:
    count, rows = 50 if quick else 10_000, []
    for name, shape in {"as a `for_each`": _abreast, "in a line": _in_line}.items():
        async with new_rig() as rig:
            await shape(rig, count // 100 + 2)
            tenth, whole = [await _cost(rig, shape(rig, size), size) for size in (count // 10, count)]
            rows += _rows(f"{count:,} steps {name}", tenth, whole)
            rows.append(
                at_most("The same: the orchestrator's peak memory", peak_mb(rig.orchestrator), 170, " MB")
            )
    method = (
        f"One run, against one of {count // 10:,} steps. A step has 32 bytes. In a line, each feeds the next, and "
        f"reading the workflow's file counts. Each shape has an orchestrator of its own. {_METHOD}"
    )
    return [Table("Steps in one run", method, rows)]


async def _in_flight(rig: Rig, count: int) -> None:
    gate, all_started = rig.stack.folder / uuid.uuid4().hex, asyncio.Barrier(count)

    async def held(_: str, text: str) -> str:
        run = await rig.client.start(Job("held", {"given": text, "gate": str(gate)}))
        if await all_started.wait() == 0:
            gate.touch()
        return completed(await rig.client.wait(run.run_id)).result

    await repeat(partial(chain, held), count, at_once=count)


async def _abreast(rig: Rig, count: int) -> None:
    # The `for_each` itself is one of the run's steps.
    texts = [uuid.uuid4().hex for _ in range(count - 1)]
    expect(await rig.run("fan", texts), list(map(rotated, texts)))


async def _in_line(rig: Rig, count: int) -> None:
    text = uuid.uuid4().hex
    run = completed(await rig.client.run(rig.stack.job(parameters={"given": text}, **in_line(count))))
    expect((run.result, len(run.steps)), (rotated(text, count), count))


async def _cost(rig: Rig, work: Awaitable[object], steps: int = 1) -> tuple[float, float]:
    """Seconds of the orchestrator's CPU, and of time, for each step."""
    before = cpu_seconds(rig.orchestrator)
    elapsed = await seconds(work)
    return (cpu_seconds(rig.orchestrator) - before) / steps, elapsed / steps


def _rows(subject: str, tenth: tuple[float, float], whole: tuple[float, float]) -> list[Row]:
    return [
        growth(f"{subject}: {name} a step", *x)
        for name, *x in zip(("CPU", "time"), tenth, whole, strict=True)
    ]
