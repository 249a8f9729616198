"""Calls a workflow's `preview` skill, outside any run."""

from __future__ import annotations

import time
from typing import Any

from crewline.orchestrator.engine import scope
from crewline.orchestrator.engine.dispatch import Dispatcher, Terms
from crewline.orchestrator.engine.lifecycle import Success
from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.records import Failure, Plan, Run
from crewline.protocol import limits, messages
from crewline.protocol.errors import ExpressionFailed, SkillExecutionFailed
from crewline.protocol.snapshots import Files
from crewline.protocol.states import Priority


async def preview(plan: Plan, files: Files, snapshot: str, dispatcher: Dispatcher) -> Any:
    call = plan.workflow.preview
    if call is None:
        return None
    run = Run(
        id=f"preview-{messages.new_id()}",
        workflow=plan.workflow.name,
        request_id="",
        request_digest="",
        # A person is waiting for it.
        priority=Priority.CRITICAL,
        started_at=time.time(),
        snapshot=snapshot,
        size_limit=limits.RUN_SIZE.value,
    )
    live = LiveRun(run, plan, [], files, journal=None)
    for name, node in plan.workflow.steps.items():
        live.add(name, node.skill)
    parameters = await scope.evaluate(live, call.parameters)
    if not isinstance(parameters, dict):
        raise ExpressionFailed("the `with` of the preview must give a mapping")
    step = live.add(":preview", call.skill, parameters=parameters)
    match await dispatcher.run(live, step, Terms(call.timeout, call.retry)):
        case Success(result):
            return result
        case Failure() as failure:
            raise failure.to_error()
    raise SkillExecutionFailed(f"{call.skill} asked for an approval, which a preview cannot do")
