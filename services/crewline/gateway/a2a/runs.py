"""The runs behind tasks: starting one for a message, reading one, and waiting for one."""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing, suppress
from functools import partial
from typing import TypeVar

from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import TaskNotFoundError
from google.protobuf.duration_pb2 import Duration

from crewline.gateway.a2a import jobs
from crewline.gateway.a2a.calls import Call
from crewline.protocol.errors import NotFound, ParameterInvalid, RequestConflict, Unreachable
from crewline.protocol.states import EventType, State
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1 import run_pb2, session_pb2

_T = TypeVar("_T")

# The labels of a run that a message started.
CALLER_LABEL, CONTEXT_LABEL, FILES_LABEL = "a2a_caller", "a2a_context", "a2a_files"

# StartRun holds its reply for a run that ends or pauses within this time, which spares a short task its watch.
_HOLD = Duration(seconds=2)
_RETRY_SECONDS = 0.2


def state_of(run: run_pb2.Run) -> State:
    return State.from_wire(run.state)


def is_settled(run: run_pb2.Run) -> bool:
    """Whether it has ended or needs a person, which is what a blocking call waits for."""
    return state_of(run).ended or state_of(run) is State.PAUSED


def context_id(run: run_pb2.Run) -> str:
    return run.labels.get(CONTEXT_LABEL) or run.session_id or run.run_id


async def start(call: Call, request: a2a.SendMessageRequest, *, hold: bool) -> run_pb2.Run:
    """The message's run, which is the earlier one if the caller has sent the message before."""
    message, connection = request.message, call.caller.connection
    # A repeat of a message with no context must get the same one again.
    context = message.context_id or call.own_id("new context", message.message_id)
    check_context_id(context)
    job = await jobs.read_job(call.caller, request)
    job.session_id = call.own_id("context", context)
    job.labels.update({CALLER_LABEL: call.name, CONTEXT_LABEL: context})
    if job.snapshot_id:
        job.labels[FILES_LABEL] = job.snapshot_id
    starting = pb.StartRunRequest(
        job=job,
        request_id=call.own_id("message", message.message_id),
        wait=_HOLD if hold else None,
        view=run_pb2.RUN_VIEW_STEPS,
    )
    try:
        if message.context_id:
            with suppress(NotFound):
                return (await connection.call(lambda x: x.runs.StartRun, starting)).run
        await _open_session(call, job)
        return (await connection.call(lambda x: x.runs.StartRun, starting)).run
    except RequestConflict:
        raise ParameterInvalid(
            "this message id was already used, for a message that asked for something else",
            suggested_fix="Give each new message an id of its own.",
        ) from None


def check_context_id(context: str) -> None:
    if len(context.encode()) > 500 or re.search(r"[\x00-\x1f\x7f]", context):
        raise ParameterInvalid("contextId must be one line of at most 500 bytes")


async def _open_session(call: Call, job: pb.Job) -> None:
    with suppress(RequestConflict):
        request = session_pb2.CreateSessionRequest(session_id=job.session_id)
        await call.caller.connection.call(lambda x: x.sessions.CreateSession, request)


async def read(call: Call, task_id: str) -> run_pb2.Run:
    """The run with its result. Of its steps it has only those that are paused, among which are its questions."""
    if not task_id:
        raise ParameterInvalid("the task's id is missing")
    request = pb.GetRunRequest(run_id=task_id, view=run_pb2.RUN_VIEW_STEPS, states=[run_pb2.STATE_PAUSED])
    try:
        return (await call.caller.connection.call(lambda x: x.runs.GetRun, request)).run
    except (NotFound, ParameterInvalid):
        raise TaskNotFoundError(f"there is no task {task_id[:100]!r}") from None


async def until_settled(call: Call, run: run_pb2.Run) -> run_pb2.Run:
    while not is_settled(run):
        watch = pb.WatchRunRequest(
            run_id=run.run_id,
            after_sequence=run.last_sequence,
            types=[EventType.RUN_STATE],
            until_paused=True,
        )
        async for _ in follow(call, watch):
            pass
        run = await retry_while_unreachable(partial(read, call, run.run_id))
    return run


async def follow(call: Call, watch: pb.WatchRunRequest) -> AsyncGenerator[run_pb2.Event]:
    """The events, through any outage of the orchestrator. The caller decides how long it waits."""
    while True:
        with suppress(Unreachable):
            async with aclosing(call.caller.watch_messages(watch)) as events:
                async for event in events:
                    yield event
            return
        await asyncio.sleep(_RETRY_SECONDS)


async def retry_while_unreachable(work: Callable[[], Awaitable[_T]]) -> _T:
    while True:
        with suppress(Unreachable):
            return await work()
        await asyncio.sleep(_RETRY_SECONDS)


def read_back(
    call: Call, run_id: str, types: Sequence[str], last_sequence: int = 0
) -> aclosing[AsyncGenerator[run_pb2.Event]]:
    """The stored events of these types, from `last_sequence` or else the newest, back to the first."""
    before = last_sequence + 1 if last_sequence else 0
    watch = pb.WatchRunRequest(run_id=run_id, types=types, newest_first=True, before_sequence=before)
    return aclosing(call.caller.watch_messages(watch))
