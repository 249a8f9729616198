"""Everything that can be known to be wrong with a workflow before it runs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any

from jsonschema import ValidationError

from crewline.config.yamlfile import Location
from crewline.orchestrator.workflow import expressions, schemas
from crewline.orchestrator.workflow.definition import Call, Node, Workflow
from crewline.orchestrator.workflow.expression_checks import ExpressionChecker, Place, Problem
from crewline.orchestrator.workflow.shapes import Shape
from crewline.orchestrator.workflow.skills import Crew
from crewline.protocol import spellings
from crewline.protocol.errors import ExpressionFailed, SkillNotFound, suggest
from crewline.protocol.payloads import JsonObject
from crewline.protocol.validation import field_name

_NUMERIC_CODE = re.compile(r"0[0-9]+|\+[0-9]{7,}")
_OCTAL = re.compile(r"0+[1-7][0-7]+")
_READS_A_NAME = re.compile(r"\$\{\{\s*(inputs|steps|context|run)\.")
_MAX_PROBLEMS = 50


def find_problems(workflow: Workflow, crew: Crew, typed: Mapping[Location, str]) -> list[Problem]:
    """The workflow's problems, each with its location. `typed` has the text of its file's numbers and constants."""
    return list(islice(_Checker(workflow, crew, typed).problems(), _MAX_PROBLEMS))


class _Checker:
    """Walks one workflow, and checks its inputs, its graph, its calls and its expressions."""

    def __init__(self, workflow: Workflow, crew: Crew, typed: Mapping[Location, str]) -> None:
        self._workflow = workflow
        self._crew = crew
        self._typed = typed
        # Sets of steps are bit masks, which keeps 10,000 sets of ancestors small and quick.
        self._bit = {name: 1 << index for index, name in enumerate(workflow.steps)}
        self._ancestors = dict.fromkeys(workflow.steps, -1)
        self._schema_faults = {name: schemas.fault(x) for name, x in workflow.inputs.items()}
        inputs = {
            name: Shape.of({} if self._schema_faults[name] else x) for name, x in workflow.inputs.items()
        }
        self._expressions = ExpressionChecker(workflow, crew, Shape.mapping(inputs), self._bit, typed)

    def problems(self) -> Iterator[Problem]:
        workflow = self._workflow
        yield from self._inputs()
        yield from self._graph()
        if workflow.preview:
            yield from self._call(("preview",), workflow.preview, Place(visible=0))
        for name, node in workflow.steps.items():
            yield from self._node(name, node)
        yield from self._expressions.problems(("output",), workflow.output, Place(visible=-1))
        yield from _doubtful_numbers(("output",), workflow.output, Shape())
        summary = Place(visible=-1, run_has_ended=True)
        yield from self._expressions.problems(("summary",), workflow.summary, summary)
        yield from _doubtful_numbers(("summary",), workflow.summary, Shape())

    def _inputs(self) -> Iterator[Problem]:
        for name, schema in self._workflow.inputs.items():
            here = ("inputs", name)
            if fault := self._schema_faults[name]:
                yield here, fault
            else:
                yield from _default_problems((*here, "default"), schema)
                yield from _enum_problems((*here, "enum"), schema)

    def _graph(self) -> Iterator[Problem]:
        steps = self._workflow.steps
        for name, node in steps.items():
            for index, need in enumerate(node.needs):
                if need not in steps:
                    yield ("steps", name, "needs", index), f"unknown step {need!r}{suggest(need, steps)}"
        needs = {name: [need for need in node.needs if need in steps] for name, node in steps.items()}
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            cycle = error.args[1][::-1]
            yield ("steps", cycle[0], "needs"), f"steps need each other in a cycle: {' -> '.join(cycle)}"
            return
        for name in order:
            self._ancestors[name] = 0
            for need in needs[name]:
                self._ancestors[name] |= self._ancestors[need] | self._bit[need]

    def _node(self, name: str, node: Node) -> Iterator[Problem]:
        here, place = ("steps", name), Place(name, self._ancestors[name])
        if self._typed.get((*here, "for_each")) == "":
            yield (*here, "for_each"), "has no value; give a list, or remove the key"
        if node.for_each is not None:
            yield from self._shaped((*here, "for_each"), node.for_each, list, "a list", place)
            yield from _doubtful_numbers((*here, "for_each"), node.for_each, Shape())
            place = replace(place, item=self._expressions.item(node.for_each, place))
        yield from self._shaped((*here, "if"), node.condition, bool, "true, false", place)
        yield from self._expressions.problems((*here, "approval"), node.approval, place)
        for location, call in node.calls():
            # An undo reads its step's result, and a recovery or a fallback its step's error.
            itself = self._bit[name] if location else 0
            yield from self._call((*here, *location), call, replace(place, visible=place.visible | itself))

    def _call(self, here: Location, call: Call, place: Place) -> Iterator[Problem]:
        skill = None
        try:
            skill = self._crew.skill(call.skill)
        except SkillNotFound as error:
            yield (*here, "skill"), error.message
        yield from self._shaped((*here, "with"), call.parameters, dict, "a mapping", place)
        if skill and isinstance(call.parameters, dict):
            for location, text in skill.input.problems(call.parameters, _known_only_when_run):
                yield (*here, "with", *location), f"{text} (a parameter of {call.skill})"
        shape = Shape.of(skill.input.document if skill else {})
        yield from _doubtful_numbers((*here, "with"), call.parameters, shape)

    def _shaped(self, here: Location, value: Any, kind: type, shown: str, place: Place) -> Iterator[Problem]:
        yield from self._expressions.problems(here, value, place, as_condition=kind is bool)
        with suppress(ExpressionFailed):
            if not (isinstance(value, kind) or expressions.is_one_expression(value)):
                yield here, f"must be {shown} or one ${{{{ expression }}}}"


def _default_problems(here: Location, schema: JsonObject) -> Iterator[Problem]:
    if (default := schema.get("default")) is None:
        return
    for location, text in schemas.Schema(schema).problems(default):
        yield (*here, *location), text
    yield from _doubtful_numbers(here, default, Shape.of(schema))
    for location, text in expressions.templates(default, here):
        if _READS_A_NAME.search(text):
            yield location, "a default is never evaluated; write ${{ inputs.a || inputs.b }} where it is used"


def _enum_problems(here: Location, schema: JsonObject) -> Iterator[Problem]:
    """Members that do not fit the input's type: with `type: string`, an unquoted 3.10 could never be chosen."""
    members = schema.get("enum", [])
    of_its_type = {"items": {"type": schema["type"]} if "type" in schema else {}}
    for location, text in schemas.Schema(of_its_type).problems(members, lambda x: x.instance is None):
        yield (*here, *location), text
    yield from _doubtful_numbers(here, members, Shape.of(of_its_type))


def _doubtful_numbers(here: Location, value: Any, shape: Shape) -> Iterator[Problem]:
    """Refuse 007 and +4930123456 unless a schema asks for a number, and 0644 always: some read it as octal."""
    for location, text in spellings.find(value):
        part = shape
        for key in location:
            part = (part.element if isinstance(key, int) else part.field(key)) or Shape()
        is_declared = part.types is not None and "number" in part.types and "string" not in part.types
        if _OCTAL.fullmatch(text) or (_NUMERIC_CODE.fullmatch(text) and not is_declared):
            yield (*here, *location), f'{text} would become {text.lstrip("+0") or 0}; write that, or "{text}"'


def _known_only_when_run(error: ValidationError) -> bool:
    """Whether a schema error is about an expression, whose value is not known until the run."""
    if error.validator in ("required", "additionalProperties"):
        return False
    try:
        if error.validator == "type":
            return expressions.is_one_expression(error.instance)
    except ExpressionFailed:
        return True
    return any(expressions.templates(error.instance))


def worded(problems: list[Problem]) -> list[Problem]:
    """Put each problem's place in the file before its text."""
    return [
        (location, f"{field_name(location)}: {text}" if location else text) for location, text in problems
    ]
