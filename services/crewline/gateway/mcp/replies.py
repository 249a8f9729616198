"""What a model is told of a run. A reply is small enough for its context, and says what it leaves out."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import mcp_types as types

from crewline.client import Run, State, Step, Wait
from crewline.protocol import status
from crewline.protocol.errors import CrewlineError
from crewline.protocol.summaries import summary_of

Reply = dict[str, Any]

MAX_CHARACTERS = 30_000
# Beside a summary, a result mostly says the same at greater length.
_MAX_RESULT_BESIDE_SUMMARY = 2000
_MAX_MESSAGE = 4000
_MAX_GAPS, _MAX_GAP = 30, 500
_MAX_ITEMS = 40


def as_result(reply: Reply) -> types.CallToolResult:
    text = _json(reply)
    return types.CallToolResult(
        content=[types.TextContent(text=text)], structured_content=json.loads(text), is_error="error" in reply
    )


def brief(run: Run) -> Reply:
    return {"run_id": run.run_id, "workflow": run.workflow, "state": run.state.value}


def of_error(error: CrewlineError) -> Reply:
    texts = {"code": error.code, "message": error.message, "suggested_fix": error.suggested_fix}
    return {key: status.shortened(text, _MAX_MESSAGE) for key, text in texts.items() if text}


def questions(run: Run) -> Iterator[tuple[Step, Wait]]:
    return ((x, x.wait) for x in run.steps if x.wait and x.wait.kind in ("approval", "answer"))


def of_run(run: Run, console: str) -> Reply:
    reply = brief(run)
    if run.gaps:
        reply["gaps"] = _first([status.shortened(gap, _MAX_GAP) for gap in run.gaps], _MAX_GAPS)
    if run.state is State.FAILED and run.error:
        reply["error"] = of_error(run.error)
    if run.state.ended:
        return reply | _outcome(run)
    reply["percent_done"] = round(run.progress)
    if waits := _waits(run, console):
        advice = "You cannot do this for them. Give the user each link. Once they have acted, call get_run."
        return reply | {"waiting_for_a_person": waits, "next": advice}
    return reply | {"next": "It is still going. Call get_run with this run_id to wait for it."}


def part_of_result(run: Run, offset: int) -> Reply:
    text, end = _json(run.result), offset + MAX_CHARACTERS
    more = {"next": f"Call get_run with result_offset={end} for more."} if end < len(text) else {}
    return brief(run) | {"result_json": text[offset:end], "result_characters": len(text)} | more


def _outcome(run: Run) -> Reply:
    outcome: Reply = {}
    if (summary := summary_of(run)) is not None:
        outcome["summary"] = _fitted(summary)
    size = len(_json(run.result))
    if size > (_MAX_RESULT_BESIDE_SUMMARY if outcome else MAX_CHARACTERS):
        outcome["result_left_out"] = (
            f"It has {size:,} characters. To read it, call get_run with result_offset=0."
        )
    elif run.state is State.COMPLETED or run.result is not None:
        outcome["result"] = run.result
    if run.owed_undos:
        outcome["not_undone"] = _first(run.owed_undos, _MAX_GAPS)
    return outcome


def _waits(run: Run, console: str) -> list[Reply]:
    """The links sign nobody in, so a model that can fetch pages still cannot answer."""
    inbox = f"{console}/inbox/{run.run_id}"
    waits = [
        {"kind": wait.kind, "question": wait.message, "link": f"{inbox}?step={quote(step.id, safe='')}"}
        for step, wait in questions(run)
    ]
    if run.token_budget_needed:
        waits.append({"kind": "budget", "question": "It has used its budget of model tokens.", "link": inbox})
    elif run.state is State.PAUSED and not waits:
        kind, text = (run.wait.kind, run.wait.message) if run.wait else ("resume", "It is paused.")
        waits.append({"kind": kind, "question": text[:_MAX_MESSAGE], "link": f"{console}/runs/{run.run_id}"})
    return waits


def _fitted(summary: Any) -> Any:
    """The summary, with its lists and texts cut as far as it takes."""
    items = _MAX_ITEMS
    while items and len(_json(cut := _cut(summary, items))) > MAX_CHARACTERS:
        items //= 2
    return cut if items else "It is too large to show."


def _cut(value: Any, items: int) -> Any:
    if isinstance(value, dict):
        return {key: _cut(part, items) for key, part in value.items()}
    if isinstance(value, list):
        return [_cut(part, items) for part in _first(value, items)]
    return status.shortened(value, 100 * items) if isinstance(value, str) else value


def _first(items: list[Any], count: int) -> list[Any]:
    return items if len(items) <= count else [*items[:count], f"and {len(items) - count:,} more"]


def _json(value: Any) -> str:
    # A file's name can hold half of a surrogate pair, which UTF-8 cannot.
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
