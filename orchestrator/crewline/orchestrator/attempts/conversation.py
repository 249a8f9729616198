"""One attempt's messages: each one from the agent becomes an input to the core, and the core's replies go back."""

from __future__ import annotations

import asyncio
import contextvars
import hashlib
import re
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from crewline.config.configuration import AgentEntry
from crewline.orchestrator.attempts import wait_requests
from crewline.orchestrator.attempts.host import Host
from crewline.orchestrator.attempts.queues import Slot
from crewline.orchestrator.attempts.reports import Reports
from crewline.orchestrator.attempts.stream import Stream
from crewline.orchestrator.attempts.working_files import WorkingFiles
from crewline.orchestrator.core import effects, inputs
from crewline.orchestrator.core.open_attempt import StopReason
from crewline.orchestrator.core.payload import Payload, value_of
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.core.step import Kind, Step
from crewline.orchestrator.workflow.definition import agent_of
from crewline.protocol import bundles, errors, limits, messages, payloads, status
from crewline.protocol.masking import mask
from crewline.protocol.names import DESCRIBE_SKILLS, SKILL
from crewline.protocol.payloads import JsonObject
from crewline.protocol.secret_texts import SecretTexts
from crewline.protocol.snapshots import Files
from crewline.v1 import agent_pb2
from crewline.v1.agent_pb2 import AgentMessage


@dataclass(frozen=True)
class Caller:
    """The skill that makes a system call, its agent's configuration, and the run's context."""

    skill: str
    entry: AgentEntry
    context: JsonObject


SystemSkill = Callable[[JsonObject, Caller], Awaitable[Any]]
"""A call that the orchestrator answers itself, from its parameters."""

# `ctx.step` saves hundreds of states, and each save writes the step's record, with all that it holds inline.
_MAX_INLINE_REPLAY_BYTES = 100
_MAX_GAPS_OF_A_FAILURE = 10


class Conversation:
    def __init__(
        self,
        host: Host,
        step: Step,
        working: WorkingFiles,
        entry: AgentEntry,
        slot: Slot,
        system_skills: dict[str, SystemSkill],
        secrets: SecretTexts,
    ) -> None:
        self.secrets = secrets
        """Those of the run, and of the parameters of this step and its callers."""
        self.context = contextvars.copy_context()
        """With the attempt's span, which is the parent of its nested calls'."""
        self.kept_snapshot = ""
        self.start_over = False
        self.late_result: Payload | None = None
        self.gaps_of_failure: list[str] = []
        self.input_tokens = self.output_tokens = 0
        self.stated_tokens = 0
        """What the response says was used, even if the response came late or was refused."""
        self._host, self._step, self._working = host, step, working
        self._agent = agent_of(step.skill)
        self._entry = entry
        self._slot = slot
        self._system_skills = system_skills
        self._reports = Reports(host, step.id, secrets)
        self._outcome: asyncio.Future[inputs.Outcome] = asyncio.get_running_loop().create_future()
        self._tasks: set[asyncio.Task[None]] = set()
        self._open_calls: set[str] = set()
        self._finished_calls = dict.fromkeys(step.saved.finished_calls)

    async def hold(self, stream: Stream, request: AgentMessage) -> inputs.Outcome:
        """Returns how the attempt ended, or raises its error. Call `clean_up` and `close` afterwards."""
        self._stream = stream
        self._reading = self._spawn(self._read(request))
        timer = stream.on_deadline(self._fail)
        abandoned = False
        try:
            return await self._outcome
        except errors.SkillTimeout:
            abandoned = True
            raise
        finally:
            timer.cancel()
            self._reports.flush()
            stream.stop(abandoned=abandoned or self._is_cancelled())

    def _is_cancelled(self) -> bool:
        attempt = self._host.run.attempts.get(self._step.id)
        return attempt is not None and attempt.stop in (StopReason.CANCEL, StopReason.REJECT)

    def stop(self) -> None:
        """An answer that has already come is seen through, since its skill has had its effect."""
        if not (self._outcome.done() or self._stream.answered):
            self._outcome.set_result(inputs.Stopped())

    async def clean_up(self) -> bool:
        """Wait for a skill that was told to stop. Returns False if it is still at work when the time is up."""
        if self._stream.is_stopping:
            await asyncio.wait([self._reading], timeout=self._stream.seconds_to_clean_up())
            return self._reading.done() and not self._stream.timed_out
        return True

    async def close(self) -> None:
        self._stream.close()
        if unfinished := [task for task in self._tasks if task.cancel()]:
            await asyncio.gather(*unfinished, return_exceptions=True)
        self._working.uploads.close()

    def reply(self, effect: effects.Reply | effects.AnswerCall) -> None:
        self._spawn(self._reply(effect))

    async def _read(self, request: AgentMessage) -> None:
        await self._stream.send(request)
        del request
        while not self._stream.answered:
            message = await self._stream.read()
            self.stated_tokens = message.response.metadata.tokens_used
            if self._outcome.done():
                await self._handle_late(message)
                continue
            try:
                # Storing a flood of log lines must not make the attempt time out.
                with self._stream.excusing() if message.HasField("log") else nullcontext():
                    await self._host.keep_up(message.ByteSize())
                    await self._handle(message)
            except errors.CrewlineError as error:
                self._fail(error)

    async def _handle_late(self, message: AgentMessage) -> None:
        """After its end, an attempt can only have logged, spent tokens or had its effect."""
        match messages.kind(message):
            case "log":
                await self._host.keep_up(message.ByteSize())
                self._reports.log(message.log)
            case "token_usage":
                self._settle(message.token_usage)
            case "response":
                self.late_result = Payload.of(None)
                self.late_result = Payload.of(payloads.decode(message.response.result, "the result"))
            case "error" if message.error.after_success:
                self.late_result = Payload.of(None)
                self.late_result = Payload.of(status.masked(status.from_message(message.error)).result)

    async def _handle(self, message: AgentMessage) -> None:
        if message.message_type not in (agent_pb2.MESSAGE_TYPE_UNSPECIFIED, messages.type_of(message)):
            raise errors.SkillExecutionFailed(
                f"{self._agent} sent a message whose type does not fit its payload"
            )
        match messages.kind(message):
            case "progress":
                self._reports.progress(message.progress)
            case "log":
                self._reports.log(message.log)
            case "tool":
                self._reports.tool(message.tool)
            case "token_usage":
                self._settle(message.token_usage)
            case "cancel_call":
                self._host.feed(inputs.CallAbandoned(self._step.id, message.cancel_call.call_id))
            case "idle":
                self._host.feed(inputs.Idle(self._step.id, frozenset(message.idle.waiting_for)))
            case "file":
                await self._working.uploads.add(message.file)
            case "response":
                await self._succeed(message.response)
            case "error":
                self.gaps_of_failure = _read_gaps(message.error.gaps[:_MAX_GAPS_OF_A_FAILURE])
                error = status.masked(status.from_message(message.error), self.secrets)
                self.start_over = message.error.start_over
                if error.keeps_files:
                    self.kept_snapshot = await self._working.save()
                raise error
            case _:
                self._reports.flush()
                await self._serve(message)

    async def _serve(self, message: AgentMessage) -> None:
        if not message.message_id:
            raise errors.SkillExecutionFailed(f"{self._agent} sent a request with no message_id")
        step_id, request_id, feed = self._step.id, message.message_id, self._host.feed
        match messages.kind(message):
            case "read_files":
                await self._working.save()
                self._spawn(self._send_files(message, self._working.files))
            case "checkpoint":
                feed(await self._checkpoint(request_id, message.checkpoint))
            case "approval":
                asked = message.approval
                feed(
                    inputs.Asked(
                        step_id,
                        request_id,
                        asked.question,
                        asked.key,
                        asked.once,
                        wait_requests.timeout_of(asked),
                    )
                )
            case "token_request":
                wanted = message.token_request
                spare = max(wanted.tokens - (wanted.min_tokens or wanted.tokens), 0)
                terms = (wanted.reservation, spare, wanted.keep_running)
                feed(inputs.TokensAsked(step_id, request_id, wanted.tokens, *terms))
            case "call":
                await self._call(request_id, message.call)
            case "wait":
                await self._wait(request_id, message.wait)
            case other:
                raise errors.SkillExecutionFailed(
                    f"{self._agent} sent {other or 'no payload'}, which agents cannot"
                )

    def _settle(self, usage: agent_pb2.TokenUsage) -> None:
        counts = (usage.input_tokens, usage.output_tokens)
        self._host.feed(inputs.TokensSettled(self._step.id, usage.reservation_id, *counts, usage.model))
        self.input_tokens += usage.input_tokens
        self.output_tokens += usage.output_tokens

    async def _checkpoint(self, request_id: str, checkpoint: agent_pb2.Checkpoint) -> inputs.Checkpointed:
        value, skips = payloads.decode(checkpoint.state, "the checkpoint"), messages.may_skip_work(checkpoint)
        state = Payload.of(value) if skips else Payload.of(value, _MAX_INLINE_REPLAY_BYTES)
        gaps, updates = self._gaps_and_updates(checkpoint)
        merged, finished = list(self._working.merged_calls), list(self._finished_calls)
        snapshot = None if checkpoint.state_only else await self._working.save()
        return inputs.Checkpointed(
            self._step.id,
            request_id,
            checkpoint.name,
            state,
            skips,
            snapshot,
            merged,
            finished,
            gaps,
            updates,
            checkpoint.keep_running,
        )

    async def _call(self, request_id: str, call: agent_pb2.SkillCall) -> None:
        snapshot, name = await self._working.save(), f"the parameters of {call.skill[:200]}"
        try:
            self._check_allowed(call.skill)
            parameters = payloads.decode_object(call.parameters, name)
            unset = payloads.decode_object(call.unset_fields, "unset_fields")
            has_former = call.HasField("former_parameters")
            former = payloads.decode_object(call.former_parameters, name) if has_former else None
        except errors.CrewlineError as error:
            self.reply(effects.Reply(self._step.id, request_id, Failure.of(error)))
            return
        if call.skill in self._system_skills:
            self._spawn(self._answer_system_call(request_id, call.skill, parameters))
            return
        self._open_calls.add(request_id)
        self._slot.lend(True)
        digest = hashlib.sha256(payloads.canonical(parameters)).hexdigest()
        given = (call.skill, Payload.of(parameters), digest, snapshot, call.key, unset or None, former)
        self._host.feed(inputs.Called(self._step.id, request_id, *given))

    async def _wait(self, request_id: str, wait: agent_pb2.WaitRequest) -> None:
        snapshot = await self._working.save() if wait.workflow else ""
        try:
            called = wait_requests.read(self._step.id, request_id, wait, snapshot)
        except errors.CrewlineError as error:
            self.reply(effects.Reply(self._step.id, request_id, Failure.of(error)))
        else:
            self._host.feed(called)

    def _check_allowed(self, skill: str) -> None:
        if not re.fullmatch(SKILL, skill):
            raise errors.SkillNotFound(f"{skill[:200]!r} is not a skill; write it as agent/skill")
        if skill != DESCRIBE_SKILLS and not self._entry.allows(skill):
            raise not_allowed(self._agent, skill)
        # No author has seen to it that a model's recursion ends, and each of its turns could branch.
        if self._entry.is_adapter and skill in self._skills_at_work():
            raise errors.PermissionDenied(
                f"{self._agent} may not call {skill}, which is waiting for this answer"
            )

    def _skills_at_work(self) -> Iterator[str]:
        """This step's skill, and those of the calls that led to it."""
        step = self._step
        yield step.skill
        while step.kind is Kind.CALL:
            step = self._host.run.steps[step.parent_id]
            yield step.skill

    async def _answer_system_call(self, request_id: str, skill: str, parameters: JsonObject) -> None:
        updates = self._host.run.context_updates()
        await self._host.load(updates.values())
        context = self._host.run.plan.context | {key: x.value for key, x in updates.items()}
        try:
            result = await self._system_skills[skill](
                parameters, Caller(self._step.skill, self._entry, context)
            )
            answer = AgentMessage(response=agent_pb2.SkillResponse(result=payloads.encode(result, skill)))
        except errors.CrewlineError as error:
            answer = AgentMessage(error=status.to_message(error))
        await self._stream.send(answer, request_id)

    async def _reply(self, effect: effects.Reply | effects.AnswerCall) -> None:
        await self._host.flush()
        if isinstance(effect, effects.AnswerCall):
            answer = await self._result_of(self._host.run.steps[effect.call_id])
        elif effect.failure:
            answer = AgentMessage(error=status.to_message(effect.failure.to_error()))
        else:
            answer = AgentMessage(acknowledgement=agent_pb2.Acknowledgement(tokens=effect.tokens))
        if effect.request_id in self._open_calls:
            self._open_calls.remove(effect.request_id)
            self._slot.lend(bool(self._open_calls))
        await self._stream.send(answer, effect.request_id)

    async def _result_of(self, call: Step) -> AgentMessage:
        await self._host.load([call.result] if call.result else [])
        try:
            changed = await self._working.merge_call(call)
        except errors.CrewlineError as error:
            return AgentMessage(error=status.to_message(error))
        self._finished_calls[call.id] = None
        result = payloads.wrap(value_of(call.result))
        return AgentMessage(response=agent_pb2.SkillResponse(result=result, changed_paths=changed))

    async def _send_files(self, request: AgentMessage, files: Files) -> None:
        chunks = self._host.listings.store.read(files, request.read_files.paths or files)
        async for chunk in bundles.pack_stream(chunks) if request.read_files.bundles else chunks:
            if not await self._stream.send(AgentMessage(file=chunk), request.message_id):
                return
        await self._stream.send(AgentMessage(acknowledgement=agent_pb2.Acknowledgement()), request.message_id)

    async def _succeed(self, response: agent_pb2.SkillResponse) -> None:
        result, finished = None, list(self._finished_calls)
        try:
            result = payloads.decode(response.result, "the result")
            gaps, updates = self._gaps_and_updates(response)
            snapshot = await self._working.save()
        except errors.DiskFull:
            # Another attempt can store the files, so this one has not ended the step.
            self.late_result = Payload.of(result)
            raise
        except errors.CrewlineError as error:
            if isinstance(error, errors.ParameterError):
                error = errors.ResultInvalid(error.message, details=error.details)
            error.after_success, error.result = True, result
            raise error from None
        metadata = {
            "seconds": response.metadata.execution_time.ToNanoseconds() / 1e9,
            "memory_used_bytes": response.metadata.memory_used_bytes,
        }
        if self._outcome.done():
            self.late_result = Payload.of(result)
        else:
            self._outcome.set_result(
                inputs.Succeeded(Payload.of(result), snapshot, finished, gaps, updates, metadata)
            )

    def _gaps_and_updates(
        self, message: agent_pb2.Checkpoint | agent_pb2.SkillResponse
    ) -> tuple[list[str], dict[str, Payload]]:
        limits.GAPS.check(len(message.gaps), self._step.id)
        updates = payloads.decode_object(message.context_updates, "the context updates")
        return _read_gaps(message.gaps), {key: Payload.of(value) for key, value in updates.items()}

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def finished(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._fail(error)

        task = asyncio.create_task(work, context=self.context.copy())
        self._tasks.add(task)
        task.add_done_callback(finished)
        return task

    def _fail(self, error: BaseException) -> None:
        if not self._outcome.done():
            self._outcome.set_exception(error)


def not_allowed(agent: str, skill: str) -> errors.PermissionDenied:
    return errors.PermissionDenied(
        f"{agent} may not call {skill}",
        suggested_fix=f'Add "{skill}" to may_call under [agents.{agent}] in crewline.toml.',
    )


def _read_gaps(gaps: Iterable[str]) -> list[str]:
    return [status.cut(mask(gap), 2000) for gap in gaps]
