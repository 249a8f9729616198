"""The environments that agents ask for: for the tests, for the runtime alone, and for a release."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import uv

from crewline.files.scratch import Scratch
from crewline.protocol.errors import SkillError

from ._build import build
from ._environment import Environment
from ._files import broken
from ._local import Needs, find_needs
from ._packages import install, packages
from ._project import Project
from ._suite import Suite, load_suite

if TYPE_CHECKING:
    from crewline.sdk import SkillContext

# What Hatchling, setuptools, Poetry, Flit and uv say of an application that only looks like a package.
_NOTHING_TO_PACKAGE = re.compile(
    r"Unable to determine which files to ship|Multiple top-level (packages|modules) discovered"
    r"|No file/folder found for (package|module)|Expected a Python module at"
)


@contextlib.asynccontextmanager
async def suite_environment(
    ctx: SkillContext, project: Project, suite: Suite | None = None, *, trusted: bool = False
) -> AsyncIterator[tuple[Environment, Suite]]:
    """The project (editable) and all that its tests need, after the commands that must come before them."""
    suite = suite or await load_suite(ctx, project, trusted=trusted)
    needs = await find_needs(ctx, project, suite.listings, trusted)
    async with _environment(ctx, project, needs, trusted) as environment:
        suite = replace(
            suite, local=[os.path.relpath(x, project.folder) for x in needs.local], notes=[*suite.notes]
        )
        if project.is_package and suite.installs_project:
            try:
                await _install_project(environment, project)
            except SkillError as error:
                if not _NOTHING_TO_PACKAGE.search(error.message):
                    raise
                suite.notes.append("The project's build finds no package in it, so it ran from its folder.")
        await prepare_suite(environment, suite)
        yield environment, suite


async def prepare_suite(environment: Environment, suite: Suite) -> None:
    """Run the commands that come before the tests."""
    for step, required in suite.before:
        result = await environment.run(step.words, cwd=step.folder, env=suite.env | step.env)
        if result.exit_code:
            output = f"{result.stdout}\n{result.stderr}".strip()[-1500:]
            if required:
                raise broken(f"`{step}` failed before the tests:\n{output}")
            cause = output.rpartition("\n")[2]
            await environment.ctx.log(f"Going on without `{step}`: {cause}", "warning")


@contextlib.asynccontextmanager
async def runtime_environment(
    ctx: SkillContext, project: Project, *, with_project: bool = False
) -> AsyncIterator[Environment]:
    """The runtime requirements alone.

    `with_project` also installs a package itself, editable, and allows requirements from a folder or from git.
    """
    listings = project.named("runtime")
    if with_project:
        needs = await find_needs(ctx, project, listings, trusted=False)
    else:
        needs = Needs(await asyncio.to_thread(project.package_request, listings), {})
    async with _environment(ctx, project, needs, trusted=False) as environment:
        if with_project and project.is_package:
            await _install_project(environment, project)
        yield environment


async def install_release(
    ctx: SkillContext, project: Project, folder: Path, wheel: Path | None = None
) -> Path:
    """Make a virtual environment in a new or empty `folder`, and return its Python.

    It holds the runtime requirements and `wheel`, needs nothing from the cache, and may be moved.
    """
    folder.mkdir(parents=True, exist_ok=True)
    folder = folder.resolve()
    await install(ctx, project.package_request(project.named("runtime")), folder)
    if wheel:
        await _install_wheel(Environment(ctx, project, folder, folder, trusted=False), wheel.absolute())
    return folder / "bin/python"


@contextlib.asynccontextmanager
async def _environment(
    ctx: SkillContext, project: Project, needs: Needs, trusted: bool
) -> AsyncIterator[Environment]:
    async with packages(ctx, needs.third_party, trusted=trusted) as shared, Scratch() as scratch:
        environment = Environment(ctx, project, scratch / "venv", shared, trusted)
        environment.create()
        for place, other in needs.local.items():
            if place.is_file():
                await _install_wheel(environment, place)
            elif other.is_package:
                await _install_project(environment, other)
        yield environment


async def _install_project(environment: Environment, project: Project) -> None:
    async with Scratch() as scratch:
        wheel = await build(environment.ctx, project, "editable", scratch, environment.trusted)
        await _install_wheel(environment, wheel)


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
