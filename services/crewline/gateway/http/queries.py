"""Reads the parameters in a request's address."""

from __future__ import annotations

from starlette.requests import Request

from crewline.protocol.errors import ParameterInvalid, Violation, suggest


def check_names(request: Request, *known: str) -> None:
    for name in request.query_params:
        if name not in known:
            problem = f"unknown query parameter{suggest(name[:100], known)}"
            raise ParameterInvalid.of([Violation(name[:100], problem)])


def flag(request: Request, name: str) -> bool:
    """`?name` alone means true."""
    value = request.query_params.get(name, "false").lower()
    if value not in ("", "true", "1", "false", "0"):
        raise ParameterInvalid.of([Violation(name, "must be true or false")])
    return value in ("", "true", "1")
