"""Points and lengths of time as a workflow writes them."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime

from crewline.config import durations
from crewline.evaluation import expressions
from crewline.orchestrator.workflow.definition import Workflow
from crewline.protocol.errors import ParameterInvalid, Violation
from crewline.protocol.payloads import JsonObject

_EXAMPLE = "2030-01-31T09:00:00+01:00"


def instant(value: object) -> float:
    """Read an ISO 8601 time that has a zone, as seconds since 1970."""
    moment = None
    if isinstance(value, str):
        with suppress(ValueError):
            moment = datetime.fromisoformat(value.strip())
    if moment is None:
        raise ValueError(f"write a date and a time with its zone, such as {_EXAMPLE}")
    if moment.tzinfo is None:
        raise ValueError(f"the time has no zone; end it with Z or an offset, as in {_EXAMPLE}")
    # Its zone could move a time in the first or the last year beyond what a timestamp holds.
    if not 1970 <= moment.year < 9999:
        raise ValueError("the year must be from 1970 to 9998")
    return moment.timestamp()


def length(value: object) -> float:
    """Read a length of time, as seconds. An input that was typed as 90 may arrive as text."""
    is_typed_number = isinstance(value, str) and value.isascii() and value.isdigit()
    return durations.seconds(int(str(value)) if is_typed_number else value)


def check_inputs(workflow: Workflow, inputs: JsonObject) -> None:
    """Refuse now the inputs that a sleep is sure to fail on, which might otherwise be days into the run."""
    for name, node in workflow.steps.items():
        if node.action != "sleep" or node.condition is not True or node.optional or node.fallback:
            continue
        written, read = (node.sleep_until, instant) if node.sleep_until else (node.sleep, length)
        references = expressions.references(written)
        if node.for_each is None and references and all(x[:1] == ("inputs",) for x in references):
            try:
                read(expressions.evaluate(written, {"inputs": inputs}))
            except ValueError as error:
                field = ".".join(map(str, references[0][1:])) or "inputs"
                raise ParameterInvalid.of([Violation(field, f"as the time of {name}, {error}")]) from None
