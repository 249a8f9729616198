"""What is shown of a run's inputs, parameters and corrections: their values, with secrets masked."""

from __future__ import annotations

import asyncio
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from crewline.orchestrator.attempts.registry import AgentRegistry
from crewline.orchestrator.core.records import Plan, Run, Unreadable
from crewline.orchestrator.core.step import Step
from crewline.orchestrator.service.planner import Checked, agents_of, children_of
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
_MAX_NEW = 256
_MAX_NEW_BYTES = 8 * 1024


@dataclass(frozen=True)
class _KnownSecrets:
    """A plan's secrets, which hold for as long as its agents' descriptions are these."""

    crew: Crew
    secrets: RunSecrets


class RunMasker:
    """Masks runs that are read, by the secrets of their plans.

    It remembers those of a few large plans, since parsing one takes seconds and ten times its size in memory; and those
    of new small ones, since most short runs are read at once.
    """

    def __init__(self, registry: AgentRegistry) -> None:
        self._registry = registry
        self._known: dict[bytes, _KnownSecrets] = {}
        self._new: dict[bytes, _KnownSecrets] = {}

    async def prepare(self, plan: Plan, checked: Checked) -> None:
        """For a new run, whose plan is at hand."""
        crew = Crew({name: checked.crew.agents[name] for name in agents_of(plan)})
        known = _KnownSecrets(crew, checked.secrets)
        if len(plan.workflow.steps) >= _MANY_STEPS:
            _remember(
                self._known, await asyncio.to_thread(lambda: _digest(plan.as_stored())), known, _MAX_KNOWN
            )
        elif len(text := plan.as_stored()) <= _MAX_NEW_BYTES:
            _remember(self._new, _digest(text), known, _MAX_NEW)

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
        known = self._known.get(digest) or self._new.get(digest)
        if known and known.crew == await self._registry.known_crew(known.crew.agents):
            return known.secrets
        plan = await _compute(
            partial(reading.parse, Plan.model_validate_json, text, "the plan", run.id), len(text)
        )
        crew = await self._registry.known_crew(agents_of(plan))
        secrets = await _compute(partial(_secrets_of, plan, crew), len(text))
        # A run with many steps is read in many parts.
        is_read_often = (
            run.step_count >= _MANY_STEPS and _MAX_BYTES_ON_THE_LOOP < len(text) <= _MAX_MEDIUM_BYTES
        )
        if len(plan.workflow.steps) >= _MANY_STEPS or is_read_often:
            _remember(self._known, digest, _KnownSecrets(crew, secrets), _MAX_KNOWN)
        return secrets


def _remember(cache: dict[bytes, _KnownSecrets], digest: bytes, known: _KnownSecrets, limit: int) -> None:
    cache[digest] = known
    if len(cache) > limit:
        del cache[next(iter(cache))]


async def _compute(work: Callable[[], _T], size: int) -> _T:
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
