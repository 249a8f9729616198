"""This checkout's speed beside another's, in turns."""

import statistics
from contextlib import AsyncExitStack
from pathlib import Path

import psutil
from benchmarks.speed.deployed import deployed
from benchmarks.speed.rounds import Round, measure, through
from benchmarks.speed.tables import Table, at_least, spread

from harness.stacks import CREWLINE

PROGRAM = ".venv/bin/crewline"


async def beside(quick: bool, other: Path) -> list[Table]:
    rounds, alone, duration = (1, 3, 0.5) if quick else (9, 15, 2.5)
    programs = {"This checkout": CREWLINE, "The other": other / PROGRAM}
    measured: dict[str, list[Round]] = {name: [] for name in programs}
    async with AsyncExitStack() as closing:
        sides = {}
        for name, program in programs.items():
            [server] = await closing.enter_async_context(deployed(1, program))
            client = await closing.enter_async_context(server.client())
            sides[name] = through(client), [psutil.Process(server.process.pid)]
            await measure(*sides[name], 3, duration)
        for turn in range(rounds):
            for name in list(sides)[:: -1 if turn % 2 else 1]:
                measured[name].append(await measure(*sides[name], alone, duration))
    method = (
        "A run is five steps of 1 KB on SQLite. Each side has its own checkout's orchestrator and SDK, and both have "
        f"this one's client. A figure is the median and range of {rounds} rounds, in which the sides take turns after "
        f"a warm-up. A round has {alone} runs alone, and 32 kept going for {duration} s."
    )
    header = ("Side", "Runs a second, 32 at once", "A run alone, ms", "The orchestrator's CPU a step, ms")
    rows = [(name, *map(spread, zip(*own, strict=True))) for name, own in measured.items()]
    lead = statistics.median(
        x.runs_a_second / y.runs_a_second for x, y in zip(*measured.values(), strict=True)
    )
    target = at_least("Runs a second, over the other's", lead, 1, "x")
    return [
        Table("Beside another checkout", method, rows, header),
        Table("The two compared", "The median of the rounds' ratios.", [target]),
    ]
