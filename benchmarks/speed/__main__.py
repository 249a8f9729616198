"""Measure Crewline's speed and memory, and print Markdown tables. A wrong result stops it; a missed target does not."""

import argparse
import os
import signal
import sys
import time
from functools import partial
from pathlib import Path

import uvloop
from benchmarks.speed import (
    bulk,
    checkouts,
    commands,
    comparison,
    console,
    large_runs,
    latency,
    memory,
    postgresql,
    replicas,
    scale,
    stored,
    waits,
)
from benchmarks.speed.systems import PEERS
from benchmarks.speed.tables import machine

PARTS = {
    # First, while this process has no freed memory in which a file could hide.
    "file": memory.file,
    "peers": comparison.peers,
    "latency": latency.latency,
    "paused": scale.paused,
    "waits": waits.waits,
    "waits-postgresql": partial(waits.waits, database="postgresql"),
    "flight": scale.flight,
    "queued": scale.queued,
    "steps": scale.steps,
    "approvals": large_runs.approvals,
    "values": large_runs.values,
    "bulk": bulk.bulk,
    "postgresql": postgresql.postgresql,
    "replicas": replicas.replicas,
    "stored": stored.stored,
    "console": console.console,
    "memory": memory.memory,
    "create": commands.create,
}

parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; all if none is named")
parser.add_argument("--quick", action="store_true", help="small sizes, to see that it works")
parser.add_argument("--against", action="append", choices=PEERS, help="only this peer; may be repeated")
parser.add_argument(
    "--beside",
    type=Path,
    metavar="CHECKOUT",
    help="compare runs a second, or else the part `bulk`, with another checkout that has its .venv",
)
options = parser.parse_args()
if unknown := [name for name in options.parts if name not in PARTS]:
    parser.error(f"unknown part {unknown[0]!r}; choose from {', '.join(PARTS)}")
if options.against:
    PARTS["peers"] = partial(comparison.peers, against=list(dict.fromkeys(options.against)))
if options.beside:
    if not (options.beside / checkouts.PROGRAM).exists():
        parser.error(f"{options.beside} has no {checkouts.PROGRAM}; run its scripts/setup dev")
    PARTS["beside"] = partial(checkouts.beside, other=options.beside.absolute())
    PARTS["bulk"] = partial(bulk.bulk, other=options.beside.absolute())
    options.parts = options.parts or ["beside"]

# What is measured is the default settings, not the caller's.
for name in [name for name in os.environ if name.startswith(("CREWLINE_", "OTEL_"))]:
    del os.environ[name]
os.environ |= {"CREWLINE_ADVISORY_URL": "off", "CREWLINE_IDLE_SECONDS": "600", "GRPC_VERBOSITY": "ERROR"}

# The orchestrator has a session of its own, so only unwinding stops it.
signal.signal(signal.SIGTERM, signal.default_int_handler)

print(machine(), end="\n\n")
for name in sorted(options.parts or PARTS, key=list(PARTS).index):
    started = time.monotonic()
    print(*uvloop.run(PARTS[name](options.quick)), sep="\n", flush=True)
    print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
