"""A task's `input-required`, as a question for a person."""

from __future__ import annotations

import hashlib
from typing import Annotated, Any

from a2a.types import a2a_pb2 as a2a
from google.protobuf.json_format import MessageToJson
from pydantic import BaseModel, WithJsonSchema

from crewline.protocol import limits, payloads, status
from crewline.protocol.errors import ParameterInvalid, SkillError
from crewline.protocol.masking import mask
from crewline.sdk import SkillContext

from ._errors import INVALID_REPLY
from ._parts import json_part, part_of, read_parts
from ._remote import Remote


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


async def ask(ctx: SkillContext, remote: Remote, task: a2a.Task, objection: str, key: str) -> a2a.Message:
    """The message with a person's answer."""

    async def put(words: str, answer_type: Any) -> Any:
        words = f"{remote.name}: {words}" if words else f"{remote.name} needs more input."
        if objection:
            words = f"Your last answer was not taken ({objection}). {words}"
        return await ctx.ask(status.cut(mask(words), limits.QUESTION.value), answer_type, key=key)

    question = task.status.message
    reply = a2a.Message(role=a2a.ROLE_USER, task_id=task.id, context_id=task.context_id)
    match read_parts(question.parts, "question")[1] if remote.is_crewline else None:
        # Of several, the others are asked when the task shows them again.
        case [{"questions": [{"id": str(asking), "text": str(text), "schema": dict(schema)}, *_]}]:
            reply.metadata["question"] = asking
            try:
                reply.parts.append(json_part(await put(text, _described_by(schema))))
            except ParameterInvalid as error:
                problem = f"{remote.name} asked a question that cannot be put: {error.message}"
                raise SkillError(INVALID_REPLY, problem) from None
        case _:
            # If the question has structured data, such as a form, the answer may be an object.
            has_data = any(part.HasField("data") for part in question.parts)
            answer = await put(words_of(question), str | int | float | dict[str, Any] if has_data else str)
            # Where an object would do, a terminal reads 4 as a number.
            reply.parts.append(part_of(answer if isinstance(answer, dict) else str(answer), "answer"))
    return reply


def _described_by(schema: dict[str, Any]) -> Any:
    """Pydantic cannot publish references that it did not make. The agent checks the answer in any case."""
    return Any if '"$ref"' in payloads.dump(schema) else Annotated[Any, WithJsonSchema(schema)]


def words_of(message: a2a.Message) -> str:
    """A message for a person to read."""
    return "\n".join(map(_words_of_part, message.parts))


def _words_of_part(part: a2a.Part) -> str:
    if part.HasField("data"):
        return MessageToJson(part.data, indent=None, sort_keys=True, ensure_ascii=False)
    return f"[the file {part.filename}]" if part.HasField("raw") else part.text or part.url
