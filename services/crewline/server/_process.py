"""What a serving process sets up once: logs, traces, signals and memory."""

from __future__ import annotations

import asyncio
import gc
import json
import logging
import os
import platform
import signal
import sys
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from opentelemetry import trace

from crewline.protocol.masking import mask
from crewline.transport import telemetry

_M_ARENA_MAX = -8


def observe_process(service: str, *, runs_users_code: bool = True) -> None:
    """Send this process's logs to stderr as JSON lines, and start tracing."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines(service))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("crewline").setLevel(logging.INFO)
    if runs_users_code or telemetry.is_configured():
        telemetry.start_tracing(f"crewline-{service}")
    else:
        telemetry.record_no_spans()


def mask_printing() -> None:
    """Mask what `print` writes, where no local stack reads the process's output."""
    for stream in (sys.stdout, sys.stderr):
        stream.write = partial(_write_masked, stream.write)  # type: ignore[method-assign]


def _write_masked(write: Callable[[str], object], text: str) -> int:
    write(mask(text))
    return len(text)


def stop_signal() -> asyncio.Event:
    """An event that SIGTERM and SIGINT set."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


def limit_exit(seconds: float) -> None:
    """For a process that has done all its work: exit in this time, even if a thread never ends."""

    def give_up() -> None:
        names = ", ".join(x.name for x in threading.enumerate() if x.is_alive() and not x.daemon)
        logging.getLogger("crewline.server").warning("exiting without waiting any longer for %s", names)
        os._exit(0)

    timer = threading.Timer(seconds, give_up)
    timer.daemon = True
    timer.start()


def share_one_heap() -> None:
    """Make all threads share one malloc arena. Call it before any thread starts.

    glibc gives each thread its own, which costs 10 MB and gains nothing under the GIL.
    """
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def release_free_memory() -> None:
    """Give the heap's free pages back to the system. Python's small objects cannot use them."""
    _call_glibc("malloc_trim", 0)


def _call_glibc(function: str, *arguments: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        import ctypes

        getattr(ctypes.CDLL(None), function)(*arguments)


def settle_memory() -> None:
    """Turn the garbage collector on after start-up, and exempt the objects that exist by then from its scans."""
    gc.freeze()
    # At Python 3.11's default of 700, the objects of the attempts under way are scanned again and again.
    gc.set_threshold(5000)
    gc.enable()


class _JsonLines(logging.Formatter):
    """Formats a log record as one line of JSON, with secrets masked and the current trace id."""

    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "logger": record.name,
            "message": mask(record.getMessage()),
        }
        span = trace.get_current_span().get_span_context()
        if span.is_valid:
            line["trace_id"] = trace.format_trace_id(span.trace_id)
            line["span_id"] = trace.format_span_id(span.span_id)
        if record.exc_info:
            line["exception"] = mask(record.exc_text or self.formatException(record.exc_info))
        return json.dumps(line)
