"""Finds out, from another thread, whether a skill is blocking its agent's event loop, and where."""

from __future__ import annotations

import asyncio
import logging
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import FrameType

from crewline.sdk._context import SkillContext

_log = logging.getLogger("crewline.sdk")

BLOCKED_SECONDS = 2
LIBRARY_FOLDERS = tuple(map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib")))


@dataclass(frozen=True)
class Blocked:
    """Where an event loop is blocked, and by which attempt."""

    attempt: str
    """As "run/step", or empty if the blocking code has no SkillContext in sight."""
    place: str


class Watchdog:
    """Checks whether an event loop is blocked. Create it on that loop, and call `check` from another thread."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()
        self._last: Blocked | None = None

    def check(self) -> Blocked | None:
        """Returns as soon as the loop has had a turn, or else after BLOCKED_SECONDS."""
        turned = threading.Event()
        self._loop.call_soon_threadsafe(turned.set)
        blocked = None if turned.wait(BLOCKED_SECONDS) else _inspect(sys._current_frames()[self._thread])
        if blocked and (self._last is None or self._last.attempt != blocked.attempt):
            _log.warning(
                "%s is blocking the event loop at %s, so nothing else is served; use asyncio.to_thread",
                f"the step {blocked.attempt}" if blocked.attempt else "something",
                blocked.place,
            )
        self._last = blocked
        return blocked


@contextmanager
def logging_blocks() -> Iterator[None]:
    """Check the current event loop every second, for an agent that no local stack is watching."""
    watchdog, ended = Watchdog(), threading.Event()

    def keep_checking() -> None:
        # The loop may close at any moment once the block has ended.
        with suppress(RuntimeError):
            while not ended.wait(1):
                watchdog.check()

    threading.Thread(target=keep_checking, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _inspect(innermost: FrameType) -> Blocked:
    stack = list(traceback.walk_stack(innermost))
    contexts = (x for frame, _ in stack for x in list(frame.f_locals.values()) if type(x) is SkillContext)
    own = (entry for entry in stack if not entry[0].f_code.co_filename.startswith((*LIBRARY_FOLDERS, "<")))
    ctx, (frame, line) = next(contexts, None), next(own, stack[0])
    return Blocked(f"{ctx.run_id}/{ctx.step_id}" if ctx else "", f"{frame.f_code.co_filename}:{line}")
