"""A run's files: by folder, one by one, and as each step changed them."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from functools import partial

from starlette.responses import Response

from crewline.client import Run, RunView, State, Step
from crewline.client.connection import Stubs
from crewline.gateway.callers import Caller
from crewline.gateway.console import line_diff
from crewline.gateway.console.rendering import url
from crewline.gateway.console.run_reading import read_step, read_steps
from crewline.gateway.console.visit import Visit, page, unchanged
from crewline.protocol.errors import NotFound, ParameterInvalid
from crewline.v1 import workspace_pb2 as pb
from crewline.v1.values_pb2 import FileEntry

_FILES_A_PAGE = 200
_STEPS_A_PAGE = 500
_DIFFS_A_PAGE = 15
_MAX_TEXT_BYTES = 1024 * 1024
_MAX_LINES_OF_ONE_FILE = 5000
_MAX_LINES_AMONG_OTHERS = 200
# A page of diffs shows the files that fit in this, and links to the others.
_MAX_COMPARED_BYTES = 2 * _MAX_TEXT_BYTES


@dataclass(frozen=True)
class Version:
    """One of a run's sets of files."""

    run: Run
    snapshot_id: str
    query: dict[str, str]
    """What names it in an address."""


@dataclass(frozen=True)
class Content:
    text: str = ""
    obstacle: str = ""
    """Why it has no text: link, large or binary."""


@dataclass
class Change:
    before: FileEntry | None
    after: FileEntry | None
    diff: line_diff.Diff | None = None
    obstacle: str = ""
    """As in Content, or "later" if the page has no room for its diff."""

    @property
    def path(self) -> str:
        return next(x.path for x in (self.after, self.before) if x)

    @property
    def verb(self) -> str:
        return "changed" if self.before and self.after else "added" if self.after else "removed"


@dataclass(frozen=True)
class Changes:
    files: list[Change]
    total: int = 0
    next_page_token: str = ""


async def list_changes(
    client: Caller, step: Step, page_size: int, page_token: str = "", prefix: str = ""
) -> Changes:
    if step.snapshot_id == step.start_snapshot_id:
        return Changes([])
    request = pb.ListFilesRequest(
        snapshot_id=step.snapshot_id,
        base_snapshot_id=step.start_snapshot_id,
        page_size=page_size,
        page_token=page_token,
        prefix=prefix,
    )
    listed = await _list(client, request)
    files = [
        Change(x.base if x.HasField("base") else None, x.file if x.HasField("file") else None)
        for x in listed.files
    ]
    return Changes(files, listed.total, listed.next_page_token)


async def _folder(visit: Visit) -> Response:
    version = await _version(visit)
    run, folder, page_token = version.run, visit.query("folder").strip("/"), visit.query("page")
    if visit.already_shows(run.last_sequence):
        return unchanged()
    request = pb.ListFilesRequest(
        snapshot_id=version.snapshot_id,
        prefix=folder and f"{folder}/",
        by_folder=True,
        page_size=_FILES_A_PAGE,
        page_token=page_token,
    )
    listed = await _list(visit.client, request)
    # A step of the plan holds the changes of the steps that it made.
    ended, more_steps = await read_steps(
        visit.client,
        run.run_id,
        _STEPS_A_PAGE,
        visit.query("steps"),
        parent_id="",
        states=(State.COMPLETED, State.FAILED),
    )
    here = partial(url, "runs", run.run_id, "files", folder=folder, **version.query)
    return await visit.render(
        "files.html",
        run=run,
        version=version,
        folder=folder,
        entries=listed.files,
        first_page=page_token and here(),
        next_page=listed.next_page_token and here(page=listed.next_page_token),
        writers=[step for step in ended.steps if step.snapshot_id != step.start_snapshot_id],
        first_steps=visit.query("steps") and here(),
        later_steps=more_steps and here(steps=more_steps),
    )


async def _file(visit: Visit) -> Response:
    version, path = await _version(visit), visit.query("path")
    # A path comes before all the others that start with it.
    request = pb.ListFilesRequest(snapshot_id=version.snapshot_id, prefix=path, page_size=1)
    entry = next((x.file for x in (await _list(visit.client, request)).files if x.file.path == path), None)
    if entry is None:
        raise NotFound(f"these files have no {path[:500]!r}")
    content = await _read(visit.client, version.snapshot_id, entry)
    lines = line_diff.split_lines(content.text)
    return await visit.render(
        "file.html",
        run=version.run,
        version=version,
        entry=entry,
        obstacle=content.obstacle,
        lines=lines[:_MAX_LINES_OF_ONE_FILE],
        line_count=len(lines),
    )


async def _changes(visit: Visit) -> Response:
    client, path, page_token = visit.client, visit.query("path"), visit.query("page")
    run = Run.from_message(await read_step(client, visit.path("run_id"), visit.query("step"), RunView.STEPS))
    [step] = run.steps
    changes = await list_changes(client, step, 1 if path else _DIFFS_A_PAGE, page_token, prefix=path)
    if path and [x.path for x in changes.files] != [path]:
        raise NotFound(f"the step {step.id} did not change {path[:500]!r}")
    bytes_left = _MAX_COMPARED_BYTES
    for change in changes.files:
        size = sum(x.size for x in (change.before, change.after) if x and x.size <= _MAX_TEXT_BYTES)
        if size > bytes_left:
            change.obstacle = "later"
            continue
        bytes_left -= size
        await _compare(client, step, change, _MAX_LINES_OF_ONE_FILE if path else _MAX_LINES_AMONG_OTHERS)
    here = partial(url, "runs", run.run_id, "files", "changes", step=step.id)
    return await visit.render(
        "changes.html",
        run=run,
        step=step,
        changes=changes,
        is_one_file=bool(path),
        first_page=page_token and here(),
        next_page=not path and changes.next_page_token and here(page=changes.next_page_token),
    )


async def _compare(client: Caller, step: Step, change: Change, max_lines: int) -> None:
    old, new = await asyncio.gather(
        _read(client, step.start_snapshot_id, change.before), _read(client, step.snapshot_id, change.after)
    )
    change.obstacle = new.obstacle or old.obstacle
    if not change.obstacle:
        change.diff = await asyncio.to_thread(line_diff.compare, old.text, new.text, max_lines)


async def _version(visit: Visit) -> Version:
    run_id, name = visit.path("run_id"), visit.query("version")
    if step_id := visit.query("step"):
        run = Run.from_message(await read_step(visit.client, run_id, step_id, RunView.STEPS))
        if run.steps[0].snapshot_id == run.steps[0].start_snapshot_id:
            raise NotFound(f"the step {step_id} changed no files")
        return Version(run, run.steps[0].snapshot_id, {"step": step_id})
    if name not in ("", "abandoned"):
        raise ParameterInvalid(f"{name[:200]!r} is not a version of a run's files")
    run = await visit.client.get(run_id, view=RunView.BASIC)
    if name and run.state in (State.FAILED, State.CANCELLED):
        return Version(run, run.abandoned_snapshot_id, {"version": name})
    # A run that has been retried has gone on with the files that it had abandoned.
    return Version(run, run.snapshot_id, {})


async def _list(client: Caller, request: pb.ListFilesRequest) -> pb.ListFilesResponse:
    return await client.connection.call(lambda x: x.files.ListFiles, request)


async def _read(client: Caller, snapshot_id: str, entry: FileEntry | None) -> Content:
    if entry is None:
        return Content()
    if entry.link_target or entry.size > _MAX_TEXT_BYTES:
        return Content(obstacle="link" if entry.link_target else "large")
    request = pb.DownloadRequest(snapshot_id=snapshot_id, paths=[entry.path])

    async def download(stubs: Stubs) -> bytes:
        stream = stubs.files.Download(request, metadata=client.connection.metadata())
        return b"".join([response.chunk.data async for response in stream])

    data = await client.connection.persist(download)
    return Content(obstacle="binary") if b"\0" in data else Content(data.decode(errors="backslashreplace"))


ROUTES = [
    page("/runs/{run_id}/files", _folder),
    page("/runs/{run_id}/files/view", _file),
    page("/runs/{run_id}/files/changes", _changes),
]
