"""The speed suite's quick forms. Each checks its runs' results itself, and stops at a wrong one."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from harness.stacks import ROOT

pytestmark = [pytest.mark.wide, pytest.mark.skipif(sys.platform != "linux", reason="the suite reads /proc")]

ROWS = {
    "peers": ["Crewline", "Bare journal", "A five-step run, alone"],
    "stored": [
        "1,000 stored runs: a deep page of one state",
        "1,000 stored runs: one run by a label",
        "1,000 stored runs: CPU a step",
    ],
    "console": [
        "1,000 runs: all",
        "50 steps in a line, live: the run",
        "50 steps as a `for_each`, ended: one step",
    ],
    "memory": ["An idle agent: a minimal one", "The orchestrator: growth over 50 runs"],
    "latency": [
        "An event, from agent to watcher: the median of 15",
        "A cancel, to the deepest subprocess",
        "`crewline runs list`, over that",
        "`crewline call`, over that",
    ],
    "paused": ["20 paused runs: share of a core"],
    "waits": ["20 sleeping runs: more memory", "A timer: the latest of 2", "A signal, to the next step"],
    "flight": ["40 runs in flight: CPU a step"],
    "steps": ["50 steps as a `for_each`: CPU a step", "50 steps in a line: time a step"],
    "queued": ["200 runs queued: the orchestrator's peak memory"],
    "approvals": ["One answer among 50 approvals: time", "One answer among 50 approvals: CPU"],
    "values": ["Written for 20 progress events", "Reading a run with 2 MB of results in pages"],
    "bulk": ["Five steps that each add a file", "1,000 `ctx.log` lines", "1,000 streamed tokens"],
    "postgresql": ["One replica", "Three replicas", "CPU a step, three replicas over one"],
    "replicas": ["200 runs, as they come", "200 runs, behind a busy agent"],
    f"--beside={ROOT}": ["This checkout", "The other", "Runs a second, over the other's"],
    "file": ["The orchestrator's peak memory: its rise"],
    "create": ["`crewline --help`"],
}


def test_each_part_gives_its_figures():
    commands = [[ROOT / "scripts/benchmark", part, "--quick", "--against=journal"] for part in ROWS]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(partial(subprocess.run, capture_output=True, text=True), commands))
    for done, rows in zip(results, ROWS.values(), strict=True):
        assert done.returncode == 0, done.stderr
        for row in rows:
            assert re.search(rf"^\| {re.escape(row)}[^|]* \| \d", done.stdout, re.MULTILINE), done.stdout
