"""An example, and the orchestrator's part in its attempts."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crewline.files import folders
from crewline.orchestrator.workflow.skills import SkillInfo
from crewline.protocol import errors, messages, payloads, status
from crewline.protocol.payloads import JsonObject
from crewline.protocol.snapshots import Files
from crewline.v1 import agent_pb2, values_pb2
from crewline.v1.agent_pb2 import AgentMessage


@dataclass(frozen=True)
class Example:
    """A skill that may really be run, several times."""

    skill: str
    parameters: JsonObject = field(default_factory=dict)
    text_parameters: Mapping[str, str] = field(default_factory=dict)
    context: JsonObject = field(default_factory=dict)
    answers: Mapping[str, Any] = field(default_factory=dict)
    """The result of a nested call, by "agent/skill". Other calls are refused."""
    approve: bool = False
    seconds: float = 60
    folder: Path = Path()
    files: Files = field(default_factory=dict)
    """The workspace, read from `folder`, which is never written."""


class StandIn:
    """Makes the example's requests, and answers the agent's. Raises if the example does not fit the skill."""

    def __init__(self, example: Example, skill: SkillInfo, token_budget: int) -> None:
        self.example, self.skill = example, skill
        self.parameters = example.parameters | skill.input.read_texts(example.text_parameters)
        skill.check_parameters(self.parameters)
        self.refused_call = ""
        self._context = skill.select_context(example.context)
        self._tokens_left = token_budget
        self._run_id = f"check-{secrets.token_hex(8)}"
        self._attempts = 0

    def request(self, *, parameters: JsonObject | None = None, skill: str = "") -> AgentMessage:
        """The step's next attempt, so that a skill that honours its key has its effect once; or another step."""
        same_step = parameters is None and not skill
        self._attempts += same_step
        named = {key: x for key in ("user", "project") if isinstance(x := self._context.get(key), str)}
        listing = messages.listing(self.example.files)
        return AgentMessage(
            context=agent_pb2.MessageContext(
                run_id=self._run_id, values=payloads.wrap(self._context), **named
            ),
            request=agent_pb2.SkillRequest(
                skill_name=skill or self.skill.reference.partition("/")[2],
                parameters=payloads.encode(parameters or self.parameters, "the parameters"),
                idempotency_key=f"{self._run_id}/{'check' if same_step else messages.new_id()}",
                attempt=self._attempts if same_step else 1,
                workspace=values_pb2.Snapshot(id=self._run_id if listing else "", files=listing),
                token_allowance=self._tokens_left,
            ),
        )

    def answer(self, message: AgentMessage) -> Iterable[AgentMessage] | None:
        match messages.kind(message):
            case "approval" if not self.example.approve:
                return None
            case "call":
                return [self._answer_call(message.call.skill)]
            case "read_files":
                return self.answer_reads(message)
            case "token_request":
                if message.token_request.tokens > self._tokens_left:
                    return [_error(errors.TokenBudgetExhausted("the check has spent CREWLINE_TOKEN_BUDGET"))]
                self._tokens_left -= message.token_request.tokens
        return [_done()]

    def answer_reads(self, message: AgentMessage) -> Iterable[AgentMessage] | None:
        return self._files(message.read_files.paths) if message.HasField("read_files") else None

    def _files(self, paths: Iterable[str]) -> Iterator[AgentMessage]:
        files = self.example.files
        for path in list(paths) or sorted(files):
            if path in files:
                for chunk in folders.read_chunks(self.example.folder, path, files[path]):
                    yield AgentMessage(file=chunk)
            else:
                yield AgentMessage(file=values_pb2.FileChunk(path=path, deleted=True))
        yield _done()

    def _answer_call(self, skill: str) -> AgentMessage:
        if skill in self.example.answers:
            return AgentMessage(
                response=agent_pb2.SkillResponse(result=payloads.wrap(self.example.answers[skill]))
            )
        self.refused_call = skill
        return _error(errors.PermissionDenied(f"the check calls no other agent, such as {skill[:200]}"))


def _done() -> AgentMessage:
    return AgentMessage(acknowledgement=agent_pb2.Acknowledgement())


def _error(error: errors.CrewlineError) -> AgentMessage:
    return AgentMessage(error=status.to_message(error))
