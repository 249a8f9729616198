"""What an agent said on one stream, judged message by message, in bounded memory."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from crewline.conformance._target import Target, ended_with
from crewline.files import folders
from crewline.protocol import limits, messages, payloads, snapshots, status
from crewline.protocol.errors import CrewlineError, ParameterInvalid
from crewline.protocol.names import SKILL
from crewline.sdk.stand_in import Answerer, Transcript, exchange, expects_answer, no_answer
from crewline.v1 import agent_pb2
from crewline.v1.agent_pb2 import AgentMessage
from crewline.v1.values_pb2 import FileChunk

_MAX_IDS = 100_000


@dataclass
class Audit(Transcript):
    """A transcript that checks each message as it arrives."""

    count: int = 0
    faults: dict[str, str] = field(default_factory=dict)
    """The first fault for each of the checks `correlation` and `messages`."""
    _kinds: dict[int, str] = field(default_factory=dict)
    """The kind of each message so far, by the hash of its id."""
    _open_file: str = ""
    _file_bytes: int = 0

    @property
    def code(self) -> str:
        """The code of the agent's error, or else the RPC's status."""
        if self.refusal:
            return self.refusal.code().name
        return self.answer.error.code if self.answer else ""

    @property
    def ending(self) -> str:
        if self.succeeded:
            return "was answered with a `response`"
        if self.answer:
            error = self.answer.error
            kind = "retryable error" if error.retryable else "error"
            return f"was answered with the {kind} {error.code}: {error.message}".removesuffix(": ")
        if self.refusal:
            return ended_with(self.refusal)
        if self.closed:
            return "ended with neither a response nor an error"
        if self.unanswered:
            return f"set the agent to work: it sent `{messages.kind(self.unanswered)}`"
        return f"had no answer after {self.seconds:.1f} s"

    def record(self, message: AgentMessage) -> None:
        super().record(message)
        self.count += 1
        kind = messages.kind(message)
        if message.message_id == self.request_id or hash(message.message_id) in self._kinds:
            self.faults.setdefault("correlation", f"its `{kind}` reuses the id of an earlier message")
        elif message.message_id and len(self._kinds) < _MAX_IDS:
            self._kinds[hash(message.message_id)] = kind
        if kind in ("response", "error") and (named := message.context.request_id) != self.request_id:
            fault = f"its `{kind}` has {named!r} in context.request_id, not the request's id"
            self.faults.setdefault("correlation", fault)
        if kind == "cancel_call" and self._kinds.get(hash(message.cancel_call.call_id)) not in (
            "call",
            "wait",
        ):
            self.faults.setdefault(
                "correlation", "its `cancel_call` does not have the id of one of its calls or waits"
            )
        try:
            _check_envelope(message)
            _check_payload(message)
            self._follow_files(message)
        except CrewlineError as error:
            self.faults.setdefault("messages", error.message)

    def _follow_files(self, message: AgentMessage) -> None:
        kind = messages.kind(message)
        saves = (
            kind in ("response", "read_files")
            or messages.shares_files(message)
            or (kind == "checkpoint" and not message.checkpoint.state_only)
        )
        if self._open_file and (saves or (kind == "file" and message.file.path != self._open_file)):
            raise ParameterInvalid(f"{self._open_file} was cut short: its last chunk has `more` set")
        if kind == "file":
            self._add(message.file)

    def _add(self, chunk: FileChunk) -> None:
        received = self._file_bytes if self._open_file else 0
        self._file_bytes = received + len(chunk.data)
        self._open_file = chunk.path if chunk.more else ""
        snapshots.check_path(chunk.path, chunk.link_target)
        folders.check_offset(chunk, received)
        limits.FILE_SIZE.check(self._file_bytes, chunk.path)


async def run_attempt(
    target: Target, request: AgentMessage, seconds: float, answerer: Answerer = no_answer
) -> Audit:
    audit = Audit()
    await exchange(target, request, seconds, audit, answerer)
    return audit


def _check_envelope(message: AgentMessage) -> None:
    kind = messages.kind(message)
    if kind in ("", "request", "acknowledgement", "stop"):
        raise ParameterInvalid(f"it sent {f'`{kind}`' if kind else 'no payload'}, which agents cannot")
    if message.message_type not in (agent_pb2.MESSAGE_TYPE_UNSPECIFIED, fitting := messages.type_of(message)):
        raise ParameterInvalid(
            f"the message_type of `{kind}` must be {agent_pb2.MessageType.Name(fitting)} or unset"
        )
    if expects_answer(message) and not message.message_id:
        raise ParameterInvalid(f"its `{kind}` has no message_id, so it cannot be answered")


def _check_payload(message: AgentMessage) -> None:
    # A payload that is not set reads as an empty one, which passes.
    payloads.decode(message.response.result, "response.result")
    payloads.decode_object(message.response.context_updates, "response.context_updates")
    payloads.decode(message.progress.partial_result, "progress.partial_result")
    payloads.decode(message.checkpoint.state, "checkpoint.state")
    payloads.decode_object(message.checkpoint.context_updates, "checkpoint.context_updates")
    payloads.decode_object(message.call.parameters, "call.parameters")
    payloads.decode_object(message.wait.schema, "wait.schema")
    payloads.decode_object(message.wait.inputs, "wait.inputs")
    if message.HasField("wait") and not message.wait.WhichOneof("subject"):
        raise ParameterInvalid("its `wait` does not say what it waits for")
    if message.HasField("call") and not re.fullmatch(SKILL, message.call.skill):
        raise ParameterInvalid(f'call.skill is {message.call.skill!r}, not "agent/skill"')
    if message.HasField("error"):
        status.from_message(message.error)
        if not message.error.code:
            raise ParameterInvalid("its `error` has no code")
