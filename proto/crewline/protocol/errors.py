"""The error tree. Codes are stable: programs and retry policies match on them."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self


@dataclass(frozen=True)
class Violation:
    """One thing wrong with one field. For a file, `field` is `name:line`."""

    field: str
    description: str

    def __str__(self) -> str:
        return f"{self.field}: {self.description}" if self.field else self.description


class CrewlineError(Exception):
    """Anything that Crewline raises on purpose."""

    code = "INTERNAL"
    retryable = False
    recovery_possible = False
    result: Any = None
    after_success = False
    """The skill did its work, and only its result was refused."""
    traceback = ""
    """The stack trace of the skill that raised it, with secrets masked."""
    location = ""
    """Where the code of the skill's author raised it, as in "/src/billing.py:12"."""
    _by_code: ClassVar[dict[str, type[CrewlineError]]] = {}

    def __init__(
        self, message: str, *, details: Mapping[str, Any] | None = None, suggested_fix: str = ""
    ) -> None:
        super().__init__(message)
        self.message = message
        self.details = dict(details or {})
        self.suggested_fix = suggested_fix

    def __init_subclass__(cls) -> None:
        if "code" in vars(cls):
            cls._by_code.setdefault(cls.code, cls)

    @classmethod
    def of(cls, violations: Sequence[Violation], subject: str = "", suggested_fix: str = "") -> Self:
        """One error that names every violation."""
        lines = [str(violation) for violation in violations]
        if subject:
            lines = (
                [f"{subject}: {lines[0]}"] if len(lines) == 1 else [f"{subject}:", *(f"  {x}" for x in lines)]
            )
        details = {"violations": [vars(violation) for violation in violations]}
        return cls._build("\n".join(lines), details, suggested_fix)

    @classmethod
    def from_code(
        cls, code: str, message: str, details: Mapping[str, Any], suggested_fix: str
    ) -> CrewlineError:
        """The error of the class that has this code. An agent's own code gives a plain SkillError."""
        error = cls._by_code.get(code, SkillError)._build(message, details, suggested_fix)
        error.code = code
        return error

    @classmethod
    def _build(cls, message: str, details: Mapping[str, Any], suggested_fix: str) -> Self:
        error = cls.__new__(cls)
        CrewlineError.__init__(error, message, details=details, suggested_fix=suggested_fix)
        return error

    @property
    def keeps_files(self) -> bool:
        """Whether the files of the failed attempt are stored for a person to fetch. Later steps never see them."""
        return self.details.get("keep_files") is True

    @property
    def violations(self) -> list[Violation]:
        match self.details.get("violations"):
            case [*items] if all(isinstance(x, dict) and x.keys() == {"field", "description"} for x in items):
                return [Violation(**item) for item in items]
        return []


class SkillError(CrewlineError):
    """A skill failed. Raise it from a skill with a code of your own; `ctx.call` raises it too.

    `result` is what the skill had found when it failed, such as the counts of a failed test run.
    """

    def __init__(
        self,
        code: str,
        message: str,
        retryable: bool = False,
        *,
        details: Mapping[str, Any] | None = None,
        suggested_fix: str = "",
        recovery_possible: bool = False,
        result: Any = None,
    ) -> None:
        super().__init__(message, details=details, suggested_fix=suggested_fix)
        self.code = code
        self.retryable = retryable
        self.recovery_possible = recovery_possible
        self.result = result


class _CodedSkillError(SkillError):
    """A skill error whose class fixes its code."""

    def __init__(
        self, message: str, *, details: Mapping[str, Any] | None = None, suggested_fix: str = ""
    ) -> None:
        CrewlineError.__init__(self, message, details=details, suggested_fix=suggested_fix)


class SkillNotFound(_CodedSkillError):
    code = "SKILL_NOT_FOUND"


class SkillExecutionFailed(_CodedSkillError):
    code = "SKILL_EXECUTION_FAILED"


class SkillTimeout(_CodedSkillError):
    code = "SKILL_TIMEOUT"


class AgentUnavailable(_CodedSkillError):
    code = "AGENT_UNAVAILABLE"
    retryable = True


class AgentDraining(_CodedSkillError):
    """The agent is shutting down, and hands its attempt back. The step goes on without using up a retry."""

    code = "AGENT_DRAINING"
    retryable = True


class PermissionDenied(_CodedSkillError):
    code = "PERMISSION_DENIED"


class ApprovalRejected(_CodedSkillError):
    code = "APPROVAL_REJECTED"


class TokenBudgetExhausted(_CodedSkillError):
    code = "TOKEN_BUDGET_EXHAUSTED"


class LimitExceeded(_CodedSkillError):
    code = "LIMIT_EXCEEDED"


class DiskFull(_CodedSkillError):
    """A disk is full. If a call is refused with this, it was not carried out and will not be."""

    code = "DISK_FULL"
    retryable = True


class FileConflict(_CodedSkillError):
    code = "FILE_CONFLICT"


class ContextConflict(_CodedSkillError):
    """Steps that ran in parallel set the same context key."""

    code = "CONTEXT_CONFLICT"


class ResultInvalid(_CodedSkillError):
    """A skill did its work, and returned something that does not fit its schema or JSON."""

    code = "RESULT_INVALID"


class WaitTimeout(_CodedSkillError):
    """No signal, answer or approval came in time, or a child workflow did not end in time."""

    code = "WAIT_TIMEOUT"


class RepeatExhausted(_CodedSkillError):
    code = "REPEAT_EXHAUSTED"


class ChildCancelled(_CodedSkillError):
    """Someone cancelled a child workflow's own run."""

    code = "CHILD_CANCELLED"


class CallCancelled(_CodedSkillError):
    """The answer to a nested call that its caller gave up on."""

    code = "CALL_CANCELLED"


class ExpressionFailed(_CodedSkillError):
    code = "EXPRESSION_FAILED"


class ParameterError(_CodedSkillError):
    """Parameters do not fit the schema: some are missing and others invalid."""

    code = "PARAMETER_VALIDATION"


class ParameterMissing(ParameterError):
    code = "PARAMETER_MISSING"


class ParameterInvalid(ParameterError):
    code = "PARAMETER_INVALID"


class FileInvalid(ParameterInvalid):
    """A workflow, spec or settings file is wrong. Each violation names a place in it."""

    code = "FILE_INVALID"


class ContextError(_CodedSkillError):
    """The context that a skill needs could not be had."""


class ContextNotFound(ContextError):
    code = "CONTEXT_NOT_FOUND"


class ContextInvalid(ContextError):
    code = "CONTEXT_INVALID"


class ContextTimeout(ContextError):
    code = "CONTEXT_TIMEOUT"
    retryable = True


class NotFound(CrewlineError):
    code = "NOT_FOUND"


class RequestConflict(CrewlineError):
    """A request id came again with another body."""

    code = "REQUEST_CONFLICT"


class IllegalTransition(CrewlineError):
    code = "ILLEGAL_TRANSITION"


class StaleWrite(CrewlineError):
    code = "STALE_WRITE"


class QueueFull(CrewlineError):
    code = "QUEUE_FULL"


class ChangePending(CrewlineError):
    """The disk filled up during a change to a run. A running orchestrator stores the change once there is space."""

    code = "CHANGE_PENDING"


class Unauthenticated(CrewlineError):
    code = "UNAUTHENTICATED"


class Unreachable(CrewlineError):
    """The orchestrator did not answer."""

    code = "UNREACHABLE"


class ConfigurationError(CrewlineError):
    code = "CONFIGURATION_INVALID"


class DatabaseUnusable(CrewlineError):
    """The orchestrator's database is damaged, or has lost a table or a privilege. An operator must mend it."""

    code = "DATABASE_UNUSABLE"


def is_built_in(code: str) -> bool:
    """Whether the code is one of Crewline's, as against an agent's own."""
    return code in CrewlineError._by_code or code == CrewlineError.code


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of an "unknown name" message: the closest known name, or else a few of them."""
    names = sorted(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"; did you mean {close[0]!r}?"
    more = ", ..." if len(names) > 12 else ""
    return f"; known: {', '.join(names[:12])}{more}" if names else ""
