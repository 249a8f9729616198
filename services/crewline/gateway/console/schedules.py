"""The workflows that start by the clock."""

from __future__ import annotations

import asyncio

from starlette.responses import Response

from crewline.client import Run, RunView, Schedule
from crewline.gateway.console.rendering import url
from crewline.gateway.console.visit import Visit, page
from crewline.protocol.errors import NotFound, ParameterInvalid


async def _list(visit: Visit) -> Response:
    schedules = await visit.client.schedules.list()
    last_runs = await asyncio.gather(*(_last_run(visit, x) for x in schedules))
    return await visit.render("schedules.html", schedules=list(zip(schedules, last_runs, strict=True)))


async def _last_run(visit: Visit, schedule: Schedule) -> Run | None:
    try:
        return (
            await visit.client.get(schedule.last_run_id, view=RunView.BASIC) if schedule.last_run_id else None
        )
    except NotFound:
        return None


async def _change(visit: Visit) -> Response:
    schedules, name = visit.client.schedules, visit.path("name")
    match visit.field("action"):
        case "pause":
            await schedules.pause(name)
            return visit.redirect(
                url("schedules"), f"{name} is paused, and starts no runs until it is resumed."
            )
        case "resume":
            await schedules.resume(name)
            return visit.redirect(url("schedules"), f"{name} is active again.")
        case "run":
            run = await schedules.trigger(name, request_id=visit.request_id)
            return visit.redirect(url("runs", run.run_id))
    raise ParameterInvalid("the action must be pause, resume or run")


ROUTES = [page("/schedules", _list), page("/schedules/{name}", _change, ("POST",))]
