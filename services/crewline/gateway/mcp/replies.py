"""What a model is told of a run. Each part has a size that it is cut to, so that a reply fits the model's context."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from mcp import types

from crewline.client import Run, State, Step, Wait
from crewline.gateway.mcp.sizes import fitted, size_of, start_of, to_json
from crewline.protocol import status, summaries
from crewline.protocol.errors import CrewlineError

Reply = dict[str, Any]

MAIN_BYTES = 20_000
"""For what a reply is mostly about: a result, a summary or a diff."""
SIDE_BYTES = 4000
"""For each of its other parts."""

_MAX_QUESTION = 1000


def as_result(reply: Reply) -> types.CallToolResult:
    text = to_json(reply)
    return types.CallToolResult(
        content=[types.TextContent(text=text)], structured_content=json.loads(text), is_error="error" in reply
    )


def brief(run: Run) -> Reply:
    return {"run_id": run.run_id, "workflow": run.workflow, "state": run.state.value}


def of_error(error: CrewlineError) -> Reply:
    texts = {"code": error.code, "message": error.message, "suggested_fix": error.suggested_fix}
    return {key: fitted(text, SIDE_BYTES) for key, text in texts.items() if text}


def questions(run: Run) -> Iterator[tuple[Step, Wait]]:
    return ((x, x.wait) for x in run.steps if x.wait and x.wait.is_question)


def needs_person(run: Run) -> bool:
    """A run is not PAUSED while one step asks and another works."""
    return run.state is State.PAUSED or any(questions(run))


def of_run(run: Run, console: str) -> Reply:
    reply = brief(run)
    if run.gaps:
        reply["gaps"] = fitted(run.gaps, SIDE_BYTES)
    if run.state is State.FAILED and run.error:
        reply["error"] = of_error(run.error)
    if run.state.ended:
        return reply | _outcome(run)
    reply["percent_done"] = round(run.progress)
    if needs_person(run):
        advice = (
            "You cannot do this for them. Give the user each link, then call get_run with link_was_given."
        )
        return reply | {"waiting_for_a_person": _waits(run, console), "next": advice}
    return reply | {"next": "It is still going. Call get_run with this run_id to wait for it."}


def part_of_result(run: Run, offset: int) -> Reply:
    text = to_json(run.result)
    part = start_of(text[offset:], MAIN_BYTES)
    end = offset + len(part)
    more = {"next": f"Call get_run with result_offset={end} for more."} if end < len(text) else {}
    return brief(run) | {"result_json": part, "result_characters": len(text)} | more


def _outcome(run: Run) -> Reply:
    """Beside a summary, a result mostly says the same at greater length, so it gets less room."""
    outcome: Reply = {}
    result = run.result
    # A hint names the command to type next, and the reply has its own advice.
    if blocks := [_block(x) for x in summaries.blocks(summaries.summary_of(run)) if x.kind != "hint"]:
        outcome["summary"] = _fitted_blocks(blocks)
        if summaries.summary_in(result) is not None:
            result = {key: value for key, value in result.items() if key != "run_summary"}
    if size_of(result) > (SIDE_BYTES if blocks else MAIN_BYTES):
        outcome["result_left_out"] = "It is large. To read it in parts, call get_run with result_offset=0."
        outcome["result_in_short"] = fitted(result, SIDE_BYTES // 2 if blocks else SIDE_BYTES)
    elif run.state is State.COMPLETED or result is not None:
        outcome["result"] = result
    if run.owed_undos:
        outcome["not_undone"] = fitted(run.owed_undos, SIDE_BYTES)
    return outcome


def _block(block: summaries.Block) -> Any:
    if block.kind in ("text", "json"):
        return block.value
    more: Reply = {"title": block.title, "columns": list(block.columns)}
    if block.kind == "status":
        more |= {"text": block.text} if block.text else {"figures": dict(block.figures)}
    return {key: value for key, value in more.items() if value} | {block.kind: block.value}


def _fitted_blocks(blocks: list[Any]) -> Any:
    """A summary's outcome is often its last block, so a long one loses its details and keeps its statuses."""
    if size_of(blocks) <= MAIN_BYTES:
        return blocks
    statuses = [x for x in blocks if isinstance(x, dict) and "status" in x]
    return fitted([*statuses, *(x for x in blocks if x not in statuses)], MAIN_BYTES)


def _waits(run: Run, console: str) -> list[Reply]:
    """The links sign nobody in, so a model that can fetch pages still cannot answer."""
    inbox = f"{console}/inbox/{run.run_id}"
    waits = [(wait.kind, wait.message, f"{inbox}?step={quote(x.id, safe='')}") for x, wait in questions(run)]
    if run.token_budget_needed:
        waits.append(("budget", "It has used its budget of model tokens.", inbox))
    elif not waits:
        kind, text = (run.wait.kind, run.wait.message) if run.wait else ("resume", "It is paused.")
        waits.append((kind, text, f"{console}/runs/{run.run_id}"))
    return [
        {"kind": kind, "question": status.cut(text, _MAX_QUESTION), "link": link}
        for kind, text, link in waits
    ]
