"""Starting, replacing and stopping a home's background gateway."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import threading
import time
from contextlib import suppress

import filelock

from crewline import local
from crewline.config.settings import Settings
from crewline.gateway.process import discovery
from crewline.gateway.process.discovery import TOKEN_VARIABLES, GatewayInfo
from crewline.protocol.errors import Unreachable
from crewline.transport import spawning
from crewline.transport.discovery import is_held

_KILL_AFTER_SECONDS = 10


async def ensure_gateway(settings: Settings, port: int | None = None) -> GatewayInfo:
    """The home's gateway, started if there is none, and replaced if it is out of date or has another `port`."""
    async with _control_lock(settings):
        info = discovery.find_gateway(settings.home)
        if info and not discovery.is_stale(info, settings) and (not port or info.url.endswith(f":{port}")):
            return info
        if info:
            await _stop(info, settings)
        return await _start(settings, port)


async def stop_gateway(settings: Settings) -> GatewayInfo | None:
    async with _control_lock(settings):
        if info := discovery.find_gateway(settings.home):
            await _stop(info, settings)
        return info


def _control_lock(settings: Settings) -> filelock.BaseAsyncFileLock:
    return filelock.AsyncFileLock(settings.make_home() / "gateway-start.lock")


async def _start(settings: Settings, port: int | None) -> GatewayInfo:
    environment = {**os.environ, "CREWLINE_HOME": str(settings.home)}
    tokens = {name: environment.pop(name) for name in TOKEN_VARIABLES if name in environment}
    orders = {
        "port": port,
        "fingerprint": discovery.fingerprint(settings),
        # A local stack must get the same token whoever starts it, or it could not read its runs' environments.
        "stack_variables": {} if settings.address else tokens,
    }
    log = settings.log_file("gateway")
    with log.open("ab") as output:
        process = spawning.spawn("crewline.gateway.process.background", "gateway", environment, output)
    # This thread reaps the gateway's process if it ends before the current one does.
    threading.Thread(target=process.wait, daemon=True).start()
    assert process.stdin and process.stdout
    report = None
    try:
        with process.stdout, suppress(TimeoutError, BrokenPipeError):
            with process.stdin:
                process.stdin.write(json.dumps(orders).encode())
            async with asyncio.timeout(spawning.START_SECONDS):
                report = await spawning.read_report(process)
    finally:
        if report is None:
            process.kill()
    if report is None:
        raise Unreachable("the gateway did not start", suggested_fix=f"See {log}")
    return GatewayInfo(**report)


async def _stop(info: GatewayInfo, settings: Settings) -> None:
    assert info.pid
    # With this lock, the gateway is not half way through starting a stack, which would come up after `crewline down`.
    async with local.start_lock(settings):
        _signal(info.pid, signal.SIGTERM)
        deadline = time.monotonic() + _KILL_AFTER_SECONDS
        while is_held(settings.home, "gateway"):
            if time.monotonic() > deadline:
                # It keeps nothing on disk.
                _signal(info.pid, signal.SIGKILL)
            await asyncio.sleep(0.02)


def _signal(pid: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, number)
