"""A step's page."""

from __future__ import annotations

import asyncio
import json
from dataclasses import dataclass
from functools import partial
from typing import Any

from starlette.responses import Response

from crewline.client import Run, RunView, Step
from crewline.gateway.callers import Caller
from crewline.gateway.console import captions, step_events
from crewline.gateway.console.files import list_changes
from crewline.gateway.console.rendering import url
from crewline.gateway.console.reruns import can_be_corrected
from crewline.gateway.console.run_reading import read_step, read_steps
from crewline.gateway.console.step_events import STARTS_AND_STOPS, TEXTS
from crewline.gateway.console.visit import Visit, page, unchanged
from crewline.gateway.event_kinds import ANSWERED
from crewline.protocol.errors import ParameterInvalid
from crewline.protocol.states import EventType
from crewline.protocol.summaries import summary_in

_MAX_STARTS_AND_STOPS = 120
_MAX_TEXT_PIECES = 1000
_MAX_PROGRESS_EVENTS = 200
_MAX_PARTIAL_RESULTS = 10
_LOG_LINES_A_PAGE = 200
_MAX_STEPS_MADE = 25
_MAX_CHANGED_FILES = 25
_MAX_PARSED_CHARACTERS = 2_000_000
_CHARACTERS_OF_A_LARGE_VALUE = 2000


@dataclass(frozen=True)
class Value:
    """Parameters or a result. Parsing a large one would hold up every other page, so only its start is kept."""

    size: int
    content: Any = None
    start: str = ""

    @classmethod
    def of(cls, text: str) -> Value | None:
        if text in ("", "null", "{}"):
            return None
        if len(text) > _MAX_PARSED_CHARACTERS:
            return cls(len(text.encode()), start=text[:_CHARACTERS_OF_A_LARGE_VALUE])
        return cls(len(text), json.loads(text))


async def _show(visit: Visit) -> Response:
    client, run_id, step_id = visit.client, visit.path("run_id"), visit.query("id")
    if visit.already_shows((await client.get(run_id, view=RunView.BASIC)).last_sequence):
        return unchanged()
    before = visit.query("before")
    if before and not (before.isascii() and before.isdigit() and len(before) < 19):
        raise ParameterInvalid(f"{before[:200]!r} is not an event's number")

    message = await read_step(client, run_id, step_id, RunView.FULL)
    parameters, result = Value.of(message.steps[0].parameters.json), Value.of(message.steps[0].result.json)
    message.steps[0].parameters.Clear()
    message.steps[0].result.Clear()
    run = Run.from_message(message)
    [step] = run.steps

    # Every part is read as of the same event, so that the page does not contradict itself.
    end = run.last_sequence + 1
    newest = partial(step_events.read_newest, client, run_id, step_id)
    course, written, progress, log, (made, more_made), changes = await asyncio.gather(
        newest([*STARTS_AND_STOPS, *ANSWERED], _MAX_STARTS_AND_STOPS, end),
        newest(TEXTS, _MAX_TEXT_PIECES, end),
        newest([EventType.SKILL_PROGRESS], _MAX_PROGRESS_EVENTS, end),
        newest([EventType.LOG], _LOG_LINES_A_PAGE, int(before or 0) or end),
        read_steps(client, run_id, _MAX_STEPS_MADE, parent_id=step_id),
        list_changes(client, step, _MAX_CHANGED_FILES),
    )
    undos = await _undos_of(client, run_id, [step, *made.steps])
    last_start = max((x.sequence for x in course.events if x.type == EventType.SKILL_STARTED), default=0)
    partials = step_events.partial_results(progress, last_start)
    here = partial(url, "runs", run_id, "step", id=step_id)
    return await visit.render(
        "step.html",
        run=run,
        step=step,
        captions=captions,
        undos=undos,
        can_be_corrected=can_be_corrected(step),
        parameters=parameters,
        result=result,
        summary=result and summary_in(result.content),
        attempts=step_events.attempts(course.events),
        has_earlier_attempts=not course.is_all,
        answers=[x for x in course.events if x.type in ANSWERED],
        texts=step_events.texts(sorted([*course.events, *written.events], key=lambda x: x.sequence)),
        has_earlier_texts=not written.is_all,
        activity=next(
            (x.message for x in progress.events[::-1] if x.message and x.sequence > last_start), ""
        ),
        partials=partials[-_MAX_PARTIAL_RESULTS:],
        has_earlier_partials=len(partials) > _MAX_PARTIAL_RESULTS or not progress.is_all,
        log=log.events,
        newest_lines=before and f"{here()}#log",
        older_lines=not log.is_all and f"{here(before=log.events[0].sequence)}#log",
        made=made.steps,
        has_made_more=bool(more_made),
        changes=changes,
    )


async def _undos_of(client: Caller, run_id: str, steps: list[Step]) -> dict[str, Step]:
    ids = [f"{step.id}:undo" for step in steps if step.undo]
    found = (await read_steps(client, run_id, len(ids), ids=ids))[0].steps if ids else []
    return {undo.id: undo for undo in found}


ROUTES = [page("/runs/{run_id}/step", _show)]
