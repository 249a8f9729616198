"""Has the threads that a skill starts, and the work that it gives to thread pools, count as part of its attempt.

Python passes context variables on to tasks and to `asyncio.to_thread`, but not to these. Only the SDK's own are
passed on here.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from types import MethodType
from typing import Any

from crewline.sdk._log_capture import current_capture
from crewline.sdk._steps import current_step

_INHERITED: tuple[ContextVar[Any], ...] = (current_capture, current_step)
_NOTHING = [None] * len(_INHERITED)


@functools.cache
def install() -> None:
    start = threading.Thread.start
    submit: Callable[..., Future[Any]] = ThreadPoolExecutor.submit

    @functools.wraps(start)
    def start_inheriting(thread: threading.Thread) -> None:
        if any(values := _current_values()):
            run = thread.run

            def run_inheriting(thread: threading.Thread) -> None:
                # The thread refers to this function, which would otherwise keep it alive.
                del thread.run
                _run_with(values, run)

            # A bound method, as other libraries that wrap `start` expect.
            vars(thread)["run"] = MethodType(run_inheriting, thread)
        start(thread)

    @functools.wraps(submit)
    def submit_inheriting(
        pool: ThreadPoolExecutor, function: Callable[..., Any], /, *arguments: Any, **options: Any
    ) -> Future[Any]:
        if not any(values := _current_values()):
            return submit(pool, function, *arguments, **options)
        # A worker that this starts will serve other attempts too, so the work inherits and the worker does not.
        future: Future[Any] = _run_with(
            _NOTHING, submit, pool, _run_with, values, function, *arguments, **options
        )
        return future

    # mypy refuses an assignment to a method.
    setattr(threading.Thread, "start", start_inheriting)  # noqa: B010
    setattr(ThreadPoolExecutor, "submit", submit_inheriting)  # noqa: B010


def _current_values() -> list[Any]:
    return [variable.get() for variable in _INHERITED]


def _run_with(values: list[Any], function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    tokens = [variable.set(value) for variable, value in zip(_INHERITED, values, strict=True)]
    try:
        return function(*arguments, **options)
    finally:
        for token in tokens:
            token.var.reset(token)
