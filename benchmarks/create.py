"""Time `crewline --help`, and the CRM from a stopped stack with a new home. Run it with the project's Python."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CREWLINE = Path(sys.executable).with_name("crewline")
CRM = "Create a CRM with customers, products and orders"


def seconds(*arguments, **environment):
    started = time.perf_counter()
    subprocess.run([CREWLINE, *arguments], env=os.environ | environment, capture_output=True, check=True)
    return time.perf_counter() - started


def create(**environment):
    with tempfile.TemporaryDirectory() as folder:
        environment["CREWLINE_HOME"] = f"{folder}/home"
        try:
            return seconds("create", CRM, "--out", f"{folder}/crm", "--yes", **environment)
        finally:
            seconds("down", **environment)


def report(name, times):
    print(
        f"{name}: median {statistics.median(times):.2f} s of {len(times)}, {min(times):.2f} to {max(times):.2f}"
    )


if __name__ == "__main__":
    report("--help", [seconds("--help") for _ in range(20)])
    with tempfile.TemporaryDirectory() as cache:
        report("create, empty caches", [create(CREWLINE_CACHE=cache)])
        report("create, warm caches", [create(CREWLINE_CACHE=cache) for _ in range(5)])
