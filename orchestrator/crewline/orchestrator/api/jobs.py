"""The RPCs that turn a job into a plan or a run."""

from __future__ import annotations

import asyncio
import secrets
import time
from contextlib import suppress
from typing import Any

from crewline.config import durations
from crewline.orchestrator.api import fields, job_digests, replies
from crewline.orchestrator.attempts.environments import Environments, current_environment, listed
from crewline.orchestrator.attempts.registry import AgentRegistry
from crewline.orchestrator.engine import tokens
from crewline.orchestrator.engine.dispatch import Dispatcher
from crewline.orchestrator.engine.preview import preview
from crewline.orchestrator.engine.runs import Engine
from crewline.orchestrator.records import Run, StoredRun
from crewline.orchestrator.service.planner import Checked, Planner
from crewline.orchestrator.store import Store
from crewline.protocol import errors, limits, messages, payloads, status
from crewline.protocol.errors import Violation
from crewline.protocol.payloads import JsonObject
from crewline.protocol.states import Priority, State
from crewline.server import untimed
from crewline.transport import telemetry
from crewline.v1 import orchestrator_pb2 as pb

_CONTEXT_SECONDS = 10
_MAX_KNOWN_GAPS = 100
# A call's token is checked only at its start, so one that is revoked must not be served for long.
_LONGEST_WAIT_SECONDS = 30


class Jobs:
    def __init__(
        self,
        store: Store,
        engine: Engine,
        planner: Planner,
        directory: AgentRegistry,
        dispatcher: Dispatcher,
        environments: Environments,
        token_budget: int,
    ) -> None:
        self._environments = environments
        self._token_budget = token_budget
        self._store = store
        self._engine = engine
        self._planner = planner
        self._directory = directory
        self._dispatcher = dispatcher

    async def PlanRun(self, request: pb.PlanRunRequest, context: Any) -> pb.PlanRunResponse:
        checked, _ = await self._plan(request.job)
        plan, snapshot = checked.plan, request.job.snapshot_id
        response = pb.PlanRunResponse(workflow=plan.workflow.name, parameters=payloads.wrap(plan.inputs))
        for name, node in plan.workflow.steps.items():
            skill = checked.crew.skill(node.skill)
            summary = (
                skill.description.partition("\n")[0] if skill else "not checked: its agent does not answer"
            )
            response.steps.add(
                id=name, skill=node.skill, needs=node.needs, description=summary, approval=node.approval
            )
        files = await self._store.files.load(snapshot)
        with self._store.room.refusing():
            response.preview.CopyFrom(payloads.wrap(await preview(plan, files, snapshot, self._dispatcher)))
        return response

    async def StartRun(self, request: pb.StartRunRequest, context: Any) -> pb.StartRunResponse | bytes:
        fields.check(optional={"request_id": request.request_id})
        if len(request.request_id) > 200:
            fields.refuse(Violation("request_id", "must have at most 200 characters"))
        if (wait := request.wait.ToNanoseconds() / 1e9) < 0:
            fields.refuse(Violation("wait", "cannot be negative"))
        # A client that hangs up must not leave a run half accepted.
        stored = await self._store.room.promptly(
            self._start(request.job, request.request_id or messages.new_id())
        )
        if wait:
            with untimed(), suppress(TimeoutError, errors.DiskFull):
                async with asyncio.timeout(min(wait, _LONGEST_WAIT_SECONDS)):
                    await self._until_stopped(stored.run.id)
            stored = await self._store.runs.get(stored.run.id)
        return await replies.with_run(pb.StartRunResponse, stored)

    async def _until_stopped(self, run_id: str) -> None:
        with self._store.signals.watch(run_id) as committed:
            while not self._engine.draining:
                committed.clear()
                state = await self._store.runs.state(run_id)
                if state.ended or state is State.PAUSED:
                    return
                self._store.room.check_not_stalled()
                await committed.wait()

    async def _start(self, job: pb.Job, request_id: str) -> StoredRun:
        async with self._engine.lock(f"request {request_id}"):
            while (earlier := await self._store.runs.for_request(request_id)) is None:
                if started := await self._start_new(job, request_id):
                    return started
        if not await self._is_the_job_of(earlier, job):
            raise errors.RequestConflict(
                f"the request id {request_id!r} started the run {earlier.id}, with another job"
            )
        return await self._store.runs.get(earlier.id)

    async def _is_the_job_of(self, run: Run, job: pb.Job) -> bool:
        if run.request_digest == job_digests.as_sent(job):
            return True
        if not job.HasField("workflow_file"):
            return False
        try:
            meaning = await self._planner.meaning(
                job.workflow_file.text, job.workflow_file.name or "workflow"
            )
        except errors.FileInvalid:
            return False
        return run.meaning_digest == job_digests.by_meaning(job, meaning)

    async def _start_new(self, job: pb.Job, request_id: str) -> StoredRun | None:
        checked, session_version = await self._plan(job)
        self._check_room(checked)
        self._store.room.check()
        budget = min(job.token_budget, tokens.MOST) if job.HasField("token_budget") else self._token_budget
        environment = current_environment.get()
        run = Run(
            id=secrets.token_hex(8),
            workflow=checked.plan.workflow.name,
            request_id=request_id,
            request_digest=job_digests.as_sent(job),
            meaning_digest=job_digests.by_meaning(job, checked.meaning) if checked.meaning else "",
            priority=Priority.from_wire(job.priority),
            session_id=job.session_id,
            session_version=session_version,
            environment=self._environments.save(environment),
            token_budget=budget,
            size_limit=limits.RUN_SIZE.value,
            known_gaps=_known_gaps(job),
            started_at=time.time(),
            first_snapshot=job.snapshot_id,
            snapshot=job.snapshot_id,
        )
        telemetry.propagator.inject(run.trace_context)
        silent = ", ".join(checked.unchecked_agents())
        warnings = [f"no answer from {silent}, whose steps are checked only when they run"] if silent else []
        if environment and environment.from_server:
            warnings.append(
                f"skills also get {listed(environment.from_server)}, from the shell of `crewline up`"
            )
        return await self._engine.start(run, checked.plan, "; ".join(warnings))

    async def _plan(self, job: pb.Job) -> tuple[Checked, str]:
        target = job.WhichOneof("target")
        fields.check(
            required={"job.workflow, job.skill or job.workflow_file": target},
            optional={"job.session_id": job.session_id, "job.snapshot_id": job.snapshot_id},
        )
        Priority.from_wire(job.priority)
        timeout = job.timeout.ToNanoseconds() / 1e9 if job.HasField("timeout") else None
        if timeout is not None and not (target == "skill" and 0 < timeout <= durations.LONGEST):
            fields.refuse(Violation("job.timeout", "is for a single skill, and from 1ms to 365 days"))
        arguments = fields.arguments(job)
        stored, version = await self._session_context(job.session_id)
        context = stored | fields.context(job.context)
        if target == "skill":
            return await self._planner.single(job.skill, arguments, context, timeout), version
        if target == "workflow":
            return await self._planner.named(job.workflow, arguments, context), version
        file = job.workflow_file
        return await self._planner.written(file.text, file.name or "workflow", arguments, context), version

    async def _session_context(self, session_id: str) -> tuple[JsonObject, str]:
        if not session_id:
            return {}, ""
        try:
            current = await asyncio.wait_for(self._store.sessions.get(session_id), _CONTEXT_SECONDS)
        except TimeoutError:
            raise errors.ContextTimeout(
                f"the session {session_id} was not read in {_CONTEXT_SECONDS} s"
            ) from None
        current.session.check_open()
        return current.context, current.session.version

    def _check_room(self, checked: Checked) -> None:
        for agent in sorted(checked.plan.workflow.agents()):
            limit = self._directory.entry(agent).queue_limit
            if self._dispatcher.gates[agent].waiting >= limit:
                raise errors.QueueFull(
                    f"the queue of {agent} is at its limit of {limit:,} waiting steps",
                    suggested_fix=f"Try later, or raise queue_limit or concurrency under [agents.{agent}].",
                )


def _known_gaps(job: pb.Job) -> list[str]:
    """They are in the record that is written at every step, so only the first are kept, and a count of the rest."""
    gaps = [status.cut(gap, 2000) for gap in job.gaps[:_MAX_KNOWN_GAPS]]
    more = len(job.gaps) - len(gaps)
    return [*gaps, f"and {more:,} more that came with the job"] if more else gaps
