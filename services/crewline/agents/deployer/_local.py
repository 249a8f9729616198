"""The local target, as the agent sees it: install a release, have the keeper try it, and keep it if healthy."""

from __future__ import annotations

import asyncio
import contextlib
import random
import re
import socket
import textwrap
import time
from collections.abc import Collection
from pathlib import Path

from crewline import pyenv
from crewline.files.scratch import remove_tree
from crewline.protocol.masking import mask
from crewline.sdk import SkillContext, SkillError, sandbox

from . import _build, _disk
from ._app import HOST, App, Condition, Record, Release, all_apps
from ._job import Job, superseded
from ._models import Released

_KEYS_KEPT = 1000
_LOGS_KEPT = 10
_MAX_QUESTION_LENGTH = 4000
_DATABASE_SERVER = re.compile(r"(postgres|mysql|mariadb|mssql|oracle|mongodb|redis)[\w+]*://")
# Below the range from which the system picks the ports of outgoing connections.
_PORTS = range(20_000, 32_000)


async def prepare(ctx: SkillContext, job: Job) -> None:
    """Refuse or ask now, before the slow steps."""
    app = App.named(job.name)
    record = app.read()
    if ctx.idempotency_key in record.done:
        return
    await _check_owner(ctx, job, record.current)
    _ports(app, job, record.current)
    if await asyncio.to_thread(sandbox.confinement) is None:
        variables = "".join(f"\n  {name}={value!r}" for name, value in job.recipe.env.items())
        question = f"This system cannot confine {job.name}. Run it with access to your files?{variables}"
        for command in filter(None, (job.recipe.release, job.recipe.start)):
            question += "\n" + textwrap.indent(command, "  $ ", lambda _: True)
        if mask(question) != question or len(question) > _MAX_QUESTION_LENGTH:
            raise SkillError(
                "PARAMETER_INVALID",
                "`start`, `release` and `env` must be shown for approval here, and are too long or hold a secret.",
                suggested_fix="Give such variables with --env.",
            )
        await ctx.require_approval(question, key="unconfined", once=True)


async def release(ctx: SkillContext, job: Job, artifact: Path) -> Released:
    app = App.named(job.name)
    if _disk.is_held(app.lock):
        await ctx.progress(60, f"waiting for another deploy of {app.name}")
    async with _disk.holding(app.lock):
        if ctx.idempotency_key not in app.read().done:
            try:
                await _try(ctx, job, app, await _install(ctx, job, app, artifact))
            finally:
                await asyncio.to_thread(_prune, app)
        record = app.read()
    number = record.done[ctx.idempotency_key]
    return Released(verified=True, release=number, urls=record.current.urls if record.current else {})


async def _check_owner(ctx: SkillContext, job: Job, current: Release | None) -> None:
    # With no source to go by, only a name that was asked for says that it is the same app.
    if current and (current.source != job.source or not (job.source or job.params.name)):
        await ctx.require_approval(
            f"The app {job.name} was deployed from {current.source or 'an unnamed folder'}. Replace it with "
            f"{job.source or 'these files'}, and hand over its data? If this is another project, say no and "
            "deploy it with --name.",
            key="replace-app",
            once=True,
        )


async def _install(ctx: SkillContext, job: Job, app: App, artifact: Path) -> Release:
    record = app.read()
    current = record.current
    if current and current.requested > job.requested:
        raise superseded(job)
    await _check_owner(ctx, job, current)
    project = await pyenv.load_project(ctx, job.params.path)
    given = (current.given_env if current else {}) | job.params.env
    given = {name: value for name, value in given.items() if value}
    new = Release(
        number=record.last_number + 1,
        start=job.recipe.start,
        before_start=job.recipe.release,
        env=job.recipe.env | given,
        given_env=given,
        paths=job.recipe.paths,
        ports=_ports(app, job, current),
        python_folders=project.python.folders,
        source=job.source,
        requested=job.requested,
    )
    (folder := app.release(new.number)).parent.mkdir(parents=True, exist_ok=True)
    app.write(record.model_copy(update={"last_number": new.number, "trial": None}))
    await ctx.progress(65, f"installing release {new.number}")
    await pyenv.install_release(ctx, project, folder / "venv", artifact if project.is_package else None)
    await asyncio.to_thread(_build.unpack, project, artifact, folder / "files")
    return new


async def _try(ctx: SkillContext, job: Job, app: App, new: Release) -> None:
    async with _disk.holding(app.claim(new.number)):
        await ctx.progress(80, f"starting release {new.number}")
        app.write(app.read().model_copy(update={"trial": new}))
        condition, cause = await _verify(ctx, app, new, job.recipe.wait)
        if not cause:
            record = app.read()
            done = dict(list(record.done.items())[-_KEYS_KEPT:]) | {ctx.idempotency_key: new.number}
            app.write(Record(current=new, last_number=record.last_number, done=done))
    if cause:
        raise await _roll_back(ctx, job, app, new, cause)
    if condition.shadowed:
        ctx.report_gap(
            f"Not released, because the app has written its own: {', '.join(condition.shadowed[:20])}. "
            f"To use the project's, delete those in {app.live / 'app'} and deploy again."
        )


async def _verify(ctx: SkillContext, app: App, release: Release, wait: float) -> tuple[Condition, str]:
    """The cause is empty if this very start of the release answers on all its ports."""
    number = release.number
    first = await app.until(lambda x: (x.release == number and x.started) or number in x.failures)
    if not first.started or first.release != number:
        return first, first.failures[number]

    def gone(condition: Condition) -> bool:
        return condition.ports != first.ports

    deadline = time.monotonic() + wait
    seen = await app.until(lambda x: gone(x) or x.is_up(number) or time.monotonic() > deadline)
    is_up = seen.is_up(number)
    check = {"targets": release.targets(first.ports), "wait": is_up * max(deadline - time.monotonic(), 0)}
    # The ports are new at each start, so no attempt is given the verdict on an earlier one.
    verifying = asyncio.create_task(ctx.call("deployer/verify", check))
    try:
        await app.until(lambda x: verifying.done() or (is_up and gone(x)))
        cause = ""
        if verifying.done():
            verifying.result()
    except SkillError as error:
        cause = error.message
    finally:
        verifying.cancel()
    if gone(last := app.condition()):
        return last, last.failures.get(number, "its keeper stopped")
    if not is_up:
        silent = " or ".join(f"${name}" for name, x in first.ports.items() if x not in seen.listening)
        others = ", ".join(str(x) for x in seen.listening if x not in first.ports.values())
        cause = f"it did not listen on {silent} within {wait:g} s" + (others and f", but on port {others}")
    return last, cause


async def _roll_back(ctx: SkillContext, job: Job, app: App, new: Release, cause: str) -> SkillError:
    output = _disk.tail(app.log(new.number), 15)[-2000:]
    record = app.read()
    back = None if record.stopped else record.current
    if back:
        await ctx.progress(90, f"bringing release {back.number} back")
        _, fault = await _verify(ctx, app, back, max(job.recipe.wait, 60))
        outcome = f"Release {back.number} is back with its files as they were, " + (
            f"but it is not healthy: {fault}" if fault else f"and healthy at {' '.join(back.urls.values())}"
        )
    else:
        await app.until_stopped()
        fault, outcome = "", "Nothing is running, as before."
    if servers := [name for name, value in new.env.items() if _DATABASE_SERVER.match(value)]:
        outcome += f"\nThe database in {' and '.join(servers)} is on a server, and was not rolled back."
    elif back:
        outcome += (
            "\nWhatever it changed beyond its files, such as a database on a server, was not rolled back."
        )
    return SkillError(
        "VERIFY_FAILED",
        f"Release {new.number} of {app.name} failed: {cause}\n{outcome}"
        + (output and f"\nThe end of release {new.number}'s output:\n{output}"),
        details={
            "release": new.number,
            "rolled_back_to": back and back.number,
            "healthy": bool(back and not fault),
        },
        suggested_fix=f"All of its output: crewline apps logs {app.name} --release {new.number}",
    )


def _ports(app: App, job: Job, current: Release | None) -> dict[str, int]:
    """Each port variable keeps its port. If the variables change, the first keeps the first port."""
    names, had = list(job.recipe.paths), current.ports if current else {}
    others = {x.name: x.read().current for x in all_apps() if x != app}
    taken = {port: name for name, other in others.items() if other for port in other.ports.values()}
    ports = {name: had[name] for name in names if name in had}
    spare = [port for name, port in had.items() if name not in names]
    if wanted := job.recipe.port:
        if wanted not in had.values() and not _is_free(wanted, taken):
            user = f"the app {taken[wanted]}" if wanted in taken else "another program, or is not allowed"
            raise SkillError("PORT_IN_USE", f"Port {wanted} is used by {user}.")
        ports = {name: port for name, port in ports.items() if port != wanted} | {names[0]: wanted}
    for name in names:
        while name not in ports:
            port = spare.pop(0) if spare else random.choice(_PORTS)
            if port not in ports.values() and (port in had.values() or _is_free(port, taken)):
                ports[name] = port
    return {name: ports[name] for name in names}


def _is_free(port: int, taken: Collection[int]) -> bool:
    with contextlib.suppress(OSError), socket.create_server((HOST, port)):
        return port not in taken
    return False


def _prune(app: App) -> None:
    """A release that the keeper is still stopping goes at the next deploy."""
    record = app.read()
    current = record.current.number if record.current else None
    needed = {str(current), str(app.condition().release)}
    releases = [folder for folder in app.folder.glob("releases/*") if folder.name not in needed]
    numbers = {file: int(file.stem) for file in app.folder.glob("logs/[0-9]*")}
    logs = [file for file, x in numbers.items() if x != current and x <= record.last_number - _LOGS_KEPT]
    remove_tree(*releases, *logs)
