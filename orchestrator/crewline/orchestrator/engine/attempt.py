"""One attempt: what the orchestrator does with each thing that the agent says."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from typing import Any

from crewline.config.configuration import AgentEntry
from crewline.orchestrator.attempts.registry import Connection
from crewline.orchestrator.engine import lifecycle
from crewline.orchestrator.engine.assignment import Assignment
from crewline.orchestrator.engine.calls import Calls, RunCall
from crewline.orchestrator.engine.gates import Place
from crewline.orchestrator.engine.lifecycle import Held, Outcome, Success
from crewline.orchestrator.engine.reports import Reports
from crewline.orchestrator.engine.stream import Stream
from crewline.orchestrator.engine.tokens import Tokens
from crewline.orchestrator.records import Step
from crewline.orchestrator.service import system_skills
from crewline.orchestrator.store.files import FileStore
from crewline.orchestrator.workflow.definition import agent_of
from crewline.protocol import errors, limits, messages, payloads, status
from crewline.protocol.masking import mask
from crewline.protocol.payloads import JsonObject
from crewline.protocol.snapshots import Files
from crewline.v1 import agent_pb2
from crewline.v1.agent_pb2 import AgentMessage

_SECONDS_TO_REPEAT_A_CALL = 1


class Attempt:
    def __init__(
        self, work: Assignment, entry: AgentEntry, store: FileStore, place: Place, run_call: RunCall
    ) -> None:
        self._work = work
        self._live, self._step, self._working = work.live, work.step, work.working
        self._agent = agent_of(work.step.skill)
        self._store = store
        self._place = place
        self._reports = Reports(work.live, work.step)
        self._tokens = Tokens(work.live, work.step)
        self._calls = Calls(work.live, work.step, entry, run_call, self._calls_changed)
        self._ended: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self._tasks: set[asyncio.Task[None]] = set()
        self._stopping = False
        self._finished_calls = dict.fromkeys(work.step.finished_calls)

    async def run(self, connection: Connection) -> Outcome:
        """Returns the agent's answer, or raises the CrewlineError that the attempt ended with."""
        self._step.failed_snapshot = ""
        self._stream = Stream(connection, self._live.run, self._step, self._work.deadline)
        self._spawn(self._converse())
        try:
            return await self._ended
        finally:
            self._reports.flush()
            self._stream.close()
            if unfinished := [task for task in self._tasks if task.cancel()]:
                await asyncio.gather(*unfinished, return_exceptions=True)
            self._tokens.close()
            self._working.intake.close()

    async def _converse(self) -> None:
        await self._stream.send(self._work.request())
        while not self._ended.done():
            message = await self._stream.read()
            await self._live.pace(message.ByteSize())
            await self._handle(message)
            if not self._ended.done():
                await self._live.keep_up(self._step)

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
                self._tokens.settle(message.token_usage)
            case "file":
                await self._working.intake.add(message.file)
            case "response":
                self._end(await self._success(message.response))
            case "error":
                error = status.masked(status.from_message(message.error))
                if error.keeps_files:
                    _, self._step.failed_snapshot = await self._working.save()
                raise error
            case _:
                self._reports.flush()
                await self._serve(message)

    async def _serve(self, message: AgentMessage) -> None:
        if not message.message_id:
            raise errors.SkillExecutionFailed(f"{self._agent} sent a request with no message_id")
        match messages.kind(message):
            case "read_files":
                self._spawn(self._send_files(message, (await self._working.save())[0]))
            case "checkpoint":
                await self._checkpoint(message.checkpoint)
                self._go_on_if(not self._live.is_paused, message)
            case "approval":
                question = (
                    status.cut(mask(message.approval.question), 8000) or f"May {self._step.skill} go on?"
                )
                self._go_on_if(
                    not self._step.question and lifecycle.ask(self._live, self._step, question), message
                )
            case "token_request":
                self._spawn(self._grant(message))
            case "call" if message.call.skill in system_skills.SKILLS:
                self._spawn(self._answer_inquiry(message))
            case "call":
                files, snapshot = await self._working.save()
                try:
                    call = self._calls.step_for(message.call)
                except errors.CrewlineError as error:
                    self._spawn(self._stream.send(AgentMessage(error=status.to_message(error)), message))
                else:
                    self._spawn(self._answer_call(message, call, files, snapshot))
            case other:
                raise errors.SkillExecutionFailed(
                    f"{self._agent} sent {other or 'no payload'}, which agents cannot"
                )

    async def _answer_inquiry(self, request: AgentMessage) -> None:
        skill = request.call.skill
        try:
            self._calls.check_allowed(skill)
            parameters = payloads.decode_object(request.call.parameters, f"the parameters of {skill}")
            result = await self._work.system_skills.answer(skill, parameters, self._live.context)
            answer = AgentMessage(response=agent_pb2.SkillResponse(result=payloads.encode(result, skill)))
        except errors.CrewlineError as error:
            answer = AgentMessage(error=status.to_message(error))
        await self._stream.send(answer, request)

    async def _grant(self, request: AgentMessage) -> None:
        try:
            self._go_on_if(await self._tokens.grant(request.message_id, request.token_request), request)
        except errors.TokenBudgetExhausted as error:
            await self._stream.send(AgentMessage(error=status.to_message(error)), request)

    def _go_on_if(self, may_go_on: bool, request: AgentMessage) -> None:
        if may_go_on:
            self._spawn(self._stream.send(AgentMessage(acknowledgement=agent_pb2.Acknowledgement()), request))
        else:
            self._stopping = True
            self._calls_changed()

    def _calls_changed(self) -> None:
        self._place.lend(self._calls.active > 0)
        if self._must_stop():
            # A skill that was started again for an answered call may reach one that still waits first.
            if self._calls.expects_more() and not (self._stopping or self._live.is_paused):
                self._spawn(self._stop_soon())
            else:
                self._stop()

    def _must_stop(self) -> bool:
        """Once something must wait and no call is in mid-work, so that stopping cuts off no effect."""
        return (
            self._calls.active == 0 and bool(self._calls.held or self._stopping) and not self._stream.answered
        )

    async def _stop_soon(self) -> None:
        await asyncio.sleep(_SECONDS_TO_REPEAT_A_CALL)
        if self._must_stop():
            self._stop()

    def _stop(self) -> None:
        self._end(Held(() if self._stopping else tuple(self._calls.held.values())))

    async def _checkpoint(self, checkpoint: agent_pb2.Checkpoint) -> None:
        step, state = self._step, payloads.decode(checkpoint.state, "the checkpoint")
        gaps, updates = self._reported(checkpoint)
        self._live.make_room(step, (checkpoint.name, state, gaps, updates), "the checkpoint")
        unnamed, named = step.checkpoint, step.named_checkpoints or {}
        if checkpoint.name:
            named = named | {checkpoint.name: state}
            limits.PAYLOAD.check(len(payloads.dump(named).encode()), "the total of the named checkpoints")
        else:
            unnamed = state
        merged, finished = list(self._working.merged_calls), list(self._finished_calls)
        if not checkpoint.state_only:
            _, step.snapshot = await self._working.save()
            step.merged_calls = merged
        if messages.may_skip_work(checkpoint):
            step.finished_calls = finished
        step.checkpoint, step.named_checkpoints = unnamed, named
        step.saved_gaps, step.saved_updates = gaps, updates
        self._live.touch(step)
        await self._live.flush()

    def _reported(
        self, message: agent_pb2.Checkpoint | agent_pb2.SkillResponse
    ) -> tuple[list[str], JsonObject]:
        """The skill's own gaps and context updates, with those that its checkpoints have saved."""
        step = self._step
        limits.GAPS.check(len(message.gaps), step.id)
        gaps = [*dict.fromkeys([*step.saved_gaps, *(status.cut(mask(x), 2000) for x in message.gaps)])]
        updates = payloads.decode_object(message.context_updates, "the context updates")
        return gaps, step.saved_updates | updates

    async def _send_files(self, request: AgentMessage, files: Files) -> None:
        async for chunk in self._store.read(files, request.read_files.paths or files):
            await self._stream.send(AgentMessage(file=chunk), request)
        await self._stream.send(AgentMessage(acknowledgement=agent_pb2.Acknowledgement()), request)

    async def _answer_call(self, request: AgentMessage, call: Step, files: Files, snapshot: str) -> None:
        await self._calls.finish(call, files, snapshot)
        if self._ended.done():
            return
        try:
            if call.error:
                # The call has had its retries. Its caller's would multiply them at every level.
                raise call.error.model_copy(update={"retryable": False}).to_error()
            changed = await self._working.merge_call(call)
        except errors.CrewlineError as error:
            answer = AgentMessage(error=status.to_message(error))
        else:
            self._finished_calls[call.id] = None
            result = payloads.wrap(call.result)
            answer = AgentMessage(response=agent_pb2.SkillResponse(result=result, changed_paths=changed))
        await self._stream.send(answer, request)

    async def _success(self, response: agent_pb2.SkillResponse) -> Success:
        metadata, calls = response.metadata, [self._live.steps[call] for call in self._finished_calls]
        self._tokens.total_is(metadata.tokens_used)
        updates = {key: value for call in calls for key, value in call.context_updates.items()}
        result = payloads.decode(response.result, "the result")
        await lifecycle.note_answer(self._live, self._step, result)
        files, snapshot = await self._working.save()
        own_gaps, own_updates = self._reported(response)
        gaps, updates = [gap for call in calls for gap in call.gaps] + own_gaps, updates | own_updates
        self._live.make_room(self._step, (gaps, updates), "the gaps and context updates")
        return Success(
            result=result,
            gaps=gaps,
            context_updates=updates,
            base=self._working.base,
            files=files,
            snapshot=snapshot,
            metadata={
                "seconds": metadata.execution_time.ToNanoseconds() / 1e9,
                "memory_used_bytes": metadata.memory_used_bytes,
                "tokens_used": self._tokens.used,
            },
        )

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def finished(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()) and not self._ended.done():
                self._ended.set_exception(error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(finished)

    def _end(self, outcome: Outcome) -> None:
        if not self._ended.done():
            self._ended.set_result(outcome)
