"""What a skill can know and do while it runs."""

from __future__ import annotations

import asyncio
import logging
import os
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypeVar, TypeVarTuple, overload

from opentelemetry import trace
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from crewline.protocol import limits, messages, payloads, values
from crewline.protocol.errors import CrewlineError, SkillTimeout
from crewline.protocol.masking import mask, mask_values
from crewline.protocol.payloads import JsonObject
from crewline.sdk import _waits, sandbox
from crewline.sdk._cancelling import see_through
from crewline.sdk._link import Link
from crewline.sdk._steps import Step, StepFunction, StepNames, current_step, digest, digest_arguments
from crewline.sdk._stop_guard import StopGuard
from crewline.sdk._waits import Seconds
from crewline.sdk._workspace import Workspace
from crewline.transport import telemetry
from crewline.v1 import agent_pb2
from crewline.v1.agent_pb2 import AgentMessage, ToolUse, WaitRequest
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
    ) -> None:
        self.run_id = message.context.run_id
        self.session_id = message.context.session_id
        self.step_id = message.task
        self.attempt = message.request.attempt or 1
        self.idempotency_key = message.request.idempotency_key
        self.context = context
        self.last_checkpoint = payloads.decode(message.request.checkpoint, "request.checkpoint")
        self.last_checkpoints: Mapping[str, Any] = {
            name: payloads.decode(state, f"request.named_checkpoints.{name}")
            for name, state in message.request.named_checkpoints.items()
        }
        self.checkpoints_saved = Counter[str]()
        self.approval_hooks: list[Callable[[str, bool], Awaitable[str]]] = []
        self._link = link
        self._files = files
        self._parameters = parameters
        self._has_former_calls = message.request.has_former_calls
        self._saving = asyncio.Lock()
        self._gaps: list[str] = []
        self._context_updates: JsonObject = {}
        self._tokens = 0
        resumes = self.last_checkpoint is not None or any(map(messages.is_skills_own, self.last_checkpoints))
        self._step_names = StepNames(self.last_checkpoints, resumes=resumes)
        self._guard = StopGuard()
        self._uses = Counter[str]()
        self._has_ended = False
        self._running_programs: set[asyncio.Task[Any]] = set()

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

    async def progress(self, percent: float, message: str = "") -> None:
        await self._link.send(
            AgentMessage(progress=agent_pb2.Progress(percent=percent, message=mask(message)))
        )

    async def partial(self, result: Any, message: str = "") -> None:
        """Give watchers a piece of the result ahead of the end."""
        shown = payloads.wrap(mask_values(values.as_shown(result, "partial_result")))
        progress = agent_pb2.Progress(message=mask(message), partial_result=shown)
        await self._link.send(AgentMessage(progress=progress))

    async def log(self, message: str, level: Literal["debug", "info", "warning", "error"] = "info") -> None:
        """Add a line to the run's events, the skill's span and the agent's own log."""
        message = mask(message)
        _log.log(logging.getLevelNamesMapping()[level.upper()], "%s", message)
        trace.get_current_span().add_event("log", {"level": level, "message": message[:2000]})
        await self._link.send(AgentMessage(log=agent_pb2.Log(level=level, message=message)))

    def report_gap(self, gap: str) -> None:
        """Say that something asked for was not built or not checked. The run still completes."""
        self._report([mask(gap)], {})

    def update_context(self, key: str, value: Any) -> None:
        """Set a context key for later steps, and for the session once the run completes."""
        self._report([], {key: value})

    async def spend_tokens(self, tokens: int) -> None:
        """Take model tokens from the run's budget, before spending them.

        If too few are left the attempt stops here, and the run pauses. Given more, the skill runs again.
        """
        await self._link.ask(_token_request(tokens, reservation=False))
        self._tokens += tokens

    @asynccontextmanager
    async def reserve_tokens(self, most: int) -> AsyncIterator[Usage]:
        """Like `spend_tokens`, for a call whose cost is known only afterwards.

        Write what the provider counted into the Usage. Left as it is, it charges the whole reservation.
        """
        request, usage = _token_request(most, reservation=True), Usage(most)

        def settle(used: Usage) -> None:
            self._tokens += used.input_tokens + used.output_tokens
            settled = agent_pb2.TokenUsage(reservation_id=request.message_id, **vars(used))
            settled.model = mask(used.model)
            self._link.post(AgentMessage(token_usage=settled))

        def give_back(answer: AgentMessage) -> None:
            if not answer.HasField("error"):
                settle(Usage(0))

        await self._link.ask(request, if_abandoned=give_back)
        try:
            yield usage
        finally:
            settle(usage)

    async def checkpoint(self, state: Any, *, name: str = "", files: bool = True) -> None:
        """Save `state` and the workspace for the next attempt. In a paused run, the attempt stops here.

        With `files=False` only `state` is saved, for a skill that does its work on the files again.
        Each `name` keeps its own state, which the next attempt finds in `last_checkpoints`.
        """
        saved = values.encode_input(state, "the checkpoint")
        checkpoint = agent_pb2.Checkpoint(state=saved, state_only=not files, name=name)
        if messages.may_skip_work(checkpoint):
            checkpoint.gaps.extend(self._gaps)
            checkpoint.context_updates.CopyFrom(values.encode_output(self._context_updates, "the context"))
        # Checkpoints are saved one at a time, or an older state that waits for its files would replace a newer one.
        async with self._saving:
            if files:
                await self._send_files()
            await self._save(checkpoint)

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
        work = StepFunction(name, function)
        folder = self._files.made_root if self._files else ""
        step = self._step_names.next(name, function, digest_arguments(arguments, folder))
        if (saved := self.last_checkpoints.get(step.checkpoint)) is not None:
            self._report(saved.get("gaps", []), saved.get("context_updates", {}))
            return work.read(saved["result"])
        if not step.outer:
            await self._guard.no_requests()
        if self._link.closed or self._has_ended:
            raise asyncio.CancelledError
        with ExitStack() as at_work:
            at_work.enter_context(self._guard.step())
            at_work.enter_context(self._link.idleness.busy())
            token = current_step.set(step)
            try:
                written = await work.run(arguments)
            except BaseException:
                self._step_names.note_failure(step, function)
                raise
            finally:
                current_step.reset(token)
            result, state = work.read(written), payloads.encode(step.state(written), "the result")
            # The effect has happened, so its result is saved even if this task is cancelled now.
            saving = asyncio.create_task(self._save_step(step, state, at_work.pop_all()))
        await see_through(saving)
        return result

    async def sleep(self, time: Seconds | datetime, *, key: str = "") -> None:
        """Wait for a length of time, or until a point in time, which is local if it has no zone.

        This holds for every wait: unless its outcome is at hand, the attempt stops here, and the skill runs again
        from its start once there is one. The same wait then returns at once. Waits are matched by subject and
        order, and those that ended before the last checkpoint are taken to be skipped. Where that would match
        wrongly, give a `key`.
        """
        await self._wait(_waits.sleep_request(time, key))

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
        return expected.read(await self._wait(request), f"the signal {name}")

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
        return expected.read(await self._wait(request), "the answer")

    async def run_workflow(
        self, name: str, inputs: Any = None, *, timeout: Seconds | None = None, key: str = ""
    ) -> Any:
        """Run a workflow as a child, wait for it as `sleep` does, and return its output or raise its error.

        Files cross as they do for `call`.
        """
        written = values.as_input({} if inputs is None else inputs, "inputs", self._parameters)
        given = payloads.encode(written, "inputs")
        return await self._wait(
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
            _refuse_within_a_step()
            # Steps that `asyncio.gather` was given after this question have yet to begin.
            await asyncio.sleep(0)
            await self._guard.no_steps()
        with self._guard.request():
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
        written = values.as_input({} if parameters is None else parameters, "parameters", self._parameters)
        call = agent_pb2.SkillCall(skill=skill, parameters=payloads.encode(written, "parameters"), key=key)
        if isinstance(parameters, BaseModel) and (unset := values.unset_fields(parameters)):
            call.unset_fields.CopyFrom(payloads.wrap(unset))
        if self._has_former_calls and written != parameters:
            # What pydantic cannot dump cannot have been sent in the former format.
            with suppress(ValueError, CrewlineError):
                call.former_parameters.CopyFrom(payloads.encode(to_jsonable_python(parameters), "parameters"))
        # A replay may skip these calls, which would upset the orchestrator's count of identical ones.
        if not key and ((step := current_step.get()) or timeout is not None):
            call.key = self._count(digest([step and step.checkpoint, skill, written]))
        if timeout is None:
            return await self._run_child(AgentMessage(call=call))
        return await self._call_within(call, _waits.seconds(timeout, "timeout"))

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
        with self._tool(name) as span:
            result = await sandbox.run(
                words,
                workspace=self.workspace,
                cwd=cwd,
                env=env,
                timeout=timeout,
                network=network,
                read=read,
                write=write,
            )
            span.set_attribute("process.exit.code", result.exit_code)
            if result.exit_code:
                telemetry.mark_failed(span, "TOOL_FAILED")
        phase = ToolUse.PHASE_FAILED if result.exit_code else ToolUse.PHASE_COMPLETED
        self._report_tool(name, phase, f"exit code {result.exit_code} after {result.seconds:.1f} s")
        return result

    def _report(self, gaps: Sequence[str], context_updates: JsonObject) -> None:
        """Steps keep what their functions report, since a replay skips those."""
        self._gaps.extend(gaps)
        self._context_updates |= context_updates
        step = current_step.get()
        while step:
            step.gaps.extend(gaps)
            step.context_updates |= context_updates
            step = step.outer

    async def _save(self, checkpoint: agent_pb2.Checkpoint) -> None:
        self.checkpoints_saved[checkpoint.name] += 1
        checkpoint.keep_running = self._guard.steps > 0
        with nullcontext() if checkpoint.keep_running else self._guard.request():
            await self._link.ask(AgentMessage(checkpoint=checkpoint))

    async def _save_step(self, step: Step, state: Json, at_work: ExitStack) -> None:
        with at_work:
            await self._send_files()
        await self._save(agent_pb2.Checkpoint(name=step.checkpoint, state=state, state_only=not self._files))

    async def _finish_steps(self) -> None:
        """Let the steps that `asyncio.gather` has left running save their results, and start no more."""
        self._has_ended = True
        with suppress(TimeoutError):
            async with asyncio.timeout(limits.CLEAN_UP_SECONDS):
                await self._guard.no_steps()

    async def _wait(self, request: WaitRequest) -> Any:
        _refuse_within_a_step()
        return await self._run_child(AgentMessage(wait=request))

    async def _run_child(self, request: AgentMessage, limit: asyncio.Timeout | None = None) -> Any:
        """Send a call or a wait, and return its result."""
        files = self._files if messages.shares_files(request) else None
        async with limit or nullcontext():
            await self._link.wait_until_free(request)
            sent = await files.send_changes() if files else 0
            answer = await self._link.ask(request, if_abandoned=files.note_call if files else None)
        if files:
            await files.fetch_call(answer, sent)
        return payloads.decode(answer.response.result, "the result")

    async def _call_within(self, call: agent_pb2.SkillCall, seconds: float) -> Any:
        name = f"crewline.timeout/{self._count(digest([call.skill, call.key]))}"
        if self.last_checkpoints.get(name) != self.attempt:
            with suppress(TimeoutError):
                return await self._run_child(AgentMessage(call=call), asyncio.timeout(seconds))
            await self.checkpoint(self.attempt, name=name, files=False)
        raise SkillTimeout(f"{call.skill} took more than {seconds:g} s")

    def _count(self, name: str) -> str:
        """The name with the number of times that this attempt has used it."""
        self._uses[name] += 1
        return f"{name}#{self._uses[name]}"

    @contextmanager
    def _tool(self, name: str) -> Iterator[trace.Span]:
        self._report_tool(name, ToolUse.PHASE_CALLED)
        attributes = {telemetry.OPERATION: "execute_tool", telemetry.TOOL: name}
        task = asyncio.current_task()
        assert task
        with telemetry.span(f"execute_tool {name}", attributes) as span, self._link.idleness.busy():
            self._running_programs.add(task)
            try:
                yield span
            except CrewlineError as error:
                self._report_tool(name, ToolUse.PHASE_FAILED, error.code)
                raise
            except asyncio.CancelledError:
                self._report_tool(name, ToolUse.PHASE_FAILED, "cancelled")
                raise
            finally:
                self._running_programs.discard(task)

    def _stop_programs(self) -> None:
        """Cancel each `run` that the skill left behind, as `asyncio.gather` does when another of its awaits fails."""
        for task in self._running_programs:
            if not task.cancelling():
                task.cancel()

    def _report_tool(self, name: str, phase: ToolUse.Phase.ValueType, message: str = "") -> None:
        self._link.post(AgentMessage(tool=ToolUse(name=name, phase=phase, message=message)))

    async def _send_files(self) -> None:
        if self._files:
            await self._files.send_changes()

    async def _respond(self, result: Json) -> agent_pb2.SkillResponse:
        response = agent_pb2.SkillResponse(
            result=result,
            gaps=self._gaps,
            context_updates=values.encode_output(self._context_updates, "the context"),
            metadata=agent_pb2.SkillMetadata(tokens_used=self._tokens),
        )
        await self._send_files()
        return response


def _refuse_within_a_step() -> None:
    """A replay skips a step's function, so its answers would go to the waits and questions after it."""
    if current_step.get():
        raise RuntimeError("a function of ctx.step cannot wait or ask; do that before or after the step")


def _checked_question(question: str) -> str:
    question = mask(question)
    limits.QUESTION.check(len(question.encode()), "the question")
    return question


def _token_request(tokens: int, *, reservation: bool) -> AgentMessage:
    if tokens < 0:
        raise ValueError("tokens cannot be negative")
    return AgentMessage(token_request=agent_pb2.TokenRequest(tokens=tokens, reservation=reservation))
