"""A step's way to its first attempt: its condition, its parameters and its question."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from crewline.evaluation import expressions
from crewline.evaluation.meter import Meter
from crewline.orchestrator.core import approvals, items, lifecycle, rounds
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.core.scope import Scope
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import PLANNED_OR_ITEM, Kind, Phase, Step
from crewline.orchestrator.workflow.definition import Node
from crewline.protocol import errors, payloads, spellings
from crewline.protocol.payloads import JsonObject


@dataclass(frozen=True)
class _Written:
    """The parts of the workflow that are still to be evaluated for one step."""

    step_id: str
    condition: Any = True
    question: str = ""
    for_each: Any = None
    parameters: Any = None
    given: Payload | None = None
    """Parameters that are already evaluated."""
    corrections: JsonObject | None = None
    removed: Sequence[str] = ()


@dataclass(frozen=True)
class _Prepared:
    skipped: bool = False
    question: str | None = None
    parameters: Payload | None = None
    items: list[items.Item] | None = None
    digest: str = ""
    """Of the parameters or the items."""


def prepare(run: RunState, step: Step) -> None:
    owner = step if step.kind in PLANNED_OR_ITEM else run.steps[step.parent_id]
    written = _written(run, step, owner)
    scope = Scope(run, [written.condition, written.question, written.for_each, written.parameters], owner)
    run.move(step, Phase.PREPARING)
    run.start_job(
        step.id,
        scope.compute(partial(_evaluate, written), written.given),
        partial(_go_on, run, step, owner),
        partial(lifecycle.fail, run, step),
    )


def evaluate_parameters(written: Any, scope: Mapping[str, Any], step_id: str) -> JsonObject:
    parameters = expressions.evaluate(written, scope)
    if not isinstance(parameters, dict):
        raise errors.ExpressionFailed(f"the `with` of {step_id} must give a mapping")
    return parameters


def _written(run: RunState, step: Step, owner: Step) -> _Written:
    node, call = run.node(step), lifecycle.definition(run, step)

    def concerns_it(value: object) -> bool:
        # A condition or a question is for each item or round if it mentions the item or the last result.
        return (node.for_each is None and node.repeat is None) or expressions.uses_item(value) == (
            step.kind is Kind.ITEM
        )

    question = node.approval if concerns_it(node.approval) else ""
    if call is None:
        return _Written(step.id, question=question if step.kind is Kind.APPROVAL else "")
    if call is lifecycle.UNDO_CHILD:
        return _Written(step.id, parameters={})
    if step is not owner:
        given = lifecycle.undo_parameters(owner) if step.kind is Kind.UNDO else None
        corrections = _shared_corrections(owner, node.parameters, call.parameters)
        return _Written(step.id, parameters=call.parameters, given=given, corrections=corrections)
    if step.parameters:
        return _Written(step.id, question=question)
    condition = node.condition if concerns_it(node.condition) else True
    if step.kind in (Kind.FOR_EACH, Kind.REPEAT):
        return _Written(step.id, condition, question, for_each=node.for_each)
    parameters, fixed = _parameters_of(node)
    corrections = fixed | (step.corrections or {})
    return _Written(step.id, condition, question, None, parameters, None, corrections, step.removed)


def _parameters_of(node: Node) -> tuple[Any, JsonObject]:
    """A wait's keys are its parameters. Returns those that are evaluated, and those that are not."""
    match node.action:
        case "sleep":
            return {"sleep_until": node.sleep_until} if node.sleep_until else {"sleep": node.sleep}, {}
        case "signal" | "question":
            subject = {"wait_for": node.wait_for} if node.wait_for else {"ask": node.ask}
            fixed = {"schema": node.value_schema, "timeout": node.timeout}
            return subject, {key: value for key, value in fixed.items() if value}
    return node.parameters, {}


def _shared_corrections(owner: Step, own: Any, other: Any) -> JsonObject:
    """A corrected parameter also reaches a fallback or an undo that writes it just as the step does."""
    if not (owner.corrections and isinstance(own, dict) and isinstance(other, dict)):
        return {}
    return {key: x for key, x in owner.corrections.items() if key in own and own[key] == other.get(key)}


def _evaluate(written: _Written, scope: Mapping[str, Any]) -> _Prepared:
    if expressions.lacks_its_source(written.for_each, scope) or not expressions.holds(
        written.condition, scope
    ):
        return _Prepared(skipped=True)
    parameters, listed, digest = None, None, ""
    if written.for_each is not None:
        values = expressions.evaluate(written.for_each, scope)
        listed, digest = items.listed(values, written.step_id), _digest(values)
    elif written.parameters is not None:
        given = written.given
        values = given.value if given else evaluate_parameters(written.parameters, scope, written.step_id)
        values = {key: x for key, x in values.items() if key not in written.removed} | (
            written.corrections or {}
        )
        Meter().charge_copy(values)  # Large ones leave the event loop here.
        payloads.encode(values, f"the parameters of {written.step_id}")
        parameters, digest = Payload.of(values), _digest(values)
    question = None
    if written.question:
        value = expressions.evaluate(written.question, scope)
        question = value if isinstance(value, str) else spellings.dump(value)
    return _Prepared(False, question, parameters, listed, digest)


def _digest(value: Any) -> str:
    return hashlib.sha256(payloads.canonical(value)).hexdigest()


def _go_on(run: RunState, step: Step, owner: Step, prepared: _Prepared) -> None:
    if prepared.skipped:
        items.set_items(run, step, [])
        lifecycle.write_off(run, step)
        run.update(step, skipped=True)
        lifecycle.complete(run, step)
        return
    try:
        if prepared.parameters:
            _fix_parameters(run, step, owner, prepared.parameters, prepared.digest)
        asks = prepared.question is not None or step.kind is Kind.APPROVAL
        values = prepared.digest or step.parameters_digest
        if asks and not approvals.ask_before(run, step, prepared.question or "", values):
            return
        if prepared.items is not None:
            items.expand(run, step, prepared.items)
        elif step.kind is Kind.REPEAT:
            rounds.begin(run, step)
        elif step.kind is Kind.APPROVAL:
            lifecycle.complete(run, step)
        else:
            run.move(step, Phase.READY)
    except errors.CrewlineError as error:
        lifecycle.fail(run, step, Failure.of(error))


def _fix_parameters(run: RunState, step: Step, owner: Step, parameters: Payload, digest: str) -> None:
    if step.kind is not Kind.UNDO:
        run.make_room(step, parameters.size, "the parameters")
    other_files = step.previous_base not in (None, lifecycle.starting_snapshot(run, owner))
    if other_files or step.parameters_digest not in ("", digest):
        base = step.base_snapshot
        lifecycle.renew(run, step)
        if step.kind is Kind.UNDO:
            run.update(step, base_snapshot=base)
    run.update(step, previous_base=None, parameters=parameters, parameters_digest=digest)
