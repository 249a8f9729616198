"""What a step's expressions can see."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from crewline.evaluation import expressions
from crewline.evaluation.syntax import Reference
from crewline.orchestrator.core import effects
from crewline.orchestrator.core.payload import Payload, value_of
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Kind, Phase, Step
from crewline.protocol import spellings
from crewline.protocol.payloads import JsonObject


class Scope:
    """The values that some expressions read, as they are now. It holds no others, so it does not grow with the run."""

    def __init__(self, run: RunState, written: Any, step: Step | None = None) -> None:
        """`step` is a planned step or an item. With none, this is the scope of the run as a whole."""
        references, planned = expressions.references(written), run.plan.workflow.steps
        names = expressions.steps_read(references, run.node(step).needs if step else planned)
        reads_context = any(reference[:1] in ((), ("context",)) for reference in references)
        self._plan = run.plan
        self._run: JsonObject = {"id": run.record.id}
        self._updates = run.context_updates() if reads_context else {}
        self._item = (step.item, step.item_as_typed, step.index) if step and step.kind is Kind.ITEM else None
        self._is_a_round = bool(step and self._item and run.node(step).repeat)
        self._views: dict[str, JsonObject] = {}
        self._failures: dict[str, list[tuple[int, Payload | None, JsonObject | None]]] = {}
        self._results: dict[str, Payload | None] = {}
        for name in sorted(names & planned.keys()):
            self._see(name, run.steps[name])
            if _reads_failures(references, name, keep_going=planned[name].keep_going):
                listed = run.children(run.steps[name], Kind.ITEM)
                self._failures[name] = [
                    (x.index, x.item, _error(x)) for x in listed if x.phase is Phase.FAILED
                ]
        if step and (own_name := step.parent_id or step.id) in names:
            # Within an item, the step's own name stands for that item.
            self._see(own_name, step)
            self._results[own_name] = step.result

    def with_result(self, step: Step, result: Payload) -> Scope:
        """Show a result that the step does not hold."""
        self._results[step.parent_id or step.id] = result
        return self

    def at_the_end(self, run: RunState) -> Scope:
        """Show how the run ends, and what its failed steps had found."""
        self._run["state"] = str(run.record.ending)
        for name in self._views:
            step = run.steps[name]
            found = step.error.result if step.error else None
            self._results[name] = step.result or Payload.of(found)
        return self

    def compute(self, work: Callable[[Mapping[str, Any]], Any], *more: Payload | None) -> effects.Compute:
        item = self._item[0] if self._item else None
        failed = (item for failures in self._failures.values() for _, item, _ in failures)
        needed = filter(None, [item, *failed, *self._results.values(), *self._updates.values(), *more])
        return effects.Compute(lambda: work(self._values()), list(needed))

    def _see(self, name: str, step: Step) -> None:
        self._views[name] = {"state": step.state.value, "error": _error(step), "skipped": step.skipped}
        self._results[name] = step.result if step.phase is Phase.COMPLETED else None

    def _values(self) -> JsonObject:
        values: JsonObject = {
            "inputs": self._plan.inputs,
            "context": self._plan.context | {key: x.value for key, x in self._updates.items()},
            "run": self._run,
            "steps": {
                name: {"result": value_of(self._results[name]), **x} for name, x in self._views.items()
            },
        }
        for name, failures in self._failures.items():
            listed = [
                {"index": index, "item": value_of(item), "error": error} for index, item, error in failures
            ]
            values["steps"][name]["failures"] = listed
        if self._item:
            item, as_typed, index = self._item
            values |= {"item": spellings.restore(value_of(item), as_typed or ()), "index": index}
            if self._is_a_round:
                values["previous"] = values["item"]
        return values


def _error(step: Step) -> JsonObject | None:
    return step.error.model_dump(include=set(expressions.ERROR_FIELDS)) if step.error else None


def _reads_failures(references: list[Reference], name: str, *, keep_going: bool) -> bool:
    """The list takes a walk over the step's items, so it is made only for an expression that can see it."""
    path = ("steps", name, "failures")
    return any(x[:3] == path or (keep_going and x == path[: len(x)]) for x in references)
