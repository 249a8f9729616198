"""A2A's operations. The SDK's three transports all call this one handler."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any, NoReturn

from a2a.server.context import ServerCallContext
from a2a.server.request_handlers import RequestHandler
from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import (
    PushNotificationNotSupportedError,
    TaskNotCancelableError,
    UnsupportedOperationError,
)
from a2a.utils.task import validate_history_length

from crewline.client.connection import id_or_random
from crewline.gateway import catalogue
from crewline.gateway.a2a import answers, card, listing, runs, tasks, updates, values
from crewline.gateway.a2a.calls import Call, answering
from crewline.protocol.errors import IllegalTransition, ParameterInvalid
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1 import run_pb2

# A cancelled run first undoes its steps. After this long, its task is returned as it stands.
_CANCEL_SECONDS = 3


class Handler(RequestHandler):
    """Keeps no state. Each call has its caller in its context."""

    async def on_message_send(self, params: a2a.SendMessageRequest, context: ServerCallContext) -> a2a.Task:
        with answering(context) as call:
            blocks = not params.configuration.return_immediately
            run = await _accept(call, params, hold=blocks)
            if blocks:
                run = await runs.until_settled(call, run)
            # The message has had its effect, so the caller must get the task even if the orchestrator restarts now.
            return await runs.retry_while_unreachable(lambda: tasks.task_of(call, run))

    async def on_message_send_stream(
        self, params: a2a.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[updates.Update]:
        with answering(context) as call:
            run = await _accept(call, params, hold=False)
            after = run.last_sequence if params.message.task_id else 0
            async with aclosing(updates.stream(call, run, after, until_paused=True)) as stream:
                async for update in stream:
                    yield update

    async def on_subscribe_to_task(
        self, params: a2a.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[updates.Update]:
        with answering(context) as call:
            run = await runs.read(call, params.id)
            if runs.state_of(run).ended:
                raise UnsupportedOperationError("the task has ended. GetTask has its outcome.")
            async with aclosing(updates.stream(call, run, run.last_sequence, until_paused=False)) as stream:
                async for update in stream:
                    yield update

    async def on_get_task(self, params: a2a.GetTaskRequest, context: ServerCallContext) -> a2a.Task:
        with answering(context) as call:
            validate_history_length(params)
            return await tasks.task_of(call, await runs.read(call, params.id))

    async def on_list_tasks(
        self, params: a2a.ListTasksRequest, context: ServerCallContext
    ) -> a2a.ListTasksResponse:
        with answering(context) as call:
            validate_history_length(params)
            return await listing.list_tasks(call, params)

    async def on_cancel_task(self, params: a2a.CancelTaskRequest, context: ServerCallContext) -> a2a.Task:
        with answering(context) as call:
            run = await runs.read(call, params.id)
            request = pb.CancelRunRequest(
                run_id=run.run_id, request_id=id_or_random(""), view=run_pb2.RUN_VIEW_BASIC
            )
            try:
                await call.caller.connection.call(lambda x: x.runs.CancelRun, request)
            except IllegalTransition as refusal:
                raise TaskNotCancelableError(refusal.message) from None
            with suppress(TimeoutError):
                async with asyncio.timeout(_CANCEL_SECONDS):
                    watch = pb.WatchRunRequest(
                        run_id=run.run_id, after_sequence=run.last_sequence, types=["run_state"]
                    )
                    async for _ in runs.follow(call, watch):
                        pass
            return await tasks.task_of(call, await runs.read(call, run.run_id))

    async def on_get_extended_agent_card(
        self, params: a2a.GetExtendedAgentCardRequest, context: ServerCallContext
    ) -> a2a.AgentCard:
        with answering(context) as call:
            return card.card(call.addresses, await catalogue.everything(call.caller))

    async def _refuse_push_notifications(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise PushNotificationNotSupportedError

    on_create_task_push_notification_config = _refuse_push_notifications
    on_get_task_push_notification_config = _refuse_push_notifications
    on_list_task_push_notification_configs = _refuse_push_notifications
    on_delete_task_push_notification_config = _refuse_push_notifications


async def _accept(call: Call, request: a2a.SendMessageRequest, *, hold: bool) -> run_pb2.Run:
    validate_history_length(request.configuration)
    if request.configuration.HasField("task_push_notification_config"):
        raise PushNotificationNotSupportedError
    message = request.message
    # The SDK's own check of required fields would visit every value of every data part.
    if not (message.message_id and message.parts and message.role == a2a.ROLE_USER):
        raise ParameterInvalid("a message needs a messageId, at least one part, and the role ROLE_USER")
    values.check_count(message.parts)
    if message.task_id:
        return await answers.answer(call, request)
    return await runs.start(call, request, hold=hold)
