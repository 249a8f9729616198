"""The RPCs that list and steer schedules."""

from __future__ import annotations

from typing import Any

from crewline.orchestrator.api import fields, views
from crewline.orchestrator.service.queries import RunQueries
from crewline.orchestrator.service.schedules import ScheduleService, ScheduleStatus
from crewline.protocol.states import RunView
from crewline.server import caller
from crewline.v1 import orchestrator_pb2 as pb


class Schedules:
    def __init__(self, schedules: ScheduleService, queries: RunQueries) -> None:
        self._schedules = schedules
        self._queries = queries

    async def ListSchedules(self, request: pb.ListSchedulesRequest, context: Any) -> pb.ListSchedulesResponse:
        return pb.ListSchedulesResponse(schedules=map(_message, await self._schedules.statuses()))

    async def PauseSchedule(self, request: pb.PauseScheduleRequest, context: Any) -> pb.PauseScheduleResponse:
        fields.check(required={"workflow": request.workflow})
        status = await self._schedules.set_paused(request.workflow, paused=True)
        return pb.PauseScheduleResponse(schedule=_message(status))

    async def ResumeSchedule(
        self, request: pb.ResumeScheduleRequest, context: Any
    ) -> pb.ResumeScheduleResponse:
        fields.check(required={"workflow": request.workflow})
        status = await self._schedules.set_paused(request.workflow, paused=False)
        return pb.ResumeScheduleResponse(schedule=_message(status))

    async def TriggerSchedule(
        self, request: pb.TriggerScheduleRequest, context: Any
    ) -> pb.TriggerScheduleResponse:
        fields.check(required={"workflow": request.workflow})
        run_id = await self._schedules.trigger(
            request.workflow, fields.request_id(request.request_id), caller()
        )
        shown = await self._queries.get(run_id, RunView.BASIC)
        return pb.TriggerScheduleResponse(run=views.basic_run(shown.record))


def _message(status: ScheduleStatus) -> pb.Schedule:
    return pb.Schedule(
        workflow=status.workflow,
        cron=status.cron,
        timezone=status.timezone,
        paused=status.paused,
        next_time=None if status.next_time is None else fields.timestamp(status.next_time),
        last_run_id=status.last_run_id,
        error=status.error,
    )
