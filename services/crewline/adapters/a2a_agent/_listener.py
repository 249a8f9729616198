"""Reads one stream of a remote task's events, beside the code that decides what to do about them."""

from __future__ import annotations

import asyncio
from contextlib import aclosing, suppress

from a2a.types import a2a_pb2 as a2a

from crewline.protocol.errors import CrewlineError

from ._remote import Events
from ._watchers import Watchers

AT_WORK = (a2a.TASK_STATE_UNSPECIFIED, a2a.TASK_STATE_SUBMITTED, a2a.TASK_STATE_WORKING)


class Listener:
    """Shows the events to the run's watchers, and keeps what they add up to.

    A stream can miss updates, so `task` serves only where the agent's own copy cannot be fetched.
    """

    def __init__(self, events: Events, watchers: Watchers) -> None:
        self.task = a2a.Task()
        self.reply: a2a.Message | None = None
        """The agent has answered with a plain message."""
        self.error: CrewlineError | None = None
        self.has_new_status = False
        self.has_ended = False
        self.begun = asyncio.Event()
        """The first event has come, or the stream has ended."""
        self.news = asyncio.Event()
        """The task is no longer at work, or the stream has ended."""
        self._watchers = watchers
        self._artifacts: dict[str, a2a.Artifact] = {}
        self._reading = asyncio.create_task(self._read(events))

    async def wait_for_news(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.news.wait()
        self.news.clear()

    async def close(self) -> None:
        self._reading.cancel()
        await asyncio.wait([self._reading])

    async def _read(self, events: Events) -> None:
        try:
            async with aclosing(events):
                async for event in events:
                    await self._take(event)
        except CrewlineError as error:
            self.error = error
        finally:
            self.has_ended = True
            self.begun.set()
            self.news.set()

    async def _take(self, event: a2a.StreamResponse) -> None:
        match event.WhichOneof("payload"):
            case "message":
                self.reply = event.message
            case "task":
                self.task.CopyFrom(event.task)
                self._artifacts = {x.artifact_id: x for x in self.task.artifacts}
                await self._watchers.show_task(event.task)
            case "status_update":
                self._note_ids(event.status_update)
                self.task.status.CopyFrom(event.status_update.status)
                self.has_new_status = True
                await self._watchers.show_status(self.task.status)
            case "artifact_update":
                self._note_ids(event.artifact_update)
                self._add_artifact(event.artifact_update)
                self._watchers.show_chunk(event.artifact_update)
        if self.task.id or self.reply:
            self.begun.set()
        if self.reply or (self.task.status.state not in AT_WORK and not event.HasField("artifact_update")):
            self.news.set()

    def _note_ids(self, update: a2a.TaskStatusUpdateEvent | a2a.TaskArtifactUpdateEvent) -> None:
        if not self.task.id:
            self.task.id, self.task.context_id = update.task_id, update.context_id

    def _add_artifact(self, update: a2a.TaskArtifactUpdateEvent) -> None:
        artifact_id = update.artifact.artifact_id
        if artifact_id not in self._artifacts:
            self._artifacts[artifact_id] = self.task.artifacts.add()
        elif update.append:
            self._artifacts[artifact_id].parts.extend(update.artifact.parts)
            return
        self._artifacts[artifact_id].CopyFrom(update.artifact)
