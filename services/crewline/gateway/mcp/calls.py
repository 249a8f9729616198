"""One tool call: it starts a run or takes one up, and follows it for a while."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext

from crewline.client import EventType, Job, Run, RunView, State
from crewline.gateway.callers import ApiClient
from crewline.gateway.mcp import replies
from crewline.gateway.mcp.people import Person
from crewline.gateway.mcp.replies import Reply
from crewline.protocol.errors import CrewlineError, PermissionDenied
from crewline.v1 import orchestrator_pb2 as pb

WAIT_SECONDS = 45
"""Many clients give up on a call after 60 s."""

_MAX_WAITS = 10
_PROGRESS_SECONDS = 0.25
_QUESTIONS = (EventType.APPROVAL_REQUESTED, EventType.QUESTION_ASKED)
_PROGRESS = (
    EventType.SKILL_STARTED,
    EventType.SKILL_PROGRESS,
    EventType.SKILL_COMPLETED,
    EventType.SKILL_WAITING,
)


@dataclass(frozen=True)
class Session:
    """What holds for all of one client's calls."""

    client: ApiClient
    only: Sequence[str]
    """Patterns of the workflows and skills to offer. Empty offers all."""
    console: Callable[[], Awaitable[str]]
    """Gives the console's address."""
    is_local: bool
    """Whether the caller is on this machine, and may name its folders."""

    def allows(self, target: str) -> bool:
        return not self.only or any(fnmatchcase(target, pattern) for pattern in self.only)


class Call:
    def __init__(
        self, session: Session, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> None:
        self.session, self._client, self._context = session, session.client, context
        self._person = Person(session.client, context, params)
        self._began = time.monotonic()
        self._reports = 0

    async def run(self, job: Job | Callable[[], Awaitable[Job]]) -> Reply:
        """Start the job and follow it. A call that comes back with a person's answer goes on with its run instead."""
        if run_id := self._person.run_asked_about:
            return await self.follow((await self.find_run(run_id)).run_id)
        job = job if isinstance(job, Job) else await job()
        self._check(str(job.target))
        run = await self._client.start(job, view=RunView.BASIC)
        await self._report(f"Started the run {run.run_id}")
        return await self.follow(run.run_id)

    async def find_run(self, run_id: str) -> Run:
        run = await self._client.get(run_id, view=RunView.BASIC)
        self._check(run.workflow)
        return run

    async def follow(
        self, run_id: str, seconds: float = WAIT_SECONDS, *, wait_for_person: bool = False
    ) -> Reply:
        """Reply when the run ends, the time is up, or it starts to wait for a person who cannot be asked here.

        With `wait_for_person`, a wait that had begun before this call is waited out too.
        """
        try:
            await self._person.apply_answer(run_id)
            while True:
                run = await self._read(run_id)
                asked_at = time.monotonic()
                if await self._person.ask(run):
                    self._began += time.monotonic() - asked_at
                    wait_for_person = False
                    continue
                left = self._began + seconds - time.monotonic()
                needs_person = run.state is State.PAUSED or any(replies.questions(run))
                if run.state.ended or left <= 0 or (needs_person and not wait_for_person):
                    return await self._reply(run)
                with suppress(TimeoutError):
                    async with asyncio.timeout(left):
                        await self._watch(run)
                wait_for_person = False
        except CrewlineError as error:
            # The model needs the handle most when the orchestrator has gone away.
            advice = "This call failed, and the run may be going on. Do not start it again: call get_run."
            return {"run_id": run_id, "error": replies.of_error(error), "next": advice}

    async def _read(self, run_id: str) -> Run:
        """The run, with the steps that wait for a person."""
        request = pb.GetRunRequest(
            run_id=run_id, view=RunView.PARAMETERS.wire, states=[State.PAUSED.wire], page_size=_MAX_WAITS
        )
        return (await self._client.read_run(request))[0]

    async def _watch(self, run: Run) -> None:
        """Report progress until the run changes its state or asks something."""
        wanted = [EventType.RUN_STATE, *_QUESTIONS, *_PROGRESS]
        reported = 0.0
        async with aclosing(self._client.events(run.run_id, after=run.last_sequence, types=wanted)) as events:
            async for event in events:
                if event.type not in _PROGRESS:
                    return
                if time.monotonic() - reported >= _PROGRESS_SECONDS:
                    reported = time.monotonic()
                    await self._report(f"{event.step_id}: {event.message[:200]}")

    async def _report(self, message: str) -> None:
        # MCP's progress must only grow, and a run's can fall back, so this counts the reports.
        self._reports += 1
        await self._context.session.report_progress(self._reports, message=message)

    async def _reply(self, run: Run) -> Reply:
        has_links = not self.session.is_local or run.state is State.PAUSED or any(replies.questions(run))
        reply = replies.of_run(run, await self.session.console() if has_links else "")
        if not self.session.is_local and run.state is State.COMPLETED and run.snapshot_id:
            address = f"{await self.session.console()}/snapshots/{run.snapshot_id}.zip"
            reply |= {"snapshot_id": run.snapshot_id, "files": address}
        return reply | ({"note": self._person.note} if self._person.note else {})

    def _check(self, target: str) -> None:
        if not self.session.allows(target):
            raise PermissionDenied(
                f"this server offers only {', '.join(self.session.only)}, and not {target}"
            )
