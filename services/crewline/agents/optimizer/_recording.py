"""Starts the recorder in the sandbox, and reads what it measured."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping, Sequence
from importlib.metadata import PackageNotFoundError, files
from pathlib import Path

import psutil
from pydantic import BaseModel, ValidationError

from crewline import pyenv
from crewline.files.scratch import Scratch
from crewline.sdk import SkillError

from ._models import Import
from ._recorder.order import Order

_START = "import sys; sys.path += sys.argv[2:]; from _recorder.main import main; main()"
_SPARE_SECONDS = 120


class SampledLine(BaseModel):
    file: str
    line: int | None
    function: str
    samples: int
    calls: str | None = None


class SampledFunction(BaseModel):
    file: str
    function: str
    samples: int
    within: int


class Samples(BaseModel):
    # How often the sampler of all threads looked.
    rounds: int
    # Of running threads: all, and those with a project line on the stack.
    total: int
    own: int
    lines: list[SampledLine]
    functions: list[SampledFunction]
    waits: list[SampledLine]


class Imports(BaseModel):
    seconds: float
    slowest: list[Import]


class Recording(BaseModel):
    # None if the command was stopped.
    exit_code: int | None
    seconds: float
    cpu_seconds: float
    peak_memory_bytes: int
    imports: Imports | None
    samples: Samples | None
    # Why there are no samples.
    refusal: str
    output: str = ""


def find_sampler() -> Path | None:
    """The program of the py-spy package, whose folder need not be on PATH. None if it is not installed."""
    try:
        installed = files("py-spy") or ()
    except PackageNotFoundError:
        return None
    return next((Path(file.locate()).resolve() for file in installed if file.name == "py-spy"), None)


async def record(
    environment: pyenv.Environment, command: Sequence[str], cwd: Path, env: Mapping[str, str], seconds: float
) -> Recording:
    project, sampler = environment.project, find_sampler()
    folders = [Path(__file__).parent, Path(psutil.__file__).parent.parent]
    # Otherwise the first import of each file would be timed with its compilation.
    await environment.run(["python", "-I", "-m", "compileall", "-qq", "."])
    async with Scratch() as scratch:
        order = Order(
            command=list(command),
            seconds=seconds,
            sampler=str(sampler) if sampler else None,
            pause=tuple(map(int, project.python.series.split("."))) < (3, 11),
            workspace=str(environment.ctx.workspace.resolve()),
            project=str(project.folder),
            site_packages=str(environment.folder / project.python.site_packages),
            scratch=str(scratch),
        )
        result = await environment.run(
            [sys.executable, "-I", "-S", "-B", "-c", _START, json.dumps(order), *map(str, folders)],
            cwd=cwd,
            env=env,
            read=[*filter(None, [sampler]), *folders],
            write=[scratch],
            timeout=seconds + _SPARE_SECONDS,
        )
    # The folder is temporary, so its name would only clutter messages.
    output = result.stderr.replace(f"{project.folder}/", "").strip()[-2000:]
    try:
        return Recording.model_validate_json(result.stdout).model_copy(update={"output": output})
    except ValidationError:
        raise SkillError(
            "PROFILE_FAILED", f"The recorder ended with exit code {result.exit_code} and no result:\n{output}"
        ) from None
