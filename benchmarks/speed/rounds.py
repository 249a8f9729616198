"""One round of five-step runs on a deployment, for the parts that compare two deployments."""

import statistics
from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

import psutil
from benchmarks.peers.front import STEPS
from benchmarks.speed.processes import cpu_seconds
from benchmarks.speed.rig import completed
from benchmarks.speed.work import Runner, chain, keep_loaded, seconds

from crewline.client import Client, Job


class Round(NamedTuple):
    runs_a_second: float
    alone_ms: float
    cpu_ms: float


def through(*clients: Client) -> Runner:
    """Gives each client a run in turn."""
    in_turn = cycle(clients)

    async def run(workflow: str, given: Any) -> Any:
        return completed(await next(in_turn).run(Job(workflow, {"given": given}))).result

    return run


async def measure(run: Runner, orchestrators: Sequence[psutil.Process], alone: int, duration: float) -> Round:
    times = [await seconds(chain(run)) for _ in range(alone)]
    before = cpu_seconds(*orchestrators)
    count, elapsed = await keep_loaded(run, duration)
    cpu = cpu_seconds(*orchestrators) - before
    return Round(count / elapsed, 1000 * statistics.median(times), 1000 * cpu / (count * STEPS))
