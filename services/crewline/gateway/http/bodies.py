"""Reads a request's body within a limit."""

from __future__ import annotations

import asyncio
import gzip
import io
import sys
import zlib
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from crewline.gateway.refusals import HttpRefusal
from crewline.protocol.errors import ParameterInvalid
from crewline.protocol.limits import Limit

_T = TypeVar("_T")

SMALL_BYTES = 32 * 1024
"""Up to this size, handling a body takes less time than handing it to a thread."""


def post(path: str, endpoint: Callable[[Request], Awaitable[Response]]) -> Route:
    """A route that reads its body through this module. Starlette's own limit would refuse without naming it."""
    return Route(path, endpoint, methods=["POST"], max_body_size=sys.maxsize)


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def is_small(request: Request) -> bool:
    """Whether the headers show that reading the body costs next to nothing."""
    headers = request.headers
    is_sized = "transfer-encoding" not in headers and "content-encoding" not in headers
    return is_sized and int(headers.get("content-length", 0)) <= SMALL_BYTES


async def stream(request: Request, limit: Limit) -> AsyncGenerator[bytes]:
    _check_size(int(request.headers.get("content-length", 0)), limit)
    size = 0
    try:
        async for piece in request.stream():
            _check_size(size := size + len(piece), limit)
            yield piece
    except ClientDisconnect:
        raise ParameterInvalid("the request was cut short") from None


async def read(request: Request, limit: Limit) -> bytes:
    """The whole body, decompressed."""
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise HttpRefusal(501, "unimplemented", "Content-Encoding must be identity or gzip")
    body = b"".join([piece async for piece in stream(request, limit)])
    return await asyncio.to_thread(_gunzip, body, limit) if encoding == "gzip" else body


async def off_loop_if_large(size: int, work: Callable[[], _T]) -> _T:
    return work() if size <= SMALL_BYTES else await asyncio.to_thread(work)


def _gunzip(body: bytes, limit: Limit) -> bytes:
    try:
        with gzip.open(io.BytesIO(body)) as file:
            data = file.read(limit.value + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise ParameterInvalid(f"the body is not valid gzip: {error}") from None
    _check_size(len(data), limit)
    return data


def _check_size(size: int, limit: Limit) -> None:
    if size > limit.value:
        error = limit.exceeded("the request")
        refusal = HttpRefusal(413, "invalid_argument", error.message, error.suggested_fix)
        refusal.code = error.code
        raise refusal
