"""Shows a remote task's status as progress, and the text of its artifacts as streamed text."""

from __future__ import annotations

from contextlib import AbstractContextManager, ExitStack
from io import StringIO

from a2a.types import a2a_pb2 as a2a

from crewline.protocol import status
from crewline.protocol.masking import mask
from crewline.sdk import SkillContext

from ._parts import text_of

_MAX_PROGRESS_BYTES = 2000


class Watchers:
    """Those who watch the step, and what they have been shown of the remote task so far."""

    def __init__(self, ctx: SkillContext) -> None:
        self._ctx = ctx
        self._status = ""
        self._texts: dict[str, _Text] = {}
        self._open = ExitStack()

    def showing(self) -> AbstractContextManager[object]:
        """The texts end with this block, and are taken back if it raises."""
        self._texts, self._open = {}, ExitStack()
        return self._open

    async def show_task(self, task: a2a.Task) -> None:
        """Catch up with the whole task. Text that is first seen when the work is over is left to the result."""
        is_at_work = task.status.state == a2a.TASK_STATE_WORKING
        for artifact in task.artifacts:
            if is_at_work or artifact.artifact_id in self._texts:
                self._text(artifact).replace(text_of(artifact.parts))
        await self.show_status(task.status)

    async def show_status(self, current: a2a.TaskStatus) -> None:
        words = text_of(current.message.parts)
        under_way = current.state in (a2a.TASK_STATE_SUBMITTED, a2a.TASK_STATE_WORKING)
        if under_way and words and words != self._status:
            self._status = words
            await self._ctx.progress(None, status.cut(mask(words), _MAX_PROGRESS_BYTES))

    def show_chunk(self, update: a2a.TaskArtifactUpdateEvent) -> None:
        text = self._text(update.artifact)
        (text.add if update.append else text.replace)(text_of(update.artifact.parts))

    def _text(self, artifact: a2a.Artifact) -> _Text:
        if artifact.artifact_id not in self._texts:
            self._texts[artifact.artifact_id] = _Text(self._ctx, self._open, artifact)
        return self._texts[artifact.artifact_id]


class _Text:
    """One artifact's text, as far as the watchers have it."""

    def __init__(self, ctx: SkillContext, open_texts: ExitStack, artifact: a2a.Artifact) -> None:
        label = status.cut(mask(artifact.name), 100) or "reply"
        self._stream = open_texts.enter_context(ctx.stream_text(label))
        self._shown = StringIO()

    def add(self, text: str) -> None:
        if text:
            self._shown.write(text)
            self._stream.write(text)

    def replace(self, text: str) -> None:
        if not text.startswith(self._shown.getvalue()):
            self._stream.discard()
            self._shown = StringIO()
        self.add(text[self._shown.tell() :])
