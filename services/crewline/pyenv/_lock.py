"""Writes uv.lock, without letting the project steer a uv that holds credentials or the shared cache."""

from __future__ import annotations

import asyncio
import contextlib
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from crewline.files.scratch import Scratch

from . import _uv
from ._files import check
from ._layouts import read_project
from ._project import Project
from ._tables import LockFile
from ._trees import restored

if TYPE_CHECKING:
    from crewline.sdk import SkillContext

_HARMLESS_SETTINGS = {"package", "default-groups", "dev-dependencies", "environments", "conflicts"}


async def lock(ctx: SkillContext, folder: Path) -> None:
    """Write or update uv.lock, keeping the locked versions that still fit. Nothing else changes."""
    project = await asyncio.to_thread(read_project, ctx.workspace / folder, ctx.workspace)
    arguments = ["lock", "--python", str(project.python.executable)]
    read = project.python.folders
    async with Scratch() as scratch:
        if _is_plain(project):
            for name in project.files.matching("pyproject.toml", "uv.lock"):
                shutil.copyfile(project.folder / name, scratch / name)
            with contextlib.suppress(_uv.NeedsBuild):
                # A lock gives addresses for its packages, and what uv fetched from them must not be shared.
                shared = not project.files.has("uv.lock")
                await _uv.run(ctx, arguments, cwd=scratch, read=read, write=[scratch], cache=shared)
                shutil.move(scratch / "uv.lock", project.folder / "uv.lock")
                return
        async with restored(ctx.workspace):
            await _uv.run(ctx, arguments, cwd=project.folder, read=read, write=[], build=True)
            text = project.files.text("uv.lock")
    (project.folder / "uv.lock").write_bytes(text.encode())


def _is_plain(project: Project) -> bool:
    """Whether uv can lock it from the user's own indexes, with no call to a build backend."""
    tables = project.files.toml("pyproject.toml")
    metadata = tables.get("project", {})
    locked = check(LockFile, project.files.toml("uv.lock"), "uv.lock").package
    return (
        "version" in metadata
        and not metadata.get("dynamic")
        and "poetry" not in project.tool
        and not project.files.has("uv.toml")
        and set(project.tool.get("uv", {})) <= _HARMLESS_SETTINGS
        and not any(
            x.faults or any("@" in line for _, line in x.lines) for x in project.listings if x.kind != "file"
        )
        and all(
            set(x.source) == {"registry"} or x.source in ({"editable": "."}, {"virtual": "."}) for x in locked
        )
        and _is_valid(project)
    )


def _is_valid(project: Project) -> bool:
    """Whether every requirement parses. If one does not, uv calls the build backend, which runs the project's code."""
    return len(project.declared) == sum(len(listing.lines) for listing in project.listings)
