"""Starting, replacing and stopping a home's stack."""

from __future__ import annotations

import asyncio
import importlib.util
import logging
import os
import signal
import threading
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress

import grpc

from crewline.config.settings import Settings
from crewline.protocol.errors import ConfigurationError, Unreachable
from crewline.transport import channels, discovery, spawning
from crewline.transport.discovery import StackInfo
from crewline.v1 import orchestrator_pb2, orchestrator_pb2_grpc

_log = logging.getLogger("crewline.local")

_replaces_stack = True
_stack_variables: dict[str, str] = {}


def never_replace_stack(variables: Mapping[str, str]) -> None:
    """Make this process use whichever stack is running, and add `variables` to the environment of one that it starts.

    This is for a gateway. It lives long, so when its settings differ from the stack's, its own are the older ones.
    """
    global _replaces_stack
    _replaces_stack = False
    _stack_variables.update(variables)


async def ensure_stack(settings: Settings) -> StackInfo:
    """The home's stack, started in the background if there is none, or replaced if it is idle and out of date."""
    if importlib.util.find_spec("crewline.orchestrator") is None:
        return _running_stack(settings)
    # The usual case changes nothing, so it needs no lock, whose library is slow to import.
    if not discovery.is_held(settings.home, "start"):
        info = discovery.find_stack(settings.home)
        if info and not _is_outdated(info, settings):
            return info
    async with start_lock(settings):
        info = discovery.find_stack(settings.home)
        if info and _is_outdated(info, settings):
            if await _is_replaceable(info, settings):
                await _stop(info, settings)
                return await _start(settings)
            _log.warning(
                "the running stack has older code or other settings, and is %s; `crewline down` stops it",
                "busy" if info.background else "in the foreground",
            )
        return info or await _start(settings)


async def stop_stack(settings: Settings) -> StackInfo | None:
    """Stop the stack, if one is running, and return once it has drained."""
    async with start_lock(settings):
        if info := discovery.find_stack(settings.home):
            await _stop(info, settings)
        return info


@asynccontextmanager
async def take_over(settings: Settings) -> AsyncIterator[None]:
    """Make way for a stack in the foreground. Commands wait until the block, which starts it, has ended."""
    async with start_lock(settings):
        if info := discovery.find_stack(settings.home):
            if not await _is_replaceable(info, settings):
                raise ConfigurationError(
                    f"a stack is already running at {info.address} (pid {info.pid})",
                    suggested_fix="Stop it with `crewline down`, or set another CREWLINE_HOME.",
                )
            await _stop(info, settings)
        yield


def _is_outdated(info: StackInfo, settings: Settings) -> bool:
    return _replaces_stack and discovery.is_stale(info, settings)


def _running_stack(settings: Settings) -> StackInfo:
    """For crewline-sdk, which has no orchestrator to start. It uses the stack that it finds, and never replaces it."""
    if info := discovery.find_stack(settings.home):
        return info
    # The advice is in the message, because a program's traceback shows nothing else.
    raise Unreachable(
        f"no orchestrator is running for the home {settings.home}, and crewline-sdk cannot start one. "
        "Set CREWLINE_ADDRESS and CREWLINE_TOKEN, or pass `address` and `token` to Client, "
        "or run `crewline up` from an installation of the whole `crewline`."
    )


def start_lock(settings: Settings) -> AbstractAsyncContextManager[object]:
    """While this is held, no other process starts or stops the home's stack."""
    # Imported here because crewline-sdk, which starts and stops no stack, does not install it.
    import filelock

    return filelock.AsyncFileLock(settings.make_home() / "start.lock")


async def _start(settings: Settings) -> StackInfo:
    log = settings.log_file("orchestrator")
    with log.open("ab") as output:
        environment = {**os.environ, **_stack_variables, "CREWLINE_HOME": str(settings.home)}
        process = spawning.spawn("crewline.orchestrator.main", "orchestrator", environment, output)
    # This thread reaps the stack's process if it ends before the current one does.
    threading.Thread(target=process.wait, daemon=True).start()
    assert process.stdin and process.stdout
    with process.stdin, process.stdout:
        try:
            async with asyncio.timeout(spawning.START_SECONDS + settings.drain_seconds):
                report = await spawning.read_report(process)
        except TimeoutError:
            process.kill()
            report = None
    if report is None:
        raise Unreachable("the local stack did not start", suggested_fix=f"See {log}")
    return StackInfo(**report)


async def _stop(info: StackInfo, settings: Settings) -> None:
    with suppress(ProcessLookupError):
        os.kill(info.pid, signal.SIGTERM)
    deadline = time.monotonic() + settings.drain_seconds + spawning.START_SECONDS
    while discovery.is_held(settings.home):
        if time.monotonic() > deadline:
            raise Unreachable(f"the stack did not stop; `kill -9 {info.pid}` ends it and loses no run")
        await asyncio.sleep(0.02)


async def _is_replaceable(info: StackInfo, settings: Settings) -> bool:
    if not info.background:
        return False
    # Runs that only wait do not count, or one that sleeps for a month would keep every edit out for as long.
    request = orchestrator_pb2.GetLoadRequest()
    async with channels.open_channel(info.address, settings.without_tls()) as channel:
        stub = orchestrator_pb2_grpc.OrchestratorServiceStub(channel)
        try:
            load = await stub.GetLoad(
                request, metadata=channels.call_metadata(settings.client_token()), timeout=10
            )
        except grpc.aio.AioRpcError:
            # The stack is shutting down, or its token was replaced. Either way it is of no use, and stopping it loses
            # no run.
            return True
    return not load.active_runs
