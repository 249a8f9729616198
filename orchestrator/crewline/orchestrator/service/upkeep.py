"""What each replica does to the database in the background. Several can do it at once."""

from __future__ import annotations

import asyncio
import logging
import math
import time
from typing import NoReturn

from crewline.orchestrator.cluster.wake_ups import WakeUps
from crewline.orchestrator.service.runs import RunService
from crewline.orchestrator.store.database import Database
from crewline.orchestrator.store.indexing import index_earlier_runs

_log = logging.getLogger("crewline.store")

_SECONDS_BETWEEN_ROUNDS = 60
# Finding the unused files means reading the listing of every snapshot.
_SECONDS_BETWEEN_FILE_ROUNDS = 3600


class Upkeep:
    def __init__(
        self, database: Database, runs: RunService, wake_ups: WakeUps, keep_runs: float | None
    ) -> None:
        self._database, self._runs, self._wake_ups = database, runs, wake_ups
        self._keep_runs = keep_runs
        self._files_due_at = -math.inf

    async def keep_up(self) -> NoReturn:
        while True:
            try:
                # On a full disk a round gives up. If it waited for space, every call would be refused meanwhile.
                with self._database.guard.refusing():
                    await self._round()
            except Exception as error:
                _log.warning("the upkeep of the database will be tried again: %s", error)
            await asyncio.sleep(min(max(self._keep_runs or math.inf, 1), _SECONDS_BETWEEN_ROUNDS))

    async def _round(self) -> None:
        await index_earlier_runs(self._database)
        if self._keep_runs:
            async for run_ids in self._runs.delete_runs(time.time() - self._keep_runs, "", spare_owing=True):
                _log.info("deleted %d runs that were older than CREWLINE_KEEP_RUNS", len(run_ids))
            if time.monotonic() >= self._files_due_at:
                await self._runs.delete_unused_files()
                self._files_due_at = time.monotonic() + _SECONDS_BETWEEN_FILE_ROUNDS
        await self._wake_ups.delete_finished()
