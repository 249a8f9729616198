"""The RPCs that read and steer runs."""

from __future__ import annotations

from typing import Any

import grpc

from crewline.orchestrator.api import changes, fields, replies, views
from crewline.orchestrator.attempts.environments import Environments
from crewline.orchestrator.engine.runs import Engine
from crewline.orchestrator.records import StoredRun
from crewline.orchestrator.store import Store, pruning
from crewline.orchestrator.store.files import KEPT_SECONDS
from crewline.orchestrator.store.runs import Cursor
from crewline.protocol.errors import Unreachable, Violation, suggest
from crewline.protocol.states import EventType, State
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1 import run_pb2


class Runs:
    def __init__(self, store: Store, engine: Engine, environments: Environments) -> None:
        self._environments = environments
        self._store = store
        self._engine = engine

    async def GetRun(self, request: pb.GetRunRequest, context: Any) -> pb.GetRunResponse | bytes:
        fields.check(required={"run_id": request.run_id})
        return await replies.with_run(pb.GetRunResponse, await self._store.runs.get(request.run_id))

    async def ListRuns(self, request: pb.ListRunsRequest, context: Any) -> pb.ListRunsResponse:
        fields.check(optional={"session_id": request.session_id, "page_token": request.page_token})
        if not all(state and state in run_pb2.State.values() for state in request.states):
            fields.refuse(Violation("states", "holds something that is not a state"))
        size, states = (
            fields.page_size(request.page_size),
            [State.from_wire(state) for state in request.states],
        )
        runs, more = await self._store.runs.page(
            size, _cursor(request.page_token), states, request.session_id
        )
        token = f"{runs[-1].started_at!r}_{runs[-1].id}" if more else ""
        return pb.ListRunsResponse(runs=map(views.run_summary, runs), next_page_token=token)

    async def WatchRun(
        self, request: pb.WatchRunRequest, stream: grpc.aio.ServicerContext[Any, pb.WatchRunResponse]
    ) -> None:
        fields.check(required={"run_id": request.run_id})
        known = [kind.value for kind in EventType]
        unknown = [kind for kind in request.types if kind not in known]
        fields.refuse(*(Violation("types", f"unknown type {x!r}{suggest(x, known)}") for x in unknown))
        after = min(request.after_sequence, 2**63 - 1)
        with self._store.signals.watch(request.run_id) as committed:
            while True:
                committed.clear()
                page = await self._store.runs.events(request.run_id, after)
                for event in page.events:
                    after = event.sequence
                    if not request.types or event.type in request.types:
                        await stream.write(pb.WatchRunResponse(event=views.event(event)))
                if after < page.last_sequence:
                    continue
                stopped = page.state.ended or (request.until_paused and page.state is State.PAUSED)
                # Events newer than the state that was read mean that it may have changed again.
                if stopped and not (page.events and after > page.last_sequence):
                    # The page may come from the memory of a replica that was frozen and has lost the run.
                    return await self._store.claims.held()
                if self._engine.draining:
                    raise Unreachable("the orchestrator is shutting down")
                if page.state is not State.PAUSED:
                    self._store.room.check_not_stalled()
                await committed.wait()

    async def PauseRun(self, request: pb.PauseRunRequest, context: Any) -> pb.PauseRunResponse | bytes:
        return await replies.with_run(pb.PauseRunResponse, await self._change(request))

    async def ResumeRun(self, request: pb.ResumeRunRequest, context: Any) -> pb.ResumeRunResponse | bytes:
        return await replies.with_run(pb.ResumeRunResponse, await self._change(request))

    async def CancelRun(self, request: pb.CancelRunRequest, context: Any) -> pb.CancelRunResponse | bytes:
        return await replies.with_run(pb.CancelRunResponse, await self._change(request))

    async def ResolveApproval(
        self, request: pb.ResolveApprovalRequest, context: Any
    ) -> pb.ResolveApprovalResponse | bytes:
        decided = request.HasField("approved")
        fields.check(required={"run_id": request.run_id, "step_id": request.step_id, "approved": decided})
        return await replies.with_run(pb.ResolveApprovalResponse, await self._change(request))

    async def RetryRun(self, request: pb.RetryRunRequest, context: Any) -> pb.RetryRunResponse | bytes:
        fields.check(required={"run_id": request.run_id}, optional={"step_id": request.step_id})
        return await replies.with_run(pb.RetryRunResponse, await self._change(request))

    async def UndoRun(self, request: pb.UndoRunRequest, context: Any) -> pb.UndoRunResponse:
        raise NotImplementedError

    async def Prune(self, request: pb.PruneRequest, context: Any) -> pb.PruneResponse:
        with self._store.room.refusing():
            return await self._prune(fields.cutoff(request), session_id="")

    async def PruneSessionRuns(
        self, request: pb.PruneSessionRunsRequest, context: Any
    ) -> pb.PruneSessionRunsResponse:
        fields.check(required={"session_id": request.session_id})
        with self._store.room.refusing():
            return pb.PruneSessionRunsResponse(
                pruned=await self._prune(fields.cutoff(request), request.session_id)
            )

    async def _prune(self, before: float, session_id: str) -> pb.PruneResponse:
        database, count = self._store.database, 0
        while run_ids := await pruning.old_runs(database, before, session_id):
            for run_id in run_ids:
                # Under the run's lock, so that a retry finds the run whole or not at all.
                async with self._engine.lock(run_id):
                    count += await pruning.delete_run(database, run_id, before)
            await self._engine.durable.forget(run_ids)
        self._environments.prune(await pruning.oldest_start(database) - KEPT_SECONDS)
        files, size = await pruning.delete_unused_files(database, await self._engine.oldest_start())
        warning = await database.erase_deleted() if count or files else ""
        return pb.PruneResponse(runs=count, files=files, bytes=size, warning=warning)

    async def _change(self, request: changes.Request) -> StoredRun:
        fields.check(required={"run_id": request.run_id})
        self._store.room.check()
        await self._store.room.promptly(self._engine.change(changes.pack(request)))
        return await self._store.runs.get(request.run_id)


def _cursor(token: str) -> Cursor | None:
    started, _, run_id = token.partition("_")
    try:
        return (float(started), run_id) if token else None
    except ValueError:
        fields.refuse(Violation("page_token", "is not one that a page gave"))
        raise
