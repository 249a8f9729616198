"""Checks the values and schemas that a workflow writes out."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from jsonschema import ValidationError

from crewline.config.yamlfile import Location
from crewline.evaluation import expressions
from crewline.orchestrator.workflow import schemas
from crewline.orchestrator.workflow.definition import Workflow
from crewline.orchestrator.workflow.expression_checks import Problem
from crewline.orchestrator.workflow.shapes import Shape
from crewline.protocol import limits, payloads, spellings
from crewline.protocol.errors import ConfigurationError, ExpressionFailed
from crewline.protocol.payloads import JsonObject

_NUMERIC_CODE = re.compile(r"0[0-9]+|\+[0-9]{7,}")
_OCTAL = re.compile(r"0+[1-7][0-7]+")
_READS_A_NAME = re.compile(r"\$\{\{\s*(inputs|steps|context|run)\.")


def over_limit(here: Location, amount: int, limit: limits.Limit) -> Iterator[Problem]:
    if amount > limit.value:
        yield here, limit.exceeded("this").message


def wait_schema_problems(here: Location, schema: JsonObject) -> Iterator[Problem]:
    if too_large := list(over_limit(here, len(payloads.dump(schema).encode()), limits.WAIT_SCHEMA)):
        yield from too_large
    elif unevaluated := list(
        _never_evaluated(here, schema, "a schema is never evaluated; write the value out")
    ):
        yield from unevaluated
    elif fault := schemas.fault(schema):
        yield here, fault
    else:
        try:
            schemas.Schema(schema).check_references()
        except ConfigurationError as error:
            yield here, error.message


def _never_evaluated(here: Location, value: Any, advice: str) -> Iterator[Problem]:
    return ((at, advice) for at, text in expressions.templates(value, here) if _READS_A_NAME.search(text))


def has_faulty_inputs(workflow: Workflow) -> bool:
    return any(map(schemas.fault, workflow.inputs.values()))


def input_problems(
    here: Location, workflow: Workflow, values: JsonObject, excused: Callable[[ValidationError], bool]
) -> Iterator[Problem]:
    """Where values do not fit a workflow's inputs. A fault in those inputs' schemas is reported with the schemas."""
    if has_faulty_inputs(workflow):
        return
    optional = {name for name, schema in workflow.inputs.items() if schema.get("default", "") is None}
    given = {name: value for name, value in values.items() if value is not None or name not in optional}
    schema = workflow.input_schema()
    yield from (((*here, *at), text) for at, text in schemas.Schema(schema).problems(given, excused))
    yield from doubtful_numbers(here, given, Shape.of(schema))


def scheduled_input_problems(workflow: Workflow, values: JsonObject) -> Iterator[Problem]:
    here = ("schedule", "with")
    yield from _never_evaluated(here, values, "a schedule's inputs are never evaluated; write the value out")
    yield from input_problems(here, workflow, values, lambda _: False)


def default_problems(here: Location, schema: JsonObject) -> Iterator[Problem]:
    if (default := schema.get("default")) is None:
        return
    for location, text in schemas.Schema(schema).problems(default):
        yield (*here, *location), text
    yield from doubtful_numbers(here, default, Shape.of(schema))
    advice = "a default is never evaluated; write ${{ inputs.a || inputs.b }} where it is used"
    yield from _never_evaluated(here, default, advice)


def enum_problems(here: Location, schema: JsonObject) -> Iterator[Problem]:
    """Members that do not fit the input's type: with `type: string`, an unquoted 3.10 could never be chosen."""
    members = schema.get("enum", [])
    of_its_type = {"items": {"type": schema["type"]} if "type" in schema else {}}
    for location, text in schemas.Schema(of_its_type).problems(members, lambda x: x.instance is None):
        yield (*here, *location), text
    yield from doubtful_numbers(here, members, Shape.of(of_its_type))


def doubtful_numbers(here: Location, value: Any, shape: Shape) -> Iterator[Problem]:
    """Refuse 007 and +4930123456 unless a schema asks for a number, and 0644 always: some read it as octal."""
    for location, text in spellings.find(value):
        part = shape
        for key in location:
            part = (part.element if isinstance(key, int) else part.field(key)) or Shape()
        is_declared = part.types is not None and "number" in part.types and "string" not in part.types
        if _OCTAL.fullmatch(text) or (_NUMERIC_CODE.fullmatch(text) and not is_declared):
            yield (*here, *location), f'{text} would become {text.lstrip("+0") or 0}; write that, or "{text}"'


def known_only_when_run(error: ValidationError) -> bool:
    """Whether a schema error is about an expression, whose value is not known until the run."""
    if error.validator in ("required", "additionalProperties"):
        return False
    try:
        if error.validator == "type":
            return expressions.is_one_expression(error.instance)
    except ExpressionFailed:
        return True
    return any(expressions.templates(error.instance))
