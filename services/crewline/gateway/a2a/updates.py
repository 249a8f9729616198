"""A task's stream: the task as it stands, and then each change."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

from a2a.types import a2a_pb2 as a2a

from crewline.gateway.a2a import artifacts, runs, tasks, values
from crewline.gateway.a2a.calls import Call
from crewline.gateway.event_kinds import ASKED, SKILL_EVENTS, STATUS_EVENTS
from crewline.protocol import payloads
from crewline.protocol.states import EventType, State
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1 import run_pb2

Update = a2a.Task | a2a.TaskStatusUpdateEvent | a2a.TaskArtifactUpdateEvent

_PROGRESS_EVENTS = (*SKILL_EVENTS, EventType.TEXT_WRITTEN, EventType.TEXT_DISCARDED)


async def stream(call: Call, run: run_pb2.Run, after: int, *, until_paused: bool) -> AsyncGenerator[Update]:
    """Progress is sent from the event `after`, which may be earlier than the run's last."""
    yield await tasks.task_of(call, run)
    state = runs.state_of(run)
    if state.ended or (until_paused and state is State.PAUSED):
        return
    watch = pb.WatchRunRequest(
        run_id=run.run_id, after_sequence=after, types=[*STATUS_EVENTS, *_PROGRESS_EVENTS]
    )
    known = run.last_sequence
    while not runs.state_of(run).ended:
        async with aclosing(runs.follow(call, watch)) as events:
            async for event in events:
                if event.type in _PROGRESS_EVENTS:
                    # An attempt goes on for a while after a pause, and its progress must not hide the pause.
                    if state is not State.PAUSED:
                        yield _progress(run, event, state)
                    continue
                if event.sequence <= known:
                    continue
                if event.type == EventType.RUN_STATE:
                    state = State(payloads.unwrap(event.data)["state"])
                if status := await runs.retry_while_unreachable(
                    partial(_status_after, call, run, event, state)
                ):
                    yield _update(run, status)
                    if until_paused and status.state == a2a.TASK_STATE_INPUT_REQUIRED:
                        return
        # The watch ends only once the run has, but a retry may have reopened it since.
        run = await runs.retry_while_unreachable(partial(runs.read, call, run.run_id))
    for artifact in await runs.retry_while_unreachable(partial(artifacts.artifacts_of, call, run)):
        yield a2a.TaskArtifactUpdateEvent(
            task_id=run.run_id, context_id=runs.context_id(run), artifact=artifact, last_chunk=True
        )
    yield _update(run, tasks.status_of(call, run, run.end_time))


async def _status_after(
    call: Call, run: run_pb2.Run, event: run_pb2.Event, state: State
) -> a2a.TaskStatus | None:
    """None if there is nothing to send yet: the end follows the artifacts, and a later event tells a later status."""
    if state.ended:
        return None
    if state is not State.PAUSED and event.type not in ASKED:
        is_change = event.type == EventType.RUN_STATE
        return a2a.TaskStatus(state=tasks.STATES[state], timestamp=event.time) if is_change else None
    # Events do not hold a question's schema or the reason for a pause.
    now = await runs.read(call, run.run_id)
    last = await tasks.last_status_event(call, now)
    return tasks.status_of(call, now, event.time) if last and last.sequence == event.sequence else None


def _progress(run: run_pb2.Run, event: run_pb2.Event, state: State) -> a2a.TaskStatusUpdateEvent:
    data = payloads.unwrap(event.data) or {}
    metadata = {"event": event.type, "step": event.step_id}
    metadata |= {key: data[key] for key in ("percent", "id", "first", "last") if key in data}
    text = data["text"] if event.type == EventType.TEXT_WRITTEN else event.message
    parts = [a2a.Part(text=text)]
    if "partial_result" in data:
        parts.append(values.part_of(payloads.dump(data["partial_result"])))
    message = tasks.agent_message(run, str(event.sequence), parts)
    message.metadata.update(metadata)
    told = a2a.TASK_STATE_SUBMITTED if state is State.PENDING else a2a.TASK_STATE_WORKING
    return _update(run, a2a.TaskStatus(state=told, message=message, timestamp=event.time))


def _update(run: run_pb2.Run, status: a2a.TaskStatus) -> a2a.TaskStatusUpdateEvent:
    return a2a.TaskStatusUpdateEvent(task_id=run.run_id, context_id=runs.context_id(run), status=status)
