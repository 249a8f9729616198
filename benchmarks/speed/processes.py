"""Starting a process, and reading what it costs."""

import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil


@contextmanager
def started(*command: str | Path, **options: Any) -> Iterator[psutil.Popen]:
    with psutil.Popen(command, stdin=subprocess.DEVNULL, text=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def first_line(process: psutil.Popen) -> str:
    if not (line := process.stdout.readline()):
        raise SystemExit(f"{process.args} ended before it was ready")
    return line


def cpu_seconds(*processes: psutil.Process) -> float:
    """From each process's CPU clock, whose id Linux derives from the pid. /proc would round to 10 ms."""
    return sum(time.clock_gettime(~process.pid << 3 | 2) for process in processes)


def resident_mb(process: psutil.Process) -> float:
    return process.memory_info().rss / 1e6


def peak_mb(*processes: psutil.Process) -> float:
    """The kernel's own high-water marks, which miss no spike."""
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in processes)
    return sum(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) for status in statuses) * 1024 / 1e6


def reset_peak(process: psutil.Process) -> None:
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")


async def count_syncs(
    processes: Sequence[psutil.Process], work: Callable[[], Awaitable[object]]
) -> int | None:
    """The calls of fsync and fdatasync during `work`. None where strace is missing, or may not attach."""
    if not shutil.which("strace"):
        return None
    with tempfile.NamedTemporaryFile("r") as log:
        command = [
            "strace",
            "-f",
            "--trace=fsync,fdatasync",
            "-o",
            log.name,
            *(f"-p{x.pid}" for x in processes),
        ]
        with started(*command, stderr=subprocess.PIPE) as tracer:
            if not all("attached" in tracer.stderr.readline() for _ in processes):
                return None
            await work()
            tracer.send_signal(signal.SIGINT)
            tracer.communicate()
        return len(re.findall(r"sync\(", log.read()))
