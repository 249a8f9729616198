"""The values of runs and steps, whole, as JSON files."""

from __future__ import annotations

from functools import partial

from starlette.responses import Response

from crewline.client import RunView
from crewline.gateway.console.run_reading import read_step, read_values
from crewline.gateway.console.visit import Visit, page
from crewline.v1.values_pb2 import Json


async def _of_run(name: str, visit: Visit) -> Response:
    run = await read_values(visit.client, visit.path("run_id"))
    return _download(getattr(run, name), f"{run.run_id}-{name}.json")


async def _of_step(name: str, visit: Visit) -> Response:
    run = await read_step(visit.client, visit.path("run_id"), visit.query("id"), RunView.FULL)
    return _download(getattr(run.steps[0], name), f"{run.run_id}-step-{name}.json")


def _download(value: Json, file_name: str) -> Response:
    headers = {"content-disposition": f'attachment; filename="{file_name}"'}
    return Response(value.json or "null", media_type="application/json", headers=headers)


ROUTES = [
    *(page(f"/runs/{{run_id}}/{name}.json", partial(_of_run, name)) for name in ("inputs", "result")),
    *(
        page(f"/runs/{{run_id}}/step/{name}.json", partial(_of_step, name))
        for name in ("parameters", "result")
    ),
]
