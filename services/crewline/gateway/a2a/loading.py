"""Imports the A2A SDK on first use, in a thread, so that the gateway's other requests go on meanwhile."""

from __future__ import annotations

import asyncio
import importlib
import logging
import os
import threading

_loaded = threading.Event()
_loading = threading.Lock()


async def load_sdk() -> None:
    if not _loaded.is_set():
        await asyncio.to_thread(_load)


def _load() -> None:
    # The SDK would add a span for each of its private methods. The gateway has one for each request already.
    os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
    # It would log a traceback, with the caller's values, for each bad request. `calls` logs the real faults.
    logging.getLogger("a2a.server").setLevel(logging.CRITICAL)
    logging.getLogger("a2a.utils").setLevel(logging.CRITICAL)
    with _loading:
        importlib.import_module("crewline.gateway.a2a.http_binding")
        importlib.import_module("crewline.gateway.a2a.grpc_binding")
    _loaded.set()
