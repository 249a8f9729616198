"""Errors as HTTP responses, in the form that the Connect protocol gives them."""

from __future__ import annotations

from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from crewline.protocol import status
from crewline.protocol.errors import CrewlineError

_HTTP_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "ABORTED": 409,
    "RESOURCE_EXHAUSTED": 429,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}


def http_status(error: CrewlineError) -> int:
    return _HTTP_STATUSES.get(status.status_code(error).name, 500)


async def as_json(request: Request, error: Any) -> Response:
    body = {"code": status.status_code(error).name.lower(), "message": error.message}
    return JSONResponse(body, http_status(error))
