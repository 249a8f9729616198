"""One step's dealings with a remote agent, from the first message to the task's end, across attempts.

A2A does not promise that a repeated message id is ignored. So the step saves that it is about to send each message,
and after a crash it looks for that message's effect. If it finds none, a person decides.
"""

from __future__ import annotations

import asyncio
import logging
import uuid
from contextlib import suppress

from a2a.types import a2a_pb2 as a2a
from pydantic import BaseModel

from crewline.protocol.errors import CrewlineError, ParameterInvalid, SkillError
from crewline.sdk import SkillContext

from . import _errors, _questions
from ._cancelling import CANCEL_SKILL
from ._errors import Refusal
from ._listener import AT_WORK, Listener
from ._questions import Question
from ._remote import Remote
from ._watchers import Watchers

_log = logging.getLogger(__name__)

_FIRST_POLL_SECONDS = 0.005
_POLL_GROWTH = 1.3
_MAX_POLL_SECONDS = 2
_SECONDS_BETWEEN_CHECKS_OF_A_STREAM = 5
# A message that was on its way at a crash may take a moment to show.
_SEARCH_DELAYS = (0, 0.25, 1)
# Both are within the time that a stopped skill has to clean up.
_SECONDS_TO_LEARN_THE_TASK = 3
_SECONDS_TO_CANCEL = 8


class _Saved(BaseModel):
    """The step's checkpoint."""

    series: str
    """Tells the messages of this task from those of a task that the step had before it started over."""
    task_id: str = ""
    turn: int = 0
    """The number of the current message. All but the first answer a question."""
    question: Question | None = None
    objection: str = ""
    """Why the last answer to this question was not taken."""
    sends: int = 0
    """How often the current message may have reached the agent."""
    delivered: bool = False


class Exchange:
    """One attempt at a remote task. It carries on from the checkpoint of the attempt before."""

    def __init__(self, remote: Remote, ctx: SkillContext, request: a2a.Message) -> None:
        self._remote, self._ctx, self._request = remote, ctx, request
        self._name = remote.name
        saved = ctx.last_checkpoint
        self._saved = _Saved.model_validate(saved) if saved else _Saved(series=str(ctx.attempt))
        self._watchers = Watchers(ctx)
        self._listener: Listener | None = None

    async def run(self) -> a2a.Task | a2a.Message:
        """The agent's plain reply, or its task once that has ended or wants credentials."""
        try:
            return await self._converse()
        except asyncio.CancelledError:
            if self._ctx.is_abandoned:
                await self.cancel()
            raise
        finally:
            await self._stop_listening()

    async def cancel(self) -> None:
        """Try to cancel the task. If that fails and the run ends, the step's undo tries again."""
        try:
            async with asyncio.timeout(_SECONDS_TO_CANCEL):
                if task_id := self._saved.task_id or await self._task_of_unanswered_request():
                    self._remote.cancelled.append(task_id)
                    await self._remote.cancel(task_id)
        except (CrewlineError, TimeoutError) as error:
            _log.warning(
                "the task of %s was not cancelled: %s", self._name, str(error) or "it did not answer"
            )

    async def _converse(self) -> a2a.Task | a2a.Message:
        message = None if self._saved.task_id else self._request
        while True:
            try:
                with self._watchers.showing():
                    outcome = (await self._deliver(message) if message else None) or await self._follow()
                    await self._stop_listening()
            except Refusal as refusal:
                message = await self._after_refusal(refusal, message)
                continue
            if isinstance(outcome, a2a.Message):
                return outcome
            state = outcome.status.state
            if state == a2a.TASK_STATE_INPUT_REQUIRED:
                message = await self._get_answer(outcome)
            elif state == a2a.TASK_STATE_CANCELED and outcome.id in self._remote.cancelled:
                # An earlier attempt was cancelled or timed out, and this one is its retry.
                message = self._start_over()
            else:
                return outcome

    async def _after_refusal(self, refusal: Refusal, message: a2a.Message | None) -> a2a.Message | None:
        """The message to send next, if the step can go on."""
        saved = self._saved
        if refusal.code == _errors.TASK_NOT_FOUND and saved.task_id:
            await self._stop_listening()
            question = f"{self._name} no longer knows the task {saved.task_id}, which it may have carried out"
            await self._ctx.require_approval(f"{question}. Start another?", key="send-again", once=True)
            return self._start_over()
        # Credentials that may start a task need not be allowed to answer it. Someone may yet do so at the agent.
        is_declined = refusal.code in (_errors.REFUSED, _errors.AUTH_REQUIRED)
        if is_declined and message and message.task_id and not saved.delivered:
            await self._next_turn(saved.question, refusal.message)
            return None
        raise refusal

    def _start_over(self) -> a2a.Message:
        self._saved = _Saved(series=uuid.uuid5(uuid.NAMESPACE_OID, self._saved.model_dump_json()).hex)
        return self._request

    async def _deliver(self, message: a2a.Message) -> a2a.Message | None:
        """Have the agent get the message once. Returns its reply, if that is a plain message."""
        saved, ctx = self._saved, self._ctx
        name = f"{ctx.idempotency_key}/{saved.series}/{saved.turn}"
        message.message_id = str(uuid.uuid5(uuid.NAMESPACE_OID, name))
        if saved.sends and not self._remote.is_safe_to_repeat:
            if task_id := await self._search(message):
                await self._note_delivery(task_id)
                return None
            what = "your answer" if saved.turn else "the request"
            await ctx.require_approval(
                f"{self._name} may have received {what} (message {message.message_id}, try {saved.sends}), "
                "but its reply was lost. Sending it again may do the work twice. Send it again?",
                key="send-again",
                once=True,
            )
        saved.sends += 1
        await self._save(keep_running=True)
        listener = self._listener = Listener(self._remote.send(message), self._watchers)
        await listener.begun.wait()
        if listener.task.id:
            await self._note_delivery(listener.task.id)
            return None
        if listener.reply:
            return listener.reply
        error = listener.error or SkillError(_errors.INVALID_REPLY, f"{self._name} sent an empty reply")
        if isinstance(error, Refusal):
            saved.sends -= 1
            await self._save(keep_running=True)
            raise error
        if error.retryable and not self._remote.is_safe_to_repeat:
            await ctx.log(error.message, "warning")
            return await self._deliver(message)
        if not error.retryable and (task_id := await self._look_up(message)):
            await self._note_delivery(task_id)
            return None
        if error.code == _errors.FAILED and not saved.turn:
            ctx.start_over_on_failure()
        raise error

    async def _note_delivery(self, task_id: str) -> None:
        saved = self._saved
        is_new = not saved.task_id
        saved.task_id, saved.delivered = saved.task_id or task_id, True
        # Side by side, the two share one commit.
        undo = [self._ctx.undo_if_unfinished(CANCEL_SKILL, {"task_id": task_id})] if is_new else []
        await asyncio.gather(*undo, self._save())

    async def _search(self, message: a2a.Message) -> str:
        for delay in _SEARCH_DELAYS:
            await asyncio.sleep(delay)
            if task_id := await self._look_up(message):
                return task_id
        return ""

    async def _look_up(self, message: a2a.Message) -> str:
        """The id of the task that has received the message, or nothing if none is known to have."""
        with suppress(CrewlineError):
            if not message.task_id:
                found = await self._remote.find(message)
                return found.id if found else ""
            task = await self._remote.get(message.task_id, history=True)
            if any(x.message_id == message.message_id for x in task.history) or not self._still_asks(task):
                return task.id
        return ""

    async def _task_of_unanswered_request(self) -> str:
        if self._listener:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._listener.begun.wait(), _SECONDS_TO_LEARN_THE_TASK)
            if self._listener.task.id:
                return self._listener.task.id
        return await self._look_up(self._request) if self._saved.sends else ""

    async def _follow(self) -> a2a.Task:
        """Wait until the task has ended or needs something. A stream only says when to look."""
        pause, complaint = _FIRST_POLL_SECONDS, ""
        while True:
            if listener := self._listener:
                await listener.wait_for_news(_SECONDS_BETWEEN_CHECKS_OF_A_STREAM)
            try:
                task = await self._fetch()
            except CrewlineError as error:
                # An internal error in looking the task up says nothing of the task.
                if not (error.retryable or error.code == _errors.FAILED):
                    raise
                if complaint != error.message:
                    complaint = error.message
                    await self._ctx.log(f"{complaint}; still trying", "warning")
            else:
                is_settled = self._is_settled(task)
                if is_settled or not listener or listener.has_ended:
                    await self._watchers.show_task(task)
                if is_settled:
                    return task
            if listener and not listener.has_ended:
                continue
            await asyncio.sleep(pause)
            pause = min(pause * _POLL_GROWTH, _MAX_POLL_SECONDS)
            self._listener = None
            if self._remote.card.capabilities.streaming:
                self._listener = Listener(self._remote.subscribe(self._saved.task_id), self._watchers)

    async def _fetch(self) -> a2a.Task:
        try:
            return await self._remote.get(self._saved.task_id)
        except Refusal as refusal:
            # Some agents keep no tasks, and their stream is all that there is.
            listener = self._listener
            if refusal.retryable or not (listener and listener.task.id):
                raise
            if listener.has_ended and listener.task.status.state in AT_WORK:
                raise
            return listener.task

    def _is_settled(self, task: a2a.Task) -> bool:
        saved, is_at_work = self._saved, task.status.state in AT_WORK
        # With no timestamp, only a change of status tells a question that is asked again from one that still shows.
        has_changed = is_at_work or (self._listener is not None and self._listener.has_new_status)
        if saved.question and not saved.question.timestamp and saved.delivered and has_changed:
            saved.question = None
        return not (is_at_work or (saved.delivered and self._still_asks(task)))

    def _still_asks(self, task: a2a.Task) -> bool:
        return self._saved.question is not None and self._saved.question.is_shown_by(task.status)

    async def _get_answer(self, task: a2a.Task) -> a2a.Message:
        if not self._still_asks(task):
            await self._next_turn(Question.of(task.status))
        saved = self._saved
        while True:
            key = f"{saved.series}.{saved.turn}"
            try:
                return await _questions.ask(self._ctx, self._remote, task, saved.objection, key)
            except ParameterInvalid as error:
                await self._next_turn(saved.question, error.message)

    async def _next_turn(self, question: Question | None, objection: str = "") -> None:
        saved = self._saved
        saved.turn += 1
        saved.question, saved.objection, saved.sends, saved.delivered = question, objection, 0, False
        await self._save()

    async def _save(self, *, keep_running: bool = False) -> None:
        await self._ctx.checkpoint(self._saved, files=False, keep_running=keep_running)

    async def _stop_listening(self) -> None:
        if listener := self._listener:
            self._listener = None
            await listener.close()
