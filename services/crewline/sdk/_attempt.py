"""One attempt of a skill, from its request to its answer, and the waits that keep it apart from what follows."""

from __future__ import annotations

import asyncio
import inspect
import time
from functools import partial
from typing import Any

from pydantic import BaseModel

from crewline.protocol import errors, limits, payloads
from crewline.protocol.errors import CrewlineError
from crewline.protocol.secret_texts import NO_SECRETS
from crewline.sdk import _exits
from crewline.sdk._agent import Skill
from crewline.sdk._attempt_log import AttemptLog
from crewline.sdk._context import SkillContext
from crewline.sdk._drain import Drain
from crewline.sdk._failures import as_refused_result, as_skill_error, cause_of
from crewline.sdk._leftovers import Leftovers
from crewline.sdk._link import Link
from crewline.sdk._log_capture import LogCapture
from crewline.sdk._skill_thread import SkillThread
from crewline.sdk._sync_context import SyncSkillContext
from crewline.sdk._workspace import Workspace
from crewline.v1.agent_pb2 import AgentMessage, SkillResponse

_POLL_SECONDS = 0.01
# An answer leaves this long before its stream would be closed.
_MARGIN_SECONDS = 0.5


class Stopped(Exception):
    """The orchestrator stopped the attempt, and it has cleaned up."""


class Attempt:
    """Runs a skill once, and waits for what it leaves running.

    `gaps` says what was still running when that wait ran out. They go with the response or the error.
    """

    def __init__(
        self, skill: Skill, message: AgentMessage, link: Link, workspace: Workspace, drain: Drain
    ) -> None:
        self.gaps: list[str] = []
        self.succeeded = False
        """The skill's function has returned."""
        self.start_over = False
        """It has failed, and has asked that what the step has saved be dropped."""
        self.secrets = NO_SECRETS
        """Those among its parameters."""
        self._skill = skill
        self._message = message
        self._link = link
        self._workspace = workspace
        self._drain = drain
        self._leftovers = Leftovers()
        self._log = AttemptLog(link)
        self._thread: SkillThread | None = None
        self._is_under_way = True
        self._awaited_since: float | None = None

    @property
    def is_over(self) -> bool:
        return not (self._is_under_way or self._leftovers.running())

    async def run(self, earlier: list[Attempt]) -> SkillResponse:
        """Return the response, or raise a CrewlineError or Stopped. CancelledError means that the stream is gone.

        `earlier` are attempts of the same step whose streams were cut, and which may still be unwinding.
        """
        try:
            try:
                with self._link.cancelling_on_stop():
                    async with self._drain.limit(), _exits.contained():
                        await self._wait_for(earlier)
                        result = await self._call_skill()
            except BaseException as error:
                failure = await self._ended_by(error)
                # A thread that ran to its end before it noticed the stop has had its effect, which may need undoing.
                was_stopped = isinstance(failure, Stopped | errors.AgentDraining)
                if not (was_stopped and self._thread and self._thread.has_returned):
                    raise failure from None
                result = self._thread.outcome.result()
            self.succeeded = True
            await self._wait_for_leftovers()
            return await self._respond(result)
        finally:
            self._is_under_way = False
            self._log.close()
            if self._thread:
                self._thread.close()

    async def _call_skill(self) -> Any:
        skill, request, workspace = self._skill, self._message.request, self._workspace
        given = payloads.decode_object(request.parameters, "parameters")
        parameters = skill.read_parameters(given)
        self.secrets = skill.secrets_of(parameters)
        values = payloads.decode_object(self._message.context.values, "context.values")
        if missing := [key for key in skill.context_keys if key not in values]:
            raise errors.ContextNotFound(f"{skill.name} needs the context keys {', '.join(missing)}")
        if skill.files is True and request.workspace.files:
            await workspace.fetch_all()
        context = {key: values.get(key) for key in skill.context_keys + skill.optional_context_keys}
        files = workspace if skill.files else None
        ctx = self._ctx = SkillContext(
            self._message, self._link, files, context, given, self.secrets, self._log
        )
        capture = LogCapture(self._log, skill.authors_files, self.secrets)
        try:
            with self._leftovers.collecting(), capture.capturing():
                return await self._call_function(parameters, ctx)
        except Exception as error:
            self.start_over = ctx._saving.start_over
            await ctx._saving.finish_steps()
            if isinstance(cause := cause_of(error), CrewlineError) and cause.keeps_files:
                await workspace.send_changes()
            raise
        finally:
            ctx._programs.stop()

    async def _call_function(self, parameters: BaseModel, ctx: SkillContext) -> Any:
        function, signature = self._skill.function, self._skill.signature
        unset = payloads.decode_object(self._message.request.unset_fields, "unset_fields")
        # A decorator may make a plain function of an async one, or the other way round.
        is_awaited = inspect.iscoroutinefunction(function)
        if is_awaited and signature.is_async:
            arguments, options = signature.bind(parameters, unset, ctx)
            return await function(*arguments, **options)
        thread = self._thread = SkillThread(self._leftovers)
        given = ctx if signature.is_async else SyncSkillContext(ctx, thread)
        arguments, options = signature.bind(parameters, unset, given)
        call = partial(function, *arguments, **options)
        try:
            return await (call() if is_awaited else thread.run(call, f"{ctx.run_id}/{ctx.step_id}"))
        except asyncio.CancelledError:
            thread.stop()
            raise

    async def _ended_by(self, error: BaseException) -> BaseException:
        """What to raise for a skill that did not return, once it has cleaned up."""
        link = self._link
        # A skill that awaits a cancelled task of its own lets this out with nobody having cancelled it.
        is_cut = is_being_cancelled() or (link.closed and link.stopped_at is None)
        if isinstance(error, asyncio.CancelledError) and is_cut:
            # An async skill has unwound by now. A thread gets the time to do so while its workspace is still there.
            if self._thread and link.stopped_at is None:
                await self._thread.wait(limits.CLEAN_UP_SECONDS)
            return error
        await self._wait_for_leftovers()
        # Whatever a skill raises while it is being stopped says nothing of its work.
        return self._as_error(error) if link.stopped_at is None else Stopped()

    def _as_error(self, error: BaseException) -> CrewlineError:
        return as_skill_error(error, self._skill.name, self._skill.authors_files, self.secrets, self._log)

    async def _respond(self, result: Any) -> SkillResponse:
        written = None
        try:
            written = self._skill.write_result(result)
            response = await self._ctx._respond(written)
        except (Exception, SystemExit) as error:
            known = self._skill.salvage(result) if written is None else payloads.unwrap(written)
            raise as_refused_result(self._as_error(error), known) from None
        response.gaps.extend(self.gaps)
        return response

    async def _wait_for_leftovers(self) -> None:
        started = time.monotonic()
        # A skill that succeeds may have started a program in order to leave it running.
        while running := self._leftovers.running(programs=not self.succeeded):
            if self._must_answer(started):
                self.gaps.append(
                    f"{self._message.task} left {running} running, which may still have effects."
                )
                return
            await asyncio.sleep(_POLL_SECONDS)

    def _must_answer(self, waiting_since: float) -> bool:
        stopped_at = self._link.stopped_at
        if stopped_at is not None and not self.succeeded:
            # The end of the stream would confirm the stop. The orchestrator gives up waiting for it by itself.
            return False
        waited = time.monotonic() - min(waiting_since, stopped_at or waiting_since)
        until_deadline = self._link.seconds_left() if stopped_at is None else None
        left = (limits.CLEAN_UP_SECONDS - waited, until_deadline, self._drain.seconds_left())
        return any(seconds is not None and seconds <= _MARGIN_SECONDS for seconds in left)

    async def _wait_for(self, earlier: list[Attempt]) -> None:
        for attempt in earlier:
            # One bound holds for all that follow an attempt, and it began with its stop if it had one.
            since = attempt._awaited_since or attempt._link.stopped_at or time.monotonic()
            attempt._awaited_since, ends_at = since, since + limits.CLEAN_UP_SECONDS
            if time.monotonic() >= ends_at:
                continue
            while not attempt.is_over and time.monotonic() < ends_at:
                await asyncio.sleep(_POLL_SECONDS)
            if not attempt.is_over:
                self.gaps.append(
                    f"An earlier attempt of {self._message.task} was still running when the next one began."
                )


class Attempts:
    """An agent's attempts by idempotency key, for as long as a later one of the same step should wait for them."""

    def __init__(self) -> None:
        self._by_key: dict[str, list[Attempt]] = {}
        self._cut: dict[Attempt, str] = {}

    async def run(self, attempt: Attempt, key: str) -> SkillResponse:
        if not key:
            return await attempt.run([])
        same_step = self._by_key.setdefault(key, [])
        same_step.append(attempt)
        try:
            return await attempt.run(same_step[:-1])
        except asyncio.CancelledError:
            self._cut[attempt] = key
            raise
        finally:
            if attempt not in self._cut:
                self._forget(attempt, key)
            for over in [x for x in self._cut if x.is_over]:
                self._forget(over, self._cut.pop(over))

    def _forget(self, attempt: Attempt, key: str) -> None:
        self._by_key[key].remove(attempt)
        if not self._by_key[key]:
            del self._by_key[key]


def is_being_cancelled() -> bool:
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0
