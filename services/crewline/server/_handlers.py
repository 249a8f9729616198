"""How an interceptor puts its own behaviour around an RPC's handler."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

import grpc

Context = grpc.aio.ServicerContext[Any, Any]
Behaviour = Callable[[Any, Context], Awaitable[Any]]

_SHAPES: dict[tuple[bool, bool], tuple[str, Callable[..., Any]]] = {
    (False, False): ("unary_unary", grpc.unary_unary_rpc_method_handler),
    (False, True): ("unary_stream", grpc.unary_stream_rpc_method_handler),
    (True, False): ("stream_unary", grpc.stream_unary_rpc_method_handler),
    (True, True): ("stream_stream", grpc.stream_stream_rpc_method_handler),
}


def wrapped(handler: Any, wrap: Callable[[Behaviour], Behaviour]) -> Any:
    shape, make_handler = _SHAPES[handler.request_streaming, handler.response_streaming]
    behaviour = wrap(getattr(handler, shape))
    return make_handler(behaviour, handler.request_deserializer, handler.response_serializer)
