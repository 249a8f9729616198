"""`client.schedules`: the workflows that start by the clock."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from crewline.client._models import Run
from crewline.client.connection import Connection, id_or_random
from crewline.v1 import orchestrator_pb2 as pb


@dataclass(frozen=True)
class Schedule:
    workflow: str
    cron: str
    timezone: str
    paused: bool
    next_time: datetime | None
    last_run_id: str
    error: str
    """Why its last tick started no run, or what is wrong with its file."""

    @classmethod
    def from_message(cls, message: pb.Schedule) -> Self:
        return cls(
            workflow=message.workflow,
            cron=message.cron,
            timezone=message.timezone,
            paused=message.paused,
            next_time=message.next_time.ToDatetime(UTC) if message.HasField("next_time") else None,
            last_run_id=message.last_run_id,
            error=message.error,
        )


class Schedules:
    """A schedule is declared in its workflow, and has that workflow's name."""

    def __init__(self, connection: Connection) -> None:
        self._call = connection.call

    async def list(self) -> list[Schedule]:
        response = await self._call(lambda x: x.runs.ListSchedules, pb.ListSchedulesRequest())
        return [Schedule.from_message(message) for message in response.schedules]

    async def pause(self, workflow: str) -> Schedule:
        """Skip its ticks until `resume`."""
        request = pb.PauseScheduleRequest(workflow=workflow)
        return Schedule.from_message((await self._call(lambda x: x.runs.PauseSchedule, request)).schedule)

    async def resume(self, workflow: str) -> Schedule:
        request = pb.ResumeScheduleRequest(workflow=workflow)
        return Schedule.from_message((await self._call(lambda x: x.runs.ResumeSchedule, request)).schedule)

    async def trigger(self, workflow: str, *, request_id: str = "") -> Run:
        """Start its job now, even if it is paused."""
        request = pb.TriggerScheduleRequest(workflow=workflow, request_id=id_or_random(request_id))
        return Run.from_message((await self._call(lambda x: x.runs.TriggerSchedule, request)).run)
