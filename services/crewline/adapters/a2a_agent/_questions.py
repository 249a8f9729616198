"""A task's `input-required`, as a question for a person."""

from __future__ import annotations

import hashlib
from typing import Any

from a2a.types import a2a_pb2 as a2a
from google.protobuf.json_format import MessageToJson
from pydantic import BaseModel

from crewline.protocol import limits, status
from crewline.protocol.masking import mask
from crewline.sdk import SkillContext

from ._requests import part_of


class Question(BaseModel):
    """Recognises one asking. A task goes on showing it for a while after it has been answered."""

    timestamp: int
    digest: str

    @classmethod
    def of(cls, current: a2a.TaskStatus) -> Question:
        message = current.message.SerializeToString(deterministic=True)
        digest = hashlib.sha256(message).hexdigest() if message else ""
        return cls(timestamp=current.timestamp.ToMilliseconds(), digest=digest)

    def is_shown_by(self, current: a2a.TaskStatus) -> bool:
        shown = Question.of(current)
        # An agent may move the question's message to the history when the answer comes, and leave the state.
        is_same = shown.timestamp == self.timestamp and shown.digest in ("", self.digest)
        return is_same and current.state == a2a.TASK_STATE_INPUT_REQUIRED


async def ask(ctx: SkillContext, name: str, question: a2a.Message, objection: str, key: str) -> a2a.Part:
    """The answer is text. If the question has structured data, such as a form, it may be an object too."""
    words = f"{name}: {words_of(question)}" if question.parts else f"{name} needs more input."
    if objection:
        words = f"Your last answer was not taken ({objection}). {words}"
    has_data = any(part.HasField("data") for part in question.parts)
    answer_type: Any = str | int | float | dict[str, Any] if has_data else str
    answer = await ctx.ask(status.cut(mask(words), limits.QUESTION.value), answer_type, key=key)
    # Where an object would do, a terminal reads 4 as a number.
    return part_of(answer if isinstance(answer, dict) else str(answer), "answer")


def words_of(message: a2a.Message) -> str:
    """A message for a person to read."""
    return "\n".join(map(_words_of_part, message.parts))


def _words_of_part(part: a2a.Part) -> str:
    if part.HasField("data"):
        return MessageToJson(part.data, indent=None, sort_keys=True, ensure_ascii=False)
    return f"[the file {part.filename}]" if part.HasField("raw") else part.text or part.url
