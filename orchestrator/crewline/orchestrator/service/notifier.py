"""Starts the run that `[notify]` names, once for each wait for a person.

The stored waits are the queue. A notification's request id names its wait, so a crash before the wait is marked, or
a second replica, starts no second run.
"""

from __future__ import annotations

import asyncio
import json
import logging
import time
from contextlib import suppress
from functools import partial
from typing import NoReturn
from urllib.parse import quote, urlencode

from crewline.config.configuration import FILE_NAME
from crewline.config.settings import Settings
from crewline.orchestrator.service.jobs import Job, JobService
from crewline.orchestrator.service.planner import Arguments
from crewline.orchestrator.store import Store, notified, open_waits
from crewline.orchestrator.store.open_waits import OpenWait, WaitCursor
from crewline.orchestrator.store.signals import WAIT_BEGUN
from crewline.orchestrator.workflow.notify_table import Notify
from crewline.protocol import errors
from crewline.protocol.payloads import JsonObject

_log = logging.getLogger("crewline.notify")

_STARTED_BY = "notify:"
"""With a run's id after it, the `started_by` of that run's notifications. No token's name has a colon."""
_AT_ONCE = 32
# Between sweeps of all the open waits, only those of about this age or less are looked at.
_SECONDS_BETWEEN_SWEEPS = 60


class Notifier:
    def __init__(self, notify: Notify, settings: Settings, store: Store, jobs: JobService) -> None:
        self._notify, self._settings, self._store, self._jobs = notify, settings, store, jobs
        self._news = asyncio.Event()
        self._is_looking = True
        self._failed: set[WaitCursor] = set()
        """The waits whose notifications could not start. The next sweep tries again."""

    @property
    def is_busy(self) -> bool:
        return self._is_looking or self._news.is_set()

    async def check(self) -> None:
        """Report a skill or a workflow that does not exist, or that cannot take what `with` gives.

        A local stack refuses to start, since nobody reads its log. A deployment must outlast a change to an agent.
        """
        if found := await self._faults():
            error = errors.ConfigurationError.of(found, str(self._settings.project / FILE_NAME))
            if self._settings.personal:
                raise error
            _log.error("%s", error.message)

    async def keep_notifying(self) -> NoReturn:
        next_sweep = 0.0
        with self._store.signals.watch(WAIT_BEGUN) as self._news:
            while True:
                self._is_looking, oldest = True, time.time() - _SECONDS_BETWEEN_SWEEPS
                self._news.clear()
                if time.monotonic() >= next_sweep:
                    next_sweep, oldest = time.monotonic() + _SECONDS_BETWEEN_SWEEPS, 0
                    self._failed.clear()
                try:
                    # On a full disk this gives up. If it waited for space, every call would be refused meanwhile.
                    with self._store.guard.refusing():
                        await self._notify_since(oldest)
                except Exception as error:
                    _log.warning("notifications will be tried again: %s", error)
                self._is_looking = False
                with suppress(TimeoutError):
                    async with asyncio.timeout(next_sweep - time.monotonic()):
                        await self._news.wait()

    async def _notify_since(self, oldest: float) -> None:
        database, first_failure = self._store.database, None
        after: WaitCursor | None = (oldest, "", 0)
        while after:
            read = partial(open_waits.read_page, size=_AT_ONCE, after=after, condition=notified.UNMARKED)
            page, after = await database.run(read)
            waits = [wait for wait in page if wait.cursor not in self._failed]
            failures = await asyncio.gather(*map(self._start, waits), return_exceptions=True)
            for wait, failure in zip(waits, failures, strict=True):
                if failure:
                    self._failed.add(wait.cursor)
                    first_failure = first_failure or f"for the run {wait.run.id}: {failure}"
            if started := [wait for wait in waits if wait.cursor not in self._failed]:
                await database.run(partial(notified.mark, waits=started))
        if first_failure:
            _log.warning("a notification could not start, and will be tried again, %s", first_failure)

    async def _start(self, wait: OpenWait) -> None:
        run = wait.run
        # A notification that waits has none of its own, or there would be no end to them.
        if run.started_by.startswith(_STARTED_BY):
            return
        parameters = self._notify.fill_in(
            link=self._link(wait),
            wait={"kind": wait.kind, "message": wait.message, "step": wait.step.id if wait.step else ""},
            run={"id": run.id, "workflow": run.workflow, "labels": run.labels, "started_by": run.started_by},
        )
        job = self._job(parameters, {"notify-run": run.id, "notify-kind": wait.kind})
        await self._jobs.start(job, f"{_STARTED_BY}{run.id}:{wait.key}", f"{_STARTED_BY}{run.id}")

    def _job(self, parameters: JsonObject, labels: dict[str, str]) -> Job:
        return Job(
            workflow=self._notify.workflow or None,
            skill=self._notify.skill,
            arguments=Arguments(parameters),
            labels=labels,
            # Replicas whose tables differ during a deployment must still agree that it is one job.
            digest=lambda _: _STARTED_BY,
        )

    def _link(self, wait: OpenWait) -> str:
        """With no console, the command that shows the wait."""
        if not (base := self._settings.console_url or self._local_console()):
            return f"crewline runs show {wait.run.id}"
        query = f"?{urlencode({'step': wait.step.id}, quote_via=quote)}" if wait.step else ""
        return f"{base}/inbox/{wait.run.id}{query}"

    def _local_console(self) -> str:
        """Where `crewline console` last served, if it ever has."""
        with suppress(OSError, ValueError, KeyError):
            return str(json.loads((self._settings.home / "gateway.json").read_bytes())["url"]).rstrip("/")
        return ""

    async def _faults(self) -> list[errors.Violation]:
        notify = self._notify
        key = "notify.skill" if notify.skill else "notify.workflow"
        try:
            await self._jobs.check(self._job(notify.parameters, {}))
        except (errors.SkillNotFound, errors.NotFound, errors.FileInvalid, errors.ContextNotFound) as error:
            return [errors.Violation(key, error.message)]
        except errors.ParameterError as error:
            certain = filter(notify.is_certain, error.violations)
            return [errors.Violation(f"notify.with.{x.field}".rstrip("."), x.description) for x in certain]
        except errors.CrewlineError as error:
            _log.warning("%s was not checked: %s", key, error)
        return []
