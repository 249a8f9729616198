"""Saves the reply of a server that ignores `stream`. Its SDK would read it as an empty stream, and drop it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, cast

import httpx2
from pydantic_ai.models import Model, create_async_httpx2_client

_JSON = "application/json"

_kept: ContextVar[list[bytes] | None] = ContextVar("crewline_unstreamed", default=None)


def http_client() -> httpx2.AsyncClient:
    """The client for a provider whose replies `keeping` is to see. The caller closes it."""
    client = create_async_httpx2_client()
    client.event_hooks["response"].append(_keep)
    return client


@contextmanager
def keeping() -> Iterator[list[bytes]]:
    """Gives a list, which gets the body of each plain JSON reply to a request of the block's."""
    bodies: list[bytes] = []
    token = _kept.set(bodies)
    try:
        yield bodies
    finally:
        _kept.reset(token)


def answering_with(body: bytes, model: Model) -> Model:
    """A model like this one that sends nothing, and reads `body` as the reply to any request."""
    transport = httpx2.MockTransport(
        lambda _: httpx2.Response(200, content=body, headers={"Content-Type": _JSON})
    )
    provider = cast(Any, type(model.provider))(http_client=httpx2.AsyncClient(transport=transport))
    return cast(Model, cast(Any, type(model))(model.model_name, provider=provider))


async def _keep(response: httpx2.Response) -> None:
    is_json = response.headers.get("Content-Type", "").startswith(_JSON)
    if (bodies := _kept.get()) is not None and response.is_success and is_json:
        bodies.append(await response.aread())
