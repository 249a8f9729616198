"""What is shown of a run's inputs, parameters and corrections: their values, with secrets masked."""

from __future__ import annotations

import asyncio
import hashlib
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from crewline.orchestrator.attempts.registry import AgentRegistry
from crewline.orchestrator.core.records import Plan, Run, Unreadable
from crewline.orchestrator.core.step import Step
from crewline.orchestrator.service.planner import agents_of, children_of
from crewline.orchestrator.store import reading
from crewline.orchestrator.store.showing import ShownRun
from crewline.orchestrator.workflow.definition import agent_of
from crewline.orchestrator.workflow.schemas import Schema
from crewline.orchestrator.workflow.secrets import RunSecrets, Secrets, find, has_secrets
from crewline.orchestrator.workflow.skills import Crew
from crewline.protocol import masking, payloads
from crewline.protocol.payloads import JsonObject

_T = TypeVar("_T")

_ANY = Schema({})
_MAX_BYTES_ON_THE_LOOP = 64 * 1024
# Up to this size, hashing a plan takes a millisecond, and keeping its inputs takes little memory. On a busy event loop,
# each trip to a thread takes far longer.
_MAX_MEDIUM_BYTES = 1024 * 1024
_MANY_STEPS = 500
_MAX_KNOWN = 4


@dataclass(frozen=True)
class _KnownSecrets:
    """A plan's secrets, which hold for as long as its agents' descriptions are these."""

    crew: Crew
    secrets: RunSecrets


class RunMasker:
    """It remembers the secrets of a few large plans. Parsing one takes seconds, and ten times its size in memory."""

    def __init__(self, registry: AgentRegistry) -> None:
        self._registry = registry
        self._known: dict[bytes, _KnownSecrets] = {}

    async def prepare(self, plan: Plan) -> None:
        """For a new run, whose plan is at hand."""
        if len(plan.workflow.steps) >= _MANY_STEPS:
            await self._learn(await asyncio.to_thread(lambda: _digest(plan.as_stored())), plan)

    async def mask(self, shown: ShownRun, *, with_inputs: bool) -> None:
        """Fill in the inputs and the parameters. Those of a skill whose schema is not known are withheld."""
        text, shown.unmasked_plan = shown.unmasked_plan or "", None
        size = len(text) + sum(len(x.unmasked_parameters or "") for x in shown.steps)
        try:
            secrets = await self._secrets_in(text, shown.record)
        except Unreadable as error:
            shown.omissions = list(dict.fromkeys([*shown.omissions, error.message]))
            return
        called = {agent_of(x.step.skill) for x in shown.steps if x.unmasked_parameters and x.step.skill}
        crew = await self._registry.known_crew(called)

        def mask() -> None:
            if with_inputs:
                shown.inputs = payloads.dump(secrets.inputs())
                shown.size += len(shown.inputs)
            for step in shown.steps:
                given, step.unmasked_parameters = step.unmasked_parameters, None
                if given and (schema := _schema_of(step.step, crew)):
                    step.parameters = _masked_parameters(given, schema, secrets)

        await _compute(mask, size)

    async def _secrets_in(self, text: str, run: Run) -> RunSecrets:
        digest = _digest(text) if len(text) <= _MAX_MEDIUM_BYTES else await asyncio.to_thread(_digest, text)
        if (known := self._known.get(digest)) and known.crew == await self._registry.known_crew(
            known.crew.agents
        ):
            return known.secrets
        plan = await _compute(
            partial(reading.parse, Plan.model_validate_json, text, "the plan", run.id), len(text)
        )
        # A run with many steps is read in many parts.
        keep = run.step_count >= _MANY_STEPS and _MAX_BYTES_ON_THE_LOOP < len(text) <= _MAX_MEDIUM_BYTES
        return await self._learn(digest, plan, len(text), keep=keep)

    async def _learn(
        self, digest: bytes, plan: Plan, size: float = math.inf, *, keep: bool = False
    ) -> RunSecrets:
        crew = await self._registry.known_crew(agents_of(plan))
        secrets = await _compute(partial(_secrets_of, plan, crew), size)
        if len(plan.workflow.steps) >= _MANY_STEPS or keep:
            self._known[digest] = _KnownSecrets(crew, secrets)
            if len(self._known) > _MAX_KNOWN:
                del self._known[next(iter(self._known))]
        return secrets


async def _compute(work: Callable[[], _T], size: float) -> _T:
    return await asyncio.to_thread(work) if size > _MAX_BYTES_ON_THE_LOOP else work()


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def masked_retry(old: Plan, new: Plan, crew: Crew, skill: str, corrections: JsonObject) -> tuple[Plan, Any]:
    """The new plan, and what to show of the retry: its inputs or, given a step's `skill`, its corrections.

    The plan remembers the secrets that its inputs do not hold, since steps may have been given them.
    """
    schema = crew.input_schema(skill) or Schema({"writeOnly": True})
    replaced = (
        _secrets_of(old, crew).texts
        - RunSecrets(new.workflow, new.inputs, crew.input_schema, (), children_of(new)).texts
    )
    new = new.model_copy(update={"retry_secrets": sorted({*replaced, *find(schema, corrections)})})
    secrets = _secrets_of(new, crew)
    return new, secrets.parameters(schema, corrections) if skill else secrets.inputs()


def _schema_of(step: Step, crew: Crew) -> Schema | None:
    """A child workflow's inputs are shown, masked by its own schemas, in its own run."""
    if step.action == "workflow":
        return None
    return crew.input_schema(step.skill) if step.skill else _ANY


def _secrets_of(plan: Plan, crew: Crew) -> RunSecrets:
    return RunSecrets(plan.workflow, plan.inputs, crew.input_schema, plan.retry_secrets, children_of(plan))


def _masked_parameters(given: str, schema: Schema, secrets: Secrets) -> str:
    # Most parameters hold no secret, and parsing large ones would cost many times their size.
    if not (secrets or has_secrets(schema)) and masking.mask(given) == given:
        return given
    return payloads.dump(secrets.parameters(schema, json.loads(given)))
