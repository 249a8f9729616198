"""Runs the command under two samplers, and prints the measurements as one JSON object.

The command's own output goes to standard error.
"""

from __future__ import annotations

import json
import os
import select
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from . import hook
from .order import Order
from .sampler import Sampler
from .tallies import Sources, tally_imports, tally_stacks
from .tree import Tree, adopt_orphans

# `warnings` passes over frames from a file with these words in its name, as it does over Python's importer.
HOOK = "_crewline_importlib_bootstrap"
_START_SECONDS = 10


def main() -> None:
    order = Order(*json.loads(sys.argv[1]))
    scratch = Path(order.scratch)
    _install_hook(order, log := scratch / "imports")
    adopt_orphans()
    ours, theirs = socket.socketpair()
    started = time.monotonic()
    with theirs:
        process = subprocess.Popen(
            order.command,
            stdout=sys.stderr,
            env={**os.environ, hook.GATE: str(theirs.fileno())},
            pass_fds=[theirs.fileno()],
            process_group=0,
        )
    outputs = running, everything = scratch / "running.json", scratch / "all.json"
    samplers, refusal = [], "Python started without its `site` module"
    with ours:
        hooked = bool(select.select([ours], [], [], _START_SECONDS)[0] and ours.recv(1))
        if not order.sampler:
            refusal = "py-spy is not installed beside Crewline"
        elif hooked:
            held = time.monotonic()
            # py-spy does not say which samples were idle, so one counts running threads and one counts all.
            samplers = [Sampler(order, process.pid, output, idle=output == everything) for output in outputs]
            refusal = _first(sampler.attach() for sampler in samplers)
            started += time.monotonic() - held
    tree = Tree(process.pid, apart={sampler.pid for sampler in samplers})
    exit_code = tree.watch(until=started + order.seconds)
    seconds = time.monotonic() - started
    for sampler in samplers:
        sampler.stop()
    refusal = refusal or _first(sampler.finish() for sampler in samplers)
    tree.end()
    sources = Sources(order.workspace, order.project)
    result = {
        "exit_code": exit_code,
        "seconds": seconds,
        "cpu_seconds": tree.cpu_seconds,
        "peak_memory_bytes": tree.peak_bytes,
        "imports": tally_imports(log, sources) if hooked else None,
        "refusal": refusal,
        "samples": None if refusal else tally_stacks(running, everything, sources, HOOK),
    }
    print(json.dumps(result))


def _first(reasons: Iterable[str]) -> str:
    return next(filter(None, reasons), "")


def _install_hook(order: Order, log: Path) -> None:
    """In the environment, not in a variable, so that it reaches a child whose variables were replaced."""
    log.touch()
    shutil.copyfile(hook.__file__, Path(order.site_packages, f"{HOOK}.py"))
    recorder = os.getpid() if Path("/proc/sys/kernel/yama/ptrace_scope").exists() else 0
    line = f"import {HOOK}; {HOOK}.install({order.project!a}, {str(log)!a}, {recorder})\n"
    Path(order.site_packages, "~~profile.pth").write_text(line)
