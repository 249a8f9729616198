"""How three replicas on PostgreSQL share the runs that are started on one."""

import time
import uuid
from collections.abc import Sequence

from benchmarks.peers.front import STEPS
from benchmarks.speed.deployed import deployed
from benchmarks.speed.rig import completed
from benchmarks.speed.tables import Row, Table, number
from benchmarks.speed.work import expect, kilobyte, repeat, rotated

from crewline.client import Job
from harness.postgres import new_database, running_postgres
from harness.replicas import Server
from harness.series import Series


async def replicas(quick: bool) -> list[Table]:
    count = 200 if quick else 3000
    with running_postgres() as postgres:
        async with deployed(3, CREWLINE_DATABASE_URL=new_database(postgres.url)) as servers:
            rows = [await _share(servers, count, held=held) for held in (False, True)]
    method = (
        "Runs of five steps are started on the first replica, 32 calls at once, with default settings. Behind a "
        "busy agent, no first step ends until all have been started. A share is that of the attempts, from each "
        "replica's metrics. The target is that all three work."
    )
    header = ("Started on the first", "First", "Second", "Third", "Runs a second", "Met")
    return [Table("Three replicas", method, rows, header)]


async def _share(servers: Sequence[Server], count: int, *, held: bool) -> Row:
    gate, texts = servers[0].log.with_name(uuid.uuid4().hex), {}
    before, began = _attempts(servers), time.perf_counter()
    async with servers[0].client() as client:

        async def start() -> None:
            given = {"given": (text := kilobyte())}
            run = await client.start(
                Job("held", given | {"gate": str(gate)}) if held else Job("chain", given)
            )
            texts[run.run_id] = text

        async def collect() -> None:
            run_id = next(in_order)
            expect(completed(await client.wait(run_id)).result, rotated(texts[run_id], STEPS))

        await repeat(start, count)
        in_order = iter(texts)
        gate.touch()
        await repeat(collect, count)
    elapsed = time.perf_counter() - began
    made = [after - earlier for after, earlier in zip(_attempts(servers), before, strict=True)]
    return (
        f"{count:,} runs, {'behind a busy agent' if held else 'as they come'}",
        *(f"{number(100 * x / sum(made))}%" for x in made),
        number(count / elapsed),
        "yes" if all(made) else "no",
    )


def _attempts(servers: Sequence[Server]) -> list[float]:
    pages = (Series(f"http://127.0.0.1:{server.metrics_port}/metrics") for server in servers)
    return [page.total("agent_attempts_total") or 0 for page in pages]
