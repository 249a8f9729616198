"""What a skill has started and may outlive it: work in thread pools, programs, and tasks that are still unwinding.

Cancelling a skill stops none of these, so its retry or its undo could overlap them. Python has no hook for their
start, so `install` wraps the methods through which they begin.
"""

from __future__ import annotations

import asyncio
import functools
import os
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

import psutil


class Leftovers:
    """The threads, programs and tasks that one attempt has started."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._futures: set[Future[Any]] = set()
        self._programs: list[psutil.Process] = []
        self._tasks = WeakSet[asyncio.Task[Any]]()

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Note what the block starts, also through its tasks and `asyncio.to_thread`."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def running(self, *, programs: bool = True) -> str:
        """Names something that still runs, or is empty."""
        if self._futures:
            return "a thread"
        # Any other task may be a library's, which is meant to live on.
        if any(task.cancelling() and not task.done() for task in self._tasks):
            return "a task"
        return "a program" if programs and any(map(_is_attached, self._programs)) else ""

    def note_future(self, future: Future[Any]) -> None:
        self._futures.add(future)
        future.add_done_callback(self._futures.discard)

    def _note_submitted(self, executor: object, future: Future[Any]) -> None:
        self.note_future(future)

    def _note_task(self, loop: asyncio.AbstractEventLoop, task: asyncio.Task[Any]) -> None:
        # A skill may run a loop of its own in a thread, and that thread stands for its tasks.
        if loop is self._loop:
            self._tasks.add(task)

    def _note_program(self, program: subprocess.Popen[Any], _: None) -> None:
        with suppress(psutil.Error):
            self._programs.append(psutil.Process(program.pid))


_current: ContextVar[Leftovers | None] = ContextVar("crewline_leftovers", default=None)


@functools.cache
def install() -> None:
    _observe(ThreadPoolExecutor, "submit", Leftovers._note_submitted)
    _observe(ProcessPoolExecutor, "submit", Leftovers._note_submitted)
    _observe(asyncio.BaseEventLoop, "create_task", Leftovers._note_task)
    _observe(subprocess.Popen, "__init__", Leftovers._note_program)


def _observe(owner: type, name: str, note: Callable[[Leftovers, Any, Any], None]) -> None:
    """Have the method pass its instance and its result to `note`, when an attempt calls it."""
    method = getattr(owner, name)

    @functools.wraps(method)
    def observed(instance: object, /, *arguments: Any, **options: Any) -> Any:
        result = method(instance, *arguments, **options)
        if leftovers := _current.get():
            note(leftovers, instance, result)
        return result

    setattr(owner, name, observed)


def _is_attached(program: psutil.Process) -> bool:
    """Whether a program runs in the agent's session. One in a session of its own is meant to outlive the skill."""
    try:
        is_alive = program.is_running() and program.status() != psutil.STATUS_ZOMBIE
        return is_alive and os.getsid(program.pid) == os.getsid(0)
    except (psutil.Error, OSError):
        return False
