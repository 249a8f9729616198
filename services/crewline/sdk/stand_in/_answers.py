"""What the stand-in sends: the request that starts an attempt, and the answers to the agent's own requests."""

from __future__ import annotations

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from crewline.files import folders
from crewline.protocol import errors, messages, payloads, status, values
from crewline.protocol.names import SKILL
from crewline.protocol.snapshots import Files
from crewline.v1 import agent_pb2, values_pb2
from crewline.v1.agent_pb2 import AgentMessage

Answer = Iterable[AgentMessage] | asyncio.Future[AgentMessage] | None
"""The messages that answer a request, the future answer to a call or a wait, or None to leave the agent waiting."""
Answerer = Callable[[AgentMessage], Answer]


class Unscripted(Exception):
    """Nothing was given for a wait. One with a time-out then runs out, and any other is left waiting."""


def no_answer(_: AgentMessage) -> None:
    return None


@dataclass
class StandIn:
    """Stands in for the orchestrator in the attempts of one step. It stores nothing, and never writes in `folder`."""

    run_id: str
    step_id: str
    context: values_pb2.Json
    folder: Path
    files: Files
    call: Callable[[agent_pb2.SkillCall], Any]
    """Gives a nested call's result or its CrewlineError, or an awaitable of either."""
    wait: Callable[[agent_pb2.WaitRequest], Any]
    """Likewise gives the outcome of a signal, a question or a workflow, or raises Unscripted. Sleeps end at once."""
    approves: Callable[[agent_pb2.ApprovalRequest], bool]
    """A question that is not approved gets no answer, as in a run."""
    tokens_left: int = 2**63 - 1
    _reserved: dict[str, int] = field(default_factory=dict)

    def request(self, skill: str, parameters: values_pb2.Json, key: str, attempt: int) -> AgentMessage:
        context, listing = payloads.unwrap(self.context), messages.listing(self.files)
        named = {name: x for name in ("user", "project") if isinstance(x := context.get(name), str)}
        return AgentMessage(
            task=self.step_id,
            context=agent_pb2.MessageContext(run_id=self.run_id, values=self.context, **named),
            request=agent_pb2.SkillRequest(
                skill_name=skill,
                parameters=parameters,
                idempotency_key=key,
                attempt=attempt,
                workspace=values_pb2.Snapshot(id=self.run_id if listing else "", files=listing),
                token_allowance=self.tokens_left,
                can_cancel_calls=True,
            ),
        )

    def answer(self, message: AgentMessage) -> Answer:
        match messages.kind(message):
            case "approval" if not self.approves(message.approval):
                return None
            case "call":
                return _answer_with(self.call(message.call))
            case "wait":
                return self._answer_wait(message.wait)
            case "read_files":
                return self.answer_reads(message)
            case "token_request":
                return [self._grant(message.message_id, message.token_request)]
            case "token_usage":
                self._settle(message.token_usage)
                return None
        return [_acknowledgement()]

    def answer_reads(self, message: AgentMessage) -> Answer:
        """Send the files that are asked for, and leave any other request waiting."""
        return self._read(message.read_files.paths) if message.HasField("read_files") else None

    def _grant(self, request_id: str, wanted: agent_pb2.TokenRequest) -> AgentMessage:
        granted = min(wanted.tokens, max(self.tokens_left, 0))
        if granted < min(wanted.min_tokens or wanted.tokens, wanted.tokens):
            return error_answer(errors.TokenBudgetExhausted("the token budget is spent"))
        self.tokens_left -= granted
        self._reserved[request_id] = granted
        return AgentMessage(acknowledgement=agent_pb2.Acknowledgement(tokens=granted))

    def _settle(self, usage: agent_pb2.TokenUsage) -> None:
        if usage.reservation_id in self._reserved:
            self.tokens_left += (
                self._reserved.pop(usage.reservation_id) - usage.input_tokens - usage.output_tokens
            )

    def _answer_wait(self, wait: agent_pb2.WaitRequest) -> Answer:
        kind, subject = subject_of(wait)
        try:
            return _answer_with(None if kind in ("sleep", "sleep_until") else self.wait(wait))
        except Unscripted:
            if wait.HasField("timeout") and kind != "workflow":
                return [error_answer(errors.WaitTimeout(f"nothing came in time for the {kind} {subject!r}"))]
            return None

    def _read(self, paths: Iterable[str]) -> Iterator[AgentMessage]:
        for path in list(paths) or sorted(self.files):
            for chunk in folders.read_chunks(self.folder, path, self.files.get(path)):
                yield AgentMessage(file=chunk)
        yield _acknowledgement()


def error_answer(error: errors.CrewlineError) -> AgentMessage:
    return AgentMessage(error=status.to_message(error))


def describe_scripted(call: agent_pb2.SkillCall, scripted: Iterable[str]) -> Any:
    """Answer "orchestrator/describe-skills" for skills of which only the names are known."""
    patterns = payloads.unwrap(call.parameters).get("skills", ["*"])
    named = {x for x in patterns if re.fullmatch(SKILL, x)}
    matched = {name for name in scripted if any(fnmatchcase(name, x) for x in patterns)}
    unknown = {"description": "", "input_schema": {}, "output_schema": {}, "context_keys": [], "consent": []}
    return {"skills": [{"skill": name, **unknown} for name in sorted(named | matched)]}


def subject_of(wait: agent_pb2.WaitRequest) -> tuple[str, Any]:
    """The kind of a wait, and its seconds, time, name or question."""
    match wait.WhichOneof("subject"):
        case "sleep":
            return "sleep", wait.sleep.ToNanoseconds() / 1e9
        case "sleep_until":
            return "sleep_until", wait.sleep_until.ToDatetime(UTC)
        case kind:
            return (kind, getattr(wait, kind)) if kind else ("", "")


def _answer_with(outcome: object) -> Answer:
    if inspect.isawaitable(outcome):
        return asyncio.create_task(_when_done(outcome))
    return [_call_answer(outcome)]


def _call_answer(outcome: object) -> AgentMessage:
    if isinstance(outcome, errors.CrewlineError):
        return error_answer(outcome)
    return AgentMessage(response=agent_pb2.SkillResponse(result=values.encode_output(outcome, "result")))


async def _when_done(outcome: Awaitable[object]) -> AgentMessage:
    return _call_answer(await outcome)


def _acknowledgement() -> AgentMessage:
    return AgentMessage(acknowledgement=agent_pb2.Acknowledgement())
