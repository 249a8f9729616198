"""What a step's expressions can see."""

from __future__ import annotations

from functools import partial
from typing import Any

from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.records import Kind, Step
from crewline.orchestrator.workflow import expressions
from crewline.orchestrator.workflow.definition import Call, Node
from crewline.protocol import spellings
from crewline.protocol.payloads import JsonObject
from crewline.protocol.states import State


def node_of(live: LiveRun, step: Step) -> Node:
    """The workflow's entry for a planned step or one of its items."""
    return live.plan.workflow.steps[step.parent_id or step.id]


def undo_of(live: LiveRun, step: Step) -> Call | None:
    node = node_of(live, step)
    return (node.fallback.undo if node.fallback and step.exhausted else None) or node.undo


async def evaluate(live: LiveRun, value: Any, step: Step | None = None) -> Any:
    """Evaluate for a planned step or an item, or with no step for the run as a whole."""
    return await live.compute(partial(expressions.evaluate, value, _scope(live, value, step)))


async def holds(live: LiveRun, condition: Any, step: Step) -> bool:
    if not isinstance(condition, str):
        return bool(condition)
    return await live.compute(partial(expressions.holds, condition, _scope(live, condition, step)))


async def lacks_its_source(live: LiveRun, value: Any, step: Step) -> bool:
    """Whether it comes from the result of a step that was skipped, or that was optional and failed."""
    if not isinstance(value, str):
        return False
    return await live.compute(partial(expressions.lacks_its_source, value, _scope(live, value, step)))


def _scope(live: LiveRun, value: Any, step: Step | None) -> JsonObject:
    """Only the steps that `value` reads, so that its cost does not grow with the run."""
    references, planned = expressions.references(value), live.plan.workflow.steps
    if not references:
        return {}
    names = expressions.steps_read(references, node_of(live, step).needs if step else planned)
    scope: JsonObject = {
        "inputs": live.plan.inputs,
        "context": live.context,
        "run": {"id": live.run.id},
        "steps": {name: _view(live.steps[name]) for name in sorted(names) if name in planned},
    }
    if step and step.kind is Kind.ITEM:
        scope |= {"item": spellings.restore(step.item, step.item_as_typed or ()), "index": step.index}
    if step and (step.kind is Kind.ITEM or step.id in names):
        # Within an item, the step's own name stands for that item.
        own = _view(step)
        scope["steps"][step.parent_id or step.id] = own | {"result": step.result} if step.answered else own
    return scope


def _view(step: Step) -> JsonObject:
    error = step.error.model_dump(exclude={"result"}) if step.error else None
    result = step.result if step.state is State.COMPLETED else None
    return {"result": result, "state": step.state.value, "error": error, "skipped": step.skipped}
