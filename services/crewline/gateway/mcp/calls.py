"""One tool call: it starts a run or takes one up, and follows it for a while."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext

from crewline.client import Job, Run, RunView, State
from crewline.gateway.event_kinds import SKILL_EVENTS, STATUS_EVENTS
from crewline.gateway.mcp import progress, replies
from crewline.gateway.mcp.people import Person
from crewline.gateway.mcp.replies import Reply
from crewline.gateway.mcp.session import Session
from crewline.protocol.errors import CrewlineError, NotFound
from crewline.v1 import orchestrator_pb2 as pb

WAIT_SECONDS = 45
"""Many clients give up on a call after 60 s."""

_MAX_PAUSED_STEPS = 10


class Call:
    """What a tool's handler uses to follow a run, report its progress and ask its questions."""

    def __init__(
        self, session: Session, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> None:
        self.session, self._client = session, session.client
        self._person = Person(session.client, context, params)
        self._progress = progress.Progress(context.session)
        self._began = time.monotonic()

    async def run(self, make_job: Callable[[], Awaitable[Job]]) -> Reply:
        """Start the job and follow it. A call that comes back with a person's answer goes on with its run instead."""
        if run_id := self._person.run_asked_about:
            return await self.follow(run_id)
        job = await make_job()
        self.session.check(str(job.target))
        run = await self._client.start(job, view=RunView.BASIC)
        await self._progress.report(f"Started the run {run.run_id}")
        return await self.follow(run.run_id, is_new=True)

    async def find_run(self, run_id: str, view: RunView = RunView.BASIC) -> Run:
        try:
            run = await self._client.get(run_id, view=view)
        except NotFound as error:
            raise NotFound(error.message, suggested_fix="list_runs gives the ids.") from None
        self.session.check(run.workflow)
        return run

    async def follow(
        self,
        run_id: str,
        seconds: float = WAIT_SECONDS,
        *,
        is_new: bool = False,
        link_was_given: bool = False,
    ) -> Reply:
        """Reply when the run ends, the time is up, or it waits for a person who cannot be asked here.

        With `link_was_given`, a wait for a person that began before this call is waited out.
        """
        try:
            await self._person.apply_answer()
            if is_new:
                await self._watch(run_id, 0, seconds)
            while True:
                run, asked_at = await self._read(run_id), time.monotonic()
                if seconds and not link_was_given and await self._person.ask(run):
                    self._began += time.monotonic() - asked_at
                    continue
                is_late = time.monotonic() - self._began >= seconds
                if run.state.ended or is_late or (replies.needs_person(run) and not link_was_given):
                    return await self._reply(run)
                if await self._watch(run_id, run.last_sequence, seconds):
                    link_was_given = False
        except CrewlineError as error:
            # The model needs the handle most when the orchestrator has gone away.
            advice = "This call failed, and the run may be going on. Do not start it again: call get_run."
            return {"run_id": run_id, "error": replies.of_error(error), "next": advice}

    async def _read(self, run_id: str) -> Run:
        """The run, with the steps that wait for a person."""
        request = pb.GetRunRequest(
            run_id=run_id,
            view=RunView.PARAMETERS.wire,
            states=[State.PAUSED.wire],
            page_size=_MAX_PAUSED_STEPS,
        )
        return (await self._client.read_run(request))[0]

    async def _watch(self, run_id: str, after: int, seconds: float) -> bool:
        """Report progress until the run has changed enough to be read again. False if the time is up first."""
        events = self._client.events(run_id, after=after, types=[*STATUS_EVENTS, *SKILL_EVENTS])
        sending = asyncio.create_task(self._progress.send_held())
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._began + seconds - time.monotonic()), aclosing(events):
                    async for event in events:
                        if event.type not in STATUS_EVENTS:
                            await self._progress.report_event(event)
                        elif after or event.data.get("state") not in (State.PENDING, State.RUNNING):
                            break
                return True
            return False
        finally:
            sending.cancel()

    async def _reply(self, run: Run) -> Reply:
        reply = replies.of_run(run, await self.session.console() if replies.needs_person(run) else "")
        note = {"note": self._person.note} if self._person.note else {}
        return reply | note | await self.session.files_of(self.session, run)
