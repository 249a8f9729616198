"""Memory at rest, over many runs, and while a large file passes."""

import hashlib
import os

import psutil
from benchmarks.speed.processes import peak_mb, reset_peak, resident_mb
from benchmarks.speed.rig import PROBE, Rig, completed, new_rig, served
from benchmarks.speed.tables import Row, Table, at_most, number, untargeted
from benchmarks.speed.work import expect, kilobyte, repeat, rotated, seconds

from crewline.client import Job
from crewline.config.configuration import plugin_agents


async def memory(quick: bool) -> list[Table]:
    count = 50 if quick else 20_000
    async with new_rig() as rig:
        built_in = {}
        for name in list(plugin_agents())[: 1 if quick else None]:
            with served(rig.stack, name, token=rig.agent_token) as (process, _):
                built_in[name] = resident_mb(process)
        largest = max(built_in, key=built_in.__getitem__)
        rows = [
            at_most("An idle agent: a minimal one", resident_mb(rig.agent), 70, " MB"),
            at_most(
                f"An idle agent: the largest of {len(built_in)} built in",
                built_in[largest],
                70,
                " MB",
                largest,
            ),
            at_most("The orchestrator: idle", resident_mb(rig.orchestrator), 150, " MB"),
            *await _over_runs(rig, count),
        ]
    method = (
        "Resident memory. An idle process has just started. The runs have one step of 1 KB, and go 32 at once. "
        "Memory counts as flat if it grows by at most a twentieth after the first tenth of them."
    )
    return [Table("Memory", method, rows)]


async def _over_runs(rig: Rig, count: int) -> list[Row]:
    async def one() -> None:
        expect(await rig.result("bench/rotate", text=(text := kilobyte())), {"text": rotated(text)})

    processes = {"The orchestrator": rig.orchestrator, "The agent": rig.agent}
    samples: dict[str, list[float]] = {name: [] for name in processes}
    for _ in range(10):
        await repeat(one, count // 10)
        for name, process in processes.items():
            samples[name].append(resident_mb(process))
    rows = [at_most(f"The orchestrator: its peak in {count:,} runs", peak_mb(rig.orchestrator), 150, " MB")]
    for name, sizes in samples.items():
        course = f"{number(sizes[0])} MB, {number(sizes[4])} halfway, {number(sizes[-1])} at the end"
        rows.append(at_most(f"{name}: growth over {count:,} runs", sizes[-1] / sizes[0], 1.05, "x", course))
    return rows


async def file(quick: bool) -> list[Table]:
    megabytes = 8 if quick else 200
    async with new_rig(PROBE) as rig:
        await _pass_through(rig, 1)
        processes = {"client": psutil.Process(), "orchestrator": rig.orchestrator, "agent": rig.agent}
        before = {name: resident_mb(process) for name, process in processes.items()}
        for process in processes.values():
            reset_peak(process)
        elapsed = await seconds(_pass_through(rig, megabytes))
        peaks = {name: peak_mb(process) for name, process in processes.items()}
    rows = [
        at_most(f"The {name}'s peak memory: its rise", peak - before[name], 50, " MB", f"to {number(peak)}")
        for name, peak in peaks.items()
    ]
    method = (
        f"{megabytes} MB of random bytes are uploaded, rewritten by an agent, downloaded and checked. A process counts "
        "as streaming them if its memory rises by at most 50 MB."
    )
    return [
        Table("A large file", method, [*rows, untargeted("All of it, with making the file", elapsed, " s")])
    ]


async def _pass_through(rig: Rig, megabytes: int) -> None:
    sent, received = rig.stack.folder / f"sent{megabytes}", rig.stack.folder / f"received{megabytes}"
    sent.mkdir()
    wanted = hashlib.sha256(b"head")
    with (sent / "in").open("wb") as content:
        for _ in range(megabytes):
            content.write(block := os.urandom(10**6))
            wanted.update(block)
    upload = await rig.client.upload(sent)
    run = completed(await rig.client.run(Job("bench/prefix", {"text": "head"}, files=upload.snapshot_id)))
    await rig.client.download(run.snapshot_id, received)
    with (received / "out").open("rb") as content:
        expect(hashlib.file_digest(content, "sha256").hexdigest(), wanted.hexdigest())
