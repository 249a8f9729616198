"""Lets tox, nox and make say how they would run the tests. They work offline, in the sandbox."""

from __future__ import annotations

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from crewline.files.scratch import Scratch

from ._files import Files, broken
from ._listings import Listing
from ._packages import PackageRequest, packages
from ._project import Project
from ._pythons import OWN
from ._recipes import Recipe, follow
from ._requirement_files import read_lines
from ._shell import UNKNOWN, Step, steps_of
from ._trees import restored

if TYPE_CHECKING:
    from crewline.sdk import SkillContext
    from crewline.sdk.sandbox import ToolResult

_Answer = TypeVar("_Answer")
# The releases that the hooks were written for. Another is taken if the user's index lacks them.
_RELEASES = {"tox": "4.71.1", "nox": "2026.12.24"}
_MAX_SECONDS = 120
_TOX_SECTIONS = {
    "tox.ini": r"\[testenv",
    "tox.toml": r"",
    "setup.cfg": r"\[tox:tox\]",
    "pyproject.toml": r"\[+tool\.tox\b",
}
_UNRELEASED = re.compile(r"main|master|dev|latest|nightly|tip")
_MAKE_TARGETS = (
    "test",
    "tests",
    "unit",
    "unit-test",
    "unit-tests",
    "test-unit",
    "unittest",
    "pytest",
    "check",
)
# What the tools and the sandbox set for themselves.
_TOOL_VARIABLES = re.compile(
    r"(TOX|NOX|PIP|UV)_\w+|MAKE\w*|MFLAGS|VIRTUAL_ENV|PATH|HOME|TMPDIR|(OLD)?PWD|SHLVL|_|LC_CTYPE|LANG"
)


class _ToxEnvironment(BaseModel):
    name: str
    deps: list[str]
    extras: list[str]
    groups: list[str]
    installs_project: bool
    is_locked: bool
    folder: Path
    env: dict[str, str]
    commands: list[list[str]]


class _NoxSession(BaseModel):
    name: str
    steps: list[Step]


@dataclass(frozen=True)
class Runners:
    """Asks tox, nox or make for its recipe. Each method gives None if the project does not test with that tool."""

    ctx: SkillContext
    project: Project
    trusted: bool

    async def tox(self) -> Recipe | None:
        files = self.project.files
        configured = (
            x for x, section in _TOX_SECTIONS.items() if files.has(x) and re.search(section, files.text(x))
        )
        if not (file := next(configured, "")):
            return None
        environments, work = await self._ask("tox", file, TypeAdapter(list[_ToxEnvironment]))
        recipes = [_tox_recipe(environment, file, work, files) for environment in environments]

        def rank(index: int) -> tuple[object, ...]:
            """Of a matrix: the plainest that tests against releases, and of equals the last, being the newest."""
            name, listing = environments[index].name, recipes[index].listing
            usable = bool(recipes[index].tests), not listing.faults, not _UNRELEASED.search(name)
            return *usable, -name.count("-"), len(listing.lines) + len(listing.extras), index

        return recipes[max(range(len(recipes)), key=rank)] if recipes else None

    async def nox(self) -> Recipe | None:
        if not self.project.files.has("noxfile.py"):
            return None
        session, work = await self._ask("nox", "noxfile.py", TypeAdapter(_NoxSession))
        if not session.name:
            raise broken("noxfile.py was not followed: it has no session with a name such as `tests`.")
        recipe = Recipe(Listing("file", f"session {session.name}", "noxfile.py"), is_isolated=True)
        return follow(recipe, [_without_tool_paths(work, step) for step in session.steps], self.project.files)

    async def make(self) -> Recipe | None:
        """A dry run prints a target's commands. A prerequisite of our own, which does run, prints its variables."""
        files = self.project.files
        file = next(filter(files.has, ("GNUmakefile", "makefile", "Makefile")), "")
        text = files.text(file) if file else ""
        targets = [
            x for x in _MAKE_TARGETS if re.search(rf"(?m)^(?:[\w-]+ +)*{x}(?: +[\w-]+)* *:(?![:=])", text)
        ]
        first = None
        for target in targets:
            async with Scratch() as scratch, restored(self.ctx.workspace):
                (scratch / "probe").write_text(
                    f"{target}: .variables\n.variables: ; +@env -0 >'{scratch}/env'\n"
                )
                result = await self.ctx.run(
                    [
                        "make",
                        "--dry-run",
                        "--no-print-directory",
                        "-f",
                        file,
                        "-f",
                        scratch / "probe",
                        target,
                    ],
                    cwd=files.folder,
                    write=[scratch],
                    timeout=_MAX_SECONDS,
                    trusted=self.trusted,
                )
                _check(result, file)
                pairs = (x.partition("=") for x in Files(scratch, scratch).text("env").split("\0"))
            env = {name: value for name, _, value in pairs if name and not _TOOL_VARIABLES.fullmatch(name)}
            # make gives each line a shell of its own.
            lines = result.stdout.replace("\\\n", " ").splitlines()
            scripts = ["\n".join(lines)] if ".ONESHELL" in text else lines
            steps = [
                x
                for script in scripts
                if str(scratch) not in script
                for x in steps_of(script, files.folder, env)
            ]
            recipe = follow(
                Recipe(Listing("file", f"target {target}", file), is_isolated=False), steps, files
            )
            if recipe.tests:
                return recipe
            first = first or recipe
        return first

    async def _ask(self, tool: str, file: str, shape: TypeAdapter[_Answer]) -> tuple[_Answer, str]:
        """What the tool's hook answers, and the folder in which the tool believes its environments to be."""
        wanted = PackageRequest(OWN, (tool,), pins=(f"{tool}=={_RELEASES[tool]}",), wheels_only=True)
        async with packages(self.ctx, wanted, trusted=self.trusted) as tools, Scratch() as scratch:
            hook = shutil.copy(Path(__file__).with_name(f"_{tool}_hook.py"), scratch / "hook.py")
            async with restored(self.ctx.workspace):
                result = await self.ctx.run(
                    [
                        tools / "bin/python",
                        hook,
                        scratch / "answer",
                        scratch / "work",
                        self.project.python.series,
                    ],
                    cwd=self.project.folder,
                    read=[tools, *OWN.folders],
                    write=[scratch],
                    timeout=_MAX_SECONDS,
                    trusted=self.trusted,
                )
            _check(result, file)
            try:
                return shape.validate_json(Files(scratch, scratch).text("answer")), str(scratch / "work")
            except ValidationError as error:
                raise broken(f"{file} was not read: {tool} gave no usable answer.") from error


def _check(result: ToolResult, file: str) -> None:
    if result.exit_code:
        cause = (result.stderr.strip() or result.stdout.strip()).rpartition("\n")[2]
        raise broken(f"{file} was not read: {cause[:300]}")


def _tox_recipe(environment: _ToxEnvironment, file: str, work: str, files: Files) -> Recipe:
    listing = Listing("file", f"environment {environment.name}", file, extras=environment.extras)
    lines: Sequence[str] = [x.replace(str(files.folder), ".") for x in environment.deps if work not in x]
    read_lines(files, listing, "\n".join(lines))
    listing.has_project |= environment.installs_project
    recipe = Recipe(listing, is_isolated=True, groups=environment.groups, syncs=environment.is_locked)
    folder = files.folder if environment.folder.is_relative_to(work) else environment.folder
    steps = [
        _without_tool_paths(work, Step(words, folder, environment.env))
        for words in environment.commands
        if words
    ]
    return follow(recipe, steps, files)


def _without_tool_paths(work: str, step: Step) -> Step:
    """The step without paths into the tool's own environment, which does not exist."""
    program, *arguments = step.words
    words = [Path(program).name if work in program else program]
    words += [
        Path(x).name if re.match(rf"{re.escape(work)}.*/bin/", x) else x.replace(work, UNKNOWN)
        for x in arguments
    ]
    env = {name: x for name, x in step.env.items() if work not in x and not _TOOL_VARIABLES.fullmatch(name)}
    return Step(words, step.folder, env)
