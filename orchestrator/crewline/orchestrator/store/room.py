"""What a full disk or an unusable database does to those who write: runs wait, and calls are refused."""

from __future__ import annotations

import asyncio
import logging
import shutil
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from crewline.files.disks import FREE_SOME
from crewline.orchestrator.store.failures import is_full
from crewline.protocol.errors import ChangePending, DatabaseUnusable, DiskFull
from crewline.protocol.limits import MIB

_log = logging.getLogger("crewline.store")

_T = TypeVar("_T")

# Calls leave this much to the changes that were already let in, and to pruning.
_KEPT_FREE = 32 * MIB
# DBOS does not try again to recover a run, so a start must have room for that.
_NEEDED_TO_OPEN = 4 * MIB
_GRACE_SECONDS = 1


@dataclass
class _Call:
    admitted: bool = False
    refused: bool = False


_call: ContextVar[_Call | None] = ContextVar("call", default=None)


class Room:
    def __init__(self, url: sa.URL) -> None:
        self._file = Path(str(url.database)) if url.get_backend_name() == "sqlite" else None
        self._place = self._file or f"the PostgreSQL database {url.database}"
        self._stalled = 0
        self._halted_by: DatabaseUnusable | None = None
        self._alarms: set[asyncio.Future[None]] = set()
        self.on_stall: Callable[[], None] = lambda: None

    def full(self, consequence: str, fix: str = FREE_SOME) -> DiskFull:
        return DiskFull(f"the disk that holds {self._place} is full, so {consequence}", suggested_fix=fix)

    def check_can_open(self) -> None:
        if self._has_less_than(_NEEDED_TO_OPEN):
            raise self.full("the orchestrator cannot start", f"{FREE_SOME} No run is lost.")

    def halt(self, error: DatabaseUnusable) -> None:
        """Runs cannot go on. From now on, give this error to every call that would write or wait for one.

        The process stays up to give it. If it exited, it would be started again and fail in the same way.
        """
        if self._halted_by is None:
            _log.critical("runs cannot go on: %s. %s", error.message, error.suggested_fix)
            self._halted_by = error
            self.on_stall()
            for alarm in self._alarms:
                alarm.cancel()

    @property
    def is_halted(self) -> bool:
        return self._halted_by is not None

    def check_not_halted(self) -> None:
        if cause := self._halted_by:
            # A new exception each time, because each `raise` adds to an exception's traceback.
            raise DatabaseUnusable(cause.message, suggested_fix=cause.suggested_fix)

    def check(self) -> None:
        """Refuse a call that would add to the database."""
        self.check_not_halted()
        if self._stalled or self._has_less_than(_KEPT_FREE):
            raise self._refusal()

    def check_not_stalled(self) -> None:
        self.check_not_halted()
        if self._stalled:
            raise self.full("the run is waiting", "Free some space there, and it goes on by itself.")

    def admit(self) -> None:
        """The last moment to refuse a call: it is about to change a run in memory."""
        call = _call.get() or _Call()
        if call.refused:
            raise self._refusal()
        self.check()
        call.admitted = True

    @contextmanager
    def refusing(self) -> Iterator[None]:
        """For a call that writes by itself: a transaction that finds no room is given up."""
        token = _call.set(_Call())
        try:
            yield
        except sa.exc.DBAPIError as error:
            if is_full(error):
                raise self._refusal() from None
            raise
        finally:
            _call.reset(token)

    async def promptly(self, change: Coroutine[Any, Any, _T]) -> _T:
        """For a call that writes through the journal: it never waits for room, and survives its caller."""
        alarm = asyncio.get_running_loop().create_future()
        with self.refusing():
            call, task = _call.get() or _Call(), asyncio.create_task(change)
            task.add_done_callback(lambda _: task.cancelled() or task.exception())
            self._alarms.add(alarm)
            try:
                await asyncio.wait([task, alarm], return_when=asyncio.FIRST_COMPLETED)
            finally:
                self._alarms.discard(alarm)
            if not task.done():
                # It may have been another's write that failed, or this call may only be reading.
                await asyncio.wait([task], timeout=_GRACE_SECONDS)
            if task.done():
                return task.result()
        self.check_not_halted()
        if call.admitted:
            raise ChangePending(
                f"the disk that holds {self._place} filled up during this call, whose change is not stored yet",
                suggested_fix="It takes effect once you free some space, unless the orchestrator stops first.",
            )
        call.refused = True
        raise self._refusal()

    @property
    def may_wait(self) -> bool:
        call = _call.get()
        return call is None or call.admitted

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._stalled += 1
        self.on_stall()
        try:
            yield
        finally:
            self._stalled -= 1

    def notice(self, context: sa.engine.ExceptionContext) -> None:
        """Hears of every failed statement, in its thread. DBOS repeats its own, and tells nobody else."""
        if is_full(context.original_exception):
            for alarm in self._alarms.copy():
                with suppress(RuntimeError):
                    alarm.get_loop().call_soon_threadsafe(alarm.cancel)

    def _refusal(self) -> DiskFull:
        amount = f"at least {_KEPT_FREE // MIB} MiB" if self._file else "some space"
        fix = f"Free {amount} there, and try again. `crewline runs prune` deletes old runs."
        return self.full("this call was not carried out", fix)

    def _has_less_than(self, size: int) -> bool:
        if self._file is None or not self._file.parent.exists():
            return False
        usage = shutil.disk_usage(self._file.parent)
        # Some file systems report no size at all.
        return usage.total > 0 and usage.free < size
