"""Errors on the wire: a refusal is a gRPC status, and a failure is a SkillError message."""

from __future__ import annotations

from typing import Any, NoReturn

import grpc
from google.protobuf import any_pb2
from google.protobuf.message import Message
from google.rpc import error_details_pb2, status_pb2

from crewline.protocol import errors, payloads
from crewline.protocol.errors import CrewlineError
from crewline.protocol.masking import mask_values
from crewline.protocol.secret_texts import NO_SECRETS, SecretTexts
from crewline.v1 import values_pb2

_DETAILS_KEY = "grpc-status-details-bin"
# A status travels in trailing metadata, which clients start to drop at 8 KiB. The text is sent twice, once
# percent-encoded at up to three times its size.
_TEXT_BYTES = 900
_VIOLATION_BYTES = 2000
MAX_TRACEBACK_CHARACTERS = 8000
_MAX_LOCATION_CHARACTERS = 1000

_STATUS_CODES: dict[type[CrewlineError], grpc.StatusCode] = {
    errors.ParameterError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.LimitExceeded: grpc.StatusCode.INVALID_ARGUMENT,
    errors.ContextInvalid: grpc.StatusCode.INVALID_ARGUMENT,
    errors.ExpressionFailed: grpc.StatusCode.INVALID_ARGUMENT,
    errors.FileConflict: grpc.StatusCode.INVALID_ARGUMENT,
    errors.SkillNotFound: grpc.StatusCode.NOT_FOUND,
    errors.NotFound: grpc.StatusCode.NOT_FOUND,
    errors.RequestConflict: grpc.StatusCode.ALREADY_EXISTS,
    errors.StaleWrite: grpc.StatusCode.ABORTED,
    errors.QueueFull: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.DiskFull: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.ChangePending: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.PermissionDenied: grpc.StatusCode.PERMISSION_DENIED,
    errors.Unauthenticated: grpc.StatusCode.UNAUTHENTICATED,
    errors.Unreachable: grpc.StatusCode.UNAVAILABLE,
    errors.ContextTimeout: grpc.StatusCode.DEADLINE_EXCEEDED,
    errors.SkillError: grpc.StatusCode.FAILED_PRECONDITION,
    errors.IllegalTransition: grpc.StatusCode.FAILED_PRECONDITION,
    errors.ConfigurationError: grpc.StatusCode.FAILED_PRECONDITION,
    CrewlineError: grpc.StatusCode.INTERNAL,
}


def status_code(error: CrewlineError) -> grpc.StatusCode:
    return next(_STATUS_CODES[kind] for kind in type(error).__mro__ if kind in _STATUS_CODES)


async def refuse(context: grpc.aio.ServicerContext[Any, Any], error: CrewlineError) -> NoReturn:
    """End an RPC with the error's status and details."""
    code, text = status_code(error), cut(error.message, _TEXT_BYTES)
    status = status_pb2.Status(code=code.value[0], message=text)
    for detail in details_of(error):
        packed = any_pb2.Any()
        packed.Pack(detail)
        status.details.append(packed)
    await context.abort(code, text, ((_DETAILS_KEY, status.SerializeToString()),))


def details_of(error: CrewlineError) -> list[Message]:
    """The error's code and suggested fix as ErrorInfo and, if it names fields, those as BadRequest."""
    info = error_details_pb2.ErrorInfo(reason=cut(error.code, 100), domain="crewline")
    if error.suggested_fix:
        info.metadata["suggested_fix"] = cut(error.suggested_fix, _TEXT_BYTES)
    fields = error_details_pb2.BadRequest()
    for violation in error.violations:
        if fields.ByteSize() > _VIOLATION_BYTES:
            break
        fields.field_violations.add(
            field=cut(violation.field, 200), description=cut(violation.description, 300)
        )
    return [info, fields] if fields.field_violations else [info]


def from_rpc_error(error: grpc.aio.AioRpcError) -> CrewlineError | None:
    """The refusal that `refuse` sent, or None when the status came from elsewhere."""
    encoded = dict(tuple(error.trailing_metadata() or ())).get(_DETAILS_KEY)
    if not isinstance(encoded, bytes):
        return None
    status = status_pb2.Status.FromString(encoded)
    info, fields = error_details_pb2.ErrorInfo(), error_details_pb2.BadRequest()
    for detail in status.details:
        if not detail.Unpack(info):
            detail.Unpack(fields)
    if info.domain != "crewline":
        return None
    violations = [{"field": x.field, "description": x.description} for x in fields.field_violations]
    details = {"violations": violations} if violations else {}
    return CrewlineError.from_code(info.reason, status.message, details, info.metadata["suggested_fix"])


def is_connection_failure(error: grpc.aio.AioRpcError) -> bool:
    # gRPC words a connection that breaks in mid-call in several ways, some of them INTERNAL or UNKNOWN.
    broken = ("Internal error from Core", "Stream removed", "RST_STREAM")
    lost = error.code().name in ("UNAVAILABLE", "CANCELLED", "DEADLINE_EXCEEDED")
    return lost or any(words in (error.details() or "") for words in broken)


def to_message(error: CrewlineError) -> values_pb2.SkillError:
    return values_pb2.SkillError(
        code=error.code,
        message=error.message,
        details=payloads.encode(error.details, "the error's details"),
        suggested_fix=error.suggested_fix,
        retryable=error.retryable,
        recovery_possible=error.recovery_possible,
        after_success=error.after_success,
        traceback=error.traceback,
        location=error.location,
        result=None if error.result is None else payloads.encode(error.result, "the error's result"),
    )


def from_message(message: values_pb2.SkillError) -> CrewlineError:
    details = payloads.decode_object(message.details, "error.details")
    code = message.code or errors.SkillExecutionFailed.code
    error = CrewlineError.from_code(code, message.message, details, message.suggested_fix)
    error.retryable = message.retryable
    error.recovery_possible = message.recovery_possible
    error.after_success = message.after_success
    error.traceback, error.location = message.traceback, message.location
    error.result = payloads.decode(message.result, "error.result")
    return error


def masked(error: CrewlineError, secrets: SecretTexts = NO_SECRETS) -> CrewlineError:
    """Mask, in place, an error whose details and result are JSON values, and bound its traceback.

    `secrets` are not masked in the result, which an undo may need.
    """
    error.message, error.suggested_fix = secrets.text(error.message), secrets.text(error.suggested_fix)
    error.details, error.result = secrets.value(error.details), mask_values(error.result)
    error.traceback = shortened(secrets.text(error.traceback), MAX_TRACEBACK_CHARACTERS)
    error.location = secrets.text(error.location)[:_MAX_LOCATION_CHARACTERS]
    return error


def shortened(text: str, length: int) -> str:
    """At most this many characters, from the text's start and its end."""
    if len(text) <= length:
        return text
    half = length // 2 - 30
    return f"{text[:half]} [{len(text) - 2 * half:,} characters are left out] {text[-half:]}"


def cut(text: str, size: int) -> str:
    data = text.encode(errors="replace")
    return data.decode() if len(data) <= size else data[: size - 3].decode(errors="ignore") + "..."
