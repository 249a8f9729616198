"""Transactions on the database, repeated for as long as a failure may pass."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import TypeVar

import sqlalchemy as sa
from prometheus_client import Counter

from crewline.orchestrator.store.disk_guard import DiskGuard, serving_a_call
from crewline.orchestrator.store.failures import as_unusable, is_full, is_passing
from crewline.orchestrator.store.sqlite import rewrite_file
from crewline.protocol.errors import Unreachable

_log = logging.getLogger("crewline.store")

_T = TypeVar("_T")

_FAILURES = Counter(
    "crewline_database_failures", "Transactions that the database failed, and that were repeated."
)


class Fenced(Unreachable):
    def __init__(self) -> None:
        super().__init__(
            "this replica was silent for its whole lease, and others have taken over its runs;"
            " or the database has lost its latest writes"
        )


class Database:
    """The connection pool, with the threads that use it."""

    def __init__(
        self, engine: sa.Engine, threads: ThreadPoolExecutor, replica: str | None, guard: DiskGuard
    ) -> None:
        self.engine = engine
        self.guard = guard
        self.replica = replica
        """This process's name among those that share a PostgreSQL database. It is new at every start."""
        self._threads = threads

    async def run(self, work: Callable[[sa.Connection], _T]) -> _T:
        """Do `work` in one transaction, off the event loop, and repeat it as `persist` does.

        A commit can succeed and still be reported lost, so `work` must be safe to repeat.
        """
        return await self._in_thread(partial(self._transact, work))

    async def persist(self, attempt: Callable[[], Awaitable[_T]]) -> _T:
        """Keep trying while the database is down, read-only or full, so that runs stall instead of failing.

        A client's call gives up on a full disk. An error that waiting cannot mend is raised at once: as
        DatabaseUnusable if the database is at fault, and otherwise as it is.
        """
        delay, stalled, may_wait = 0.02, False, not serving_a_call.get()
        with ExitStack() as stall:
            while True:
                try:
                    return await attempt()
                except Exception as error:
                    unusable = as_unusable(error, self.engine.url)
                    # A privilege can be granted again, so runs wait for it, while a call is told at once.
                    if unusable and not (is_passing(error) and may_wait):
                        raise unusable from None
                    if not is_passing(error):
                        raise
                    # The transaction may have been committed, so from now on even a call must see it through.
                    may_wait |= not is_full(error)
                    if is_full(error) and not stalled:
                        if not may_wait:
                            raise
                        stalled = True
                        stall.enter_context(self.guard.stalling())
                    _FAILURES.inc()
                    _log.warning(
                        "the database failed; trying again in %.2f s: %s",
                        delay,
                        getattr(error, "orig", error),
                    )
                    await asyncio.sleep(delay)
                    delay = min(delay * 2, 2)

    async def erase_deleted(self) -> str:
        """Remove every trace of deleted rows from SQLite's files. Returns a warning if some may remain.

        PostgreSQL's files are its own to vacuum.
        """
        if self.engine.dialect.name != "sqlite":
            return ""
        if obstacle := await self._in_thread(partial(rewrite_file, self.engine)):
            warning = f"traces of deleted data may remain in {self.engine.url.database}, because {obstacle}"
            _log.warning("%s", warning)
            return warning
        return ""

    async def _in_thread(self, work: Callable[[], _T]) -> _T:
        return await self.persist(lambda: asyncio.get_running_loop().run_in_executor(self._threads, work))

    def _transact(self, work: Callable[[sa.Connection], _T]) -> _T:
        with self.engine.begin() as connection:
            return work(connection)
