"""The few words that say what a step is, and where it stands."""

from __future__ import annotations

from collections.abc import Mapping

from crewline.client import State, Step

_KINDS = {
    "sleep": "timer",
    "for_each": "for each",
    "recover": "recovery",
}
# With these, the skill's name says all.
_PLAIN_KINDS = ("skill", "item", "call")


def caption(kind: str, target: str) -> str:
    """`target` is the step's skill or workflow, if it has one."""
    if kind in _PLAIN_KINDS and target:
        return target
    return " · ".join(filter(None, [_KINDS.get(kind, kind), target]))


def status_of(step: Step, others: Mapping[str, Step]) -> str:
    """Its state in lower case, or "skipped" or "undone". `others` are steps of its run, by their id."""
    if step.state is not State.COMPLETED:
        return step.state.lower()
    undo = others.get(f"{step.id}:undo")
    undone_at = undo.end_time if undo and undo.state is State.COMPLETED else None
    if undone_at and step.end_time and undone_at >= step.end_time:
        return "undone"
    return "skipped" if step.skipped else "completed"
