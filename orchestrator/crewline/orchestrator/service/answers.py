"""Finds the step that an answer is for, and checks answers and signals against their schemas."""

from __future__ import annotations

import json
from contextlib import suppress

from crewline.orchestrator.core import inputs, signals, waiting, waits
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Kind, Phase
from crewline.orchestrator.runtime.actor import Actor
from crewline.orchestrator.service import commands
from crewline.orchestrator.workflow.schemas import Schema
from crewline.protocol import errors

IN_CHILD = "IN_CHILD"
"""The code with which a run passes an answer on to the child run in its details. No client sees it."""


def who_asks(run: RunState, step_id: str, asking: str) -> tuple[str, str]:
    """The step that an answer is for, and the id of its asking. Raises IN_CHILD if that is in a child run.

    Through a parent, an answer comes with no step, and with an id that begins with the run that asks.
    """
    in_run, _, own_id = asking.rpartition(".") if len(asking) > 16 else ("", "", asking)
    if not step_id:
        waits_of = ((x, run.steps[x].wait) for x in (*run.asking, *run.paused_children))
        fitting = (x for x, wait in waits_of if _asks(wait, run.record.id, asking))
        if (step_id := next(fitting, "")) == "":
            raise errors.IllegalTransition(f"the run {run.record.id} is not asking that")
    step = run.find(step_id)
    owner = run.steps[step.parent_id] if step.kind is Kind.UNDO else step
    if step.action == "workflow" and owner.child and not isinstance(step.wait, waits.Approval):
        raise errors.SkillError(IN_CHILD, "", details={"run_id": owner.child.run_id})
    return step_id, own_id if in_run == run.record.id else asking


def _asks(wait: waits.Wait | None, run_id: str, asking: str) -> bool:
    if isinstance(wait, waits.Child):
        return wait.report.question is not None and asking in ("", wait.report.question.id)
    return isinstance(wait, waits.Approval | waits.Question) and asking in ("", f"{run_id}.{wait.id}")


async def read_answer(actor: Actor, answer: commands.AnswerValue, by: str) -> inputs.AnswerValue:
    step_id, asking = who_asks(actor.run, answer.step_id, answer.question_id)
    asked, value = waiting.question_of(actor.run, actor.run.steps[step_id]), json.loads(answer.value)
    await actor.compute(lambda: Schema(asked.schema or {}).check(value, f"bad answer to {step_id}"))
    return inputs.AnswerValue(step_id, Payload.of(value), by, asking or asked.id)


async def check_signal(actor: Actor, signal: commands.Signal) -> None:
    """Refuse a value that no step which is known to wait for this signal, now or later, would take."""
    run = actor.run
    signals.check_open(run)
    listening = (run.steps[step_id].wait for step_id in run.schedule.listeners.get(signal.name, ()))
    schemas = [wait.schema or {} for wait in listening if isinstance(wait, waits.Signal)][:1]
    nodes = run.plan.workflow.steps
    schemas += [
        x.value_schema
        for name, x in nodes.items()
        if x.wait_for == signal.name and run.steps[name].phase is not Phase.COMPLETED
    ]
    if not schemas:
        return
    value, subject = json.loads(signal.value), f"bad value for the signal {signal.name}"

    def check() -> None:
        for schema in schemas[1:]:
            with suppress(errors.ParameterError):
                return Schema(schema).check(value, subject)
        return Schema(schemas[0]).check(value, subject)

    await actor.compute(check)
