"""CPU, memory and disk of the machine, or of the container, that Monitor runs in."""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

import psutil

from crewline.sdk.sandbox import Cgroups

from ._models import Cpu, Disk, Host, Memory

CPU_SECONDS = 0.25


def measure_host(folder: Path, cgroups: Cgroups) -> Host:
    """Blocks while it watches the CPU. The disk is the one that holds `folder`."""
    disk = psutil.disk_usage(str(next(path for path in (folder, *folder.parents) if path.exists())))
    return Host(
        cpu=_cpu(cgroups),
        memory=_memory(cgroups),
        disk=Disk(percent=disk.percent, total_bytes=disk.total, free_bytes=disk.free),
    )


def _cpu(cgroups: Cgroups) -> Cpu:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    before, started = cgroups.cpu(), time.monotonic()
    percent = psutil.cpu_percent(CPU_SECONDS)
    after, seconds = cgroups.cpu(), time.monotonic() - started
    if before and after and (quota := after[0]) < cores:
        share = (after[1] - before[1]) / seconds / quota
        return Cpu(percent=round(min(100 * share, 100), 1), cores=quota, limited=True)
    return Cpu(percent=percent, cores=cores, limited=False)


def _memory(cgroups: Cgroups) -> Memory:
    machine = psutil.virtual_memory()
    total, available = machine.total, machine.available
    if (group := cgroups.memory()) and group[0] < total:
        total, available = group[0], max(min(group[0] - group[1], available), 0)
    return Memory(
        percent=round(100 * (1 - available / total), 1),
        total_bytes=total,
        available_bytes=available,
        limited=total < machine.total,
    )
