"""Shows a large `for_each` as a count and its failures, in place of lines for each item."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crewline.client import Event

MAX_ITEMS_SHOWN = 20

_ITEM = re.compile(r"([\w-]+)\[(\d+)\](.*)", re.DOTALL)
_FOR_A_PERSON = ("approval_requested", "question_asked")


@dataclass
class _FanOut:
    items: int
    done: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    tenths_shown: int = 0
    has_shown_a_wait: bool = False


class Folding:
    """Passes events on to `show`. Those of a large fan-out's items become progress events of the fan-out."""

    def __init__(self, show: Callable[["Event"], None]) -> None:
        self._show = show
        self._fan_outs: dict[str, _FanOut] = {}

    def __call__(self, event: "Event") -> None:
        if event.type == "skill_started" and event.data.get("items", 0) > MAX_ITEMS_SHOWN:
            self._fan_outs[event.step_id] = _FanOut(event.data["items"])
        item = _ITEM.fullmatch(event.step_id)
        if item and (fan_out := self._fan_outs.get(item[1])):
            self._fold(event, item[1], fan_out, is_item=not item[3])
        elif (fan_out := self._fan_outs.get(event.step_id)) and event.type == "skill_completed":
            failures = f", and {len(fan_out.failed):,} of {fan_out.items:,} items failed" * bool(
                fan_out.failed
            )
            self._show(replace(event, message=event.message + failures))
        else:
            self._show(event)

    def _fold(self, event: "Event", step_id: str, fan_out: _FanOut, *, is_item: bool) -> None:
        if is_item and event.type == "skill_completed":
            fan_out.done.add(event.step_id)
            fan_out.failed.discard(event.step_id)
        elif is_item and event.type == "skill_failed" and event.data.get("final"):
            fan_out.failed.add(event.step_id)
            if len(fan_out.failed) <= MAX_ITEMS_SHOWN:
                self._show(event)
        elif event.type in (*_FOR_A_PERSON, "skill_waiting") and not fan_out.has_shown_a_wait:
            fan_out.has_shown_a_wait = True
            self._show(event)
        share = (len(fan_out.done) + len(fan_out.failed)) / fan_out.items
        if int(share * 10) > fan_out.tenths_shown:
            fan_out.tenths_shown = int(share * 10)
            failed = f", {len(fan_out.failed):,} failed" if fan_out.failed else ""
            message = f"{len(fan_out.done):,} of {fan_out.items:,} items done{failed}"
            self._show(
                replace(
                    event,
                    type="skill_progress",
                    step_id=step_id,
                    message=message,
                    data={"percent": 100 * share},
                )
            )
