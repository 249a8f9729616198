"""Starts the runs of the workflows that have a `schedule`."""

from __future__ import annotations

import asyncio
import hashlib
import logging
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NoReturn

from prometheus_client import Counter

from crewline.orchestrator.cluster.timetable import Timetable
from crewline.orchestrator.service.jobs import Job, JobService
from crewline.orchestrator.service.planner import Arguments
from crewline.orchestrator.store import Store, finding
from crewline.orchestrator.store.finding import OPEN_STATES, RunFilter
from crewline.orchestrator.store.index_keys import BY_SCHEDULE
from crewline.orchestrator.store.schedules import StoredSchedule
from crewline.orchestrator.workflow.definition import Schedule
from crewline.orchestrator.workflow.scheduled import ScheduledWorkflows
from crewline.protocol import errors, status
from crewline.protocol.masking import mask

_log = logging.getLogger("crewline.schedules")

_TICKS = Counter("crewline_schedule_ticks", "Ticks of schedules, by what came of them.", ["outcome"])
# So that each series exists before its first tick.
for _outcome in ("started", "skipped", "failed"):
    _TICKS.labels(_outcome)

_SECONDS_BETWEEN_LOOKS = 2
# These say nothing about the job, so the tick stays due and is tried again.
_PASSING = (errors.Unreachable, errors.DiskFull, errors.ChangePending, errors.DatabaseUnusable)


@dataclass(frozen=True)
class ScheduleStatus:
    workflow: str
    cron: str
    timezone: str
    paused: bool
    next_time: float | None
    last_run_id: str
    error: str


class ScheduleService:
    """Keeps the stored schedules as the workflow files declare them, and carries out their ticks."""

    def __init__(
        self, store: Store, timetable: Timetable, files: ScheduledWorkflows, jobs: JobService
    ) -> None:
        self._store, self._timetable, self._files, self._jobs = store, timetable, files, jobs
        self._declared: dict[str, Schedule | str] | None = None
        """What the files said at the last look: a schedule, or what is wrong with its file."""
        self._looking = asyncio.Lock()

    async def keep_watching(self) -> NoReturn:
        while True:
            if await self.read_files():
                await self._timetable.requeue_lost(list((await self._timetable.read()).values()))
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)

    async def read_files(self) -> dict[str, Schedule | str]:
        """Store what has changed in this replica's files.

        Only changes count, so that replicas whose files differ during a deployment do not undo each other's work.
        """
        async with self._looking:
            before, declared = self._declared, await self._files.read()
            if declared or before != declared:
                stored = await self._timetable.read()
                for name in (stored if before is None else before).keys() - declared.keys():
                    _log.info("%s has no schedule any more", name)
                    await self._timetable.remove(name)
                for name, schedule in declared.items():
                    is_changed = schedule != (before or {}).get(name)
                    if isinstance(schedule, Schedule) and (is_changed or name not in stored):
                        await self._timetable.declare(name, schedule)
                    elif is_changed:
                        _log.warning("the schedule of %s can start no run: %s", name, schedule)
            self._declared = declared
            return declared

    async def statuses(self) -> list[ScheduleStatus]:
        with self._store.guard.refusing():
            declared, stored = await self.read_files(), await self._timetable.read()
        return [await self._status(name, x, stored.get(name)) for name, x in sorted(declared.items())]

    async def set_paused(self, workflow: str, paused: bool) -> ScheduleStatus:
        with self._store.guard.refusing():
            declared = await self._find(workflow)
            await (self._timetable.pause if paused else self._timetable.resume)(workflow)
            stored = (await self._timetable.read()).get(workflow)
        if stored is None and isinstance(declared, str):
            raise errors.FileInvalid(declared)
        return await self._status(workflow, declared, stored)

    async def trigger(self, workflow: str, request_id: str, caller: str) -> str:
        """Returns the id of the run."""
        with self._store.guard.refusing():
            declared = await self._find(workflow)
        run_id = await self._start(workflow, declared, request_id)
        _log.info("%s has triggered the schedule of %s: the run is %s", caller, workflow, run_id)
        return run_id

    async def tick(self, workflow: str, tick: str) -> None:
        """The body of a tick. However late it is, it starts one run, for itself and for all that were missed since."""
        declared = (await self.read_files()).get(workflow)
        stored = (await self._timetable.read()).get(workflow)
        if stored is None or stored.tick != tick or stored.due_at is None:
            return
        if declared is None:
            _log.warning("the schedule of %s is dropped, because this replica has no such file", workflow)
            await self._timetable.remove(workflow)
            return
        request_id = (
            f"{BY_SCHEDULE}{workflow}:{datetime.fromtimestamp(stored.due_at, UTC):%Y-%m-%dT%H:%M:%SZ}"
        )
        # A crash may have come between the start of the run and the note of it.
        if earlier := await self._store.runs.for_request(request_id):
            await self._timetable.advance(stored, earlier.started_at, "")
            return
        try:
            outcome, reason = await self._start_unless_overlapping(workflow, declared, request_id)
        except _PASSING as error:
            _log.warning("a tick of %s will be tried again: %s", workflow, error)
            return
        except Exception as error:
            is_expected = isinstance(error, errors.CrewlineError)
            _log.warning(
                "a tick of %s could not start its run: %s", workflow, error, exc_info=not is_expected
            )
            outcome, reason = "failed", mask(status.cut(str(error), 4000)).replace("\0", "\ufffd")
        _TICKS.labels(outcome).inc()
        await self._timetable.advance(stored, time.time(), reason)

    async def _start_unless_overlapping(
        self, workflow: str, declared: Schedule | str, request_id: str
    ) -> tuple[str, str]:
        """Returns the tick's outcome, and why it started no run."""
        if isinstance(declared, Schedule) and not declared.overlap:
            still_open = RunFilter(schedule=workflow, states=OPEN_STATES)
            for run_id in await finding.find_ids(self._store.database, still_open, 1):
                reason = f"the tick was skipped, because the run {run_id} is still open"
                _log.info("the schedule of %s: %s", workflow, reason)
                return "skipped", reason
        await self._start(workflow, declared, request_id)
        return "started", ""

    async def _start(self, workflow: str, declared: Schedule | str, request_id: str) -> str:
        if isinstance(declared, str):
            raise errors.FileInvalid(declared)
        starter = f"{BY_SCHEDULE}{workflow}"
        job = Job(
            workflow=workflow,
            arguments=Arguments(declared.parameters),
            digest=lambda _: hashlib.sha256(starter.encode()).hexdigest(),
        )
        return await self._jobs.start(job, request_id, starter)

    async def _find(self, workflow: str) -> Schedule | str:
        declared = await self.read_files()
        if workflow not in declared:
            raise errors.NotFound(
                f"no workflow named {workflow!r} has a schedule{errors.suggest(workflow, declared)}",
                suggested_fix="`crewline schedules list` shows the schedules.",
            )
        return declared[workflow]

    async def _status(
        self, name: str, declared: Schedule | str, stored: StoredSchedule | None
    ) -> ScheduleStatus:
        newest = await finding.find_ids(self._store.database, RunFilter(schedule=name), 1)
        known = stored or StoredSchedule(name, "", "")
        return ScheduleStatus(
            workflow=name,
            cron=known.cron,
            timezone=known.timezone,
            paused=stored is not None and stored.due_at is None,
            next_time=known.due_at,
            last_run_id=newest[0] if newest else "",
            error=declared if isinstance(declared, str) else known.error,
        )
