"""The command line's times."""

import statistics
import tempfile

from benchmarks import create as timings
from benchmarks.speed.tables import Table, at_most, number, untargeted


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
