"""Checks which keys of a workflow go together. It reads the file's own data, so a key with a bad value still counts."""

from __future__ import annotations

from collections.abc import Iterator

from crewline.config.yamlfile import Location
from crewline.orchestrator.workflow.expression_checks import Problem
from crewline.protocol.payloads import JsonObject
from crewline.protocol.validation import REQUIRED

NO_VALUE = "has no value; give one, or remove the key"

_ACTIONS = ("skill", "workflow", "wait_for", "ask", "sleep", "sleep_until")
_GOES_WITH = {
    "with": ("skill", "workflow"),
    "repeat": ("skill", "workflow"),
    "recover": ("skill", "workflow", "wait_for", "ask"),
    "schema": ("wait_for", "ask"),
    "timeout": ("skill", "workflow", "wait_for", "ask", "approval"),
}
_NEEDS = {"keep_going": "for_each", "approval_timeout": "approval"}
_NEVER_EMPTY = ("wait_for", "ask", "sleep", "sleep_until", "repeat", "timeout", "approval_timeout")


def find_problems(data: JsonObject) -> Iterator[Problem]:
    yield from _empty((), data, ("limit", "schedule"))
    if isinstance(limit := data.get("limit"), dict):
        yield from _empty(("limit",), limit, ("runs",))
        if not limit.keys() & {"runs", "rate"}:
            yield ("limit",), "limits nothing; give it `runs`, `rate` or both"
    steps = data.get("steps")
    for name, step in steps.items() if isinstance(steps, dict) else ():
        if isinstance(step, dict):
            yield from _empty(("steps", name), step, _NEVER_EMPTY)
            yield from _action_problems(("steps", name), step)
            yield from _option_problems(("steps", name), step)


def _empty(here: Location, mapping: JsonObject, keys: tuple[str, ...]) -> Iterator[Problem]:
    return (((*here, key), NO_VALUE) for key in keys if key in mapping and mapping[key] in (None, ""))


def _action_problems(here: Location, step: JsonObject) -> Iterator[Problem]:
    actions = [key for key in step if key in _ACTIONS]
    if actions[1:]:
        yield (
            (*here, actions[1]),
            f"a step does one thing, and this one has `{actions[0]}`; make it two steps",
        )
    elif not actions and "with" in step:
        yield (*here, "skill"), REQUIRED
    elif not actions and not step.get("approval"):
        yield (*here, "skill"), f"{REQUIRED}, unless the step has {_either((*_ACTIONS[1:], 'approval'))}"
    else:
        action = actions[0] if actions else "approval"
        for key, suited in _GOES_WITH.items():
            if key in step and action not in suited:
                yield (*here, key), f"does nothing for `{action}`; it goes with {_either(suited)}"
        if not actions and step.keys() >= {"timeout", "approval_timeout"}:
            yield (*here, "approval_timeout"), "a gate has one time-out; keep this or `timeout`"


def _option_problems(here: Location, step: JsonObject) -> Iterator[Problem]:
    for key, needed in _NEEDS.items():
        if step.get(key) and needed not in step:
            yield (*here, key), f"does nothing without `{needed}`"
    if step.keys() >= {"repeat", "for_each"}:
        yield (*here, "repeat"), "does not go with `for_each`; put one of the two in a child workflow"
    if isinstance(repeat := step.get("repeat"), dict) and "max" not in repeat:
        yield (*here, "repeat", "max"), f"{REQUIRED}: a loop needs a bound, the most rounds that it may take"


def _either(keys: tuple[str, ...]) -> str:
    *others, last = (f"`{key}`" for key in keys)
    return f"{', '.join(others)} or {last}" if others else last
