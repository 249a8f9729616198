"""What an attempt saves for the next one: checkpoints, the results of its steps, and what it has reported."""

from __future__ import annotations

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from typing import Any

from crewline.protocol import limits, messages, payloads, values
from crewline.protocol.names import NAME
from crewline.protocol.payloads import JsonObject
from crewline.sdk._cancelling import see_through
from crewline.sdk._link import Link
from crewline.sdk._steps import InThread, Step, StepFunction, StepNames, current_step, digest_arguments
from crewline.sdk._stop_guard import StopGuard
from crewline.sdk._workspace import Workspace
from crewline.v1.agent_pb2 import AgentMessage, Checkpoint, SkillRequest
from crewline.v1.values_pb2 import Json


class Saving:
    """Carries out `ctx.checkpoint` and `ctx.step`, and keeps the gaps and context updates that they save."""

    def __init__(self, request: SkillRequest, link: Link, files: Workspace | None) -> None:
        self.last_checkpoint = payloads.decode(request.checkpoint, "request.checkpoint")
        self.last_checkpoints: Mapping[str, Any] = {
            name: payloads.decode(state, f"request.named_checkpoints.{name}")
            for name, state in request.named_checkpoints.items()
        }
        self.counts = Counter[str]()
        self.gaps: list[str] = []
        self.context_updates: JsonObject = {}
        self.start_over = False
        self.guard = StopGuard()
        self._link = link
        self._files = files
        self._lock = asyncio.Lock()
        resumes = self.last_checkpoint is not None or any(map(messages.is_skills_own, self.last_checkpoints))
        self._step_names = StepNames(self.last_checkpoints, resumes=resumes)
        self._has_ended = False

    def report(self, gaps: Sequence[str], context_updates: JsonObject) -> None:
        """Steps keep what their functions report, since a replay skips those."""
        self.gaps.extend(gaps)
        self.context_updates |= context_updates
        step = current_step.get()
        while step:
            step.gaps.extend(gaps)
            step.context_updates |= context_updates
            step = step.outer

    async def checkpoint(self, state: Any, name: str, *, files: bool, keep_running: bool = False) -> None:
        saved = values.encode_input(state, "the checkpoint")
        checkpoint = Checkpoint(state=saved, state_only=not files, name=name, keep_running=keep_running)
        if messages.may_skip_work(checkpoint):
            checkpoint.gaps.extend(self.gaps)
            checkpoint.context_updates.CopyFrom(values.encode_output(self.context_updates, "the context"))
        # Checkpoints are saved one at a time, or an older state that waits for its files would replace a newer one.
        async with self._lock:
            if files:
                await self.send_files()
            await self._save(checkpoint)

    async def save_undo(self, skill: str, parameters: Any) -> None:
        if not re.fullmatch(NAME, skill):
            raise ValueError(f"{skill!r} is not a skill's name; give it without the agent's")
        state = values.encode_input(parameters, "the parameters of the undo")
        payloads.decode_object(state, "the parameters of the undo")
        name = messages.UNDO_CHECKPOINT + skill
        # No pause stops the attempt here, since the skill has yet to save what it has begun.
        checkpoint = Checkpoint(name=name, state=state, state_only=True, keep_running=True)
        await self._link.ask(AgentMessage(checkpoint=checkpoint))

    async def run_step(
        self,
        name: str,
        function: Callable[..., Any],
        arguments: Sequence[object],
        *,
        in_order: bool,
        in_thread: InThread = asyncio.to_thread,
    ) -> Any:
        """`in_order` says that the skill's own task or thread asks, whose steps come in the same order each time."""
        work = StepFunction(name, function)
        folder = self._files.made_root if self._files else ""
        step = self._step_names.next(name, function, digest_arguments(arguments, folder), in_order=in_order)
        if (saved := self.last_checkpoints.get(step.checkpoint)) is not None:
            self.report(saved.get("gaps", []), saved.get("context_updates", {}))
            return work.read(saved["result"])
        if not step.outer:
            await self.guard.no_requests()
        if self._link.closed or self._has_ended:
            raise asyncio.CancelledError
        with ExitStack() as at_work:
            at_work.enter_context(self.guard.step())
            at_work.enter_context(self._link.idleness.busy())
            token = current_step.set(step)
            try:
                written = await work.run(arguments, in_thread)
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

    async def finish_steps(self) -> None:
        """Let the steps that `asyncio.gather` has left running save their results, and start no more."""
        self._has_ended = True
        with suppress(TimeoutError):
            async with asyncio.timeout(limits.CLEAN_UP_SECONDS):
                await self.guard.no_steps()

    async def send_files(self) -> None:
        if self._files:
            await self._files.send_changes()

    async def _save(self, checkpoint: Checkpoint) -> None:
        self.counts[checkpoint.name] += 1
        checkpoint.keep_running |= self.guard.steps > 0
        with nullcontext() if checkpoint.keep_running else self.guard.request():
            await self._link.ask(AgentMessage(checkpoint=checkpoint))

    async def _save_step(self, step: Step, state: Json, at_work: ExitStack) -> None:
        with at_work:
            await self.send_files()
        await self._save(Checkpoint(name=step.checkpoint, state=state, state_only=not self._files))
