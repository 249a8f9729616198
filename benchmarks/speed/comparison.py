"""The same work on Crewline and its peers, in turns."""

import statistics
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import psutil
from benchmarks.peers.front import STEPS
from benchmarks.speed import systems
from benchmarks.speed.processes import count_syncs, cpu_seconds, peak_mb
from benchmarks.speed.rig import new_rig
from benchmarks.speed.systems import PEERS, System
from benchmarks.speed.tables import Row, Table, at_least, at_most, number, spread
from benchmarks.speed.work import chain, fan, keep_loaded, repeat, seconds

_WIDTH = 100
_TRACED_RUNS = 5


@dataclass(frozen=True)
class Size:
    rounds: int
    alone: int
    load_seconds: float
    fans: int


@dataclass(frozen=True)
class Round:
    alone_ms: float
    runs_a_second: float
    fan_ms: float
    cpu_ms: Sequence[float]
    """For each step under load: of the system, the agent and the client."""


_MEASURES = [attrgetter(name) for name in ("alone_ms", "runs_a_second", "fan_ms")]


async def peers(quick: bool, against: Sequence[str] = tuple(PEERS)) -> list[Table]:
    size = Size(1, 5, 0.5, 1) if quick else Size(5, 15, 2.5, 2)
    async with new_rig() as rig, AsyncExitStack() as closing:
        every = [systems.crewline(rig), *[await systems.peer(key, rig, closing) for key in against]]
        for system in every:
            await _round(system, rig.agent, Size(1, 3, size.load_seconds / 3, 1))
        rounds: dict[str, list[Round]] = {system.name: [] for system in every}
        for turn in range(size.rounds):
            for system in every[turn % len(every) :] + every[: turn % len(every)]:
                rounds[system.name].append(await _round(system, rig.agent, size))
        costs = [await _costs(system, rounds[system.name]) for system in every]
    return [
        _speeds(rounds, size),
        _ratios(rounds),
        Table(
            "Costs",
            "CPU is for each step, with 32 runs at once. A system is its own processes: for Restate and Temporal, "
            "the server and the worker. Restate has RocksDB and the others SQLite in WAL mode. strace counts the "
            f"syncs in {_TRACED_RUNS} untimed runs alone.",
            costs,
            ("System", "Its CPU", "Agent's CPU", "Client's CPU", "Peak memory", "Syncs a run", "Versions"),
        ),
        _targets(rounds),
    ]


async def _round(system: System, agent: psutil.Process, size: Size) -> Round:
    alone = [await seconds(chain(system.run)) for _ in range(size.alone)]
    groups = (system.processes, [agent], [psutil.Process()])
    before = [cpu_seconds(*group) for group in groups]
    count, elapsed = await keep_loaded(system.run, size.load_seconds)
    used = [cpu_seconds(*group) - start for group, start in zip(groups, before, strict=True)]
    fans = [await seconds(fan(system.run, _WIDTH)) for _ in range(size.fans)]
    return Round(
        1000 * statistics.median(alone),
        count / elapsed,
        1000 * statistics.median(fans),
        [1000 * cpu / (count * STEPS) for cpu in used],
    )


async def _costs(system: System, rounds: list[Round]) -> Row:
    cpu = [f"{number(statistics.median(x))} ms" for x in zip(*(one.cpu_ms for one in rounds), strict=True)]
    peak = peak_mb(*system.processes)
    syncs = await count_syncs(system.processes, partial(repeat, partial(chain, system.run), _TRACED_RUNS, 1))
    counted = "not checked" if syncs is None else f"{syncs / _TRACED_RUNS:.0f}"
    return system.name, *cpu, f"{peak:.0f} MB", counted, system.versions


def _speeds(rounds: dict[str, list[Round]], size: Size) -> Table:
    return Table(
        "Beside its peers",
        "A run is five durable steps, each a streaming gRPC call with 1 KB to the same agent process. One client "
        "process starts it over gRPC (for Restate, HTTP), and times it until it has checked the result. "
        "Each figure is the median and "
        f"range of {size.rounds} rounds, in which the systems take turns after a warm-up. A round has {size.alone} "
        f"runs alone, 32 kept going for {size.load_seconds} s and then finished, and {size.fans} of the "
        "fan-out. Crewline has its default settings, so it runs 32 branches at once; the peers run all of them.",
        [(name, *(spread(list(map(measure, own))) for measure in _MEASURES)) for name, own in rounds.items()],
        ("System", "A run alone, ms", "Runs a second, 32 at once", f"A {_WIDTH}-way fan-out, ms"),
    )


def _ratio(rounds: dict[str, list[Round]], name: str, measure: Callable[[Round], float]) -> list[float]:
    return [measure(x) / measure(y) for x, y in zip(rounds[name], rounds["Crewline"], strict=True)]


def _ratios(rounds: dict[str, list[Round]]) -> Table:
    return Table(
        "Ratios to Crewline",
        "Each peer's figure over Crewline's in the same round: the median and range.",
        [(name, *(spread(_ratio(rounds, name, x), "x") for x in _MEASURES)) for name in list(rounds)[1:]],
        ("System", "Time alone", "Runs a second", "Time of the fan-out"),
    )


def _targets(rounds: dict[str, list[Round]]) -> Table:
    rows = [
        at_most(
            "A five-step run, alone", statistics.median(x.alone_ms for x in rounds["Crewline"]), 35, " ms"
        )
    ]
    for name, target in {"Restate": 1.25, "Temporal": 3, "LangGraph": 1}.items():
        if name in rounds:
            lead = 1 / statistics.median(_ratio(rounds, name, attrgetter("runs_a_second")))
            rows.append(at_least(f"Runs a second, over {name}'s", lead, target, "x"))
    return Table("Speed against its targets", "From the same rounds.", rows)
