"""An example, and the requests and answers that the checks make from it."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crewline.orchestrator.workflow.skills import SkillInfo
from crewline.protocol import errors, messages, payloads
from crewline.protocol.names import DESCRIBE_SKILLS
from crewline.protocol.payloads import JsonObject
from crewline.protocol.snapshots import Files
from crewline.sdk.stand_in import StandIn, Unscripted, describe_scripted
from crewline.v1 import agent_pb2
from crewline.v1.agent_pb2 import AgentMessage


@dataclass(frozen=True)
class Example:
    """A skill that may really be run, several times."""

    skill: str
    parameters: JsonObject = field(default_factory=dict)
    text_parameters: Mapping[str, str] = field(default_factory=dict)
    context: JsonObject = field(default_factory=dict)
    answers: Mapping[str, Any] = field(default_factory=dict)
    """The result of a nested call, by "agent/skill", or of a child workflow, by "workflows/NAME"."""
    approve: bool = False
    seconds: float = 60
    folder: Path = Path()
    files: Files = field(default_factory=dict)
    """The workspace, read from `folder`, which is never written."""
    signals: Mapping[str, Any] = field(default_factory=dict)
    replies: Sequence[Any] = ()
    """The answers to the questions of an attempt, in order."""


class ExampleStep:
    """The example as one step of a made-up run. Making it raises if the example does not fit the skill."""

    def __init__(self, example: Example, skill: SkillInfo, token_budget: int) -> None:
        self.example, self.skill = example, skill
        self.parameters = example.parameters | skill.input.read_texts(example.text_parameters)
        skill.check_parameters(self.parameters)
        self.refused_call = ""
        self.stand_in = StandIn(
            run_id=f"check-{secrets.token_hex(8)}",
            step_id="check",
            context=payloads.wrap(skill.select_context(example.context)),
            folder=example.folder,
            files=example.files,
            call=lambda call: (
                describe_scripted(call, example.answers)
                if call.skill == DESCRIBE_SKILLS
                else self._answer_call(call.skill)
            ),
            wait=self._answer_wait,
            approves=lambda _: example.approve,
            tokens_left=token_budget,
        )
        self._attempts = 0
        self._replies: list[Any] = []

    def request(self, *, parameters: JsonObject | None = None, skill: str = "") -> AgentMessage:
        """The step's next attempt, with the same idempotency key. Other parameters or another skill get a new key."""
        self._replies = list(self.example.replies)
        if parameters is None and not skill:
            self._attempts += 1
            step, attempt = "check", self._attempts
        else:
            step, attempt = messages.new_id(), 1
        return self.stand_in.request(
            skill or self.skill.reference.partition("/")[2],
            payloads.encode(parameters or self.parameters, "the parameters"),
            f"{self.stand_in.run_id}/{step}",
            attempt,
        )

    def _answer_call(self, name: str) -> Any:
        if name in self.example.answers:
            return self.example.answers[name]
        self.refused_call = name
        return errors.PermissionDenied(f"the check calls no other agent, such as {name[:200]}")

    def _answer_wait(self, wait: agent_pb2.WaitRequest) -> Any:
        if wait.HasField("workflow"):
            return self._answer_call(f"workflows/{wait.workflow}")
        if wait.HasField("signal") and wait.signal in self.example.signals:
            return self.example.signals[wait.signal]
        if wait.HasField("question") and self._replies:
            return self._replies.pop(0)
        raise Unscripted
