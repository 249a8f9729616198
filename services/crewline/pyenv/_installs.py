"""The environments that agents ask for: for the tests, for the runtime alone, and for a release."""

from __future__ import annotations

import asyncio
import contextlib
import shlex
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import uv

from crewline.files.scratch import Scratch

from ._build import build
from ._environment import Environment
from ._files import broken
from ._listings import Listing
from ._packages import install, packages
from ._project import Project
from ._suite import Suite, find_suite

if TYPE_CHECKING:
    from crewline.sdk import SkillContext


@contextlib.asynccontextmanager
async def suite_environment(
    ctx: SkillContext, project: Project, *, trusted: bool = False
) -> AsyncIterator[tuple[Environment, Suite]]:
    """The project (editable) and all that its tests need, after the commands that must come before them."""
    suite = await asyncio.to_thread(find_suite, project)
    async with _environment(ctx, project, suite.listings, project.is_package, trusted) as environment:
        await prepare_suite(environment, suite)
        yield environment, suite


async def prepare_suite(environment: Environment, suite: Suite) -> None:
    """Run the commands that come before the tests."""
    for command, required in suite.before:
        result = await environment.run(command, cwd=suite.folder, env=suite.env)
        if result.exit_code:
            output = f"{result.stdout}\n{result.stderr}".strip()[-1500:]
            if required:
                raise broken(f"`{shlex.join(command)}` failed before the tests:\n{output}")
            cause = output.rpartition("\n")[2]
            await environment.ctx.log(f"Going on without `{shlex.join(command)}`: {cause}", "warning")


def runtime_environment(
    ctx: SkillContext, project: Project, *, with_project: bool = False
) -> contextlib.AbstractAsyncContextManager[Environment]:
    """The runtime requirements alone. `with_project` also builds a package and installs it, editable."""
    return _environment(
        ctx, project, project.named("runtime"), with_project and project.is_package, trusted=False
    )


async def install_release(
    ctx: SkillContext, project: Project, folder: Path, wheel: Path | None = None
) -> Path:
    """Make a virtual environment in a new or empty `folder`, and return its Python.

    It holds the runtime requirements and `wheel`, needs nothing from the cache, and may be moved.
    """
    folder.mkdir(parents=True, exist_ok=True)
    folder = folder.resolve()
    await install(ctx, project.wanted(project.named("runtime")), folder)
    if wheel:
        await _install_wheel(Environment(ctx, project, folder, folder, trusted=False), wheel.absolute())
    return folder / "bin/python"


@contextlib.asynccontextmanager
async def _environment(
    ctx: SkillContext, project: Project, listings: Sequence[Listing], editable: bool, trusted: bool
) -> AsyncIterator[Environment]:
    async with (
        packages(ctx, project.wanted(listings), trusted=trusted) as shared,
        Scratch() as scratch,
    ):
        environment = Environment(ctx, project, scratch / "venv", shared, trusted)
        environment.create()
        if editable:
            await _install_wheel(environment, await build(ctx, project, "editable", scratch, trusted))
        yield environment


async def _install_wheel(environment: Environment, wheel: Path) -> None:
    program = uv.find_uv_bin()
    arguments = ["pip", "install", "--offline", "--no-config", "--no-cache", "--no-deps", "--quiet"]
    result = await environment.run(
        [program, *arguments, "--python", str(environment.folder / "bin/python"), str(wheel)],
        cwd=environment.folder,
        read=[Path(program), wheel],
    )
    if result.exit_code:
        raise broken(f"The project could not be installed:\n{result.stderr[-2000:]}")
