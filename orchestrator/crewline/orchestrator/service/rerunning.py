"""What a retry and a fork share: the corrected plan, and the refusal of one that is bound to fail."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from crewline.evaluation import expressions
from crewline.orchestrator.attempts.host import Host
from crewline.orchestrator.core import preparing
from crewline.orchestrator.core.records import Plan
from crewline.orchestrator.core.scope import Scope
from crewline.orchestrator.core.step import Kind, Step
from crewline.orchestrator.service.planner import Checked
from crewline.orchestrator.workflow.schemas import Schema
from crewline.protocol.payloads import JsonObject


async def check_parameters(
    host: Host,
    checked: Checked,
    to_run: Collection[str],
    corrected: Mapping[str, tuple[JsonObject, Collection[str]]],
) -> None:
    """Check the parameters of each step that must run, as far as they are known now.

    `corrected` has a step's corrections and the names to leave out, where those are not the ones that it holds.
    """
    run, plan = host.run, checked.plan
    for name in sorted(to_run):
        node, step = plan.workflow.steps[name], run.steps[name]
        must_run = step.kind is Kind.SKILL and node.condition is True and not (node.optional or node.fallback)
        if not must_run or node.recover or (schema := _schema_of(step, checked)) is None:
            continue
        read = expressions.references(node.parameters)
        reads_context = any(x[:1] in ((), ("context",)) for x in read)
        if reads_context or not expressions.steps_read(read, node.needs).isdisjoint(to_run):
            continue
        corrections, removed = corrected.get(name, (step.corrections or {}, step.removed))
        check = partial(_check, plan, step, schema, corrections, removed)
        work = Scope(run, node.parameters, step).compute(check)
        await host.load(work.payloads)
        await host.compute(work.work)


def _schema_of(step: Step, checked: Checked) -> Schema | None:
    """Raises if the step's skill is gone."""
    skill = checked.crew.skill(step.skill) if step.skill else None
    return skill.input if skill else None


def _check(
    plan: Plan,
    step: Step,
    schema: Schema,
    corrections: JsonObject,
    removed: Collection[str],
    scope: Mapping[str, Any],
) -> None:
    written = plan.workflow.steps[step.id].parameters
    values = preparing.evaluate_parameters(written, {**scope, "inputs": plan.inputs}, step.id)
    values = {key: value for key, value in values.items() if key not in removed} | corrections
    schema.check(values, f"{step.id} would fail: bad parameters for {step.skill}")
