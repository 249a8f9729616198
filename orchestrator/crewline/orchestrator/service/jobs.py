"""Turning a job into a plan or a run."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from crewline.orchestrator.attempts.dispatch import Agents
from crewline.orchestrator.attempts.environments import current_environment, listed
from crewline.orchestrator.core.records import Run
from crewline.orchestrator.core.tokens import MAX_TOKENS
from crewline.orchestrator.runtime.engine import Engine
from crewline.orchestrator.runtime.preview import preview
from crewline.orchestrator.service import new_runs
from crewline.orchestrator.service.masked_runs import RunMasker
from crewline.orchestrator.service.planner import Arguments, Checked, Planner
from crewline.orchestrator.store import Store
from crewline.protocol import errors, limits, status
from crewline.protocol.payloads import JsonObject
from crewline.protocol.states import Priority

_CONTEXT_SECONDS = 10
_MAX_KNOWN_GAPS = 100


@dataclass(frozen=True)
class WorkflowText:
    text: str
    source: str
    children: Mapping[str, str] = field(default_factory=dict)
    """The texts of workflows that it runs, by name."""


@dataclass(frozen=True, kw_only=True)
class Job:
    """What a client asks to have run. It names a workflow or a skill, or brings a workflow's text."""

    workflow: str | WorkflowText | None
    skill: str = ""
    arguments: Arguments
    context: JsonObject = field(default_factory=dict)
    snapshot: str = ""
    priority: Priority = Priority.MEDIUM
    session_id: str = ""
    timeout: float | None = None
    token_budget: int | None = None
    gaps: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    digest: Callable[[str], str]
    """Tells one job from another. Given what a workflow's text means, it ignores how that is worded."""


class JobService:
    """Plans jobs, and starts each one once."""

    def __init__(
        self,
        store: Store,
        engine: Engine,
        planner: Planner,
        agents: Agents,
        masker: RunMasker,
        token_budget: int,
    ) -> None:
        self._store = store
        self._engine = engine
        self._planner = planner
        self._agents = agents
        self._masker = masker
        self._token_budget = token_budget

    async def check(self, job: Job) -> None:
        """Refuse a job that could not start. Unlike `plan`, this calls no skill."""
        await self._check(job)

    async def plan(self, job: Job) -> tuple[Checked, Any]:
        """Returns the plan, and the result of its preview."""
        checked, _ = await self._check(job)
        await self._store.files.load(job.snapshot)
        with self._store.guard.refusing():
            return checked, await preview(checked.plan, job.snapshot, self._store, self._agents)

    async def start(self, job: Job, request_id: str, caller: str) -> str:
        """Returns the id of the run, which is the first one if the request id was used before."""
        return await self._store.guard.carry_out(self._start(job, request_id, caller))

    async def _start(self, job: Job, request_id: str, caller: str) -> str:
        async with self._engine.actors.lock(f"request {request_id}"):
            while (earlier := await self._store.runs.for_request(request_id)) is None:
                if run_id := await self._start_new(job, request_id, caller):
                    return run_id
        if not await self._is_the_job_of(earlier, job):
            raise errors.RequestConflict(
                f"the request id {request_id!r} started the run {earlier.id}, with another job"
            )
        return earlier.id

    async def _is_the_job_of(self, run: Run, job: Job) -> bool:
        if run.request_digest == job.digest(""):
            return True
        if not isinstance(job.workflow, WorkflowText):
            return False
        try:
            meaning = await self._planner.meaning(
                job.workflow.text, job.workflow.source, job.workflow.children
            )
        except errors.FileInvalid:
            return False
        return run.meaning_digest == job.digest(meaning)

    async def _start_new(self, job: Job, request_id: str, caller: str) -> str | None:
        checked, session_version = await self._check(job)
        self._check_queues(checked)
        self._store.guard.check()
        environment = current_environment.get()
        run = Run(
            id=secrets.token_hex(8),
            workflow=checked.plan.workflow.name,
            request_id=request_id,
            request_digest=job.digest(""),
            meaning_digest=job.digest(checked.meaning) if checked.meaning else "",
            started_by=caller,
            priority=job.priority,
            session_id=job.session_id,
            session_version=session_version,
            environment=self._agents.environments.save(environment),
            token_budget=self._token_budget
            if job.token_budget is None
            else min(job.token_budget, MAX_TOKENS),
            size_limit=limits.RUN_SIZE.value,
            known_gaps=_known_gaps(job.gaps),
            started_at=time.time(),
            first_snapshot=job.snapshot,
            snapshot=job.snapshot,
        )
        plan = checked.plan
        if job.session_id:
            plan = plan.model_copy(update={"session_keys": sorted(plan.context.keys() - job.context.keys())})
        silent = ", ".join(checked.unchecked_agents())
        # While an agent does not answer, all that its skills are given counts as secret, which is no reason to refuse.
        if not silent and (
            secret := next((x for x, value in job.labels.items() if value in plan.secrets), None)
        ):
            raise errors.ParameterInvalid.of(
                [errors.Violation(f"labels.{secret}", "is a secret input, and labels are shown to all")]
            )
        await new_runs.finish_record(run, plan, job.labels)
        await self._masker.prepare(plan, checked)
        warnings = [f"no answer from {silent}, whose steps are checked only when they run"] if silent else []
        if environment and environment.from_server:
            warnings.append(
                f"skills also get {listed(environment.from_server)}, from the shell of `crewline up`"
            )
        return run.id if await self._engine.start(run, plan, "; ".join(warnings)) else None

    async def _check(self, job: Job) -> tuple[Checked, str]:
        stored, version = await self._session_context(job.session_id)
        planner, arguments, context = self._planner, job.arguments, stored | job.context
        match job.workflow:
            case None:
                return await planner.single(job.skill, arguments, context, job.timeout), version
            case WorkflowText(text, source, children):
                return await planner.written(text, source, arguments, context, children), version
            case name:
                return await planner.named(name, arguments, context), version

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

    def _check_queues(self, checked: Checked) -> None:
        for agent in sorted(checked.plan.workflow.agents()):
            limit = self._agents.registry.entry(agent).queue_limit
            if self._agents.queues[agent].waiting >= limit:
                raise errors.QueueFull(
                    f"the queue of {agent} is at its limit of {limit:,} waiting steps",
                    suggested_fix=f"Try later, or raise queue_limit or concurrency under [agents.{agent}].",
                )


def _known_gaps(given: Sequence[str]) -> list[str]:
    """They are in the record that is written at every step, so only the first are kept, and a count of the rest."""
    gaps = [status.cut(gap, 2000) for gap in given[:_MAX_KNOWN_GAPS]]
    more = len(given) - len(gaps)
    return [*gaps, f"and {more:,} more that came with the job"] if more else gaps
