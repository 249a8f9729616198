"""Calls a workflow's `preview` skill, as a run of one step that is not stored."""

from __future__ import annotations

import time
from typing import Any

from crewline.orchestrator.attempts.dispatch import Agents
from crewline.orchestrator.core import inputs
from crewline.orchestrator.core.payload import value_of
from crewline.orchestrator.core.records import Plan, Run
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.runtime.actor import Actor
from crewline.orchestrator.store import Store
from crewline.orchestrator.workflow.definition import Node
from crewline.protocol import limits, messages
from crewline.protocol.errors import SkillExecutionFailed
from crewline.protocol.states import Priority, State

_STEP = ":preview"


async def preview(plan: Plan, snapshot: str, store: Store, agents: Agents) -> Any:
    if (call := plan.workflow.preview) is None:
        return None
    steps = {_STEP: Node.model_construct(**dict(call))}
    workflow = plan.workflow.model_copy(
        update={"steps": steps, "output": None, "summary": None, "limit": None}
    )
    record = Run(
        id=f"preview-{messages.new_id()}",
        workflow=workflow.name,
        request_id="",
        request_digest="",
        # A person is waiting for it.
        priority=Priority.CRITICAL,
        started_at=time.time(),
        snapshot=snapshot,
        size_limit=limits.RUN_SIZE.value,
    )
    run = RunState(record, plan.model_copy(update={"workflow": workflow}), preview=True)
    actor = Actor(run, store.files, agents, None, store=store)
    actor.feed(inputs.Create())
    actor.start()
    try:
        while not (record.state.ended or record.state is State.PAUSED):
            await actor.news.wait()
            actor.news.clear()
            actor.check()
    finally:
        await actor.stop()
    if record.error:
        raise record.error.to_error()
    if record.state is State.PAUSED:
        raise SkillExecutionFailed(f"{call.skill} asked for an approval, which a preview cannot do")
    return value_of(run.steps[_STEP].result)
