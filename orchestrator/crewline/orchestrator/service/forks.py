"""Starting a new run from a step of one that has ended."""

from __future__ import annotations

import asyncio
import secrets
import time
from dataclasses import dataclass

from crewline.orchestrator.attempts.environments import Environments, current_environment
from crewline.orchestrator.core import forks, inputs
from crewline.orchestrator.core.records import Plan, Run
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.runtime import jobs
from crewline.orchestrator.runtime.engine import Engine
from crewline.orchestrator.service import new_runs, rerunning
from crewline.orchestrator.service.masked_runs import masked_retry
from crewline.orchestrator.service.planner import Arguments, Planner
from crewline.orchestrator.store import Store
from crewline.protocol import errors, limits
from crewline.protocol.payloads import JsonObject
from crewline.protocol.states import State


@dataclass(frozen=True)
class Fork:
    run_id: str
    from_step: str
    arguments: Arguments
    context: JsonObject
    digest: str
    """Tells one fork from another."""


class ForkService:
    """The original is only read, so it needs no claim."""

    def __init__(
        self, store: Store, engine: Engine, planner: Planner, environments: Environments, token_budget: int
    ) -> None:
        self._store = store
        self._engine = engine
        self._planner = planner
        self._environments = environments
        self._token_budget = token_budget

    async def fork(self, fork: Fork, request_id: str, caller: str) -> str:
        """Returns the id of the new run, which is the first one if the request id was used before."""
        return await self._store.guard.carry_out(self._fork(fork, request_id, caller))

    async def _fork(self, fork: Fork, request_id: str, caller: str) -> str:
        async with self._engine.actors.lock(f"request {request_id}"):
            while (earlier := await self._store.runs.for_request(request_id)) is None:
                if run_id := await self._start(fork, request_id, caller):
                    return run_id
        if earlier.request_digest != fork.digest:
            raise errors.RequestConflict(
                f"the request id {request_id!r} started the run {earlier.id}, with another job"
            )
        return earlier.id

    async def _start(self, fork: Fork, request_id: str, caller: str) -> str | None:
        original = (await self._store.runs.load(fork.run_id)).run
        old, reader = original.record, self._engine.actors.make(original)
        kept = forks.kept_steps(original, fork.from_step)
        await reader.load([payload for step in kept for payload in step.payloads()])
        before, version = await self._with_session(original)
        checked = await self._planner.corrected(before, fork.arguments, fork.context)
        to_run = original.plan.workflow.steps.keys() - {step.id for step in kept}
        await rerunning.check_parameters(reader, checked, to_run, dict.fromkeys(to_run, ({}, ())))
        plan, shown = await asyncio.to_thread(masked_retry, before, checked.plan, checked.crew, "", {})
        snapshot = await jobs.merge_files(
            reader.listings, old.first_snapshot, forks.kept_changes(kept), in_parallel=False
        )
        record = Run(
            id=secrets.token_hex(8),
            workflow=old.workflow,
            request_id=request_id,
            request_digest=fork.digest,
            forked_from=old.id,
            started_by=caller,
            priority=old.priority,
            session_id=old.session_id,
            session_version=version,
            environment=self._environments.save(current_environment.get()),
            token_budget=self._token_budget if old.parent else old.token_budget,
            size_limit=limits.RUN_SIZE.value,
            known_gaps=old.known_gaps,
            started_at=time.time(),
            first_snapshot=old.first_snapshot,
            snapshot=snapshot,
        )
        given = {name: value for name, value in old.labels.items() if name not in plan.workflow.labels}
        await new_runs.finish_record(record, plan, given)
        approvals = {x.id: [a for y in (*original.descendants(x), x) for a in y.approvals] for x in kept}
        corrections = inputs.Retry(plan, snapshot, caller, fork.context, shown=shown)
        started = await self._engine.start(record, before, fork=inputs.Fork(kept, approvals, corrections))
        return record.id if started else None

    async def _with_session(self, original: RunState) -> tuple[Plan, str]:
        """The original's plan, and the session's version. A run that completed has dropped its copy of the context."""
        record, plan = original.record, original.plan
        if not (record.session_id and record.state is State.COMPLETED):
            return plan, record.session_version
        current = await self._store.sessions.get(record.session_id)
        current.session.check_open()
        keys = sorted(current.context.keys() - plan.context.keys())
        context = current.context | plan.context
        return plan.model_copy(update={"context": context, "session_keys": keys}), current.session.version
