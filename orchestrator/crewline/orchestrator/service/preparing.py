"""Turns a command into the core's input, on the replica that holds its run."""

from __future__ import annotations

import asyncio
import json
from contextlib import suppress

from crewline.orchestrator.attempts.environments import Environments
from crewline.orchestrator.attempts.registry import AgentRegistry
from crewline.orchestrator.cluster.mailbox import Message
from crewline.orchestrator.core import inputs, rerun, signals, waiting, waits
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Kind, Phase, Step
from crewline.orchestrator.core.tokens import MAX_TOKENS
from crewline.orchestrator.runtime import jobs
from crewline.orchestrator.runtime.actor import Actor
from crewline.orchestrator.service import commands, rerunning, run_environment
from crewline.orchestrator.service.masked_runs import masked_retry
from crewline.orchestrator.service.planner import Arguments, Planner
from crewline.orchestrator.workflow.definition import agent_of
from crewline.orchestrator.workflow.schemas import Schema
from crewline.protocol import errors, spellings, validation
from crewline.protocol.errors import Violation
from crewline.protocol.payloads import JsonObject

_MAX_COMMENT_LENGTH = 2000

IN_CHILD = "IN_CHILD"
"""The code with which a run passes an answer on to the child run in its details. No client sees it."""


class CommandReader:
    """It does the I/O that a command needs, which the core cannot."""

    def __init__(self, planner: Planner, registry: AgentRegistry, environments: Environments) -> None:
        self._planner = planner
        self._registry = registry
        self._environments = environments

    async def prepare(self, actor: Actor, message: Message) -> inputs.Command:
        run, known, by = actor.run, self._environments, message.caller
        match commands.parse(message.command):
            case commands.Pause():
                return inputs.Pause()
            case commands.Cancel():
                return inputs.Cancel(by)
            case commands.Answer() as x:
                step_id, asking = _who_asks(run, x.step_id, x.approval_id)
                return inputs.Answer(
                    step_id, x.approved, by, x.comment[:_MAX_COMMENT_LENGTH], x.question, asking
                )
            case commands.AnswerValue() as x:
                return await _answer(actor, x, by)
            case commands.Signal() as x:
                await _check_signal(actor, x)
                return inputs.Signal(x.name, x.value, by)
            case commands.Resume() as x if run.record.held_for_repair and not run.record.paused:
                return await self._retry(actor, commands.Retry(this_environment=x.this_environment), by)
            case commands.Resume() as x:
                change = run_environment.for_resuming(run.record, known, "resume", switch=x.this_environment)
                return inputs.Resume(x.token_budget and min(x.token_budget, MAX_TOKENS), change)
            case commands.Undo() as x:
                return inputs.Undo(
                    run_environment.for_resuming(run.record, known, "undo", switch=x.this_environment)
                )
            case commands.Retry() as x:
                return await self._retry(actor, x, by)

    async def _retry(self, actor: Actor, retry: commands.Retry, by: str) -> inputs.Retry:
        run = actor.run
        change = run_environment.for_retrying(run.record, self._environments, switch=retry.this_environment)
        arguments = Arguments(spellings.parse(retry.parameters, "parameters"), retry.text_parameters)
        step, context = run.find(retry.step_id) if retry.step_id else None, json.loads(retry.context)
        own = await self._corrections(actor, step, arguments, retry.remove) if step else {}
        corrections = {step.id: own} if step else {}
        checked = await self._planner.corrected(
            run.plan, Arguments() if step else arguments, context, () if step else retry.remove
        )
        to_run, corrected = rerun.steps_to_run(run, corrections), {}
        if step:
            kept = {key: x for key, x in (step.corrections or {}).items() if key not in retry.remove}
            corrected[step.id] = (kept | own, {*step.removed, *retry.remove})
        await rerunning.check_parameters(actor, checked, to_run, corrected)
        plan, shown = await asyncio.to_thread(
            masked_retry, run.plan, checked.plan, checked.crew, step.skill if step else "", own
        )
        # A run that is held for repair may take in a child's files meanwhile.
        changes, snapshot = None, ""
        while changes != (changes := rerun.kept_changes(run, corrections)):
            snapshot = await jobs.merge_files(
                actor.listings, run.record.first_snapshot, changes, in_parallel=False
            )
        removed = retry.remove if step else ()
        return inputs.Retry(plan, snapshot, by, context, corrections, shown, change, removed)

    async def _corrections(
        self, actor: Actor, step: Step, arguments: Arguments, removed: list[str]
    ) -> JsonObject:
        if step.kind not in (Kind.SKILL, Kind.ITEM) or step.action not in ("skill", "workflow"):
            problem = (
                "must be a step of the workflow that runs a skill or a workflow, or one item of a `for_each`"
            )
            raise validation.parameter_error([Violation("step_id", problem)], "bad request")
        if step.skill:
            schema = (await self._registry.describe(agent_of(step.skill))).skill(step.skill).input
        else:
            schema = Schema(actor.run.plan.children[step.workflow].workflow.input_schema())
        corrections = await actor.compute(lambda: arguments.read(schema))
        if parameters := step.parameters:
            await actor.load([parameters])
            if unknown := [name for name in removed if name not in parameters.value]:
                raise errors.ParameterInvalid.of(
                    [Violation("remove", f"{step.id} has no parameter {unknown[0]!r}")]
                )
            kept = {key: value for key, value in parameters.value.items() if key not in removed}
            subject = f"bad parameters for {step.skill or step.workflow}"
            await actor.compute(lambda: schema.check(kept | corrections, subject))
        return corrections


def _who_asks(run: RunState, step_id: str, asking: str) -> tuple[str, str]:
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


async def _answer(actor: Actor, answer: commands.AnswerValue, by: str) -> inputs.AnswerValue:
    step_id, asking = _who_asks(actor.run, answer.step_id, answer.question_id)
    asked, value = waiting.question_of(actor.run, actor.run.steps[step_id]), json.loads(answer.value)
    await actor.compute(lambda: Schema(asked.schema or {}).check(value, f"bad answer to {step_id}"))
    return inputs.AnswerValue(step_id, Payload.of(value), by, asking or asked.id)


async def _check_signal(actor: Actor, signal: commands.Signal) -> None:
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
