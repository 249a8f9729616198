"""What the checks are, and what each one found."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from crewline.protocol import status
from crewline.protocol.masking import mask

_MAX_TEXT_BYTES = 1500

FIXES = {
    "connection": "Start the agent at this address. Beyond loopback, or with CREWLINE_TLS_CA set, it needs TLS.",
    "health": 'Serve grpc.health.v1.Health, with no token needed, and report SERVING for the service "".',
    "describe": "Answer Describe within 5 s, with the agent's configured name and a distinct name for each skill.",
    "schemas": "Give each skill self-contained JSON Schemas (draft 2020-12). Its input is an object.",
    "describe-token": 'Unless `authorization` is exactly "Bearer TOKEN", end Describe with UNAUTHENTICATED.',
    "execute-token": 'Unless `authorization` is exactly "Bearer TOKEN", end Execute with UNAUTHENTICATED.',
    "unknown-skill": "Look at `skill_name` first, and answer one that you lack with the error SKILL_NOT_FOUND, "
    "not retryable. Do not wait for the caller to close its side.",
    "message-size": "Raise the server's limit on received messages, which gRPC sets at 4 MiB, to 96 MiB.",
    "empty-stream": "Handle a stream that is cancelled, expires or reaches EOF before its first message.",
    "correlation": "Set `context.request_id` in a response or error to the request's `message_id`, and give no two "
    "messages of a stream the same id.",
    "messages": "See what each payload needs in docs/reference/protocol.md.",
    "result": "End each attempt with one `error`, or one `response` whose result fits the output schema.",
    "bad-parameters": "Check the parameters before any work, and answer with the error PARAMETER_INVALID, "
    "not retryable.",
    "eof": "Wait for each answer. EOF in its place means that the attempt is cancelled: stop, and end the RPC.",
    "cancel": "When the RPC is cancelled, stop the skill, release what it holds, and go on serving.",
    "deadline": "When the RPC's deadline passes, stop the skill, release what it holds, and go on serving.",
    "stop": "On `stop`, stop the skill, clean up, and end the RPC with OK. Or leave `confirms_stop` unset.",
}
"""Every check, in the order of a report, with what mends it."""


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_CHECKED = "not_checked"


@dataclass(frozen=True)
class Finding:
    """The outcome of one check."""

    check: str
    verdict: Verdict
    detail: str
    fix: str = ""


@dataclass(frozen=True)
class Report:
    """The findings of all the checks, in order."""

    address: str
    agent: str
    checks: list[Finding]

    def named(self, verdict: Verdict) -> list[str]:
        return [finding.check for finding in self.checks if finding.verdict is verdict]


def passed(check: str, detail: str) -> Finding:
    return Finding(check, Verdict.PASSED, _fit(detail))


def failed(check: str, detail: str) -> Finding:
    return Finding(check, Verdict.FAILED, _fit(detail), FIXES[check])


def not_checked(check: str, reason: str) -> Finding:
    return Finding(check, Verdict.NOT_CHECKED, _fit(reason))


def _fit(text: str) -> str:
    return status.cut(mask(text), _MAX_TEXT_BYTES)
