"""Makes `sys.exit` or KeyboardInterrupt in a skill's task or callback end its own attempt, and no other.

asyncio lets these two out of the event loop, which would end the agent, and has no hook for them. So this wraps
`Handle._run`, through which the loop runs every callback and every step of a task.
"""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

_log = logging.getLogger("crewline.sdk")


@dataclass(eq=False)
class _Attempt:
    stop: asyncio.Timeout
    loop: asyncio.AbstractEventLoop
    exit: BaseException | None = None


# Tasks and callbacks inherit this from the code that started them. None marks the program that serves the agent.
_owner: ContextVar[_Attempt | None] = ContextVar("crewline_attempt")
_under_way: set[_Attempt] = set()
_run_handle = asyncio.Handle._run


def install() -> None:
    """Call this in the task that serves the agent. Its own exits, and those of its tasks, still end the program."""
    _owner.set(None)
    setattr(asyncio.Handle, "_run", _run_contained)  # noqa: B010 (mypy refuses an assignment to a method)


@asynccontextmanager
async def contained() -> AsyncIterator[None]:
    """Cancel the block when something that it started exits, and raise that exit once it has unwound."""
    attempt = _Attempt(asyncio.timeout(None), asyncio.get_running_loop())
    token = _owner.set(attempt)
    try:
        async with attempt.stop:
            _under_way.add(attempt)
            yield
    except Exception:
        if attempt.exit is None:
            raise
    finally:
        _under_way.discard(attempt)
        _owner.reset(token)
    if attempt.exit is not None:
        raise attempt.exit


def _run_contained(handle: Any) -> None:
    try:
        _run_handle(handle)
    except (SystemExit, KeyboardInterrupt) as error:
        if _owner in handle._context:
            attempt = handle._context[_owner]
            # A skill may run a loop of its own in a thread, and an exit rightly ends that one.
            if attempt is None or attempt.loop is not handle._loop:
                raise
        elif any(x.loop is handle._loop for x in tuple(_under_way)):
            # A plain thread inherits no context, so nothing tells whose callback this was.
            attempt = None
        else:
            raise
        if attempt is None or attempt not in _under_way:
            _log.error("a skill's task or callback exited outside any attempt", exc_info=error)
        elif attempt.exit is None:
            attempt.exit = error
            attempt.stop.reschedule(0)
