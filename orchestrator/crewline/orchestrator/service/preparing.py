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
from crewline.orchestrator.service import commands, run_environment
from crewline.orchestrator.service.masked_runs import masked_retry
from crewline.orchestrator.service.planner import Arguments, Planner
from crewline.orchestrator.workflow.definition import agent_of
from crewline.protocol import spellings, validation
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
        record, known = actor.run.record, self._environments
        match commands.parse(message.command):
            case commands.Pause():
                return inputs.Pause()
            case commands.Cancel():
                return inputs.Cancel(message.caller)
            case commands.Answer() as x:
                comment = x.comment[:_MAX_COMMENT_LENGTH]
                return inputs.Answer(
                    x.step_id, x.approved, message.caller, comment, x.question, x.approval_id
                )
            case commands.Resume() as x:
                change = run_environment.for_resuming(record, known, "resume", switch=x.this_environment)
                return inputs.Resume(x.token_budget and min(x.token_budget, MAX_TOKENS), change)
            case commands.Undo() as x:
                return inputs.Undo(
                    run_environment.for_resuming(record, known, "undo", switch=x.this_environment)
                )
            case commands.Retry() as x:
                return await self._retry(actor, x, message.caller)

    async def _retry(self, actor: Actor, retry: commands.Retry, by: str) -> inputs.Retry:
        run = actor.run
        change = run_environment.for_retrying(run.record, self._environments, switch=retry.this_environment)
        arguments = Arguments(spellings.parse(retry.parameters, "parameters"), retry.text_parameters)
        step, context = run.find(retry.step_id) if retry.step_id else None, json.loads(retry.context)
        corrections = {step.id: await self._corrections(actor, step, arguments)} if step else {}
        plan = await self._planner.corrected(run.plan, Arguments() if step else arguments, context)
        kept = rerun.kept_changes(run, corrections)
        snapshot = await jobs.merge_files(actor.listings, run.record.first_snapshot, kept, in_parallel=False)
        crew = await self._registry.known_crew(plan.workflow.agents())
        plan, shown = await asyncio.to_thread(
            masked_retry, run.plan, plan, crew, step.skill if step else "", corrections.get(retry.step_id, {})
        )
        return inputs.Retry(plan, snapshot, by, context, corrections, shown, change)

    async def _corrections(self, actor: Actor, step: Step, arguments: Arguments) -> JsonObject:
        if step.kind not in (Kind.SKILL, Kind.ITEM):
            problem = "must be a step of the workflow, or one item of a `for_each`"
            raise validation.parameter_error([Violation("step_id", problem)], "bad request")
        skill = (await self._registry.describe(agent_of(step.skill))).skill(step.skill)
        corrections = await actor.compute(lambda: arguments.read(skill.input))
        if parameters := step.parameters:
            await actor.load([parameters])
            await actor.compute(lambda: skill.check_parameters(parameters.value | corrections))
        return corrections
