"""Turns a command into the core's input, on the replica that holds its run."""

from __future__ import annotations

import asyncio
import json

from crewline.orchestrator.attempts.environments import Environments
from crewline.orchestrator.attempts.registry import AgentRegistry
from crewline.orchestrator.cluster.mailbox import Message
from crewline.orchestrator.core import inputs, rerun
from crewline.orchestrator.core.step import Kind, Step
from crewline.orchestrator.core.tokens import MAX_TOKENS
from crewline.orchestrator.runtime import jobs
from crewline.orchestrator.runtime.actor import Actor
from crewline.orchestrator.service import answers, commands, rerunning, run_environment
from crewline.orchestrator.service.masked_runs import masked_retry
from crewline.orchestrator.service.planner import Arguments, Planner
from crewline.orchestrator.workflow.definition import agent_of
from crewline.orchestrator.workflow.schemas import Schema
from crewline.protocol import errors, spellings, validation
from crewline.protocol.errors import Violation
from crewline.protocol.payloads import JsonObject

_MAX_COMMENT_LENGTH = 2000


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
                step_id, asking = answers.who_asks(run, x.step_id, x.approval_id)
                return inputs.Answer(
                    step_id, x.approved, by, x.comment[:_MAX_COMMENT_LENGTH], x.question, asking
                )
            case commands.AnswerValue() as x:
                return await answers.read_answer(actor, x, by)
            case commands.Signal() as x:
                await answers.check_signal(actor, x)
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
