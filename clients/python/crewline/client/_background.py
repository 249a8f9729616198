"""The one event loop on which every SyncClient of a process works. It runs in a thread, started at the first call."""

from __future__ import annotations

import asyncio
import atexit
import contextvars
import gc
import os
import queue
import threading
import traceback
import weakref
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from crewline.client._client import Client
from crewline.protocol.errors import CrewlineError, Unreachable
from crewline.transport.threads import DaemonThreads

_Result = TypeVar("_Result")
# What the loop hands to a waiting thread: a function to call, or at last the finished task.
_Inbox = queue.SimpleQueue[Callable[[], None] | asyncio.Task[Any]]

_UNWIND_SECONDS = 5
# Ctrl-C does not interrupt a wait if the system gives the signal to another thread.
_WAKE_SECONDS = 0.2
_GRPC_EXIT_SECONDS = 2
_MAX_READ_AHEAD = 32
_END: Any = object()


class _LoopThread(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="crewline-client", daemon=True)
        self.pid = os.getpid()
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(DaemonThreads())
        self.start()

    def run(self) -> None:
        self.loop.run_forever()
        self.loop.run_until_complete(self._hang_up())
        self.loop.close()

    def stop(self) -> None:
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.join()

    async def _hang_up(self) -> None:
        await asyncio.gather(*(client.close() for client in _clients.copy()))
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others, timeout=_UNWIND_SECONDS)


_thread: _LoopThread | None = None
_starting = threading.RLock()
_clients: set[Client] = set()
_users: set[object] = set()
"""One for each call under way and each open stream."""
_inbox: contextvars.ContextVar[_Inbox] = contextvars.ContextVar("inbox")
_forks_with_grpc = _inherited_grpc = False
"""Whether gRPC was at work at this process's last fork, and at the fork that made this process."""


class Lease:
    """Its client's connections are closed once nothing refers to this any more."""

    def __init__(self, client: Client) -> None:
        _clients.add(client)
        weakref.finalize(self, _release, client).atexit = False


def run(method: Callable[[], Coroutine[Any, Any, _Result]]) -> _Result:
    """Run one of Client's methods. It starts in this thread, and moves to the loop at its first `onto_loop`."""
    with _using_loop() as loop:
        coroutine = method()
        try:
            coroutine.send(None)
        except StopIteration as done:
            result: _Result = done.value
            return result
        return _finish(loop, coroutine)


def iterate(items: AsyncIterator[_Result], *, paged: bool) -> Iterator[_Result]:
    """A `paged` iterator needs the loop only to fetch a page. The loop closes a stream that is dropped half way."""
    if paged:
        while (item := run(lambda: _next(items))) is not _END:
            yield item
        return
    with _using_loop() as loop:
        batches = _read_ahead(items)
        while (batch := _finish(loop, _next(batches))) is not _END:
            yield from batch


def close(client: Client) -> None:
    if _thread and _thread.pid == os.getpid():
        with _using_loop() as loop:
            _finish(loop, client.close())


async def in_callers_thread(callback: Callable[[Any], object], argument: object) -> None:
    """There it may block, use that thread's database connection, and call the client."""
    loop, called = asyncio.get_running_loop(), asyncio.Event()

    def call() -> None:
        callback(argument)
        loop.call_soon_threadsafe(called.set)

    _inbox.get().put(call)
    await called.wait()


async def _next(items: AsyncIterator[_Result]) -> _Result:
    return await anext(items, _END)


async def _read_ahead(items: AsyncIterator[_Result]) -> AsyncIterator[list[_Result]]:
    """All that has arrived since the last batch. To hand over each item alone takes longer than to read it."""
    arrived: list[_Result] = []
    has_news, has_room = asyncio.Event(), asyncio.Event()

    async def read() -> None:
        async for item in items:
            arrived.append(item)
            has_news.set()
            if len(arrived) >= _MAX_READ_AHEAD:
                has_room.clear()
                await has_room.wait()

    def on_end(task: asyncio.Task[None]) -> None:
        has_news.set()
        # The caller may stop before it comes to the error, which asyncio would then log.
        if not task.cancelled():
            task.exception()

    reading = asyncio.create_task(read())
    reading.add_done_callback(on_end)
    try:
        while arrived or not reading.done():
            if not arrived:
                has_news.clear()
                await has_news.wait()
            batch, arrived = arrived, []
            has_room.set()
            yield batch
        reading.result()
    finally:
        reading.cancel()


def _finish(loop: asyncio.AbstractEventLoop, coroutine: Coroutine[Any, Any, _Result]) -> _Result:
    inbox, context, tasks = _Inbox(), contextvars.copy_context(), []
    context.run(_inbox.set, inbox)

    def begin() -> None:
        tasks.append(loop.create_task(coroutine, context=context))
        tasks[0].add_done_callback(inbox.put)

    try:
        loop.call_soon_threadsafe(begin)
        while not isinstance(received := _receive(inbox), asyncio.Task):
            received()
    except BaseException:
        # Ctrl-C, or a callback's error. The method gets time to clean up, as after a half-done download.
        loop.call_soon_threadsafe(lambda: tasks and tasks[0].cancel())
        with suppress(queue.Empty):
            while not isinstance(inbox.get(timeout=_UNWIND_SECONDS), asyncio.Task):
                pass
        raise
    if received.cancelled():
        raise Unreachable("the client was closed during this call")
    if error := received.exception():
        # A program may keep the error, which must not keep gRPC's objects alive: see _before_fork.
        traceback.clear_frames(error.__traceback__)
        if error.__suppress_context__:
            error.__context__ = None
        raise error
    result: _Result = received.result()
    return result


def _receive(inbox: _Inbox) -> Callable[[], None] | asyncio.Task[Any]:
    while True:
        with suppress(queue.Empty):
            return inbox.get(timeout=_WAKE_SECONDS)


@contextmanager
def _using_loop() -> Iterator[asyncio.AbstractEventLoop]:
    global _thread
    user = object()
    try:
        with _starting:
            if _inherited_grpc or (_thread and _thread.pid != os.getpid()):
                raise CrewlineError(
                    "this process was forked while its parent was using gRPC, which does not survive that. "
                    'Fork while no client waits for a call or for events, or use the start method "spawn".'
                )
            _users.add(user)
            _thread = thread = _thread or _LoopThread()
        yield thread.loop
    finally:
        _users.discard(user)


def _release(client: Client) -> None:
    """The garbage collector calls this in any thread, at any moment, so it takes no lock and does not wait."""

    async def hang_up() -> None:
        await client.close()
        _clients.discard(client)

    if (thread := _thread) and thread.pid == os.getpid():
        # If the loop has just been closed, so has the client.
        with suppress(RuntimeError):
            thread.loop.call_soon_threadsafe(lambda: thread.loop.create_task(hang_up()))
            return
    _clients.discard(client)


def _stop_if_unused() -> bool:
    global _thread
    with _starting:
        if not _thread or _thread.pid != os.getpid() or _users or _thread is threading.current_thread():
            return False
        _thread.stop()
        _thread = None
        return True


def _before_fork() -> None:
    """gRPC works in a forked child only if it had shut down, which it does when the last of its objects is freed.

    Parent and child each connect again at their next call.
    """
    global _forks_with_grpc
    _starting.acquire()
    if _stop_if_unused():
        gc.collect()
        for thread in _grpc_threads():
            thread.join(_GRPC_EXIT_SECONDS)
    _forks_with_grpc = bool(_grpc_threads())


def _grpc_threads() -> list[threading.Thread]:
    """gRPC's asyncio API has one from its first object until a moment after its last."""
    return [thread for thread in threading.enumerate() if thread.name.endswith("(_poll_wrapper)")]


def _in_forked_child() -> None:
    global _starting, _inherited_grpc
    _starting = threading.RLock()
    _inherited_grpc |= _forks_with_grpc


def _in_parent_of_fork() -> None:
    _starting.release()


os.register_at_fork(before=_before_fork, after_in_parent=_in_parent_of_fork, after_in_child=_in_forked_child)
atexit.register(_stop_if_unused)
