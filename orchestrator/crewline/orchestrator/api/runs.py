"""The RPCs that read and steer runs."""

from __future__ import annotations

from contextlib import aclosing
from typing import Any

import grpc

from crewline.orchestrator.api import fields, replies, views
from crewline.orchestrator.service import commands
from crewline.orchestrator.service.queries import RunQueries
from crewline.orchestrator.service.runs import RunService
from crewline.orchestrator.store.runs import EventFilter
from crewline.orchestrator.store.showing import Page, ShownRun
from crewline.orchestrator.store.step_filter import StepFilter
from crewline.protocol import limits, payloads, spellings
from crewline.protocol.errors import Violation, suggest
from crewline.protocol.states import EventType, RunView
from crewline.server import caller
from crewline.v1 import orchestrator_pb2 as pb

_MAX_SEQUENCE = 2**63 - 1

_Change = (
    pb.PauseRunRequest
    | pb.ResumeRunRequest
    | pb.CancelRunRequest
    | pb.ResolveApprovalRequest
    | pb.RetryRunRequest
    | pb.UndoRunRequest
    | pb.SignalRunRequest
    | pb.AnswerQuestionRequest
)


class Runs:
    def __init__(self, runs: RunService, queries: RunQueries) -> None:
        self._runs = runs
        self._queries = queries

    async def GetRun(self, request: pb.GetRunRequest, context: Any) -> pb.GetRunResponse | bytes:
        fields.check(required={"run_id": request.run_id})
        size = min(request.page_size, limits.STEPS.value)
        page = Page(fields.page_start(request.page_token), size, _step_filter(request), request.steps_only)
        shown = await self._queries.get(request.run_id, RunView.from_wire(request.view), page)
        return await replies.with_run(
            pb.GetRunResponse, shown, next_page_token=str(shown.next_position or "")
        )

    async def WatchRun(
        self, request: pb.WatchRunRequest, stream: grpc.aio.ServicerContext[Any, pb.WatchRunResponse]
    ) -> None:
        fields.check(required={"run_id": request.run_id}, optional={"step_id": request.step_id})
        known = [kind.value for kind in EventType]
        unknown = [kind for kind in request.types if kind not in known]
        fields.refuse(*(Violation("types", f"unknown type {x!r}{suggest(x, known)}") for x in unknown))
        after = min(request.after_sequence, _MAX_SEQUENCE)
        only = EventFilter(request.step_id, frozenset(request.types))
        if request.newest_first:
            before = min(request.before_sequence or _MAX_SEQUENCE, _MAX_SEQUENCE)
            watch = self._queries.read_back(request.run_id, after, before, only)
        else:
            if request.before_sequence:
                fields.refuse(Violation("before_sequence", "needs `newest_first`"))
            watch = self._queries.watch(
                request.run_id,
                after,
                only,
                until_paused=request.until_paused,
                stored_only=request.stored_only,
            )
        async with aclosing(watch) as pages:
            async for page in pages:
                if request.batches and page:
                    first, *following = map(views.event, page)
                    await stream.write(pb.WatchRunResponse(event=first, following=following))
                else:
                    for event in page:
                        await stream.write(pb.WatchRunResponse(event=views.event(event)))

    async def PauseRun(self, request: pb.PauseRunRequest, context: Any) -> pb.PauseRunResponse | bytes:
        return await replies.with_run(pb.PauseRunResponse, await self._change(request, commands.Pause()))

    async def ResumeRun(self, request: pb.ResumeRunRequest, context: Any) -> pb.ResumeRunResponse | bytes:
        budget = request.token_budget if request.HasField("token_budget") else None
        command = commands.Resume(token_budget=budget, this_environment=request.this_environment)
        return await replies.with_run(pb.ResumeRunResponse, await self._change(request, command))

    async def CancelRun(self, request: pb.CancelRunRequest, context: Any) -> pb.CancelRunResponse | bytes:
        return await replies.with_run(pb.CancelRunResponse, await self._change(request, commands.Cancel()))

    async def ResolveApproval(
        self, request: pb.ResolveApprovalRequest, context: Any
    ) -> pb.ResolveApprovalResponse | bytes:
        decided = request.HasField("approved")
        fields.check(required={"run_id": request.run_id, "step_id": request.step_id, "approved": decided})
        command = commands.Answer(
            step_id=request.step_id,
            approved=request.approved,
            comment=request.comment,
            question=request.question,
            approval_id=request.approval_id,
        )
        return await replies.with_run(pb.ResolveApprovalResponse, await self._change(request, command))

    async def RetryRun(self, request: pb.RetryRunRequest, context: Any) -> pb.RetryRunResponse | bytes:
        fields.check(required={"run_id": request.run_id}, optional={"step_id": request.step_id})
        arguments = fields.arguments(request)
        command = commands.Retry(
            parameters=spellings.dump(arguments.values),
            text_parameters=dict(sorted(arguments.texts.items())),
            context=payloads.dump(fields.context(request.context)),
            step_id=request.step_id,
            remove=list(request.remove),
            this_environment=request.this_environment,
        )
        return await replies.with_run(pb.RetryRunResponse, await self._change(request, command))

    async def UndoRun(self, request: pb.UndoRunRequest, context: Any) -> pb.UndoRunResponse | bytes:
        command = commands.Undo(this_environment=request.this_environment)
        return await replies.with_run(pb.UndoRunResponse, await self._change(request, command))

    async def SignalRun(self, request: pb.SignalRunRequest, context: Any) -> pb.SignalRunResponse | bytes:
        fields.check(required={"name": request.name})
        if bool(request.run_id) == bool(request.labels):
            fields.refuse(Violation("run_id", "give this or `labels`, and not both"))
        command = commands.Signal(
            name=request.name, value=payloads.dump(payloads.decode(request.value, "value"))
        )
        if request.labels:
            request.request_id = fields.request_id(request.request_id)
            request.run_id = await self._queries.run_with_labels(dict(request.labels), request.request_id)
        return await replies.with_run(pb.SignalRunResponse, await self._change(request, command))

    async def AnswerQuestion(
        self, request: pb.AnswerQuestionRequest, context: Any
    ) -> pb.AnswerQuestionResponse | bytes:
        fields.check(
            required={
                "run_id": request.run_id,
                "step_id": request.step_id,
                "value": request.HasField("value"),
            }
        )
        value = payloads.dump(payloads.decode(request.value, "value"))
        command = commands.AnswerValue(step_id=request.step_id, value=value, question_id=request.question_id)
        return await replies.with_run(pb.AnswerQuestionResponse, await self._change(request, command))

    async def Prune(self, request: pb.PruneRequest, context: Any) -> pb.PruneResponse:
        return pb.PruneResponse(**vars(await self._runs.prune(fields.cutoff(request), session_id="")))

    async def PruneSessionRuns(
        self, request: pb.PruneSessionRunsRequest, context: Any
    ) -> pb.PruneSessionRunsResponse:
        fields.check(required={"session_id": request.session_id})
        pruned = await self._runs.prune(fields.cutoff(request), request.session_id)
        return pb.PruneSessionRunsResponse(pruned=pb.PruneResponse(**vars(pruned)))

    async def _change(self, request: _Change, command: commands.Command) -> ShownRun:
        fields.check(required={"run_id": request.run_id})
        request_id, view = fields.request_id(request.request_id), RunView.from_wire(request.view)
        await self._runs.apply(request.run_id, command, request_id, caller())
        return await self._queries.get(request.run_id, view)


def _step_filter(request: pb.GetRunRequest) -> StepFilter:
    if len(request.step_ids) > limits.MAX_STEP_IDS:
        fields.refuse(Violation("step_ids", f"may have at most {limits.MAX_STEP_IDS} ids"))
    ids = {f"step_ids[{index}]": step_id for index, step_id in enumerate(request.step_ids)}
    fields.check(optional={"parent_id": request.parent_id, **ids})
    parent_id = request.parent_id if request.HasField("parent_id") else None
    return StepFilter(frozenset(request.step_ids), parent_id, fields.states(request.states))
