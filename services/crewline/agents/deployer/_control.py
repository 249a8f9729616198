"""The skills that look at local apps, and stop, start and remove them."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator

from crewline.files.scratch import remove_tree
from crewline.protocol.errors import suggest
from crewline.protocol.masking import mask
from crewline.sdk import SkillContext, SkillError

from . import _disk, _summary
from ._app import App, all_apps
from ._models import AppParams, Apps, AppStatus, ChangedApp, Logs, LogsParams, StatusParams

_START_SECONDS = 120


async def status(params: StatusParams, ctx: SkillContext) -> Apps:
    """List the local apps, with their states and addresses."""
    apps = [_describe(app) for app in ([_find(params.name)] if params.name else all_apps())]
    return Apps(apps=apps, run_summary=_summary.of_app(apps[0]) if params.name else _summary.of_apps(apps))


async def logs(params: LogsParams, ctx: SkillContext) -> Logs:
    """Give the end of what a local app has printed."""
    app = _find(params.name)
    record = app.read()
    number = params.release or (record.current.number if record.current else record.last_number)
    if not (log := app.log(number)).exists():
        raise SkillError("FILE_NOT_FOUND", f"{app.name} has no log of release {number}.")
    both = f"{_disk.tail(log.with_suffix('.old'), params.lines)}\n{_disk.tail(log, params.lines)}"
    return Logs(release=number, text=mask("\n".join(both.strip("\n").split("\n")[-params.lines :])))


async def stop(params: AppParams, ctx: SkillContext) -> ChangedApp:
    """Stop a local app. Its data stays."""
    async with _stopped(app := _find(params.name)):
        return ChangedApp(**dict(_describe(app)), run_summary=[f"{app.name} is stopped."])


async def start(params: AppParams, ctx: SkillContext) -> ChangedApp:
    """Start a local app's current release anew, as after a stop or a restart of the machine."""
    async with _stopped(app := _find(params.name)):
        record = app.read()
        if not (current := record.current):
            raise SkillError("START_FAILED", f"No release of {app.name} has been healthy yet.")
        (app.folder / "keeper.json").unlink(missing_ok=True)
        app.write(record.model_copy(update={"stopped": False}))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_START_SECONDS):
                await app.until(lambda x: x.is_up(current.number) or current.number in x.failures)
        if (found := _describe(app)).state != "running":
            raise SkillError(
                "START_FAILED",
                f"{app.name} is not up: {found.problem or 'it does not listen yet'}. Its keeper goes on trying.",
                suggested_fix=f"Its output: crewline apps logs {app.name}",
            )
        return ChangedApp(**dict(found), run_summary=_summary.of_app(found))


async def remove(params: AppParams, ctx: SkillContext) -> ChangedApp:
    """Stop a local app, and delete it with all its data, after an approval."""
    app = _find(params.name)
    await ctx.require_approval(f"Delete {app.name} and all its data in {app.folder}?", key="remove")
    async with _stopped(app):
        last = _describe(app)
        # Renamed first, so that a removal which is cut short leaves no half of an app.
        await asyncio.to_thread(remove_tree, bin := app.folder.with_suffix(".removed") / app.name)
        bin.parent.mkdir(exist_ok=True)
        app.folder.rename(bin)
        await asyncio.to_thread(remove_tree, bin.parent)
        return ChangedApp(**dict(last), run_summary=[f"{app.name} is removed."])


@contextlib.asynccontextmanager
async def _stopped(app: App) -> AsyncIterator[None]:
    async with _disk.holding(app.lock):
        _find(app.name).write(app.read().model_copy(update={"stopped": True, "trial": None}))
        await app.until_stopped()
        yield


def _find(name: str) -> App:
    apps = {app.name: app for app in all_apps()}
    if name not in apps:
        raise SkillError("APP_NOT_FOUND", f"There is no app {name!r}{suggest(name, apps)}")
    return apps[name]


def _describe(app: App) -> AppStatus:
    current, condition = app.read().current, app.condition()
    problem = condition.failures.get(current.number, "") if current and app.has_keeper else ""
    found = AppStatus(
        name=app.name,
        state="failing" if problem else "starting",
        release=current.number if current else None,
        urls=current.urls if current else {},
        source=current.source if current else "",
        folder=str(app.live / "app"),
        problem=problem,
    )
    if not app.has_keeper:
        found.state = "stopped"
    elif current and condition.is_up(current.number):
        found.state = "running"
    elif condition.release not in (None, found.release):
        found.state = "deploying"
    return found
