"""The entry point of the gateway that `crewline console` starts, on loopback and with no TLS."""

from __future__ import annotations

import asyncio
import json
import os
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from dataclasses import asdict
from typing import IO
from urllib.parse import urlsplit

import uvloop

from crewline import local
from crewline.config.configuration import read_table
from crewline.config.settings import Settings
from crewline.files.disks import writing_to
from crewline.gateway.process import discovery
from crewline.gateway.process.discovery import GatewayInfo
from crewline.gateway.server import Gateway, PortTaken, run_gateway
from crewline.protocol.errors import CrewlineError
from crewline.server import observe_process, stop_signal
from crewline.transport import spawning


def main() -> None:
    from_parent, parent = spawning.take_pipes()
    with from_parent:
        orders = json.load(from_parent)
    observe_process("gateway")
    local.never_replace_stack(orders["stack_variables"])
    with spawning.reporting_errors(parent):
        try:
            uvloop.run(
                _serve(Settings.load().without_server_tls(), orders["port"], orders["fingerprint"], parent)
            )
        except BrokenPipeError:
            # The command was killed, so nobody has a link to this gateway. The next command starts its own.
            os._exit(1)


async def _serve(settings: Settings, port: int | None, fingerprint: str, parent: IO[str]) -> None:
    home, log = settings.home, settings.log_file("gateway")
    async with AsyncExitStack() as stack:
        with writing_to(home):
            last = discovery.hold_gateway(home)
            # Bookmarks, open tabs and the links in notifications all name the last port.
            wanted = port or (last and urlsplit(last.url).port) or 0
            stop = stop_signal()
            try:
                gateway = await stack.enter_async_context(_on_port(settings, wanted))
            except PortTaken:
                if port:
                    raise
                gateway = await stack.enter_async_context(_on_port(settings, 0))
            info = GatewayInfo(gateway.url, os.getpid(), fingerprint, discovery.hook_digests(settings))
            stack.enter_context(discovery.published(home, info))
        with parent:
            spawning.report(parent, **asdict(info))
        while not (stop.is_set() or _is_unwanted(gateway, settings)):
            spawning.rotate_own_log(log)
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), min(1, settings.gateway_idle_seconds))


def _on_port(settings: Settings, port: int) -> AbstractAsyncContextManager[Gateway]:
    return run_gateway(settings, f"127.0.0.1:{port}", metrics_port=None)


def _is_unwanted(gateway: Gateway, settings: Settings) -> bool:
    home_was_deleted = not (settings.home / discovery.FILE_NAME).exists()
    is_idle = gateway.requests.idle_seconds() >= settings.gateway_idle_seconds
    return home_was_deleted or (is_idle and not _expects_callers(settings))


def _expects_callers(settings: Settings) -> bool:
    """Whether a webhook may be delivered, or a notification's link followed, at any time."""
    try:
        return any(read_table(settings.project, name) for name in ("hooks", "notify"))
    except CrewlineError:
        # The file may be in the middle of an edit.
        return True
