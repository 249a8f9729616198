"""What a full disk or an unusable database does to those who write: runs wait, and calls are refused."""

from __future__ import annotations

import asyncio
import logging
import shutil
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from crewline.files.disks import FREE_SOME
from crewline.orchestrator.store.failures import is_full
from crewline.protocol.errors import ChangePending, DatabaseUnusable, DiskFull
from crewline.protocol.limits import MIB

_log = logging.getLogger("crewline.store")

_T = TypeVar("_T")

# Calls leave this much to the runs under way, and to pruning.
_KEPT_FREE = 32 * MIB
_NEEDED_TO_OPEN = 4 * MIB

serving_a_call = ContextVar("serving_a_call", default=False)
"""Whether a client is waiting for the current task, whose writes are therefore given up on a full disk."""


class DiskGuard:
    def __init__(self, url: sa.URL) -> None:
        self._file = Path(str(url.database)) if url.get_backend_name() == "sqlite" else None
        self._place = self._file or f"the PostgreSQL database {url.database}"
        self._stalled = 0
        self._halted_by: DatabaseUnusable | None = None
        self._calls: set[asyncio.Event] = set()
        self.on_stall: Callable[[], None] = lambda: None

    @property
    def is_halted(self) -> bool:
        return self._halted_by is not None

    def full(self, consequence: str, fix: str = FREE_SOME) -> DiskFull:
        return DiskFull(f"the disk that holds {self._place} is full, so {consequence}", suggested_fix=fix)

    def check_can_open(self) -> None:
        if self._has_less_than(_NEEDED_TO_OPEN):
            raise self.full("the orchestrator cannot start", f"{FREE_SOME} No run is lost.")

    def check(self) -> None:
        """Refuse a call that would add to the database."""
        self._check_not_halted()
        if self._stalled or self._has_less_than(_KEPT_FREE):
            raise self._refusal()

    def check_not_stalled(self) -> None:
        self._check_not_halted()
        if self._stalled:
            raise self.full("the run is waiting", "Free some space there, and it goes on by itself.")

    def halt(self, error: DatabaseUnusable) -> None:
        """Runs cannot go on. From now on, give this error to every call that would write or wait for one.

        The process stays up to give it. If it exited, it would be started again and fail in the same way.
        """
        if self._halted_by is None:
            _log.critical("runs cannot go on: %s. %s", error.message, error.suggested_fix)
            self._halted_by = error
            self._tell_waiters()

    @contextmanager
    def stalling(self) -> Iterator[None]:
        """Around a write that waits for space."""
        self._stalled += 1
        self._tell_waiters()
        try:
            yield
        finally:
            self._stalled -= 1

    @contextmanager
    def refusing(self) -> Iterator[None]:
        """Around a client's call: a transaction that finds the disk full is given up."""
        token = serving_a_call.set(True)
        try:
            yield
        except sa.exc.DBAPIError as error:
            if is_full(error):
                raise self._refusal() from None
            raise
        finally:
            serving_a_call.reset(token)

    async def carry_out(self, command: Coroutine[Any, Any, _T]) -> _T:
        """Run a command on a run. It outlives a caller who hangs up, and its caller never waits for space."""
        with self.refusing():
            task, answered = asyncio.create_task(command), asyncio.Event()
            task.add_done_callback(lambda _: answered.set())
            # Nobody may be waiting by the time that it fails.
            task.add_done_callback(lambda _: task.cancelled() or task.exception())
            self._calls.add(answered)
            try:
                await answered.wait()
            finally:
                self._calls.discard(answered)
            if task.done():
                return task.result()
        self._check_not_halted()
        raise ChangePending(
            f"the disk that holds {self._place} filled up during this call, whose change is not stored yet",
            suggested_fix="It may take effect once you free some space. Send it again with the same request id.",
        )

    def _tell_waiters(self) -> None:
        self.on_stall()
        for call in self._calls:
            call.set()

    def _check_not_halted(self) -> None:
        if cause := self._halted_by:
            # A new exception each time, because each `raise` adds to an exception's traceback.
            raise DatabaseUnusable(cause.message, suggested_fix=cause.suggested_fix)

    def _refusal(self) -> DiskFull:
        amount = f"at least {_KEPT_FREE // MIB} MiB" if self._file else "some space"
        fix = f"Free {amount} there, and try again. `crewline runs prune` deletes old runs."
        return self.full("this call was not carried out", fix)

    def _has_less_than(self, size: int) -> bool:
        if self._file is None:
            return False
        try:
            usage = shutil.disk_usage(self._file.parent)
        except (FileNotFoundError, NotADirectoryError):
            return False
        # Some file systems report no size at all.
        return usage.total > 0 and usage.free < size
