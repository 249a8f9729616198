"""The command line's times."""

import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks import create as timings
from benchmarks.speed.tables import Table, at_most, number, untargeted

from harness.stacks import CREWLINE, Stack

_BASELINE = '`python -c "import grpc"`'
_COMMANDS = {
    _BASELINE: [sys.executable, "-c", "import grpc"],
    "`crewline runs list`": [CREWLINE, "runs", "list"],
    "`crewline call`": [CREWLINE, "call", "bench/rotate", "-p", "text=abc"],
}


def on_a_running_stack(stack: Stack, tries: int) -> Table:
    times: dict[str, list[float]] = {name: [] for name in _COMMANDS}
    for _ in range(tries):
        for name, command in _COMMANDS.items():
            started = time.perf_counter()
            subprocess.run(command, env=stack.variables(), capture_output=True, check=True)
            times[name].append(1000 * (time.perf_counter() - started))
    baseline = min(times.pop(_BASELINE))
    rows = [untargeted(_BASELINE, baseline, " ms")] + [
        at_most(f"{name}, over that", min(taken) / baseline, 3, "x", f"{number(min(taken))} ms")
        for name, taken in times.items()
    ]
    method = (
        f"The three take turns, and each figure is the quickest of {tries} tries, from the process's start to its "
        "end. `call` runs a minimal skill on an agent that is running."
    )
    return Table("Commands on a running stack", method, rows)


async def create(quick: bool) -> list[Table]:
    helps = [timings.seconds("--help") for _ in range(3 if quick else 20)]
    rows = [untargeted(f"`crewline --help`: the median of {len(helps)}", statistics.median(helps), " s")]
    if not quick:
        with tempfile.TemporaryDirectory() as cache:
            cold, *warm = [timings.create(CREWLINE_CACHE=cache) for _ in range(4)]
        extent = f"{number(min(warm))} to {number(max(warm))}"
        rows += [
            at_most(
                f"The CRM, warm caches: the median of {len(warm)}", statistics.median(warm), 15, " s", extent
            ),
            untargeted("The CRM, empty caches: once", cold, " s"),
        ]
    return [Table("The command line", "`crewline create` starts from a stopped stack and a new home.", rows)]
