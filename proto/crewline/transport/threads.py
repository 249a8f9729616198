"""An executor whose work does not depend on the main thread."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

_P = ParamSpec("_P")
_Result = TypeVar("_Result")


class DaemonThreads(ThreadPoolExecutor):
    """Runs each job in a new daemon thread.

    A real pool refuses jobs once the main thread has ended, though other threads may go on for long, and a job that
    hangs keeps the process from exiting. asyncio takes only this class as a loop's default executor.
    """

    def submit(self, fn: Callable[_P, _Result], /, *args: _P.args, **kwargs: _P.kwargs) -> Future[_Result]:
        future: Future[_Result] = Future()

        def work() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(fn(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        return future
