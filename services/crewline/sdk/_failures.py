"""Whatever a skill raises, as the error that ends its attempt."""

from __future__ import annotations

import logging
from typing import Any

from crewline.files.disks import as_disk_full
from crewline.protocol import errors, status, values
from crewline.protocol.errors import CrewlineError
from crewline.protocol.secret_texts import SecretTexts
from crewline.sdk import _tracebacks
from crewline.sdk._attempt_log import OWN_LOGGER, AttemptLog
from crewline.sdk._authorship import AuthorsFiles
from crewline.v1 import values_pb2
from crewline.v1.agent_pb2 import Log

_log = logging.getLogger(OWN_LOGGER)

_PASSED_ON = "That error of a nested call was passed on here:"


def cause_of(error: BaseException) -> BaseException:
    """A TaskGroup wraps the error of a nested call, whose code should still reach the caller."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def as_skill_error(
    error: BaseException, skill: str, authors: AuthorsFiles, secrets: SecretTexts, log: AttemptLog
) -> CrewlineError:
    """The error with its place in the author's code and its traceback. An unexpected one is logged too."""
    cause, location = cause_of(error), _tracebacks.locate(error, authors)
    disk = getattr(cause, "filename", "") or "the agent's workspace (TMPDIR)"
    if known := _copy(cause) if isinstance(cause, CrewlineError) else as_disk_full(cause, disk):
        if location:
            own = _tracebacks.as_text(error, secrets)
            known.traceback = f"{known.traceback}\n\n{_PASSED_ON}\n\n{own}" if known.traceback else own
            known.location = location
        return known
    failure = errors.SkillExecutionFailed(f"{type(cause).__name__}: {_text_of(cause)}".removesuffix(": "))
    failure.location = location
    failure.traceback = _tracebacks.as_text(error, secrets, with_plumbing=not location)
    said = f"the skill {skill} raised an exception"
    log.add(
        Log(level="error", message=said, logger=OWN_LOGGER, exception=failure.traceback, from_library=True)
    )
    raised = (type(error), error, error.__traceback__)
    record = _log.makeRecord(OWN_LOGGER, logging.ERROR, __file__, 0, said, (), raised)
    # Formatters print this in place of the exception, which may hold secret parameters.
    record.exc_text = failure.traceback
    _log.handle(record)
    return failure


def _copy(error: CrewlineError) -> CrewlineError:
    """A skill may raise one instance in many attempts, none of which should see what another adds to it."""
    copy = type(error).__new__(type(error), *error.args)
    vars(copy).update(vars(error))
    return copy


def _text_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def as_refused_result(refusal: CrewlineError, result: Any) -> CrewlineError:
    """The error of a skill that has returned, and whose result, context or files cannot be sent."""
    if isinstance(refusal, (errors.ParameterError, errors.SkillExecutionFailed)):
        invalid = errors.ResultInvalid(
            refusal.message, details=refusal.details, suggested_fix=refusal.suggested_fix
        )
        invalid.location, invalid.traceback = refusal.location, refusal.traceback
        refusal = invalid
    refusal.retryable, refusal.result = False, result
    return refusal


def error_message(error: CrewlineError, secrets: SecretTexts) -> values_pb2.SkillError:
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
    return status.to_message(status.masked(error, secrets))
