"""What a small change, or a small question, costs in a large run."""

import secrets
import statistics
import time
from contextlib import aclosing

from benchmarks.speed.processes import cpu_seconds, peak_mb, reset_peak, resident_mb
from benchmarks.speed.rig import PROBE, Rig, completed, new_rig
from benchmarks.speed.tables import Row, Table, at_most, growth, untargeted
from benchmarks.speed.work import expect

from crewline.client import Job, State
from crewline.v1 import run_pb2
from crewline.v1.orchestrator_pb2 import GetRunRequest, ResolveApprovalRequest

_MB = 10**6
_EVENTS = 20


async def approvals(quick: bool) -> list[Table]:
    count, answers = (50, 3) if quick else (3000, 30)
    async with new_rig() as rig:
        await _answer_some(rig, answers, answers)
        tenth, whole = [await _answer_some(rig, size, answers) for size in (count // 10, count)]
    rows = [
        growth(f"One answer among {count:,} approvals: {name}", *pair)
        for name, *pair in zip(("time", "CPU"), tenth, whole, strict=True)
    ]
    method = (
        f"A `for_each` whose items each ask, against one of {count // 10:,}. An answer asks for the basic view, and "
        f"counts until its item has run and the run is paused again. A figure is the median of {answers} answers, and "
        "CPU is the orchestrator's."
    )
    return [Table("Many approvals", method, rows)]


async def _answer_some(rig: Rig, count: int, answers: int) -> list[float]:
    """The median seconds, of time and of CPU."""
    run = await rig.client.run(Job("asking", {"given": [f"line {number}" for number in range(count)]}))
    expect((run.state, sum(bool(x.approval) for x in run.steps)), (State.PAUSED, count))
    seen, costs = run.last_sequence, []
    async with rig.rpc("ResolveApproval") as resolve:

        async def answer(item: str) -> int:
            view = run_pb2.RUN_VIEW_BASIC
            await resolve(ResolveApprovalRequest(run_id=run.run_id, step_id=item, approved=True, view=view))
            events = [x async for x in rig.client.events(run.run_id, after=seen, until_paused=True)]
            expect(item in [x.step_id for x in events if x.type == "skill_completed"], True)
            return events[-1].sequence

        for number in range(answers):
            cpu, began = cpu_seconds(rig.orchestrator), time.perf_counter()
            seen = await answer(f"each[{number}]")
            costs.append((time.perf_counter() - began, cpu_seconds(rig.orchestrator) - cpu))
    return list(map(statistics.median, zip(*costs, strict=True)))


async def values(quick: bool) -> list[Table]:
    async with new_rig(PROBE) as rig:
        small, large = [await _written_for_progress(rig, size) for size in (0, 2 * _MB)]
        reading = await _reading(rig, 2 if quick else 100)
    rows = [
        untargeted(f"Written for {_EVENTS} progress events", small / _MB, " MB"),
        at_most("The same, in a step with a 2 MB parameter", large / _MB, 2, " MB"),
        *reading,
    ]
    method = (
        "Written bytes are those of the orchestrator's write calls, from the step's first event to its last, which "
        "are 20 ms apart. The results are of 1 MB each, and each way of reading them meets a restarted orchestrator."
    )
    return [Table("Large values", method, rows)]


async def _written_for_progress(rig: Rig, size: int) -> int:
    gate = rig.stack.folder / f"gate{size}"
    parameters = {"gate": str(gate), "count": _EVENTS + 1, "ballast": secrets.token_hex(size // 2)}
    run = await rig.client.start(Job("bench/tick", parameters))
    gate.touch()
    totals = []
    async with aclosing(rig.client.events(run.run_id, types=["skill_progress"])) as events:
        async for _ in events:
            totals.append(rig.orchestrator.io_counters().write_chars)
    expect(len(totals), _EVENTS + 1)
    completed(await rig.client.wait(run.run_id))
    return totals[-1] - totals[0]


async def _reading(rig: Rig, megabytes: int) -> list[Row]:
    each = {"skill": "bench/fill", "for_each": [_MB] * megabytes, "with": {"size": "${{ item }}"}}
    run_id = (await rig.client.start(rig.stack.job({"each": each}))).run_id
    states = [x.data["state"] async for x in rig.client.events(run_id, types=["run_state"])]
    expect(states[-1], State.COMPLETED)
    ways = {
        "without them": GetRunRequest(run_id=run_id, view=run_pb2.RUN_VIEW_STEPS),
        "in pages": GetRunRequest(run_id=run_id, page_size=10),
        "in one reply": GetRunRequest(run_id=run_id),
    }
    rows = []
    for name, request in ways.items():
        rig.stack.kill()
        await anext(rig.client.runs())
        before, steps = resident_mb(rig.orchestrator), 0
        reset_peak(rig.orchestrator)
        async with rig.rpc("GetRun") as get:
            while request.page_token or not steps:
                page = await get(request)
                steps, request.page_token = steps + len(page.run.steps), page.next_page_token
        expect(steps, megabytes + 1)
        rise = peak_mb(rig.orchestrator) - before
        rows.append(
            untargeted(
                f"Reading a run with {megabytes} MB of results {name}: the rise in memory", rise, " MB"
            )
        )
    return rows
