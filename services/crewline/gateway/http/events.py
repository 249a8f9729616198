"""`GET /runs/RUN/events`: a run's events as server-sent events."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from crewline.gateway import refusals
from crewline.gateway.callers import Caller, caller_of
from crewline.gateway.http import proto_json, queries
from crewline.gateway.http.streaming import Stream
from crewline.protocol import payloads
from crewline.protocol.errors import CrewlineError, ParameterInvalid, Unreachable, Violation
from crewline.protocol.states import RunView, State
from crewline.v1 import orchestrator_pb2 as pb

# The second header stops nginx from holding events back.
_HEADERS = {"content-type": "text/event-stream", "x-accel-buffering": "no"}
_RECONNECT_IN_A_SECOND = b"retry: 1000\n\n"
_HEARTBEAT = b": heartbeat\n\n"


async def _events(request: Request) -> Response:
    caller = caller_of(request)
    queries.check_names(request, "after", "type", "step", "until_paused", "plain")
    plain = queries.flag(request, "plain")
    watch = pb.WatchRunRequest(
        run_id=request.path_params["run_id"],
        after_sequence=_last_seen(request),
        types=request.query_params.getlist("type"),
        step_id=request.query_params.get("step", ""),
        until_paused=queries.flag(request, "until_paused"),
    )
    try:
        if await _is_over(caller, watch):
            # A browser's EventSource reconnects after every stream, and stops at this status.
            return Response(status_code=204)
    except Unreachable as error:
        if "last-event-id" not in request.headers:
            raise
        # It would stop at 503 too, and miss the rest of the run.
        return Response(_RECONNECT_IN_A_SECOND + _error_event(error), headers=_HEADERS)
    return Stream(_follow(caller, watch, plain), _HEADERS, _HEARTBEAT)


def _last_seen(request: Request) -> int:
    """The header wins, since a browser reconnects to the address that it began with."""
    header = request.headers.get("last-event-id")
    text = header or request.query_params.get("after") or "0"
    if not re.fullmatch(r"[0-9]{1,19}", text):
        raise ParameterInvalid.of(
            [Violation("Last-Event-ID" if header else "after", "must be an event's id")]
        )
    return int(text)


async def _is_over(caller: Caller, watch: pb.WatchRunRequest) -> bool:
    """Whether the stream would end with no event. Raises what the stream would be refused with."""
    run, _ = await caller.read_run(pb.GetRunRequest(run_id=watch.run_id, view=RunView.BASIC.wire))
    stored = pb.WatchRunRequest(stored_only=True)
    stored.MergeFrom(watch)
    async with aclosing(caller.watch_messages(stored)) as events:
        has_more = await anext(events, None) is not None
    return not has_more and (run.state.ended or (watch.until_paused and run.state is State.PAUSED))


async def _follow(caller: Caller, watch: pb.WatchRunRequest, plain: bool) -> AsyncGenerator[bytes]:
    yield _RECONNECT_IN_A_SECOND
    try:
        while True:
            # The reader waits for as long as it likes, so this outlasts the connection's patience.
            with suppress(Unreachable):
                async with aclosing(caller.watch_messages(watch)) as events:
                    async for event in events:
                        yield b"id: %d\ndata: %b\n\n" % (event.sequence, proto_json.dump(event, plain=plain))
                return
            await asyncio.sleep(0.2)
    except CrewlineError as error:
        yield _error_event(error)


def _error_event(error: CrewlineError) -> bytes:
    return f"event: error\ndata: {payloads.dump(refusals.body_of(error))}\n\n".encode()


ROUTES = [Route("/runs/{run_id}/events", _events)]
