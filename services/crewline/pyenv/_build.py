"""Runs a project's build backend in the sandbox, for a wheel or for dependencies that only it knows."""

from __future__ import annotations

import asyncio
import dataclasses
import email
import json
import os
import re
import shutil
import zipfile
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from crewline.files import textfiles
from crewline.files.scratch import Scratch

from . import _versions
from ._environment import Environment
from ._files import Files, broken
from ._layouts import find_project, read_project
from ._listings import Listing
from ._packages import packages
from ._project import Project, parse_requirement
from ._trees import restored

if TYPE_CHECKING:
    from crewline.sdk import SkillContext

_MAX_METADATA_BYTES = 4 * 2**20
_HOOK = Path(__file__).with_name("_build_hook.py")
_FOREIGN_FRAME = re.compile(r'^  File ".*(/site-packages/.*|/build_hook\.py)".*\n(    .*\n)*', re.MULTILINE)
# Many a setup.py imports pkg_resources, which later releases have dropped.
_WITH_PKG_RESOURCES = "setuptools<81"


async def load_project(ctx: SkillContext, path: str = ".", *, trusted: bool = False) -> Project:
    """The project at `path` in the workspace. Its setup.py or backend is run if only that knows its needs."""
    project = await asyncio.to_thread(lambda: read_project(find_project(ctx.workspace, path), ctx.workspace))
    return await ask_backend(ctx, project, trusted)


async def ask_backend(ctx: SkillContext, project: Project, trusted: bool) -> Project:
    """The project, with the dependencies that only its build backend can tell."""
    if not project.dynamic:
        return project
    async with Scratch() as scratch, restored(ctx.workspace):
        made = await build(ctx, project, "metadata", scratch, trusted)
        metadata = Files(made.parent, scratch).text(made.name)
    return _with_metadata(project, metadata)


def read_wheel(project: Project, wheel: Path) -> Project:
    """A wheel that is kept in `project`'s repository, as a project that declares what the wheel needs."""
    name = os.path.relpath(wheel, project.folder)
    try:
        with zipfile.ZipFile(wheel) as archive:
            member = next(x for x in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", x))
            with archive.open(member) as file:
                metadata = textfiles.decode(file.read(_MAX_METADATA_BYTES))
    except (zipfile.BadZipFile, zlib.error, StopIteration) as error:
        raise broken(f"{name} is not a valid wheel.") from error
    return _with_metadata(dataclasses.replace(project, listings=(), dynamic=name), metadata)


async def build_wheel(ctx: SkillContext, project: Project, out: Path) -> Path:
    """Build a package's wheel into the folder `out`, and return it. The workspace is otherwise unchanged."""
    async with Scratch() as scratch:
        async with restored(ctx.workspace):
            wheel = await build(ctx, project, "wheel", scratch, trusted=False)
        out.mkdir(parents=True, exist_ok=True)
        return await asyncio.to_thread(shutil.copyfile, wheel, out / wheel.name)


async def build(
    ctx: SkillContext,
    project: Project,
    goal: Literal["editable", "wheel", "metadata"],
    scratch: Path,
    trusted: bool,
) -> Path:
    """The file, built offline: what the backend asks for is fetched between its hooks."""
    if (system := project.build_system) is None:
        raise broken("The project is an application: it has no build system, and so no wheel.")
    (out := scratch / "built").mkdir()
    requires, turn = list(system.requires), "ask"
    for attempt in range(3):
        listings = [Listing.of("group", "", "[build-system]", requires)]
        wanted = project.package_request(listings)
        wanted = dataclasses.replace(wanted, constraints=(), overrides=(), pins=())
        async with packages(ctx, wanted, trusted=trusted) as shared:
            environment = Environment(ctx, project, scratch / f"backend{attempt}", shared, trusted)
            environment.create()
            shutil.copy(_HOOK, hook := environment.folder / "build_hook.py")
            result = await environment.run(
                ["python", str(hook), turn, goal, str(out), system.build_backend, *system.backend_path],
                env=_versions.variables(project.files, release=goal == "wheel"),
                write=[out],
            )
        made = Files(out, scratch).matching("METADATA" if goal == "metadata" else "*.whl")
        if result.exit_code == 0 and made:
            return out / made[0]
        if "No module named 'pkg_resources'" in result.stderr and _WITH_PKG_RESOURCES not in requires:
            requires.append(_WITH_PKG_RESOURCES)
        elif result.exit_code == 0 and (more := _asked_for(result.stdout)):
            requires, turn = requires + more, "build"
        else:
            break
    cause = _FOREIGN_FRAME.sub("", result.stderr or result.stdout).strip()[-2000:]
    raise broken(f"{system.build_backend} could not build {project.name or 'the project'}:\n{cause}")


def _asked_for(output: str) -> list[str]:
    try:
        return [str(line) for line in json.loads(output.splitlines()[-1])]
    except (IndexError, TypeError, ValueError):
        return []


def _with_metadata(project: Project, text: str) -> Project:
    """The backend's answer replaces the runtime list and the extras. A file seen to list a name keeps it."""
    metadata = email.message_from_string(text)
    name, lines = metadata["Name"], metadata.get_all("Requires-Dist", [])
    extras = metadata.get_all("Provides-Extra", [])
    listed_in = {
        x.requirement.name.lower(): x.file for x in project.declared if x.kind in ("runtime", "extra")
    }
    runtime = Listing("runtime", "", project.dynamic)
    for earlier in project.named("runtime"):
        runtime.indexes |= earlier.indexes
        runtime.places += earlier.places
    optional = [Listing("extra", extra, project.dynamic) for extra in extras]
    for line in lines:
        requirement = parse_requirement(line, project.dynamic)
        marker, owners = requirement.marker, [runtime]
        if marker and "extra ==" in str(marker):
            spelling = str(marker).lower().replace("_", "-")
            owners = [x for x in optional if f'extra == "{x.name.lower().replace("_", "-")}"' in spelling]
        for listing in owners:
            listing.lines.append((listed_in.get(requirement.name.lower(), project.dynamic), line))
    for listing in (runtime, *optional):
        listing.file = listing.lines[0][0] if listing.lines else listing.file
    others = (listing for listing in project.listings if listing.kind not in ("runtime", "extra"))
    return dataclasses.replace(
        project, name=name or project.name, listings=(runtime, *optional, *others), dynamic=""
    )
