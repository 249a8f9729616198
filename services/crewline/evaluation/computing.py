"""Keeps computations on users' values from blocking the event loop, and from running for ever.

Nearly all take microseconds, which a thread would multiply. So each starts on the loop, and one that turns out to
be slow is started again in a thread.
"""

from __future__ import annotations

import asyncio
import contextvars
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass
from typing import TypeVar

from crewline.protocol.errors import CrewlineError

_T = TypeVar("_T")

_SECONDS_ON_THE_LOOP = 0.01

_threads = ThreadPoolExecutor(8, "computing")


class _TooSlowForTheLoop(Exception):
    pass


@dataclass
class _Job:
    on_loop: bool = True
    cancelled: bool = False


_job: contextvars.ContextVar[_Job | None] = contextvars.ContextVar("job", default=None)


async def compute(work: Callable[[], _T], turn: AbstractAsyncContextManager[object] | None = None) -> _T:
    """Run `work`, on the event loop or else again in a thread.

    `work` must have no side effects, and must check a Timer. `turn` is held while it has a thread.
    """
    job, context = _Job(), contextvars.copy_context()
    context.run(_job.set, job)
    with suppress(_TooSlowForTheLoop):
        return context.run(work)
    job.on_loop = False
    try:
        async with turn or nullcontext():
            return await asyncio.get_running_loop().run_in_executor(_threads, context.run, work)
    finally:
        job.cancelled = True


def expect_slow() -> None:
    """Within `compute`, move the work to a thread now, without waiting for it to prove slow."""
    if (job := _job.get()) and job.on_loop:
        raise _TooSlowForTheLoop


class Timer:
    """Limits the processor time of one computation. Wall time would fail it on a busy machine."""

    def __init__(self, seconds: float, exceeded: Callable[[], CrewlineError]) -> None:
        self._seconds = seconds
        self._exceeded = exceeded
        self._started: float | None = None
        # The processor's clock takes a system call to read, so quick work never reads it.
        self._next_check = time.monotonic() + _SECONDS_ON_THE_LOOP

    def check(self) -> None:
        if time.monotonic() < self._next_check:
            return
        self._next_check = time.monotonic() + _SECONDS_ON_THE_LOOP
        if self._started is None:
            self._started = time.thread_time()
        used = time.thread_time() - self._started
        if used >= _SECONDS_ON_THE_LOOP:
            expect_slow()
        if (job := _job.get()) and job.cancelled:
            raise CancelledError
        if used > self._seconds:
            raise self._exceeded()
