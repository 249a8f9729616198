"""The context of a plain `def` skill: SkillContext's members, without `await`."""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, TypeVarTuple, overload

from crewline.sdk._context import SkillContext, Usage
from crewline.sdk._skill_thread import SkillThread
from crewline.sdk._text_stream import TextStream
from crewline.sdk._waits import Seconds

_P = ParamSpec("_P")
_T = TypeVar("_T")
_Arguments = TypeVarTuple("_Arguments")


def _blocking(
    method: Callable[Concatenate[SkillContext, _P], Awaitable[_T]], *, waits: bool = False
) -> Callable[Concatenate[SyncSkillContext, _P], _T]:
    """The method of SyncSkillContext that stands for this async one of SkillContext."""

    @functools.wraps(method)
    def blocking(self: SyncSkillContext, /, *arguments: _P.args, **options: _P.kwargs) -> _T:
        return (self._wait if waits else self.run_async)(method, *arguments, **options)

    return blocking


class SyncSkillContext:
    """SkillContext for a plain `def` skill. Each method blocks until SkillContext's of that name has ended.

    Once the attempt is being stopped, they raise `asyncio.CancelledError`. The threads that the skill starts may
    use it too, but only the skill's own thread can wait with `sleep`, `wait_for`, `ask` and `run_workflow`.
    """

    def __init__(self, ctx: SkillContext, thread: SkillThread) -> None:
        self.run_id = ctx.run_id
        self.session_id = ctx.session_id
        self.step_id = ctx.step_id
        self.attempt = ctx.attempt
        self.idempotency_key = ctx.idempotency_key
        self.context = ctx.context
        self.last_checkpoint = ctx.last_checkpoint
        self.last_checkpoints = ctx.last_checkpoints
        self.checkpoints_saved = ctx.checkpoints_saved
        self._ctx = ctx
        self._thread = thread

    progress = _blocking(SkillContext.progress)
    partial = _blocking(SkillContext.partial)
    log = _blocking(SkillContext.log)
    spend_tokens = _blocking(SkillContext.spend_tokens)
    checkpoint = _blocking(SkillContext.checkpoint)
    undo_if_unfinished = _blocking(SkillContext.undo_if_unfinished)
    require_approval = _blocking(SkillContext.require_approval)
    call = _blocking(SkillContext.call)
    run = _blocking(SkillContext.run)
    sleep = _blocking(SkillContext.sleep, waits=True)
    run_workflow = _blocking(SkillContext.run_workflow, waits=True)

    @property
    def workspace(self) -> Path:
        self._thread.check()
        return self._ctx.workspace

    @property
    def seconds_left(self) -> float | None:
        self._thread.check()
        return self._ctx.seconds_left

    @property
    def is_abandoned(self) -> bool:
        return self._ctx.is_abandoned

    def start_over_on_failure(self) -> None:
        self._ctx.start_over_on_failure()

    def report_gap(self, gap: str) -> None:
        self.run_async(_without_await, SkillContext.report_gap, gap)

    def update_context(self, key: str, value: Any) -> None:
        self.run_async(_without_await, SkillContext.update_context, key, value)

    def stream_text(self, label: str, *, key: str = "") -> TextStream:
        self._thread.check()
        return self._ctx.stream_text(label, key=key)

    @contextmanager
    def reserve_tokens(self, most: int, *, least: int = 0, keep_running: bool = False) -> Iterator[Usage]:
        reservation = self._ctx.reserve_tokens(most, least=least, keep_running=keep_running)
        usage = self._thread.call(lambda _: reservation.__aenter__())
        try:
            yield usage
        finally:
            self._thread.call(lambda _: reservation.__aexit__(None, None, None), is_clean_up=True)

    @overload
    def step(
        self, name: str, function: Callable[[*_Arguments], Awaitable[_T]], *arguments: *_Arguments
    ) -> _T: ...
    @overload
    def step(self, name: str, function: Callable[[*_Arguments], _T], *arguments: *_Arguments) -> _T: ...
    def step(self, name: str, function: Callable[[*_Arguments], Any], *arguments: *_Arguments) -> Any:
        """As `SkillContext.step`, but a plain function runs in the calling thread."""
        run = functools.partial(self._ctx._saving.run_step, in_order=self._thread.is_current)
        return self._thread.call(lambda in_thread: run(name, function, arguments, in_thread=in_thread))

    @overload
    def wait_for(
        self, name: str, value_type: type[_T], *, timeout: Seconds | None = None, key: str = ""
    ) -> _T: ...
    @overload
    def wait_for(
        self, name: str, value_type: Any = Any, *, timeout: Seconds | None = None, key: str = ""
    ) -> Any: ...
    def wait_for(
        self, name: str, value_type: Any = Any, *, timeout: Seconds | None = None, key: str = ""
    ) -> Any:
        return self._wait(SkillContext.wait_for, name, value_type, timeout=timeout, key=key)

    @overload
    def ask(
        self, question: str, value_type: type[_T], *, timeout: Seconds | None = None, key: str = ""
    ) -> _T: ...
    @overload
    def ask(
        self, question: str, value_type: Any = Any, *, timeout: Seconds | None = None, key: str = ""
    ) -> Any: ...
    def ask(
        self, question: str, value_type: Any = Any, *, timeout: Seconds | None = None, key: str = ""
    ) -> Any:
        return self._wait(SkillContext.ask, question, value_type, timeout=timeout, key=key)

    def run_async(
        self,
        function: Callable[Concatenate[SkillContext, _P], Awaitable[_T]],
        /,
        *arguments: _P.args,
        **options: _P.kwargs,
    ) -> _T:
        """Run `await function(ctx, ...)` on the agent's event loop, for code that needs the async context."""
        return self._thread.call(lambda _: function(self._ctx, *arguments, **options))

    def _wait(
        self,
        method: Callable[Concatenate[SkillContext, _P], Awaitable[_T]],
        /,
        *arguments: _P.args,
        **options: _P.kwargs,
    ) -> _T:
        # A wait stops the attempt once it is idle, and nothing tells when a skill with several threads is.
        if not self._thread.is_current:
            raise RuntimeError(
                f"only the skill's own thread can use ctx.{method.__name__}; "
                "to wait for several things at once, use ctx.run_async or an `async def` skill"
            )
        return self.run_async(method, *arguments, **options)


async def _without_await(ctx: SkillContext, method: Callable[..., None], *arguments: Any) -> None:
    method(ctx, *arguments)
