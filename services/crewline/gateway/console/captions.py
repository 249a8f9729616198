"""The few words that say what a step is, and where it stands."""

from __future__ import annotations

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


def status_of(step: Step) -> str:
    """Its state in lower case, or "skipped"."""
    return "skipped" if step.skipped and step.state is State.COMPLETED else step.state.lower()
