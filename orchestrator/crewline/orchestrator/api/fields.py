"""Checks on a request's fields."""

from __future__ import annotations

import re
import time
from collections.abc import Collection

from google.protobuf.timestamp_pb2 import Timestamp

from crewline.orchestrator.service.planner import Arguments
from crewline.protocol import errors, messages, payloads, spellings, validation
from crewline.protocol.errors import Violation
from crewline.protocol.names import NAME, NAME_RULE
from crewline.protocol.payloads import JsonObject
from crewline.protocol.states import State
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1 import run_pb2
from crewline.v1.session_pb2 import PruneSessionsRequest
from crewline.v1.values_pb2 import Json

BAD_PAGE_TOKEN = Violation("page_token", "is not one that a page gave")

_DEFAULT_PAGE = 50
_MAX_PAGE = 1000
_MAX_ID_LENGTH = 2000
_MAX_REQUEST_ID_LENGTH = 200


def check(*, required: dict[str, object] | None = None, optional: dict[str, str] | None = None) -> None:
    """Refuse, naming each field that is required and unset, or that is text which cannot be an id."""
    found = [Violation(field, validation.REQUIRED) for field, value in (required or {}).items() if not value]
    for field, value in {**(required or {}), **(optional or {})}.items():
        if isinstance(value, str) and (len(value) > _MAX_ID_LENGTH or not value.isprintable()):
            found.append(Violation(field, f"must be one line of at most {_MAX_ID_LENGTH:,} characters"))
    refuse(*found)


def request_id(given: str) -> str:
    """A command that comes with none gets one, so that it can be passed between replicas like any other."""
    check(optional={"request_id": given})
    if len(given) > _MAX_REQUEST_ID_LENGTH:
        refuse(Violation("request_id", f"must have at most {_MAX_REQUEST_ID_LENGTH} characters"))
    return given or messages.new_id()


def check_name(field: str, value: str) -> None:
    if not re.fullmatch(NAME, value):
        refuse(Violation(field, f"must be {NAME_RULE}"))


def refuse(*found: Violation) -> None:
    if found:
        raise validation.parameter_error(found, "bad request")


def page_size(asked: int, default: int = _DEFAULT_PAGE) -> int:
    return min(asked or default, _MAX_PAGE)


def page_start(token: str) -> int:
    """For a list whose page token is the position of the page's first entry."""
    if token and not (token.isascii() and token.isdigit() and len(token) < 10):
        refuse(BAD_PAGE_TOKEN)
    return int(token or 0)


def states(given: Collection[run_pb2.State.ValueType]) -> set[State]:
    if not all(state and state in run_pb2.State.values() for state in given):
        refuse(Violation("states", "holds something that is not a state"))
    return set(map(State.from_wire, given))


def cutoff(request: pb.PruneRequest | pb.PruneSessionRunsRequest | PruneSessionsRequest) -> float:
    """The time that `older_than` reaches back to."""
    check(required={"older_than": request.HasField("older_than")})
    if (age := request.older_than.ToNanoseconds() / 1e9) < 0:
        refuse(Violation("older_than", "cannot be negative"))
    return time.time() - age


def context(message: Json) -> JsonObject:
    try:
        return payloads.decode_object(message, "context")
    except errors.ParameterError as error:
        raise errors.ContextInvalid.of(error.violations) from None


def arguments(message: pb.Job | pb.RetryRunRequest | pb.ForkRunRequest) -> Arguments:
    values = payloads.decode_object(message.parameters, "parameters")
    # Only a workflow writes its parameters into text.
    if values and message.parameters.json and not (isinstance(message, pb.Job) and message.skill):
        values = spellings.parse(message.parameters.json, "parameters")
    given = Arguments(values, dict(message.text_parameters))
    if given.texts:
        payloads.encode(given.values | dict(given.texts), "parameters")
    return given


def timestamp(seconds: float) -> Timestamp:
    message = Timestamp()
    message.FromMicroseconds(int(seconds * 1e6))
    return message
