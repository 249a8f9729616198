"""The thread in which a plain `def` skill runs, and its way back to the event loop."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from crewline.sdk._leftovers import Leftovers
from crewline.sdk._steps import InThread

_T = TypeVar("_T")


class SkillThread:
    """Runs one attempt's function, and carries out its uses of the context on the event loop.

    Each attempt has a thread of its own, so none waits for a pool. A thread cannot be killed: after `stop`, its
    uses of the context raise CancelledError, and the attempt waits for it as one of its leftovers.
    """

    def __init__(self, leftovers: Leftovers) -> None:
        self.outcome: Future[Any] = Future()
        self._leftovers = leftovers
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.current_thread()
        self._context = contextvars.copy_context()
        self._thread: threading.Thread | None = None
        self._calls: set[asyncio.Task[None]] = set()
        self._is_stopped = False
        self._is_closed = False

    @property
    def has_returned(self) -> bool:
        outcome = self.outcome
        return outcome.done() and outcome.exception() is None and not inspect.isawaitable(outcome.result())

    @property
    def is_current(self) -> bool:
        """Whether the caller is the skill's own thread, and not one that the skill has started."""
        return self._thread in (None, threading.current_thread())

    async def run(self, function: Callable[[], Any], name: str) -> Any:
        # A daemon, so that an agent which has handed the attempt back can exit, and not work beside its retry.
        work = partial(self._context.copy().run, _settle, self.outcome, function)
        self._thread = threading.Thread(target=work, name=name, daemon=True)
        self._thread.start()
        self._leftovers.note_future(self.outcome)
        await _until_done(self.outcome)
        result = self.outcome.result()
        # A decorator's plain wrapper may stand before an async function.
        return await result if inspect.isawaitable(result) else result

    async def wait(self, seconds: float) -> None:
        """Wait for the function to end, if it was started."""
        if self._thread and self._thread.is_alive():
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await _until_done(self.outcome)

    def stop(self) -> None:
        """Make the calls under way raise CancelledError, and later ones too."""
        self._is_stopped = True
        for call in self._calls:
            call.cancel()

    def close(self) -> None:
        """The attempt is over, so not even clean-up code can use the context any more."""
        self._is_closed = True
        self.stop()

    def check(self) -> None:
        """Raise CancelledError if the calling code has to stop."""
        if self._refuses(_is_cleaning_up()):
            raise asyncio.CancelledError

    def call(self, work: Callable[[InThread], Awaitable[_T]], *, is_clean_up: bool = False) -> _T:
        """Await `work` on the event loop, and block until it has ended.

        It is given a way to run a function in the blocked thread, which is where that thread's database
        connections and other thread-local state can be used.
        """
        if threading.current_thread() is self._loop_thread:
            raise RuntimeError(
                "the context of a `def` skill blocks, so async code cannot use it; "
                "start that code with ctx.run_async, which gives it a context to await"
            )
        is_clean_up = is_clean_up or _is_cleaning_up()
        if self._refuses(is_clean_up):
            raise asyncio.CancelledError
        outcome: Future[_T] = Future()
        inbox: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

        async def in_this_thread(function: Callable[[], Any]) -> Any:
            result: Future[Any] = Future()
            inbox.put(partial(_settle, result, partial(contextvars.copy_context().run, function)))
            await _until_done(result)
            return result.result()

        async def carry_out() -> None:
            try:
                if not self._refuses(is_clean_up):
                    outcome.set_result(await work(in_this_thread))
            except BaseException as error:
                outcome.set_exception(error)

        def start() -> None:
            task = self._loop.create_task(carry_out())
            self._calls.add(task)
            task.add_done_callback(self._calls.discard)
            task.add_done_callback(lambda _: inbox.put(None))

        self._loop.call_soon_threadsafe(start, context=self._callers_context())
        while job := inbox.get():
            job()
        if not outcome.done():
            raise asyncio.CancelledError
        return outcome.result()

    def _refuses(self, is_clean_up: bool) -> bool:
        return self._is_closed or (self._is_stopped and not is_clean_up)

    def _callers_context(self) -> contextvars.Context:
        """The caller's context variables over the attempt's, which a thread that the skill started does not have."""
        context = self._context.copy()
        for variable, value in contextvars.copy_context().items():
            context.run(variable.set, value)
        return context


def _is_cleaning_up() -> bool:
    """Whether the caller is in a `finally` or an `except` block that a cancel has led to."""
    error = sys.exception()
    while error is not None and not isinstance(error, asyncio.CancelledError):
        error = error.__context__
    return error is not None


def _settle(outcome: Future[Any], function: Callable[[], Any]) -> None:
    try:
        outcome.set_result(function())
    except BaseException as error:
        outcome.set_exception(error)


async def _until_done(outcome: Future[Any]) -> None:
    """Unlike `asyncio.wrap_future`, this leaves the exception as it is, be it a TimeoutError or a StopIteration."""
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def wake(_: object) -> None:
        # The thread may outlive the loop.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(done.set)

    outcome.add_done_callback(wake)
    await done.wait()
