"""The client's public methods."""

from __future__ import annotations

import asyncio
import inspect
import logging
import os
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self, TypeVar

import grpc
from google.protobuf.duration_pb2 import Duration
from pydantic import SecretStr

from crewline.client._job import Job, checked_labels, to_message
from crewline.client._logs import LogLine, is_within, levels_from
from crewline.client._models import (
    AgentInfo,
    Event,
    Match,
    OpenWait,
    Plan,
    Pruned,
    Run,
    Step,
    Upload,
    WorkflowInfo,
)
from crewline.client._schedules import Schedules
from crewline.client._sessions import Sessions, warn_of_traces
from crewline.client.connection import Connection, Stubs, check_health, id_or_random
from crewline.config.settings import Settings, home_in
from crewline.protocol import limits, values
from crewline.protocol.errors import DiskFull, IllegalTransition, NotFound, suggest
from crewline.protocol.states import EventType, RunView, State
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1 import run_pb2

_log = logging.getLogger("crewline.client")

_Page = TypeVar("_Page", pb.GetRunResponse, pb.ListRunsResponse, pb.ListWaitsResponse)

# A run that ends within this time takes one call, and not three.
_SHORT_RUN = timedelta(seconds=2)


class Client:
    """Talks to the orchestrator at `address` or CREWLINE_ADDRESS, or else to the local stack, starting it if need be.

    When the orchestrator goes away, calls and watches keep trying for `patience` seconds before they raise
    Unreachable. Refusals are raised as CrewlineError; a run's failure is in `Run.error`.

    A command with the same `request_id` is applied once. `view` says how much of the run is returned.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        token: str | None = None,
        home: str | os.PathLike[str] | None = None,
        patience: float = 20,
    ) -> None:
        given = {
            "address": address,
            "token": token and SecretStr(token),
            "home": home and home_in(Path(home).absolute()),
        }
        settings = Settings.load().model_copy(update={key: value for key, value in given.items() if value})
        self._attach(Connection(settings, patience))

    def _attach(self, connection: Connection) -> None:
        self._connection = connection
        self._call = connection.call
        self._callbacks: defaultdict[str, list[Callable[[Event], object]]] = defaultdict(list)
        self.schedules = Schedules(connection)
        self.sessions = Sessions(connection)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._connection.close()

    async def plan(self, job: Job) -> Plan:
        """Check a job and describe it, without starting it."""
        return Plan.from_message(
            await self._call(lambda x: x.runs.PlanRun, pb.PlanRunRequest(job=to_message(job)))
        )

    async def start(self, job: Job, *, request_id: str = "", view: RunView = RunView.FULL) -> Run:
        """Start a run. The same `request_id` and job give the same run again."""
        return await self._start(job, request_id, view)

    async def run(self, job: Job, *, request_id: str = "", view: RunView = RunView.FULL) -> Run:
        """Start a run, and return it once it has ended or is PAUSED."""
        if self._callbacks:
            return await self.wait((await self._start(job, request_id, RunView.BASIC)).run_id, view=view)
        run = await self._start(job, request_id, view, _SHORT_RUN)
        return run if run.state.ended or run.state is State.PAUSED else await self.wait(run.run_id, view=view)

    async def call(self, skill: str, parameters: Mapping[str, Any] | None = None) -> Any:
        """Run one skill and return its result, or raise its error."""
        run = await self.run(Job(skill, parameters or {}), view=RunView.STEPS)
        if run.state is State.COMPLETED:
            return run.result
        raise run.error or IllegalTransition(
            f"the run {run.run_id} is {run.state}", details={"run_id": run.run_id}
        )

    def on(self, event_type: EventType | str, callback: Callable[[Event], object]) -> None:
        """Have `run`, `call` and `wait` pass each event of this type ("*" for all) to a plain or async function."""
        self._callbacks[event_type if event_type == "*" else EventType(event_type)].append(callback)

    async def wait(
        self, run_id: str, *, after: int = 0, until_paused: bool = True, view: RunView = RunView.FULL
    ) -> Run:
        """Return the run once it has ended or, with `until_paused`, is PAUSED."""
        types = [] if "*" in self._callbacks else [EventType.RUN_STATE, *self._callbacks]
        while True:
            async with aclosing(
                self.events(run_id, after=after, types=types, until_paused=until_paused)
            ) as events:
                async for event in events:
                    after = event.sequence
                    for callback in (*self._callbacks.get(event.type, ()), *self._callbacks.get("*", ())):
                        if inspect.isawaitable(called := callback(event)):
                            await called
            run = await self.get(run_id, view=view)
            if run.state.ended or (until_paused and run.state is State.PAUSED):
                return run

    async def events(
        self, run_id: str, *, after: int = 0, types: Sequence[str] = (), until_paused: bool = False
    ) -> AsyncGenerator[Event]:
        """A run's events after a sequence number, each once and in order, across restarts, until the run ends."""
        request = pb.WatchRunRequest(
            run_id=run_id, after_sequence=after, types=types, until_paused=until_paused
        )
        async with aclosing(self._watch(request)) as events:
            async for event in events:
                yield event

    async def logs(
        self, run_id: str, step_id: str = "", *, level: str = "debug", follow: bool = False
    ) -> AsyncGenerator[LogLine]:
        """The lines that a run has logged so far, from `level` up, or with `follow` until it ends or is PAUSED.

        A `step_id` stands for that step with its items, nested calls, recovery, fallback and undo.
        """
        levels = levels_from(level)
        if step_id:
            await self._check_step(run_id, step_id)
        request = pb.WatchRunRequest(
            run_id=run_id, types=[EventType.LOG], until_paused=True, stored_only=not follow
        )
        async with aclosing(self._watch(request)) as events:
            async for event in events:
                line = LogLine.from_event(event)
                if line.level in levels and (not step_id or is_within(line.step_id, step_id)):
                    yield line

    async def _check_step(self, run_id: str, step_id: str) -> None:
        known = []
        async for step in self.steps(run_id, view=RunView.STEPS):
            # A step that has not ended may yet make the one that is asked for.
            if step.id == step_id or (is_within(step_id, step.id) and not step.state.ended):
                return
            known.append(step.id)
        raise NotFound(f"the run {run_id} has no step {step_id!r}{suggest(step_id, known)}")

    async def _watch(self, request: pb.WatchRunRequest) -> AsyncGenerator[Event]:
        async with aclosing(self._watch_messages(request)) as messages:
            async for message in messages:
                yield Event.from_message(message)

    async def _watch_messages(self, request: pb.WatchRunRequest) -> AsyncGenerator[run_pb2.Event]:
        """It keeps the request's `after_sequence` current, so the same request can go on after an error."""

        async def connect(stubs: Stubs) -> grpc.aio.UnaryStreamCall[Any, pb.WatchRunResponse]:
            if cut:
                await check_health(stubs)
            return stubs.runs.WatchRun(request, metadata=self._connection.metadata())

        request.batches = True
        cut = stalled = False
        while True:
            stream = await self._connection.persist(connect, revive=False)
            try:
                async for response in stream:
                    stalled = False
                    for event in (response.event, *response.following):
                        if request.newest_first:
                            request.before_sequence = event.sequence
                        else:
                            request.after_sequence = event.sequence
                        yield event
            except grpc.aio.AioRpcError as error:
                cut = True
                try:
                    await self._connection.pause_if_lost(error)
                except DiskFull as full:
                    if not stalled:
                        _log.warning("%s. %s", full.message, full.suggested_fix)
                    stalled = True
                    await asyncio.sleep(1)
            else:
                return
            finally:
                stream.cancel()

    async def get(self, run_id: str, *, view: RunView = RunView.FULL) -> Run:
        request = pb.GetRunRequest(run_id=run_id, view=RunView(view).wire)
        return Run.from_message((await self._call(lambda x: x.runs.GetRun, request)).run)

    async def steps(
        self, run_id: str, *, view: RunView = RunView.FULL, page_size: int = 500, ids: Collection[str] = ()
    ) -> AsyncIterator[Step]:
        """A run's steps, or only those with these `ids`, read a page at a time so that the run may be of any size."""
        request = pb.GetRunRequest(run_id=run_id, view=RunView(view).wire, page_size=page_size)
        wanted = set(ids)
        if len(wanted) <= limits.MAX_STEP_IDS:
            request.step_ids.extend(wanted)
        async for page in self._pages(lambda x: x.runs.GetRun, request):
            for message in page.run.steps:
                if not ids or message.id in wanted:
                    wanted.discard(message.id)
                    yield Step.from_message(message)
            if ids and not wanted:
                return

    async def runs(
        self,
        *,
        states: Sequence[State] = (),
        session: str = "",
        workflow: str = "",
        labels: Mapping[str, str] | None = None,
        since: datetime | None = None,
        before: datetime | None = None,
        request_id: str = "",
        parent: str = "",
    ) -> AsyncIterator[Run]:
        """The runs that pass every filter, newest first, without their steps or results.

        `since` and `before` bound the start time; one without a zone is local. `parent` is a run's id.
        """
        request = pb.ListRunsRequest(
            page_size=100,
            states=[State(x).wire for x in states],
            session_id=session,
            workflow=workflow,
            labels=checked_labels(labels),
            request_id=request_id,
            parent_run_id=parent,
        )
        if since:
            request.since.FromDatetime(since.astimezone(UTC))
        if before:
            request.before.FromDatetime(before.astimezone(UTC))
        async for page in self._pages(lambda x: x.runs.ListRuns, request):
            for message in page.runs:
                yield Run.from_message(message)

    async def waits(self) -> AsyncIterator[OpenWait]:
        """All that waits for a person, oldest first: approvals, questions, budgets and failures held for repair."""
        async for page in self._pages(lambda x: x.runs.ListWaits, pb.ListWaitsRequest(page_size=100)):
            for message in page.waits:
                yield OpenWait.from_message(message)

    async def pause(self, run_id: str, *, request_id: str = "", view: RunView = RunView.FULL) -> Run:
        request = pb.PauseRunRequest(run_id=run_id, **_options(request_id, view))
        return await self._command(lambda x: x.runs.PauseRun, request)

    async def resume(
        self,
        run_id: str,
        *,
        token_budget: int | None = None,
        this_environment: bool = False,
        request_id: str = "",
        view: RunView = RunView.FULL,
    ) -> Run:
        """Lift a pause. `token_budget` is a new total for the run.

        With `this_environment`, a run on the local stack goes on with this process's variables, and not its own.
        """
        request = pb.ResumeRunRequest(
            run_id=run_id,
            token_budget=token_budget,
            this_environment=this_environment,
            **_options(request_id, view),
        )
        return await self._command(lambda x: x.runs.ResumeRun, request)

    async def cancel(self, run_id: str, *, request_id: str = "", view: RunView = RunView.FULL) -> Run:
        request = pb.CancelRunRequest(run_id=run_id, **_options(request_id, view))
        return await self._command(lambda x: x.runs.CancelRun, request)

    async def approve(
        self,
        run_id: str,
        step_id: str,
        comment: str = "",
        *,
        question: str = "",
        approval_id: str = "",
        request_id: str = "",
        view: RunView = RunView.FULL,
    ) -> Run:
        """Agree. Given the `approval_id` or `question` that was seen, this is refused if the step now asks another."""
        request = pb.ResolveApprovalRequest(
            run_id=run_id,
            step_id=step_id,
            approved=True,
            comment=comment,
            question=question,
            approval_id=approval_id,
            **_options(request_id, view),
        )
        return await self._command(lambda x: x.runs.ResolveApproval, request)

    async def reject(
        self,
        run_id: str,
        step_id: str,
        comment: str = "",
        *,
        question: str = "",
        approval_id: str = "",
        request_id: str = "",
        view: RunView = RunView.FULL,
    ) -> Run:
        """Refuse, which fails the step. The arguments are those of `approve`."""
        request = pb.ResolveApprovalRequest(
            run_id=run_id,
            step_id=step_id,
            approved=False,
            comment=comment,
            question=question,
            approval_id=approval_id,
            **_options(request_id, view),
        )
        return await self._command(lambda x: x.runs.ResolveApproval, request)

    async def answer(
        self,
        run_id: str,
        step_id: str,
        value: Any,
        *,
        question_id: str = "",
        request_id: str = "",
        view: RunView = RunView.FULL,
    ) -> Run:
        """Answer a step's question. Given the `Wait.id` that was seen, this is refused if it has asked again."""
        request = pb.AnswerQuestionRequest(
            run_id=run_id,
            step_id=step_id,
            value=values.encode_input(value, "value"),
            question_id=question_id,
            **_options(request_id, view),
        )
        return await self._command(lambda x: x.runs.AnswerQuestion, request)

    async def signal(
        self,
        run_id: str,
        name: str,
        value: Any = None,
        *,
        labels: Mapping[str, str] | None = None,
        request_id: str = "",
        view: RunView = RunView.FULL,
    ) -> Run:
        """Give a run a signal, which is kept until a step waits for it.

        With an empty `run_id`, it goes to the one open run that has all the `labels`.
        """
        request = pb.SignalRunRequest(
            run_id=run_id,
            labels=checked_labels(labels),
            name=name,
            value=values.encode_input(value, "value"),
            **_options(request_id, view),
        )
        return await self._command(lambda x: x.runs.SignalRun, request)

    async def retry(
        self,
        run_id: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        text_parameters: Mapping[str, str] | None = None,
        context: Mapping[str, Any] | None = None,
        step_id: str = "",
        remove: Sequence[str] = (),
        this_environment: bool = False,
        request_id: str = "",
        view: RunView = RunView.FULL,
    ) -> Run:
        """Run again what failed or was cancelled, with corrected inputs or, given `step_id`, that step's parameters.

        `remove` names parameters of the step to leave out, or inputs to take back to their defaults.
        """
        request = pb.RetryRunRequest(
            run_id=run_id,
            parameters=values.encode_input(parameters or {}, "parameters"),
            text_parameters=text_parameters,
            context=values.encode_input(context or {}, "context"),
            step_id=step_id,
            remove=[remove] if isinstance(remove, str) else remove,
            this_environment=this_environment,
            **_options(request_id, view),
        )
        return await self._command(lambda x: x.runs.RetryRun, request)

    async def fork(
        self,
        run_id: str,
        from_step: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        text_parameters: Mapping[str, str] | None = None,
        context: Mapping[str, Any] | None = None,
        request_id: str = "",
        view: RunView = RunView.FULL,
    ) -> Run:
        """Start a new run from a step of an ended one. It keeps the results of the steps that do not need that one."""
        request = pb.ForkRunRequest(
            run_id=run_id,
            from_step=from_step,
            parameters=values.encode_input(parameters or {}, "parameters"),
            text_parameters=text_parameters,
            context=values.encode_input(context or {}, "context"),
            **_options(request_id, view),
        )
        return await self._command(lambda x: x.runs.ForkRun, request)

    async def undo(
        self,
        run_id: str,
        *,
        this_environment: bool = False,
        request_id: str = "",
        view: RunView = RunView.FULL,
    ) -> Run:
        """Try again the undos that a failed or cancelled run still owes."""
        request = pb.UndoRunRequest(
            run_id=run_id, this_environment=this_environment, **_options(request_id, view)
        )
        return await self._command(lambda x: x.runs.UndoRun, request)

    async def prune(self, older_than: timedelta, *, session: str | None = None) -> Pruned:
        """Delete the runs that ended at least this long ago, of one session or of all, and unused files."""
        age = Duration()
        age.FromTimedelta(older_than)
        if session is None:
            pruned = await self._call(lambda x: x.runs.Prune, pb.PruneRequest(older_than=age))
        else:
            request = pb.PruneSessionRunsRequest(older_than=age, session_id=session)
            pruned = (await self._call(lambda x: x.runs.PruneSessionRuns, request)).pruned
        warn_of_traces(pruned.warning)
        return Pruned(pruned.runs, pruned.files, pruned.bytes)

    async def agents(self) -> list[AgentInfo]:
        response = await self._call(lambda x: x.runs.ListAgents, pb.ListAgentsRequest())
        return [AgentInfo.from_message(agent) for agent in response.agents]

    async def workflows(self, name: str = "") -> list[WorkflowInfo]:
        """With `name`, only that workflow, with its steps. The list is empty if there is none."""
        response = await self._call(lambda x: x.runs.ListWorkflows, pb.ListWorkflowsRequest(name=name))
        return [WorkflowInfo.from_message(x) for x in response.workflows]

    async def match(self, sentence: str) -> Match:
        """The workflows and skills that a sentence may be asking for."""
        request = pb.MatchRequestRequest(sentence=sentence)
        return Match.from_message(await self._call(lambda x: x.runs.MatchRequest, request))

    async def upload(self, folder: str | os.PathLike[str]) -> Upload:
        """Store a folder, less what git would ignore and any virtual environment, for `Job.files`."""
        from crewline.client import _files

        return await _files.upload(self._connection, Path(folder))

    async def download(self, snapshot_id: str, folder: str | os.PathLike[str]) -> None:
        """Write a snapshot into a new or empty folder."""
        from crewline.client import _files

        await _files.download(self._connection, snapshot_id, Path(folder))

    async def _start(self, job: Job, request_id: str, view: RunView, wait: timedelta | None = None) -> Run:
        request = pb.StartRunRequest(job=to_message(job), **_options(request_id, view))
        if wait:
            request.wait.FromTimedelta(wait)
        return await self._command(lambda x: x.runs.StartRun, request)

    async def _command(
        self, method: Callable[[Stubs], grpc.aio.UnaryUnaryMultiCallable[Any, Any]], request: object
    ) -> Run:
        return Run.from_message((await self._call(method, request)).run)

    async def _pages(
        self,
        method: Callable[[Stubs], grpc.aio.UnaryUnaryMultiCallable[Any, _Page]],
        request: pb.GetRunRequest | pb.ListRunsRequest | pb.ListWaitsRequest,
    ) -> AsyncIterator[_Page]:
        while True:
            page = await self._call(method, request)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token


def _options(request_id: str, view: RunView) -> dict[str, Any]:
    """The fields that every command has."""
    return {"request_id": id_or_random(request_id), "view": RunView(view).wire}
