"""What a skill can know and do while it runs."""

from __future__ import annotations

import asyncio
import logging
import os
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypeVar, TypeVarTuple, overload

from opentelemetry import trace

from crewline.protocol import limits, payloads, values
from crewline.protocol.masking import mask, mask_values
from crewline.protocol.payloads import JsonObject
from crewline.protocol.secret_texts import SecretTexts
from crewline.sdk import _waits, sandbox
from crewline.sdk._attempt_log import AttemptLog
from crewline.sdk._calls import Calls
from crewline.sdk._link import Link
from crewline.sdk._programs import Programs
from crewline.sdk._saving import Saving
from crewline.sdk._steps import current_step, digest, refuse_within_a_step
from crewline.sdk._text_stream import TextStream
from crewline.sdk._waits import Seconds
from crewline.sdk._workspace import Workspace
from crewline.v1 import agent_pb2
from crewline.v1.agent_pb2 import AgentMessage, WaitRequest
from crewline.v1.values_pb2 import Json

_log = logging.getLogger("crewline.skill")

_T = TypeVar("_T")
_Arguments = TypeVarTuple("_Arguments")


@dataclass
class Usage:
    """What one call of a model cost."""

    input_tokens: int
    output_tokens: int = 0
    model: str = ""
    reserved: int = 0
    """How many tokens were granted for it."""


class SkillContext:
    """One attempt of one step.

    attempt: counts from 1.
    idempotency_key: the same in every attempt of the step; use it to have an effect only once.
    context: the run's values for the context keys that the skill declares.
    last_checkpoint: what an earlier attempt last gave to `checkpoint` without a name, or None.
    last_checkpoints: what earlier attempts last gave to `checkpoint` under each name.
    checkpoints_saved: how many checkpoints this attempt has saved under each name.
    approval_hooks: for libraries. Each gets `require_approval`'s question and `once`, and returns what to ask.
    """

    def __init__(
        self,
        message: AgentMessage,
        link: Link,
        files: Workspace | None,
        context: JsonObject,
        parameters: JsonObject,
        secrets: SecretTexts,
        log: AttemptLog,
    ) -> None:
        self.run_id = message.context.run_id
        self.session_id = message.context.session_id
        self.step_id = message.task
        self.attempt = message.request.attempt or 1
        self.idempotency_key = message.request.idempotency_key
        self.context = context
        self._saving = Saving(message.request, link, files)
        self.last_checkpoint = self._saving.last_checkpoint
        self.last_checkpoints = self._saving.last_checkpoints
        self.checkpoints_saved = self._saving.counts
        self.approval_hooks: list[Callable[[str, bool], Awaitable[str]]] = []
        self._link = link
        self._files = files
        self._secrets = secrets
        self._log = log
        self._calls = Calls(message.request, link, files, self._saving, parameters)
        self._programs = Programs(link)
        self._skills_task = asyncio.current_task()
        self._loop = asyncio.get_running_loop()
        self._texts = Counter[str]()
        self._tokens = 0

    @property
    def workspace(self) -> Path:
        """A temporary folder with the run's files. What the skill leaves there is kept if it succeeds."""
        if self._files is None:
            raise RuntimeError("this skill is declared with files=False, so it has no workspace")
        return self._files.root

    @property
    def seconds_left(self) -> float | None:
        """Until the attempt's deadline, if it has one."""
        return self._link.seconds_left()

    @property
    def is_abandoned(self) -> bool:
        """Whether the attempt is being stopped by a cancel or its deadline, as against a pause, a wait or a crash."""
        return self._link.is_abandoned

    async def progress(self, percent: float | None, message: str = "") -> None:
        """Tell watchers how far the skill is. With None, the percentage stays as it was."""
        await self._link.send(
            AgentMessage(progress=agent_pb2.Progress(percent=percent, message=mask(message)))
        )

    async def partial(self, result: Any, message: str = "") -> None:
        """Give watchers a piece of the result ahead of the end."""
        shown = payloads.wrap(mask_values(values.as_shown(result, "partial_result")))
        progress = agent_pb2.Progress(message=mask(message), partial_result=shown)
        await self._link.send(AgentMessage(progress=progress))

    def stream_text(self, label: str, *, key: str = "") -> TextStream:
        """Show watchers a text as it is written: `with ctx.stream_text("draft") as text: text.write(...)`.

        It takes the place of the step's earlier text with the same `key`, or else the same label and count.
        """
        self._texts[label] += 1
        return TextStream(self._link, self._loop, label, key or digest([label, self._texts[label]]))

    async def log(self, message: str, level: Literal["debug", "info", "warning", "error"] = "info") -> None:
        """Add a line to the run's events, the skill's span and the agent's own log."""
        message = self._secrets.text(message)
        _log.log(logging.getLevelNamesMapping()[level.upper()], "%s", message)
        trace.get_current_span().add_event("log", {"level": level, "message": message[:2000]})
        await self._log.send(agent_pb2.Log(level=level, message=message))

    def report_gap(self, gap: str) -> None:
        """Say that something asked for was not built or not checked. The run still completes."""
        self._saving.report([mask(gap)], {})

    def update_context(self, key: str, value: Any) -> None:
        """Set a context key for later steps, and for the session once the run completes."""
        self._saving.report([], {key: value})

    async def spend_tokens(self, tokens: int) -> None:
        """Take model tokens from the run's budget, before spending them.

        If too few are left the attempt stops here, and the run pauses. Given more, the skill runs again.
        """
        await self._link.ask(_token_request(tokens, reservation=False))
        self._tokens += tokens

    @asynccontextmanager
    async def reserve_tokens(
        self, most: int, *, least: int = 0, keep_running: bool = False
    ) -> AsyncIterator[Usage]:
        """Like `spend_tokens`, for a call whose cost is known only afterwards.

        Write what the provider counted into the Usage. Left as it is, it charges the whole reservation.

        least: if `most` do not fit, take all that is left if it is this many. `usage.reserved` says how many.
        keep_running: no pause or wait stops the attempt within the block, so a checkpoint there is sure to be saved.
        """
        request = _token_request(most, reservation=True)
        request.token_request.min_tokens, request.token_request.keep_running = least, keep_running

        def settle(used: Usage) -> None:
            self._tokens += used.input_tokens + used.output_tokens
            settled = agent_pb2.TokenUsage(
                reservation_id=request.message_id,
                input_tokens=used.input_tokens,
                output_tokens=used.output_tokens,
                model=mask(used.model),
            )
            self._link.post(AgentMessage(token_usage=settled))

        def give_back(answer: AgentMessage) -> None:
            if not answer.HasField("error"):
                settle(Usage(0))

        granted = (await self._link.ask(request, if_abandoned=give_back)).acknowledgement.tokens or most
        usage = Usage(granted, reserved=granted)
        try:
            yield usage
        finally:
            settle(usage)

    async def checkpoint(
        self, state: Any, *, name: str = "", files: bool = True, keep_running: bool = False
    ) -> None:
        """Save `state` and the workspace for the next attempt. In a paused run, the attempt stops here.

        With `files=False` only `state` is saved, for a skill that does its work on the files again.
        Each `name` keeps its own state, which the next attempt finds in `last_checkpoints`.
        With `keep_running` a pause does not stop the attempt here, so the state can say what it is about to do.
        """
        await self._saving.checkpoint(state, name, files=files, keep_running=keep_running)

    async def undo_if_unfinished(self, skill: str, parameters: Any) -> None:
        """Have this skill of the same agent called if the run fails or is cancelled before the step has succeeded.

        It is for work that goes on elsewhere while the step waits, when no attempt is there to clean up. A step has
        one such skill; a later call replaces its parameters.
        """
        await self._saving.save_undo(skill, parameters)

    def start_over_on_failure(self) -> None:
        """If the skill now raises, its checkpoints and steps are dropped, so that a retry does the work anew."""
        self._saving.start_over = True

    @overload
    async def step(
        self, name: str, function: Callable[[*_Arguments], Awaitable[_T]], *arguments: *_Arguments
    ) -> _T: ...
    @overload
    async def step(self, name: str, function: Callable[[*_Arguments], _T], *arguments: *_Arguments) -> _T: ...
    async def step(self, name: str, function: Callable[[*_Arguments], Any], *arguments: *_Arguments) -> Any:
        """Run a function, and save its result and the workspace. A later attempt gets the result without running it.

        A plain function runs in a thread. The result has the type that the function declares, or else is plain
        JSON. A failure is not saved. Steps are matched by name and order; in parallel tasks, and when the skill
        resumes from a checkpoint, their arguments must match too.
        """
        in_order = asyncio.current_task() is self._skills_task
        return await self._saving.run_step(name, function, arguments, in_order=in_order)

    async def sleep(self, time: Seconds | datetime, *, key: str = "") -> None:
        """Wait for a length of time, or until a point in time, which is local if it has no zone.

        This holds for every wait: unless its outcome is at hand, the attempt stops here, and the skill runs again
        from its start once there is one. The same wait then returns at once. Waits are matched by subject and
        order, and those that ended before the last checkpoint are taken to be skipped. Where that would match
        wrongly, give a `key`.
        """
        await self._calls.wait(_waits.sleep_request(time, key))

    @overload
    async def wait_for(
        self, name: str, value_type: type[_T], *, timeout: Seconds | None = None, key: str = ""
    ) -> _T: ...
    @overload
    async def wait_for(
        self, name: str, value_type: Any = Any, *, timeout: Seconds | None = None, key: str = ""
    ) -> Any: ...
    async def wait_for(
        self, name: str, value_type: Any = Any, *, timeout: Seconds | None = None, key: str = ""
    ) -> Any:
        """Wait, as `sleep` does, for a signal to the run, and return its value. Raises WaitTimeout."""
        expected = _waits.Expected(value_type)
        request = WaitRequest(
            signal=name, schema=expected.schema(), timeout=_waits.duration(timeout), key=key
        )
        return expected.read(await self._calls.wait(request), f"the signal {name}")

    @overload
    async def ask(
        self, question: str, value_type: type[_T], *, timeout: Seconds | None = None, key: str = ""
    ) -> _T: ...
    @overload
    async def ask(
        self, question: str, value_type: Any = Any, *, timeout: Seconds | None = None, key: str = ""
    ) -> Any: ...
    async def ask(
        self, question: str, value_type: Any = Any, *, timeout: Seconds | None = None, key: str = ""
    ) -> Any:
        """Wait, as `sleep` does, for a person to answer with a value, and return it. Raises WaitTimeout."""
        expected, question = _waits.Expected(value_type), _checked_question(question)
        request = WaitRequest(
            question=question, schema=expected.schema(), timeout=_waits.duration(timeout), key=key
        )
        return expected.read(await self._calls.wait(request), "the answer")

    async def run_workflow(
        self, name: str, inputs: Any = None, *, timeout: Seconds | None = None, key: str = ""
    ) -> Any:
        """Run a workflow as a child, wait for it as `sleep` does, and return its output or raise its error.

        Files cross as they do for `call`.
        """
        given = payloads.encode(self._calls.as_input(inputs, "inputs"), "inputs")
        return await self._calls.wait(
            WaitRequest(workflow=name, inputs=given, timeout=_waits.duration(timeout), key=key)
        )

    async def require_approval(
        self, question: str, *, key: str = "", once: bool = False, timeout: Seconds | None = None
    ) -> None:
        """Return if a person has agreed to this exact question.

        Otherwise the attempt stops here. Once they agree, the skill runs again from its start, with its
        checkpoint and its finished calls; if they reject, the step fails.

        key: a name by which programs can recognise the question, however it is worded.
        once: one answer holds however often the step asks this text. Without it, each asking needs its own.
        timeout: if nobody has answered by then, the step fails with WAIT_TIMEOUT.
        """
        limit = _waits.duration(timeout)
        for hook in self.approval_hooks:
            question = await hook(question, once)
        request = agent_pb2.ApprovalRequest(
            question=_checked_question(question), key=key, once=once, timeout=limit
        )
        # One answer that holds for every asking stays right, however many of them a replay skips.
        if not (once and current_step.get()):
            refuse_within_a_step()
            # Steps that `asyncio.gather` was given after this question have yet to begin.
            await asyncio.sleep(0)
            await self._saving.guard.no_steps()
        with self._saving.guard.request():
            await self._link.ask(AgentMessage(approval=request))

    async def call(
        self, skill: str, parameters: Any = None, *, key: str = "", timeout: Seconds | None = None
    ) -> Any:
        """Run "agent/skill" and return its result, or raise its SkillError. Calls may run in parallel.

        A later attempt gets finished calls back, matched by skill, parameters and how often the attempt has
        made that same call. Give a `key` where that would match wrongly: when the parameters differ between
        attempts, or when a checkpoint lets the skill skip some of several identical calls.

        After `timeout` the call is cancelled, and SkillTimeout is raised. A skill that goes on after a wait gets
        that error again at once. One that is retried makes the call again.
        """
        return await self._calls.call(skill, parameters, key, timeout)

    async def run(
        self,
        command: Sequence[str | os.PathLike[str]],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        network: bool = False,
        read: Sequence[Path] = (),
        write: Sequence[Path] = (),
        trusted: bool = False,
    ) -> sandbox.ToolResult:
        """Run a program confined to the workspace and to `read` and `write`. A non-zero exit is a result.

        Where the system cannot confine it, it runs only after an approval, unless `trusted`.
        """
        if isinstance(command, str) or not command:
            raise TypeError('the command is a list of words, such as ["ls", "-l"]')
        words = [os.fspath(word) for word in command]
        name = mask(Path(words[0]).name)
        if self._link.closed:
            raise asyncio.CancelledError
        if not trusted and sandbox.confinement() is None:
            await self.require_approval(
                f"This system cannot confine {name}. Run it with access to your files?",
                key="unconfined",
                once=True,
            )
        return await self._programs.run(
            name,
            lambda: sandbox.run(
                words,
                workspace=self.workspace,
                cwd=cwd,
                env=env,
                timeout=timeout,
                network=network,
                read=read,
                write=write,
            ),
        )

    async def _respond(self, result: Json) -> agent_pb2.SkillResponse:
        response = agent_pb2.SkillResponse(
            result=result,
            gaps=self._saving.gaps,
            context_updates=values.encode_output(self._saving.context_updates, "the context"),
            metadata=agent_pb2.SkillMetadata(tokens_used=self._tokens),
        )
        await self._saving.send_files()
        return response


def _checked_question(question: str) -> str:
    question = mask(question)
    limits.QUESTION.check(len(question.encode()), "the question")
    return question


def _token_request(tokens: int, *, reservation: bool) -> AgentMessage:
    if tokens < 0:
        raise ValueError("tokens cannot be negative")
    return AgentMessage(token_request=agent_pb2.TokenRequest(tokens=tokens, reservation=reservation))
