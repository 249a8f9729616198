"""A remote agent's reply as a skill's result and files, or as its error."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import httpx
from a2a.types import a2a_pb2 as a2a
from pydantic import BaseModel, Field

from crewline.adapters._received_files import save_file
from crewline.protocol import limits, status
from crewline.protocol.errors import CrewlineError, LimitExceeded, SkillError
from crewline.protocol.masking import mask, mask_known
from crewline.sdk import SkillContext

from . import _errors
from ._origins import Origin
from ._parts import read_parts
from ._questions import words_of
from ._remote import Remote

_FAILURES = {
    a2a.TASK_STATE_FAILED: (_errors.FAILED, "failed"),
    a2a.TASK_STATE_REJECTED: ("A2A_REJECTED", "rejected the task"),
    a2a.TASK_STATE_CANCELED: ("A2A_CANCELLED", "cancelled the task"),
    a2a.TASK_STATE_AUTH_REQUIRED: (_errors.AUTH_REQUIRED, "needs authorization"),
}


class Content(BaseModel):
    text: str = ""
    data: list[Any] = Field(default=[], description="The value of each part that holds structured data.")
    files: list[str] = Field(default=[], description="The paths of the files that were added to the run's.")
    links: list[str] = Field(default=[], description="The URLs of files that were not fetched.")


class Artifact(Content):
    name: str


class Reply(Content):
    artifacts: list[Artifact] = Field(default=[], description="If there are several, each by itself.")
    task_id: str = ""
    context_id: str = ""


def failure_of(task: a2a.Task, name: str) -> SkillError:
    code, what = _FAILURES.get(
        task.status.state, (_errors.INVALID_REPLY, "left the task in an unknown state")
    )
    words = status.cut(mask(words_of(task.status.message)), 8000)
    return SkillError(
        code,
        f"{name} {what}: {words}" if words else f"{name} {what}, and did not say why",
        details={"task_id": task.id, "context_id": task.context_id},
    )


@dataclass
class _File:
    """Its bytes may have come in several parts."""

    name: str
    media_type: str
    chunks: list[bytes]


class ReplyReader:
    """Reads one reply, and counts its files and their bytes against the limits."""

    def __init__(self, remote: Remote, ctx: SkillContext) -> None:
        self._remote, self._ctx = remote, ctx
        self._file_count = self._file_bytes = 0

    async def read(self, outcome: a2a.Task | a2a.Message) -> Reply:
        if isinstance(outcome, a2a.Message):
            task_id, contents = outcome.task_id, [await self._content(outcome.parts, "")]
        else:
            task_id, contents = outcome.id, await self._contents_of(outcome)
        return Reply(
            text="\n\n".join(x.text for x in contents if x.text),
            data=[value for x in contents for value in x.data],
            files=[path for x in contents for path in x.files],
            links=[link for x in contents for link in x.links],
            artifacts=contents if len(contents) > 1 else [],
            task_id=task_id,
            context_id=outcome.context_id,
        )

    async def _contents_of(self, task: a2a.Task) -> list[Artifact]:
        contents = [await self._content(x.parts, x.name) for x in task.artifacts]
        if self._remote.is_crewline:
            return self._without_gaps(contents)
        last_words = task.status.message
        if not (contents or last_words.parts):
            history = (await self._remote.get(task.id, history=True)).history
            last_words = history[-1] if history and history[-1].role == a2a.ROLE_AGENT else last_words
        closing = await self._content(last_words.parts, "")
        if closing.text and any(x.text for x in contents):
            # Beside the text that was asked for, it is a remark such as "Done".
            await self._ctx.log(status.cut(closing.text, 8000))
            closing.text = ""
        return [*contents, closing] if closing != Artifact(name="") else contents

    def _without_gaps(self, contents: list[Artifact]) -> list[Artifact]:
        """What the other run did not do or check is a gap of this one."""
        for gaps in (value for x in contents if x.name == "gaps" for value in x.data):
            for gap in gaps if isinstance(gaps, list) else [gaps]:
                self._ctx.report_gap(f"{self._remote.name}: {gap}")
        return [x for x in contents if x.name != "gaps"]

    async def _content(self, parts: Sequence[a2a.Part], name: str) -> Artifact:
        text, data = read_parts(parts, name[:100] or "result")
        content = Artifact(name=mask_known(name), text=text, data=data)
        files: list[_File] = []
        for part in parts:
            match part.WhichOneof("content"):
                case "raw" | "text" if part.filename or part.HasField("raw"):
                    if not (files and _continues(part, files[-1], name)):
                        files.append(_File(part.filename or name, part.media_type, []))
                    files[-1].chunks.append(part.raw or part.text.encode())
                case "url":
                    if path := await self._fetch(part):
                        content.files.append(path)
                    else:
                        content.links.append(mask_known(part.url))
        content.files += [await self._save(x.name, x.media_type, b"".join(x.chunks)) for x in files]
        return content

    async def _fetch(self, part: a2a.Part) -> str | None:
        remote = self._remote
        try:
            url = httpx.URL(remote.entry.url).join(part.url)
            url = remote.origins.resolve(str(url)) if url.scheme in ("http", "https") else url
            if remote.origins.may_serve_files(url):
                content = await remote.download(url)
                return await self._save(
                    part.filename or PurePosixPath(url.path).name, part.media_type, content
                )
            why = f"{Origin.of(url)} is not in `file_origins`"
        except httpx.InvalidURL:
            why = "its URL is not valid"
        except CrewlineError as error:
            if error.retryable or error.code == LimitExceeded.code:
                raise
            why = error.message
        self._ctx.report_gap(f"A file from {remote.name} was not fetched, and is in `links`: {why[:500]}")
        return None

    async def _save(self, name: str, media_type: str, content: bytes) -> str:
        self._file_count += 1
        self._file_bytes += len(content)
        limits.SNAPSHOT_FILES.check(self._file_count, f"the reply of {self._remote.name}")
        limits.SNAPSHOT_SIZE.check(self._file_bytes, f"the reply of {self._remote.name}")
        folder = f"a2a-files/{self._remote.name}"
        return await asyncio.to_thread(save_file, self._ctx.workspace, folder, name, media_type, content)


def _continues(part: a2a.Part, file: _File, artifact_name: str) -> bool:
    """A task does not say which of its parts were appended chunks, so their names decide."""
    if part.filename:
        return part.filename == file.name
    is_one_file = bool(PurePosixPath(artifact_name).suffix)
    return not part.media_type or (is_one_file and part.media_type == file.media_type)
