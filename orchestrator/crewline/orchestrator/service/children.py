"""Starting the run of a child workflow."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from crewline.orchestrator.attempts.dispatch import Agents
from crewline.orchestrator.attempts.environments import current_environment
from crewline.orchestrator.core import effects, family
from crewline.orchestrator.core.records import Plan, Run
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.service import new_runs
from crewline.orchestrator.service.planner import Planner
from crewline.orchestrator.workflow.definition import agent_of
from crewline.protocol import errors, limits

if TYPE_CHECKING:
    from crewline.orchestrator.runtime.engine import Engine
    from crewline.orchestrator.store import Store


async def start_child(
    store: Store, engine: Engine, planner: Planner, agents: Agents, parent: RunState, work: effects.OrderChild
) -> bool:
    """Returns whether the child now has this order. One that was there already must still be given it."""
    request_id = _request_id(work)
    async with engine.actors.lock(f"request {request_id}"):
        if await store.runs.for_request(request_id):
            return False
        record, plan = await plan_child(planner, agents, parent, work, time.time())
        return await engine.start(record, plan) and work.order == family.Order(work.order.number)


async def plan_child(
    planner: Planner, agents: Agents, parent: RunState, work: effects.OrderChild, now: float
) -> tuple[Run, Plan]:
    start, above = work.start, parent.record
    assert start
    # Agents are described as the parent's steps would find them.
    with suppress(errors.IllegalTransition):
        current_environment.set(agents.environments.load(above.environment) if above.environment else None)
    context = parent.plan.context | {key: x.value for key, x in start.context_updates.items()}
    plan = (await planner.child(parent.plan, start.workflow, start.inputs.value, context)).plan
    if start.caller:
        _check_allowed(agents, start, plan)
    # The parent's secrets may be among the inputs, under names that the child does not mark.
    plan = plan.model_copy(update={"retry_secrets": sorted(parent.secrets.texts)})
    first = family.Order(work.order.number)
    link = family.ParentLink(
        step_id=start.step_id, depth=start.depth, order=first, told=family.Report(first.number)
    )
    record = Run(
        id=work.run_id,
        workflow=plan.workflow.name,
        request_id=_request_id(work),
        request_digest=_request_id(work),
        parent_run_id=above.id,
        parent=link,
        started_by=above.started_by,
        priority=above.priority,
        environment=above.environment,
        size_limit=limits.RUN_SIZE.value,
        started_at=now,
        first_snapshot=start.snapshot,
        snapshot=start.snapshot,
    )
    await new_runs.finish_record(record, plan, {})
    return record, plan


def _request_id(work: effects.OrderChild) -> str:
    return f"child:{work.run_id}"


def _check_allowed(agents: Agents, start: effects.ChildStart, plan: Plan) -> None:
    """A skill must not reach through a workflow what it may not call."""
    agent = agent_of(start.caller)
    entry, name = agents.registry.entry(agent), f"workflows/{start.workflow}"
    skills = {call.skill for x in (plan, *plan.children.values()) for _, call in x.workflow.calls()}
    if not entry.allows(name) and (barred := sorted(skill for skill in skills if not entry.allows(skill))):
        raise errors.PermissionDenied(
            f"{agent} may not run the workflow {start.workflow}, which calls {barred[0]}",
            suggested_fix=f'Add "{name}" to may_call under [agents.{agent}] in crewline.toml.',
        )
