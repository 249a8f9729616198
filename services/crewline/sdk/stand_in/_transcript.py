"""How one attempt went, as its caller saw it."""

from __future__ import annotations

from dataclasses import dataclass, field

import grpc

from crewline.protocol import messages
from crewline.v1.agent_pb2 import MESSAGE_TYPE_REQUEST, AgentMessage


@dataclass
class Transcript:
    """Keeps only how the attempt ended. A subclass extends `record` to look at each message."""

    request_id: str = field(default_factory=messages.new_id)
    answer: AgentMessage | None = None
    """The response or the error."""
    refusal: grpc.aio.AioRpcError | None = None
    """The status, if the RPC ended with any but OK."""
    closed: bool = False
    """The agent ended the RPC with OK."""
    unanswered: AgentMessage | None = None
    """The first request that the agent was left waiting on."""
    read_files: bool = False
    first_asked_at: float | None = None
    """When the agent first asked for anything but files, which it may fetch before its skill starts."""
    seconds: float = 0

    @property
    def succeeded(self) -> bool:
        return self.answer is not None and self.answer.HasField("response")

    @property
    def ended(self) -> bool:
        return self.answer is not None or self.refusal is not None or self.closed

    def record(self, message: AgentMessage) -> None:
        if messages.kind(message) in ("response", "error"):
            self.answer = message


def expects_answer(message: AgentMessage) -> bool:
    """Whether this is one of the requests that an agent may make."""
    return messages.type_of(message) == MESSAGE_TYPE_REQUEST and not message.HasField("request")
