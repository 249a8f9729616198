"""The envelope around each payload of an Execute stream."""

from __future__ import annotations

import secrets
import time

from crewline.protocol.snapshots import Files
from crewline.v1 import agent_pb2
from crewline.v1.agent_pb2 import AgentMessage
from crewline.v1.values_pb2 import FileEntry

ORCHESTRATOR = "orchestrator"
UNDO_CHECKPOINT = "crewline.undo/"
"""Before a skill's name, it names the checkpoint that holds the parameters for the undo of an unfinished step."""

_TYPES = {
    **dict.fromkeys(
        ("request", "call", "checkpoint", "approval", "read_files", "token_request", "wait"),
        agent_pb2.MESSAGE_TYPE_REQUEST,
    ),
    **dict.fromkeys(("response", "acknowledgement", "file"), agent_pb2.MESSAGE_TYPE_RESPONSE),
    **dict.fromkeys(
        ("progress", "log", "tool", "token_usage", "stop", "cancel_call", "idle"), agent_pb2.MESSAGE_TYPE_LOG
    ),
    "error": agent_pb2.MESSAGE_TYPE_ERROR,
}


def kind(message: AgentMessage) -> str:
    """The name of the payload that is set, or an empty string."""
    return message.WhichOneof("payload") or ""


def type_of(message: AgentMessage) -> agent_pb2.MessageType.ValueType:
    return _TYPES.get(kind(message), agent_pb2.MESSAGE_TYPE_UNSPECIFIED)


def seal(message: AgentMessage, sender: str, recipient: str, answers: str = "") -> AgentMessage:
    """Fill in the envelope of a message that has its payload."""
    message.message_id = message.message_id or new_id()
    message.from_agent = sender
    message.to_agent = recipient
    message.message_type = type_of(message)
    message.timestamp.FromNanoseconds(time.time_ns())
    if answers:
        message.context.request_id = answers
    return message


def listing(files: Files) -> list[FileEntry]:
    """A workspace's files, as a request names them."""
    return [
        FileEntry(
            path=path,
            sha256=x.sha256,
            size=x.size,
            executable=x.executable,
            link_target=x.link_target,
            private=x.private,
            private_folders=x.private_folders,
        )
        for path, x in sorted(files.items())
    ]


def may_skip_work(checkpoint: agent_pb2.Checkpoint) -> bool:
    """Whether a later attempt may resume from this checkpoint.

    Those of Crewline's own libraries only serve a replay.
    """
    return is_skills_own(checkpoint.name)


def is_skills_own(checkpoint_name: str) -> bool:
    return not checkpoint_name.startswith("crewline.")


def shares_files(request: AgentMessage) -> bool:
    """Whether this starts a skill or a workflow, which sees the files sent so far and hands its changes back."""
    return request.HasField("call") or request.wait.HasField("workflow")


def new_id() -> str:
    return secrets.token_hex(16)
