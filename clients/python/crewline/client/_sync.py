"""SyncClient: the methods of Client, made to block. They are derived from Client's, with their types and docstrings."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import AsyncIterator, Callable, Coroutine, Generator
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from crewline.client import _background
from crewline.client._client import Client
from crewline.client._models import Event
from crewline.client._schedules import Schedules
from crewline.client._sessions import Sessions
from crewline.protocol.states import EventType

_P = ParamSpec("_P")
_Result = TypeVar("_Result")


def _blocking(
    method: Callable[Concatenate[Any, _P], Coroutine[Any, Any, _Result]],
) -> Callable[Concatenate[Any, _P], _Result]:
    @functools.wraps(method)
    def call(self: Any, /, *args: _P.args, **kwargs: _P.kwargs) -> _Result:
        return _background.run(lambda: method(self._async, *args, **kwargs))

    return call


def _iterating(
    method: Callable[Concatenate[Any, _P], AsyncIterator[_Result]], *, paged: bool
) -> Callable[Concatenate[Any, _P], Generator[_Result]]:
    @functools.wraps(method)
    def iterate(self: Any, /, *args: _P.args, **kwargs: _P.kwargs) -> Generator[_Result]:
        yield from _background.iterate(method(self._async, *args, **kwargs), paged=paged)

    return iterate


class SyncSchedules:
    """A schedule is declared in its workflow, and has that workflow's name."""

    def __init__(self, schedules: Schedules, lease: _background.Lease) -> None:
        self._async, self._lease = schedules, lease

    list = _blocking(Schedules.list)
    pause = _blocking(Schedules.pause)
    resume = _blocking(Schedules.resume)
    trigger = _blocking(Schedules.trigger)


class SyncSessions:
    """Context that outlasts runs. A version is named by its hash, the start of its hash, or a label."""

    def __init__(self, sessions: Sessions, lease: _background.Lease) -> None:
        self._async, self._lease = sessions, lease

    create = _blocking(Sessions.create)
    get = _blocking(Sessions.get)
    update = _blocking(Sessions.update)
    snapshot = _blocking(Sessions.snapshot)
    compare = _blocking(Sessions.compare)
    restore = _blocking(Sessions.restore)
    close = _blocking(Sessions.close)
    delete = _blocking(Sessions.delete)
    prune = _blocking(Sessions.prune)
    list = _iterating(Sessions.list, paged=True)


class SyncClient:
    """Client for code that is not async. It has the same arguments and methods, and its iterators are plain ones.

    Threads may share one. It connects at its first call, and need not be closed.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        token: str | None = None,
        home: str | os.PathLike[str] | None = None,
        patience: float = 20,
    ) -> None:
        self._async = Client(address, token=token, home=home, patience=patience)
        self._lease = _background.Lease(self._async)
        self.schedules = SyncSchedules(self._async.schedules, self._lease)
        self.sessions = SyncSessions(self._async.sessions, self._lease)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Hang up. A later call connects again."""
        _background.close(self._async)

    def on(self, event_type: EventType | str, callback: Callable[[Event], object]) -> None:
        """Have `run`, `call` and `wait` pass each event of this type ("*" for all) to a function, in their thread."""
        if inspect.iscoroutinefunction(callback):
            raise TypeError("SyncClient takes a plain function; use Client for an async one")
        self._async.on(event_type, functools.partial(_background.in_callers_thread, callback))

    plan = _blocking(Client.plan)
    start = _blocking(Client.start)
    run = _blocking(Client.run)
    call = _blocking(Client.call)
    wait = _blocking(Client.wait)
    events = _iterating(Client.events, paged=False)
    logs = _iterating(Client.logs, paged=False)
    get = _blocking(Client.get)
    steps = _iterating(Client.steps, paged=True)
    runs = _iterating(Client.runs, paged=True)
    waits = _iterating(Client.waits, paged=True)
    pause = _blocking(Client.pause)
    resume = _blocking(Client.resume)
    cancel = _blocking(Client.cancel)
    approve = _blocking(Client.approve)
    reject = _blocking(Client.reject)
    answer = _blocking(Client.answer)
    signal = _blocking(Client.signal)
    retry = _blocking(Client.retry)
    fork = _blocking(Client.fork)
    undo = _blocking(Client.undo)
    prune = _blocking(Client.prune)
    agents = _blocking(Client.agents)
    workflows = _blocking(Client.workflows)
    match = _blocking(Client.match)
    upload = _blocking(Client.upload)
    download = _blocking(Client.download)
