"""Errors as HTTP responses, in the form that the Connect protocol gives them."""

from __future__ import annotations

import base64
from typing import Any

from google.protobuf.json_format import MessageToDict
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from crewline.protocol import status
from crewline.protocol.errors import CrewlineError

_MAX_MESSAGE_BYTES = 4000
_HTTP_STATUSES = {
    "invalid_argument": 400,
    "failed_precondition": 400,
    "unauthenticated": 401,
    "permission_denied": 403,
    "not_found": 404,
    "already_exists": 409,
    "aborted": 409,
    "resource_exhausted": 429,
    "unavailable": 503,
    "deadline_exceeded": 504,
}


class HttpRefusal(CrewlineError):
    """A refusal that only HTTP has, such as of a content type. `connect_code` is one of the Connect protocol's."""

    def __init__(self, http_status: int, connect_code: str, message: str, suggested_fix: str = "") -> None:
        super().__init__(message, suggested_fix=suggested_fix)
        self.http_status, self.connect_code, self.code = http_status, connect_code, connect_code.upper()


def http_status(error: CrewlineError) -> int:
    if isinstance(error, HttpRefusal):
        return error.http_status
    return _HTTP_STATUSES.get(_connect_code(error), 500)


def body_of(error: CrewlineError) -> dict[str, Any]:
    details = [
        {
            "type": detail.DESCRIPTOR.full_name,
            "value": base64.b64encode(detail.SerializeToString()).decode().rstrip("="),
            "debug": MessageToDict(detail),
        }
        for detail in status.details_of(error)
    ]
    message = status.cut(error.message, _MAX_MESSAGE_BYTES)
    return {"code": _connect_code(error), "message": message, "details": details}


async def as_json(request: Request, error: Any) -> Response:
    code = http_status(error)
    return JSONResponse(body_of(error), code, {"www-authenticate": "Bearer"} if code == 401 else None)


def _connect_code(error: CrewlineError) -> str:
    return error.connect_code if isinstance(error, HttpRefusal) else status.status_code(error).name.lower()
