"""What a step's newest events tell: its attempts, its streamed texts, its progress and its log."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from crewline.client import Event
from crewline.gateway.callers import Caller
from crewline.protocol import payloads
from crewline.protocol.states import EventType
from crewline.v1 import orchestrator_pb2 as pb

_ENDS = {
    EventType.SKILL_COMPLETED: "completed",
    EventType.SKILL_FAILED: "failed",
    EventType.SKILL_CANCELLED: "cancelled",
}
STARTS_AND_STOPS = (EventType.SKILL_STARTED, EventType.SKILL_PAUSED, *_ENDS)
TEXTS = (EventType.TEXT_WRITTEN, EventType.TEXT_DISCARDED)

_MAX_CHARACTERS = 300_000


@dataclass(frozen=True)
class Newest:
    events: list[Event]
    """Oldest first."""
    is_all: bool


async def read_newest(
    client: Caller, run_id: str, step_id: str, types: Sequence[str], count: int, before: int
) -> Newest:
    """Up to `count` events from before a sequence number. Large ones make it fewer."""
    request = pb.WatchRunRequest(
        run_id=run_id, step_id=step_id, types=types, newest_first=True, before_sequence=before
    )
    found, characters = list[Event](), 0
    async with aclosing(client.watch(request)) as events:
        async for event in events:
            if len(found) == count or characters > _MAX_CHARACTERS:
                return Newest(found[::-1], is_all=False)
            found.append(event)
            characters += len(event.message) + len(payloads.dump(event.data))
    return Newest(found[::-1], is_all=True)


@dataclass
class Attempt:
    number: int | None
    """None for a step that only has items or rounds."""
    start: datetime
    end: datetime | None = None
    status: str = "running"
    """running, paused, completed, failed, cancelled, or "cut off" if the next began before it had ended."""
    error: str = ""

    @property
    def seconds(self) -> float | None:
        return (self.end - self.start).total_seconds() if self.end else None


def attempts(events: Sequence[Event]) -> list[Attempt]:
    found = list[Attempt]()
    for event in events:
        current = found[-1] if found and found[-1].status in ("running", "paused") else None
        if event.type == EventType.SKILL_STARTED:
            if current and event.data.get("resumed"):
                current.status = "running"
                continue
            if current:
                current.status = "cut off"
            found.append(Attempt(event.data.get("attempt"), event.time))
        elif event.type == EventType.SKILL_PAUSED and current:
            current.status = "paused"
        elif event.type in _ENDS and (current or event.type == EventType.SKILL_FAILED):
            if current is None:
                # It failed without reaching its agent, or its fallback or recovery failed after it.
                found.append(current := Attempt(None, event.time))
            current.end, current.status = event.time, _ENDS[EventType(event.type)]
            current.error = event.message if event.type == EventType.SKILL_FAILED else ""
    return found


@dataclass
class Text:
    label: str
    has_start: bool
    """False if its first pieces are older than the events that were read."""
    status: str = "writing"
    """writing, finished, discarded, "cut off", or "earlier" if the attempt that finished it did not succeed."""
    pieces: list[str] = field(default_factory=list)

    @property
    def counts(self) -> bool:
        return self.status in ("writing", "finished")


def texts(events: Sequence[Event]) -> list[Text]:
    """`events` are those of texts, and the step's starts and stops. See "Streamed text" in docs/reference/runs.md."""
    found, by_id = list[Text](), dict[str, Text]()
    for event in events:
        if event.type in TEXTS:
            text = by_id.get(event.data["id"])
            if event.type == EventType.TEXT_DISCARDED or event.data["first"]:
                if text and text.counts:
                    text.status = "discarded"
                text = None
            if event.type == EventType.TEXT_WRITTEN:
                if text is None:
                    found.append(text := Text(event.message, has_start=event.data["first"]))
                    by_id[event.data["id"]] = text
                text.pieces.append(event.data["text"])
                text.status = "finished" if event.data["last"] else "writing"
        elif event.type in STARTS_AND_STOPS:
            starts_anew = event.type == EventType.SKILL_STARTED and not event.data.get("resumed")
            for text in by_id.values():
                if text.status == "writing":
                    text.status = "cut off"
                elif text.status == "finished" and (starts_anew or event.type == EventType.SKILL_FAILED):
                    text.status = "earlier"
    return found


def partial_results(progress: Newest, last_start: int) -> list[Any]:
    """Oldest first. An attempt may send again what an earlier one sent, and then names the index that it replaces."""
    found = list[Any]()
    for event in progress.events:
        # Indexes mean nothing without the first events. Within one attempt, none replaces another.
        if "partial_result" not in event.data or not (progress.is_all or event.sequence > last_start):
            continue
        if progress.is_all and event.data.get("replaces") and event.data["index"] < len(found):
            found[event.data["index"]] = event.data["partial_result"]
        else:
            found.append(event.data["partial_result"])
    return found
