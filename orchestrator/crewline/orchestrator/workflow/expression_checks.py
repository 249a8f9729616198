"""Checks a workflow's expressions against what they will be able to see."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from crewline.config.yamlfile import Location
from crewline.evaluation import expressions
from crewline.evaluation.expressions import Expression
from crewline.evaluation.syntax import ITEM_NAMES, STEP_FIELDS, Reference
from crewline.orchestrator.workflow import mistakes, schemas
from crewline.orchestrator.workflow.definition import Node, Workflow
from crewline.orchestrator.workflow.shapes import Shape, shape_of
from crewline.orchestrator.workflow.skills import Crew
from crewline.protocol.errors import ExpressionFailed, SkillNotFound, suggest
from crewline.protocol.states import State

Problem = tuple[Location, str]

_ERROR = Shape.mapping({name: Shape() for name in expressions.ERROR_FIELDS})
_STEP = {
    "state": Shape.of({"enum": [state.value for state in State]}),
    "error": _ERROR,
    "skipped": Shape.of({"type": "boolean"}),
}
_RUN = {"id": Shape.of({"type": "string"})}
_ENDED_RUN = _RUN | {"state": Shape.of({"enum": [state.value for state in State if state.ended]})}
INDEX = Shape.of({"type": "integer"})
_FAILURES = Shape.mapping({"index": INDEX, "item": Shape(), "error": _ERROR}).as_list()
_EXISTS_WITHIN = {"item": "`for_each`", "index": "`for_each` or `repeat`", "previous": "`repeat`"}


@dataclass(frozen=True)
class Place:
    """Where in the workflow an expression stands, which decides what it can read."""

    step: str = ""
    visible: int = 0
    """A bit mask of the steps that have ended by then."""
    item_names: Mapping[str, Shape] = field(default_factory=dict)
    """Within `for_each`, the shapes of `item` and `index`. Within `repeat`, those of `previous` and `index`."""
    before_the_run: bool = False
    """True in labels and a limit's key, which are worked out before the run exists."""
    run_has_ended: bool = False
    """True in the summary, which can read the run's state."""

    @property
    def run_fields(self) -> dict[str, Shape]:
        return _ENDED_RUN if self.run_has_ended else _RUN


class ExpressionChecker:
    """Finds unknown names and likely mistakes in one workflow's expressions."""

    def __init__(
        self,
        workflow: Workflow,
        crew: Crew,
        children: Mapping[str, Workflow],
        inputs: Shape,
        bits: Mapping[str, int],
        typed: Mapping[Location, str],
    ) -> None:
        self._workflow = workflow
        self._crew = crew
        self._children = children
        self._results: dict[str, Shape] = {}
        self._bits = bits
        self._inputs = inputs
        # Unquoted words such as `True` and `~`, by the first three keys of their location.
        self._words: dict[Location, list[tuple[Location, str]]] = {}
        for location, text in typed.items():
            if text.isalpha() or text == "~":
                self._words.setdefault(location[:3], []).append((location, text))

    def problems(
        self, here: Location, value: Any, place: Place, *, as_condition: bool = False
    ) -> Iterator[Problem]:
        for location in _keys_with_expressions(value, here):
            yield location, "a key is never evaluated; build the mapping in a skill"
        for location, text in expressions.templates(value, here):
            try:
                parts = expressions.split(text)
            except ExpressionFailed as error:
                yield location, error.message
                continue
            found = [part for part in parts if isinstance(part, Expression)]
            faults = [fault for part in found for fault in self._judge(part, place, as_condition)[0]]
            yield from ((location, fault) for fault in dict.fromkeys(faults))
            for part in found if parts[1:] else ():
                yield from self._respelt_words(part, place)
                if "previous" in place.item_names and _is_a_path_from_previous(part):
                    yield location, f"{part.text} is null in the first round; write {part.text} || ''"

    def item(self, for_each: Any, place: Place) -> Shape:
        if isinstance(for_each, list):
            return shape_of(for_each)
        with suppress(ExpressionFailed):
            match expressions.split(for_each) if isinstance(for_each, str) else ():
                case [Expression() as only]:
                    return self._judge(only, place, as_condition=False)[1].element or Shape()
        return Shape()

    def result(self, name: str) -> Shape:
        """The shape of the result of a step, or of one of its items or rounds."""
        if name not in self._results:
            node = self._workflow.steps[name]
            self._results[name] = Shape() if node.fallback else self._own_result(node)
        return self._results[name]

    def _own_result(self, node: Node) -> Shape:
        if node.skill:
            with suppress(SkillNotFound):
                if skill := self._crew.skill(node.skill):
                    return Shape.of(skill.output.document)
        elif child := self._children.get(node.workflow):
            return shape_of([child.output])
        elif node.value_schema and not schemas.fault(node.value_schema):
            return Shape.of(node.value_schema)
        return Shape()

    def _judge(self, expression: Expression, place: Place, as_condition: bool) -> tuple[list[str], Shape]:
        """The expression's faults, and the shape of its value."""
        # Within a filter, `item`, `index` and `previous` may well be keys of the element.
        read = [*expression.references, *(x for x in expression.inner_references if x[0] not in ITEM_NAMES)]
        if faults := [fault for reference in read if (fault := self._name_fault(reference, place))]:
            return faults, Shape()
        finder, shape = mistakes.Finder(self._scope(read, place)), Shape()
        if as_condition:
            finder.condition(expression.tree)
        else:
            shape = finder.value(expression.tree)
        return [f"{expression.text}: {fault}" for fault in finder.faults[:1]], shape

    def _scope(self, read: list[Reference], place: Place) -> Shape:
        steps = self._workflow.steps
        names = expressions.steps_read(read, steps[place.step].needs if place.step else steps)
        names.update([place.step] if place.item_names else [])
        views = {x: self._view(x, place) for x in names if x in steps}
        run = Shape.mapping(place.run_fields)
        scope = {"inputs": self._inputs, "steps": Shape.mapping(views), "context": Shape(), "run": run}
        return Shape.mapping({**scope, **place.item_names})

    def _view(self, name: str, place: Place) -> Shape:
        is_list = self._workflow.steps[name].for_each is not None and name != place.step
        result = self.result(name).as_list() if is_list else self.result(name)
        return Shape.mapping(_STEP | {"result": result, "failures": _FAILURES})

    def _name_fault(self, reference: Reference, place: Place) -> str:
        roots = ["inputs", "steps", "context", "run", *place.item_names]
        match reference:
            case () | ("steps" | "run", *_) if place.before_the_run:
                return "this is worked out before the run starts, so it can read only `inputs` and `context`"
            case (root, *_) if root in ITEM_NAMES and root not in roots:
                return f"{root!r} exists only within a step that has {_EXISTS_WITHIN[root]}"
            case (root, *rest) if root not in roots:
                known = roots if rest else [*roots, "true", "false", "null"]
                as_text = "" if rest else f" (text goes in single quotes: '{root}')"
                return f"unknown name {root!r}{as_text}{suggest(root.lower(), known)}"
            case ("inputs", name, *_) if name not in self._workflow.inputs:
                return f"unknown input {name!r}{suggest(name, self._workflow.inputs)}"
            case ("run", name, *_) if name not in place.run_fields:
                return f"the run has only an `id`, and in `summary` a `state`; here it has no {name!r}"
        return self._step_fault(reference, place)

    def _step_fault(self, reference: Reference, place: Place) -> str:
        match reference:
            case ("steps", name, *_) if name not in self._bits:
                return f"unknown step {name!r}{suggest(name, self._bits)}"
            case ("steps", name, *_) if not place.visible >> self._bits[name] & 1:
                return f"the step {name!r} may not have ended by then; add it to `needs`"
            case ("steps", name, key, *_) if key not in STEP_FIELDS:
                return f"a step has no {key!r}; write steps.{name}.result.{key} for a part of its result"
            case ("steps", name, "failures", *_) if not self._workflow.steps[name].keep_going:
                return f"only a step with `keep_going` has `failures`, and {name!r} is not one"
            case ("steps", place.step, "failures", *_):
                return "within an item, the step's name stands for that item, which has no `failures`"
        return ""

    def _respelt_words(self, expression: Expression, place: Place) -> Iterator[Problem]:
        """An unquoted `True` or `NULL` that this expression would write into text as something else."""
        for reference in (
            expression.references if expression.tree["type"] in ("field", "subexpression") else ()
        ):
            match reference:
                case ("item", *path):
                    source = ("steps", place.step, "for_each")
                case ("inputs", name, *path) if self._workflow.inputs.get(name, {}).get("type") != "boolean":
                    source = ("inputs", name, "default")
                case _:
                    continue
            for location, text in self._words.get(source, ()):
                keys = [key for key in location[3:] if isinstance(key, str)]
                # `default: ~` makes an input optional.
                if keys == path and (location[3:] or text.lower() in ("true", "false")):
                    yield location, f"{text} is not text, and would not be written as typed; put it in quotes"


def _is_a_path_from_previous(expression: Expression) -> bool:
    is_path = expression.tree["type"] in ("field", "subexpression")
    return is_path and [reference[:1] for reference in expression.references] == [("previous",)]


def _keys_with_expressions(value: Any, location: Location) -> Iterator[Location]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if expressions.OPEN in str(key):
                yield (*location, key)
            yield from _keys_with_expressions(item, (*location, key))
