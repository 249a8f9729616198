"""How long the console's pages take over HTTP, for very large runs and among very many."""

import asyncio
import statistics
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

import httpx
import psutil
from benchmarks.speed.processes import cpu_seconds
from benchmarks.speed.rig import Rig, completed, new_rig
from benchmarks.speed.stored import store_runs
from benchmarks.speed.tables import Row, Table, at_most, number
from benchmarks.speed.work import expect, in_line, rotation

from crewline.client import RunView, State
from harness.gateways import Gateway
from harness.stacks import until

_TARGET_MS = 1000
_SECONDS_BETWEEN_LOOKS = 0.2
_ROW_OF_A_RUN, _ROW_OF_A_STEP = '<tr id="run-', "<tr data-step="


@dataclass(frozen=True)
class _Site:
    rig: Rig
    gateway: psutil.Process
    http: httpx.AsyncClient


@dataclass(frozen=True)
class _Page:
    """An address, and a text that the right page has exactly so many times or, with no count, at least once."""

    path: str
    text: str
    count: int | None = None

    async def seconds(self, http: httpx.AsyncClient) -> float:
        began = time.perf_counter()
        response = await http.get(self.path)
        took, found = time.perf_counter() - began, response.text.count(self.text)
        is_right = found > 0 if self.count is None else found == self.count
        expect((self.path, response.status_code, is_right), (self.path, 200, True))
        return took


async def console(quick: bool) -> list[Table]:
    runs, steps, times = (1000, 50, 2) if quick else (100_000, 10_000, 10)
    async with new_rig() as rig:
        lists = await _lists(rig, runs)
        with Gateway(rig.stack) as gateway:
            async with gateway.signed_in() as http:
                site = _Site(rig, psutil.Process(gateway.process.pid), http)
                rows = await _time(site, f"{runs:,} runs", lists, times)
                for shape, (workflow, late_step) in _shapes(steps).items():
                    rows += await _large_run(site, f"{steps:,} steps {shape}", workflow, late_step, times)
    method = (
        "A signed-in client gets each page's HTML from `crewline serve gateway`, and checks its content. No browser "
        f"draws it. The database has {runs:,} runs, cloned as for `stored`. A live run is asked for its pages in turn, "
        f"{_SECONDS_BETWEEN_LOOKS} s apart, for as long as it works at full speed. Any other page is asked for {times} "
        "times, from a restarted orchestrator. A figure is the slowest request, the first included. CPU is that of "
        "one request, in the gateway and then in the orchestrator."
    )
    return [Table("The console", method, rows)]


async def _lists(rig: Rig, count: int) -> dict[str, _Page]:
    done = await store_runs(rig, count)
    assert done.start_time
    long_ago = (done.start_time - timedelta(seconds=count * 0.4)).isoformat()
    filters: dict[str, tuple[dict[str, str], int]] = {
        "all": ({}, 50),
        "by state": ({"state": "cancelled"}, 50),
        "by workflow, two labels, state and time": (
            {
                "workflow": "approved",
                "label": "team=all ending=cancelled",
                "state": "cancelled",
                "before": long_ago,
            },
            50,
        ),
        "one by its label": ({"label": "team=all order=42", "period": "30d"}, 1),
        # Each filter alone is common, so the search must go through all the runs of the rarer one.
        "none, by filters that never meet": ({"label": "ending=cancelled", "state": "completed"}, 0),
    }
    return {name: _Page(f"/runs?{urlencode(x)}", _ROW_OF_A_RUN, rows) for name, (x, rows) in filters.items()}


def _shapes(steps: int) -> dict[str, tuple[dict[str, Any], str]]:
    """Workflows that end at a gate, each with the id of its last step before that."""
    items, last = [f"item {n}" for n in range(steps - 2)], f"s{steps - 2}"
    line = in_line(steps - 1, **{"with": {"text": "abc"}})["steps"]
    each = {"each": rotation("item", for_each=items)}
    return {
        "as a `for_each`": (each | {"gate": {"approval": "Go?", "needs": "each"}}, f"each[{len(items) - 1}]"),
        "in a line": (line | {"gate": {"approval": "Go?", "needs": last}}, last),
    }


async def _large_run(site: _Site, name: str, steps: dict[str, Any], late_step: str, times: int) -> list[Row]:
    rig, client, http = site.rig, site.rig.client, site.http
    run_id = (await client.start(rig.stack.job(steps), view=RunView.BASIC)).run_id
    await until(client, run_id, "skill_started")
    parent = late_step.partition("[")[0]
    pages = {
        "the run": _Page(f"/runs/{run_id}", _ROW_OF_A_STEP),
        "its failed steps": _Page(f"/runs/{run_id}?state=failed", _ROW_OF_A_STEP, 0),
        "one step": _Page(f"/runs/{run_id}/step?{urlencode({'id': late_step})}", f"<title>{late_step}"),
    }
    if parent != late_step:
        pages["its items"] = _Page(f"/runs/{run_id}?under={parent}", f'{_ROW_OF_A_STEP}"{parent}[0]"', 1)
        pages["the step with the items"] = _Page(f"/runs/{run_id}/step?id={parent}", f"<title>{parent}")
    live = defaultdict[str, list[float]](list)
    while not live or (await client.get(run_id, view=RunView.BASIC)).state is not State.PAUSED:
        for page_name, page in pages.items():
            live[page_name].append(await page.seconds(http))
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
    await client.approve(run_id, "gate")
    completed(await client.wait(run_id, view=RunView.BASIC))
    rig.stack.kill()
    await anext(client.runs())
    # The gateway finds the new orchestrator.
    await _Page("/runs", _ROW_OF_A_RUN).seconds(http)
    rows = [_row(f"{name}, live: {page_name}", seconds) for page_name, seconds in live.items()]
    return rows + await _time(site, f"{name}, ended", pages, times)


async def _time(site: _Site, subject: str, pages: dict[str, _Page], times: int) -> list[Row]:
    rows, processes = [], (site.gateway, site.rig.orchestrator)
    for name, page in pages.items():
        before = [cpu_seconds(x) for x in processes]
        seconds = [await page.seconds(site.http) for _ in range(times)]
        cpu = [
            number(1000 * (cpu_seconds(x) - start) / times)
            for x, start in zip(processes, before, strict=True)
        ]
        rows.append(_row(f"{subject}: {name}", seconds, f"; CPU {' + '.join(cpu)}"))
    return rows


def _row(measure: str, seconds: list[float], more: str = "") -> Row:
    detail = f"the median of {len(seconds)} is {number(1000 * statistics.median(seconds))}{more}"
    return at_most(measure, 1000 * max(seconds), _TARGET_MS, " ms", detail)
