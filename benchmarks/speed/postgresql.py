"""The peers' work on PostgreSQL, with one replica and with three, in turns."""

import statistics
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import NamedTuple

import psutil
from benchmarks.speed.deployed import deployed
from benchmarks.speed.rounds import measure, through
from benchmarks.speed.tables import Table, at_most, spread
from benchmarks.speed.work import Runner, fan, seconds

from harness.postgres import new_database, running_postgres

_SIDES = {"One replica": 1, "Three replicas": 3}


class Round(NamedTuple):
    alone_ms: float
    runs_a_second: float
    fan_ms: float
    cpu_ms: float


async def postgresql(quick: bool) -> list[Table]:
    rounds, alone, duration = (1, 3, 0.3) if quick else (5, 15, 2.5)
    measured: dict[str, list[Round]] = {name: [] for name in _SIDES}
    async with AsyncExitStack() as closing:
        postgres, sides = closing.enter_context(running_postgres()), {}
        for name, count in _SIDES.items():
            url = new_database(postgres.url)
            servers = await closing.enter_async_context(deployed(count, CREWLINE_DATABASE_URL=url))
            clients = [await closing.enter_async_context(server.client()) for server in servers]
            sides[name] = through(*clients), [psutil.Process(server.process.pid) for server in servers]
            await _round(*sides[name], 3, duration / 3)
        for turn in range(rounds):
            for name in list(sides)[:: -1 if turn % 2 else 1]:
                measured[name].append(await _round(*sides[name], alone, duration))
    method = (
        "The work is that of the part `peers`. The client gives each replica a run in turn, and all share one agent "
        f"and this machine with the database. A figure is the median and range of {rounds} rounds. CPU is that of "
        "the replicas together, with 32 runs at once."
    )
    header = (
        "Side",
        "A run alone, ms",
        "Runs a second, 32 at once",
        "A 100-way fan-out, ms",
        "CPU a step, ms",
    )
    rows = [(name, *map(spread, zip(*own, strict=True))) for name, own in measured.items()]
    ratio = statistics.median(
        three.cpu_ms / one.cpu_ms for one, three in zip(*measured.values(), strict=True)
    )
    target = at_most("CPU a step, three replicas over one", ratio, 1.25, "x")
    return [
        Table("On PostgreSQL", method, rows, header),
        Table("The two compared", "The median of the rounds' ratios.", [target]),
    ]


async def _round(run: Runner, replicas: Sequence[psutil.Process], alone: int, duration: float) -> Round:
    chains = await measure(run, replicas, alone, duration)
    return Round(chains.alone_ms, chains.runs_a_second, 1000 * await seconds(fan(run, 100)), chains.cpu_ms)
