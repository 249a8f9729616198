"""Whatever a skill raises, as the error that ends its attempt."""

from __future__ import annotations

import logging
from typing import Any

from crewline.files.disks import as_disk_full
from crewline.protocol import errors, status, values
from crewline.protocol.errors import CrewlineError
from crewline.v1 import values_pb2

_log = logging.getLogger("crewline.sdk")


def cause_of(error: BaseException) -> BaseException:
    """A TaskGroup wraps the error of a nested call, whose code should still reach the caller."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def as_skill_error(error: BaseException, skill: str) -> CrewlineError:
    cause = cause_of(error)
    if isinstance(cause, CrewlineError):
        return cause
    if full := as_disk_full(cause, getattr(cause, "filename", "") or "the agent's workspace (TMPDIR)"):
        return full
    _log.error("the skill %s raised an exception", skill, exc_info=error)
    return errors.SkillExecutionFailed(
        f"{type(cause).__name__}: {cause}".removesuffix(": "),
        suggested_fix="The agent's log has the traceback.",
    )


def as_refused_result(error: BaseException, skill: str, result: Any) -> CrewlineError:
    """The error of a skill that has returned, and whose result, context or files cannot be sent."""
    refusal = as_skill_error(error, skill)
    if isinstance(refusal, (errors.ParameterError, errors.SkillExecutionFailed)):
        refusal = errors.ResultInvalid(
            refusal.message, details=refusal.details, suggested_fix=refusal.suggested_fix
        )
    refusal.retryable, refusal.result = False, result
    return refusal


def error_message(error: CrewlineError) -> values_pb2.SkillError:
    """Details or a result that cannot be sent are left out by name. Retries and recovery still get the code."""

    def sendable(value: Any, field: str) -> Any:
        try:
            return values.as_shown(value, field, fallback=str)
        except CrewlineError as refusal:
            error.message += f" (sent without {field}, because {refusal.message})"
            return None

    # The orchestrator acts on these two details.
    kept = {key: error.details[key] for key in ("keep_files", "retry_after") if key in error.details}
    details = sendable(error.details, "error.details")
    error.details = details if details is not None else sendable(kept, "error.details") or {}
    error.result = sendable(error.result, "error.result")
    return status.to_message(status.masked(error))
