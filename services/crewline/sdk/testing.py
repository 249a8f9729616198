"""Test a skill in a few lines: the agent is served on a loopback port, and called as the orchestrator would."""

from __future__ import annotations

import secrets
import tempfile
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import grpc

from crewline.config.settings import Settings
from crewline.files import folders
from crewline.protocol import errors, messages, payloads, status, values
from crewline.sdk._agent import Agent
from crewline.sdk._drain import Drain
from crewline.sdk._service import agent_service
from crewline.server import serve
from crewline.transport import channels
from crewline.v1 import agent_pb2, agent_pb2_grpc, values_pb2
from crewline.v1.agent_pb2 import AgentMessage

__all__ = ["Outcome", "run_skill"]


@dataclass
class Outcome:
    """What a skill returned, and all that it said on the way."""

    result: Any = None
    gaps: list[str] = field(default_factory=list)
    context_updates: dict[str, Any] = field(default_factory=dict)
    progress: list[tuple[float, str]] = field(default_factory=list)
    partial_results: list[Any] = field(default_factory=list)
    logs: list[str] = field(default_factory=list)
    checkpoints: list[Any] = field(default_factory=list)
    named_checkpoints: dict[str, Any] = field(default_factory=dict)
    """The last state under each name, as the next attempt would get it."""
    calls: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    approvals: list[str] = field(default_factory=list)
    tokens_used: int = 0


async def run_skill(
    agent: Agent,
    skill: str,
    parameters: Any = None,
    *,
    workspace: Path | None = None,
    context: Mapping[str, Any] | None = None,
    calls: Mapping[str, Any] | None = None,
    checkpoint: Any = None,
    named_checkpoints: Mapping[str, Any] | None = None,
    attempt: int = 1,
    idempotency_key: str = "",
    approve: bool = True,
    timeout: float = 300,
) -> Outcome:
    """Run one attempt, and return its outcome or raise its SkillError.

    The skill gets a copy of `workspace`, and its changes are written back if it succeeds. `calls` answers
    nested calls: for each "agent/skill" a result, a SkillError, or a function from the parameters to either.
    """
    request = AgentMessage(
        task=skill,
        context=agent_pb2.MessageContext(run_id="test", values=values.encode_input(context or {}, "context")),
        request=agent_pb2.SkillRequest(
            skill_name=skill,
            parameters=values.encode_input({} if parameters is None else parameters, "parameters"),
            idempotency_key=idempotency_key or f"test/{skill}",
            attempt=attempt,
            checkpoint=values.encode_input(checkpoint, "checkpoint"),
            named_checkpoints={
                name: values.encode_input(state, "checkpoint")
                for name, state in (named_checkpoints or {}).items()
            },
        ),
    )
    # The defaults, whatever the environment says.
    settings, token = Settings.model_construct(), secrets.token_hex()
    drain = Drain()
    async with (
        AsyncExitStack() as afterwards,
        serve([agent_service(agent, drain)], settings, token=token, metrics_port=None) as server,
        channels.open_channel(server.address, settings) as channel,
    ):
        afterwards.push_async_callback(drain.unwound)
        stub = agent_pb2_grpc.AgentServiceStub(channel)
        stream = stub.Execute(metadata=channels.call_metadata(token), timeout=timeout)
        with tempfile.TemporaryDirectory() as empty:
            caller = _Caller(stream, agent.name, (workspace or Path(empty)).resolve(), calls or {}, approve)
            try:
                return await caller.attempt(request)
            except grpc.aio.AioRpcError as error:
                if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                    raise errors.SkillTimeout(f"{skill} took more than {timeout:g} s") from None
                raise status.from_rpc_error(error) or error from None


@dataclass
class _Caller:
    stream: grpc.aio.StreamStreamCall[AgentMessage, AgentMessage]
    agent: str
    root: Path
    calls: Mapping[str, Any]
    approve: bool
    outcome: Outcome = field(default_factory=Outcome)
    changes: list[values_pb2.FileChunk] = field(default_factory=list)

    async def attempt(self, request: AgentMessage) -> Outcome:
        paths = [path.relative_to(self.root).as_posix() for path in self.root.rglob("*")]
        files = {path: entry for path in paths if (entry := folders.inspect(self.root, path))}
        request.request.workspace.files.extend(values_pb2.FileEntry(path=path) for path in files)
        for name, state in request.request.named_checkpoints.items():
            self.outcome.named_checkpoints[name] = payloads.unwrap(state)
        await self._send(request)
        while isinstance(message := await self.stream.read(), AgentMessage):
            match messages.kind(message):
                case "response":
                    return self._finish(message.response)
                case "error":
                    raise status.from_message(message.error)
                case "read_files":
                    for path, entry in files.items():
                        for chunk in folders.read_chunks(self.root, path, entry):
                            await self._send(AgentMessage(file=chunk), message)
                case "call":
                    await self._send(self._answer(message.call), message)
                    continue
                case _:
                    self._note(message)
            if message.message_type == agent_pb2.MESSAGE_TYPE_REQUEST:
                await self._send(AgentMessage(acknowledgement=agent_pb2.Acknowledgement()), message)
        raise errors.SkillExecutionFailed("the skill ended without a result")

    def _note(self, message: AgentMessage) -> None:
        match messages.kind(message):
            case "progress" if message.progress.HasField("partial_result"):
                self.outcome.partial_results.append(payloads.unwrap(message.progress.partial_result))
            case "progress":
                self.outcome.progress.append((message.progress.percent, message.progress.message))
            case "log":
                self.outcome.logs.append(message.log.message)
            case "checkpoint" if name := message.checkpoint.name:
                self.outcome.named_checkpoints[name] = payloads.unwrap(message.checkpoint.state)
            case "checkpoint":
                self.outcome.checkpoints.append(payloads.unwrap(message.checkpoint.state))
            case "file":
                self.changes.append(message.file)
            case "approval":
                self.outcome.approvals.append(message.approval.question)
                if not self.approve:
                    raise errors.ApprovalRejected(f"rejected: {message.approval.question}")

    def _answer(self, call: agent_pb2.SkillCall) -> AgentMessage:
        parameters = payloads.unwrap(call.parameters)
        self.outcome.calls.append((call.skill, parameters))
        unknown = errors.SkillNotFound(f"the test gives no answer for {call.skill}; add it to `calls`")
        answer: Any | Callable[[Any], Any] = self.calls.get(call.skill, unknown)
        if callable(answer):
            answer = answer(parameters)
        if isinstance(answer, errors.CrewlineError):
            return AgentMessage(error=status.to_message(answer))
        return AgentMessage(response=agent_pb2.SkillResponse(result=values.encode_output(answer, "result")))

    def _finish(self, response: agent_pb2.SkillResponse) -> Outcome:
        writer = folders.FolderWriter(self.root)
        for chunk in self.changes:
            writer.write(chunk)
        self.outcome.result = payloads.unwrap(response.result)
        self.outcome.tokens_used = response.metadata.tokens_used
        self.outcome.gaps = list(response.gaps)
        self.outcome.context_updates = payloads.unwrap(response.context_updates)
        return self.outcome

    async def _send(self, message: AgentMessage, request: AgentMessage | None = None) -> None:
        answers = request.message_id if request else ""
        await self.stream.write(messages.seal(message, messages.ORCHESTRATOR, self.agent, answers))
