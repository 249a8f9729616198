"""The newest durable events of the runs that this process writes, so that watchers need not read them back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from crewline.orchestrator.core.records import Event
from crewline.protocol.states import State

_MAX_EVENTS = 32
_MAX_CHARACTERS = 16_000


@dataclass(frozen=True)
class EventPage:
    events: Sequence[Event]
    state: State
    last_sequence: int


class EventCache:
    """It holds a few events of each run that has an actor here."""

    def __init__(self) -> None:
        self._pages: dict[str, EventPage] = {}

    def extend(self, run_id: str, committed: EventPage) -> None:
        earlier = self._pages[run_id].events if run_id in self._pages else ()
        # A commit's own events all stay until the next, so that a watcher that keeps up misses none.
        kept = list(earlier[-_MAX_EVENTS:])
        if sum(len(event.data) + len(event.message) for event in kept) > _MAX_CHARACTERS:
            kept.clear()
        self._pages[run_id] = EventPage([*kept, *committed.events], committed.state, committed.last_sequence)

    def drop(self, run_id: str) -> None:
        """Call this before another replica can write the run."""
        self._pages.pop(run_id, None)

    def newest(self, run_id: str) -> EventPage | None:
        return self._pages.get(run_id)

    def after(self, run_id: str, sequence: int) -> EventPage | None:
        page = self._pages.get(run_id)
        if page is None or (skipped := len(page.events) - (page.last_sequence - sequence)) < 0:
            return None
        return EventPage(page.events[skipped:], page.state, page.last_sequence)
