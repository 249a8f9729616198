"""A page of the caller's tasks.

A2A wants the latest change first, and a total. ListRuns gives neither, so each page reads all the runs that pass
the filters.
"""

from __future__ import annotations

import asyncio
import heapq
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from a2a.types import a2a_pb2 as a2a
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE
from a2a.utils.task import validate_page_size
from google.protobuf.timestamp_pb2 import Timestamp

from crewline.gateway.a2a import runs, tasks
from crewline.gateway.a2a.calls import Call
from crewline.protocol.errors import ParameterInvalid
from crewline.protocol.limits import MIB
from crewline.protocol.states import State
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1 import run_pb2

_T = TypeVar("_T")
_U = TypeVar("_U")

_RUNS_A_READ = 1000
_CALLS_AT_ONCE = 16
# A page of tasks with large artifacts is shorter.
_PAGE_BYTES = 2 * MIB


@dataclass(frozen=True, order=True)
class _Entry:
    nanoseconds: int
    """When its status last changed."""
    run_id: str
    run: run_pb2.Run = field(compare=False, default_factory=run_pb2.Run)


async def list_tasks(call: Call, request: a2a.ListTasksRequest) -> a2a.ListTasksResponse:
    size = request.page_size if request.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
    validate_page_size(size)
    before = _read_token(request.page_token)
    since = request.status_timestamp_after.ToNanoseconds()
    newest, total = list[_Entry](), 0
    async for found in _matching_runs(call, request):
        entries = [x for x in await _entries(call, found) if x.nanoseconds >= since]
        total += len(entries)
        newest = heapq.nlargest(size + 1, [*newest, *(x for x in entries if before is None or x < before)])
    page = a2a.ListTasksResponse(page_size=size, total_size=total)
    length = 0
    async for task in _each(partial(_task, call, request.include_artifacts), newest[:size]):
        if (length := length + task.ByteSize()) > _PAGE_BYTES and page.tasks:
            break
        page.tasks.append(task)
    if len(page.tasks) < len(newest):
        last = newest[len(page.tasks) - 1]
        page.next_page_token = f"{last.nanoseconds}_{last.run_id}"
    return page


def _read_token(token: str) -> _Entry | None:
    if not token:
        return None
    if not (found := re.fullmatch(r"([0-9]{1,20})_(\w{1,64})", token)):
        raise ParameterInvalid("pageToken is not one that ListTasks gave")
    return _Entry(int(found[1]), found[2])


async def _matching_runs(call: Call, request: a2a.ListTasksRequest) -> AsyncGenerator[list[run_pb2.Run]]:
    wanted = pb.ListRunsRequest(page_size=_RUNS_A_READ, labels={runs.CALLER_LABEL: call.name})
    if request.context_id:
        wanted.session_id = call.own_id("context", request.context_id)
    if request.status:
        if request.status not in a2a.TaskState.values():
            raise ParameterInvalid("status is not a task state")
        wanted.states.extend(state.wire for state, told in tasks.STATES.items() if told == request.status)
        if not wanted.states:
            return
    while True:
        page = await call.caller.connection.call(lambda x: x.runs.ListRuns, wanted)
        # Anyone who may start a run may give it any label.
        yield [run for run in page.runs if run.started_by == call.name]
        if not page.next_page_token:
            return
        wanted.page_token = page.next_page_token


async def _entries(call: Call, found: Sequence[run_pb2.Run]) -> list[_Entry]:
    async def of_open_run(run: run_pb2.Run) -> _Entry:
        return _Entry((await tasks.status_time(call, run)).ToNanoseconds(), run.run_id, run)

    entries = [_Entry(x.end_time.ToNanoseconds(), x.run_id, x) for x in found if runs.state_of(x).ended]
    return entries + [x async for x in _each(of_open_run, [x for x in found if not runs.state_of(x).ended])]


async def _task(call: Call, with_artifacts: bool, entry: _Entry) -> a2a.Task:
    run, time = entry.run, Timestamp()
    time.FromNanoseconds(entry.nanoseconds)
    # A listed run has neither its questions nor its result.
    if runs.state_of(run) is State.PAUSED or (with_artifacts and runs.state_of(run).ended):
        whole = await runs.read(call, run.run_id)
        run = whole if whole.state == run.state else run
    return await tasks.task_of(call, run, with_artifacts=with_artifacts, time=time)


async def _each(work: Callable[[_T], Awaitable[_U]], items: Sequence[_T]) -> AsyncGenerator[_U]:
    for start in range(0, len(items), _CALLS_AT_ONCE):
        for result in await asyncio.gather(*map(work, items[start : start + _CALLS_AT_ONCE])):
            yield result
