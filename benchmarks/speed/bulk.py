"""Work that comes in bulk: many files in a workspace, many log lines, and many streamed tokens."""

import statistics
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from benchmarks.speed.checkouts import PROGRAM
from benchmarks.speed.deployed import deployed
from benchmarks.speed.rig import completed
from benchmarks.speed.tables import Table, number, spread
from benchmarks.speed.work import STEPS, expect, seconds

from crewline.client import Client, Job
from crewline.client.connection import Stubs
from crewline.v1.values_pb2 import FileChunk
from crewline.v1.workspace_pb2 import UploadRequest
from harness.stacks import CREWLINE

_FILES_A_FOLDER = 100


async def bulk(quick: bool, other: Path | None = None) -> list[Table]:
    files, lines = (200, 1000) if quick else (20_000, 100_000)
    # An older checkout takes minutes for one round.
    rounds = 1 if quick or other else 3
    programs = {"This checkout, s": CREWLINE} | ({"The other, s": other / PROGRAM} if other else {})
    async with AsyncExitStack() as closing:
        clients = []
        for program in programs.values():
            [server] = await closing.enter_async_context(deployed(1, program))
            clients.append(await closing.enter_async_context(server.client()))
        works: dict[str, Callable[[Client], Awaitable[float]]] = {
            f"Five steps that each add a file to {files:,}": partial(_add_files, count=files),
            f"{lines:,} `ctx.log` lines": partial(_log, count=lines),
            f"{lines:,} streamed tokens": partial(_stream, count=lines),
        }
        rows = []
        for name, work in works.items():
            times = [[await work(client) for client in clients] for _ in range(rounds)]
            ratio = (
                [f"{number(statistics.median(theirs / ours for ours, theirs in times))}x"] if other else []
            )
            rows.append((name, *map(spread, zip(*times, strict=True)), *ratio))
    method = (
        f"A figure is the median and range of {rounds} runs, from the start to the end. Each file has 1 KB, and the "
        "upload is not timed. The lines are read back afterwards. A checkout without `ctx.stream_text` sends each "
        "token by `ctx.partial`."
    )
    return [Table("In bulk", method, rows, ("Work", *programs, *(["Quicker by"] if other else [])))]


async def _add_files(client: Client, count: int) -> float:
    job = Job("adding", files=await client._connection.persist(partial(_upload, client, count)))
    return await seconds(_result_is(client, job, count + STEPS))


async def _upload(client: Client, count: int, stubs: Stubs) -> str:
    """One file a message, which any version takes."""
    chunks = (
        FileChunk(path=f"{x // _FILES_A_FOLDER}/{x}.txt", data=b"%9d\n" % x * 100) for x in range(count)
    )
    requests = (UploadRequest(chunk=chunk) for chunk in chunks)
    return (await stubs.files.Upload(requests, metadata=client._connection.metadata())).snapshot_id


async def _log(client: Client, count: int) -> float:
    run_id = (await client.start(Job("bench/chatter", {"size": count}))).run_id
    elapsed = await seconds(client.wait(run_id))
    logged = [event.message async for event in client.events(run_id, types=["log"])]
    expect(logged, [f"line {index}" for index in range(count)])
    return elapsed


async def _stream(client: Client, count: int) -> float:
    return await seconds(_result_is(client, Job("bench/dictate", {"size": count}), count))


async def _result_is(client: Client, job: Job, wanted: object) -> None:
    expect(completed(await client.run(job)).result, wanted)
