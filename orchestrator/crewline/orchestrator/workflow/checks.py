"""Everything that can be known to be wrong with a workflow before it runs."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any

from crewline.config import durations
from crewline.config.yamlfile import Location
from crewline.evaluation import expressions
from crewline.orchestrator.workflow import cron, schemas, secrets, times, value_checks
from crewline.orchestrator.workflow.definition import Call, Node, Workflow
from crewline.orchestrator.workflow.expression_checks import INDEX, ExpressionChecker, Place, Problem
from crewline.orchestrator.workflow.secret_parts import Parts
from crewline.orchestrator.workflow.shapes import Shape
from crewline.orchestrator.workflow.skills import Crew
from crewline.protocol import limits
from crewline.protocol.errors import ExpressionFailed, SkillNotFound, suggest
from crewline.protocol.validation import field_name

_MAX_PROBLEMS = 50
_BEFORE_THE_RUN = Place(before_the_run=True)


def find_problems(
    workflow: Workflow,
    crew: Crew,
    typed: Mapping[Location, str],
    children: Mapping[str, Workflow],
    names: Collection[str],
) -> list[Problem]:
    """The workflow's problems, each with its location.

    `typed` has the text of its file's numbers and constants. `names` are suggested for an unknown child workflow.
    """
    return list(islice(_Checker(workflow, crew, typed, children, names).problems(), _MAX_PROBLEMS))


class _Checker:
    """Walks one workflow, and checks its inputs, its graph, its calls and its expressions."""

    def __init__(
        self,
        workflow: Workflow,
        crew: Crew,
        typed: Mapping[Location, str],
        children: Mapping[str, Workflow],
        names: Collection[str],
    ) -> None:
        self._workflow = workflow
        self._crew = crew
        self._typed = typed
        self._children = children
        self._workflow_names = names
        # Sets of steps are bit masks, which keeps 10,000 sets of ancestors small and quick. This is each step's bit.
        self._bit = {name: index for index, name in enumerate(workflow.steps)}
        self._schema_faults = {name: schemas.fault(x) for name, x in workflow.inputs.items()}
        inputs = {
            name: Shape.of({} if self._schema_faults[name] else x) for name, x in workflow.inputs.items()
        }
        self._expressions = ExpressionChecker(
            workflow, crew, children, Shape.mapping(inputs), self._bit, typed
        )

    def problems(self) -> Iterator[Problem]:
        workflow = self._workflow
        yield from self._inputs()
        yield from self._labels()
        if workflow.limit:
            yield from self._expressions.problems(("limit", "key"), workflow.limit.key, _BEFORE_THE_RUN)
        if workflow.schedule:
            yield from ((("schedule", key), text) for key, text in cron.fault(workflow.schedule))
            yield from value_checks.scheduled_input_problems(workflow, workflow.schedule.parameters)
        if workflow.preview:
            yield from self._call(("preview",), workflow.preview, Place(visible=0))
        yield from self._steps()
        yield from self._expressions.problems(("output",), workflow.output, Place(visible=-1))
        yield from value_checks.doubtful_numbers(("output",), workflow.output, Shape())
        summary = Place(visible=-1, run_has_ended=True)
        yield from self._expressions.problems(("summary",), workflow.summary, summary)
        yield from value_checks.doubtful_numbers(("summary",), workflow.summary, Shape())

    def _inputs(self) -> Iterator[Problem]:
        for name, schema in self._workflow.inputs.items():
            here = ("inputs", name)
            if fault := self._schema_faults[name]:
                yield here, fault
            else:
                yield from value_checks.default_problems((*here, "default"), schema)
                yield from value_checks.enum_problems((*here, "enum"), schema)

    def _labels(self) -> Iterator[Problem]:
        labels = self._workflow.labels
        yield from value_checks.over_limit(("labels",), len(labels), limits.LABELS)
        for name, text in labels.items():
            yield from self._expressions.problems(("labels", name), text, _BEFORE_THE_RUN)
            if expressions.OPEN not in text:
                yield from value_checks.over_limit(("labels", name), len(text.encode()), limits.LABEL_BYTES)
        family = [self._workflow, *self._children.values()]
        if not any(x.labels for x in family) or any(map(value_checks.has_faulty_inputs, family)):
            return
        # An agent that is down is no reason to refuse the file, so its skills count as taking no secret.
        finder = secrets.SecretInputs(self._crew.input_schema, self._children, unknown=Parts.NONE)
        with suppress(ExpressionFailed):
            secret_inputs = finder.of(self._workflow)
            for name, text in labels.items():
                if secrets.reads_a_secret(text, secret_inputs):
                    yield ("labels", name), "reads a secret input, and labels are shown to all who list runs"
            yield from self._secrets_in_labels_of_children(secret_inputs)

    def _secrets_in_labels_of_children(self, secret_inputs: Parts) -> Iterator[Problem]:
        labelled = secrets.LabelledInputs(self._children)
        for name, node in self._workflow.child_steps().items():
            if secrets.reads_a_secret(labelled.sources(node), secret_inputs):
                yield ("steps", name, "with"), f"gives a secret input to a label of {node.workflow}"

    def _steps(self) -> Iterator[Problem]:
        steps = self._workflow.steps
        for name, node in steps.items():
            for index, need in enumerate(node.needs):
                if need not in steps:
                    yield ("steps", name, "needs", index), f"unknown step {need!r}{suggest(need, steps)}"
        needs = {name: [need for need in node.needs if need in steps] for name, node in steps.items()}
        sorter = TopologicalSorter(needs)
        try:
            sorter.prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            yield ("steps", cycle[0], "needs"), f"steps need each other in a cycle: {' -> '.join(cycle)}"
            for name, node in steps.items():
                yield from self._node(name, node, ancestors=-1)
            return
        for name, ancestors in self._with_ancestors(sorter, needs):
            yield from self._node(name, steps[name], ancestors)

    def _with_ancestors(
        self, sorter: TopologicalSorter[str], needs: Mapping[str, list[str]]
    ) -> Iterator[tuple[str, int]]:
        """Each step after its needs, and otherwise in the file's order, with a bit for each of its ancestors.

        The bits are handed on and let go, since those of all the steps would take quadratic memory.
        """
        readers = Counter(need for names in needs.values() for need in names)
        handed_on: dict[str, int] = {}
        ready: list[tuple[int, str]] = []
        while sorter.is_active():
            for name in sorter.get_ready():
                heapq.heappush(ready, (self._bit[name], name))
            (bit, name), ancestors = heapq.heappop(ready), 0
            for need in needs[name]:
                readers[need] -= 1
                ancestors |= handed_on[need] if readers[need] else handed_on.pop(need)
            if readers[name]:
                handed_on[name] = ancestors | 1 << bit
            yield name, ancestors
            sorter.done(name)

    def _node(self, name: str, node: Node, ancestors: int) -> Iterator[Problem]:
        here, place = ("steps", name), Place(name, ancestors)
        if self._typed.get((*here, "for_each")) == "":
            yield (*here, "for_each"), "has no value; give a list, or remove the key"
        if node.for_each is not None:
            yield from self._shaped((*here, "for_each"), node.for_each, list, "a list", place)
            yield from value_checks.doubtful_numbers((*here, "for_each"), node.for_each, Shape())
            place = replace(
                place, item_names={"item": self._expressions.item(node.for_each, place), "index": INDEX}
            )
        elif node.repeat:
            place = replace(place, item_names={"previous": self._expressions.result(name), "index": INDEX})
        yield from self._shaped((*here, "if"), node.condition, bool, "true, false", place)
        yield from self._expressions.problems((*here, "approval"), node.approval, place)
        # `until` and an undo read their step's result, and a recovery or a fallback its step's error.
        afterwards = replace(place, visible=place.visible | 1 << self._bit[name])
        if node.repeat:
            yield from self._until((*here, "repeat", "until"), node.repeat.until, afterwards)
        if node.workflow:
            yield from self._child(here, node, place)
        elif not node.skill:
            yield from self._wait(here, node, place)
        for location, call in node.calls():
            yield from self._call((*here, *location), call, afterwards if location else place)

    def _until(self, here: Location, until: Any, place: Place) -> Iterator[Problem]:
        yield from self._expressions.problems(here, until, place, as_condition=True)
        with suppress(ExpressionFailed):
            if not expressions.is_one_expression(until):
                yield here, "must be one ${{ expression }}"

    def _child(self, here: Location, node: Node, place: Place) -> Iterator[Problem]:
        name = node.workflow
        yield from self._shaped((*here, "with"), node.parameters, dict, "a mapping", place)
        if name not in self._children:
            yield (*here, "workflow"), f"unknown workflow {name!r}{suggest(name, self._workflow_names)}"
        elif isinstance(node.parameters, dict):
            found = value_checks.input_problems(
                (*here, "with"), self._children[name], node.parameters, value_checks.known_only_when_run
            )
            yield from ((location, f"{text} (an input of {name})") for location, text in found)

    def _wait(self, here: Location, node: Node, place: Place) -> Iterator[Problem]:
        readers: dict[str, Callable[[Any], float]] = {
            "sleep": durations.seconds,
            "sleep_until": times.instant,
        }
        for key in ("wait_for", "ask", *readers):
            value = getattr(node, key)
            yield from self._expressions.problems((*here, key), value, place)
            is_evaluated = isinstance(value, str) and expressions.OPEN in value
            if key in readers and value not in (None, "") and not is_evaluated:
                try:
                    readers[key](value)
                except ValueError as error:
                    yield (*here, key), str(error)
        if expressions.OPEN not in node.ask:
            yield from value_checks.over_limit((*here, "ask"), len(node.ask.encode()), limits.QUESTION)
        if node.value_schema:
            yield from value_checks.wait_schema_problems((*here, "schema"), node.value_schema)

    def _call(self, here: Location, call: Call, place: Place) -> Iterator[Problem]:
        skill = None
        try:
            skill = self._crew.skill(call.skill)
        except SkillNotFound as error:
            yield (*here, "skill"), error.message
        yield from self._shaped((*here, "with"), call.parameters, dict, "a mapping", place)
        if skill and isinstance(call.parameters, dict):
            for location, text in skill.input.problems(call.parameters, value_checks.known_only_when_run):
                yield (*here, "with", *location), f"{text} (a parameter of {call.skill})"
        shape = Shape.of(skill.input.document if skill else {})
        yield from value_checks.doubtful_numbers((*here, "with"), call.parameters, shape)

    def _shaped(self, here: Location, value: Any, kind: type, shown: str, place: Place) -> Iterator[Problem]:
        yield from self._expressions.problems(here, value, place, as_condition=kind is bool)
        with suppress(ExpressionFailed):
            if not (isinstance(value, kind) or expressions.is_one_expression(value)):
                yield here, f"must be {shown} or one ${{{{ expression }}}}"


def worded(problems: list[Problem]) -> list[Problem]:
    """Put each problem's place in the file before its text."""
    return [
        (location, f"{field_name(location)}: {text}" if location else text) for location, text in problems
    ]
