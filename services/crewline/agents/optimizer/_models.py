"""What optimizer/profile takes and returns."""

from __future__ import annotations

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from crewline.agents.shared.reports import Report

from ._commands import read_command


def _readable(text: str) -> str:
    if text.strip():
        read_command(text)
    return text.strip()


class Params(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: str = Field(default=".", description="The project's folder in the workspace.")
    command: Annotated[str, Field(max_length=16384), AfterValidator(_readable)] | None = Field(
        default=None,
        description="Such as `python -m app --n 3`, `python script.py` or a console script. Default: the tests.",
    )
    seconds: float = Field(default=60, gt=0, le=600, description="How long it may run before it is stopped.")


class Line(BaseModel):
    file: str
    line: int | None
    function: str
    samples: int
    percent: float = Field(description="Of the CPU samples, with the library code that the line called.")
    calls: str | None = Field(description="The library function that held most of them, or `import`.")


class Function(BaseModel):
    file: str
    function: str
    samples: int
    percent: float = Field(description="Of the CPU samples: the sum of its lines.")
    total_percent: float = Field(description="With the project's functions that it called.")


class Wait(BaseModel):
    file: str
    line: int | None
    function: str
    seconds: float = Field(description="Off the CPU, summed over threads and processes.")


class Import(BaseModel):
    module: str
    file: str = Field(description="The project's file that imports it.")
    line: int | None
    seconds: float = Field(description="Without the imports that other project lines make meanwhile.")


class Result(Report):
    command: str = Field(description="What was run.")
    python: str = Field(description="The version that ran it.")
    exit_code: int | None = Field(
        description="Null if it was still running after `seconds`, and was stopped."
    )
    seconds: float = Field(description="By the clock.")
    cpu_seconds: float = Field(description="Of all its threads and processes.")
    peak_memory_bytes: int = Field(description="Resident, of all its processes at once.")
    import_seconds: float | None = Field(description="Of all imports in all processes. Null if not measured.")
    samples: int | None = Field(description="Stacks of running threads. Null if sampling was refused.")
    project_percent: float | None = Field(
        description="The share of them that had a project line on the stack."
    )
    lines: list[Line] = Field(description="By CPU, the costliest first.")
    functions: list[Function] = Field(description="By CPU, the costliest first.")
    waits: list[Wait] = Field(description="Lines that slept or waited for I/O, a lock or another process.")
    imports: list[Import] = Field(description="The slowest that the project's lines make.")
