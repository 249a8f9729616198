"""What tester/test takes and returns."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from crewline.agents.shared.summaries import Summarised


class Params(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: str = Field(
        default=".",
        description="The project's folder in the workspace. If it has none, solution/mvp in it is used.",
    )
    trusted: bool = Field(
        default=False,
        description="The code is from Crewline's own templates, so it needs no approval to run unconfined.",
        json_schema_extra={"x-consent": True},
    )
    analyse: bool = Field(default=False, description="Once the tests pass, have Reviewer analyse the code.")


class Failure(BaseModel):
    test: str = Field(description="The test's pytest id, or the file that could not be collected.")
    message: str = Field(description="Why it failed.")
    traceback: str = Field(default="", description="The end of its traceback.")


class Result(Summarised):
    tests_passed: int = Field(default=0, description="Tests that passed.")
    tests_failed: int = Field(default=0, description="Tests that failed or erred, and collection errors.")
    tests_skipped: int = Field(default=0, description="Tests that were skipped or failed as expected.")
    collection_errors: int = Field(default=0, description="Test files that could not be imported.")
    coverage: float | None = Field(
        default=None, description="Percent of the project's code that ran, tests aside; null if not measured."
    )
    failures: list[Failure] = Field(default=[], description="The first 100 failures.")
    skip_reasons: dict[str, int] = Field(default={}, description="The 20 commonest, with their counts.")
    path: str = Field(default=".", description="The folder that was tested, from the workspace's root.")
    seconds: float = Field(default=0, description="How long the tests ran.")
    python: str = Field(default="", description="The version of Python that ran them.")
    command: str = Field(default="", description="The test command, without the options for reports.")
    command_source: str = Field(
        default="", description="Where the project declares it; empty if Tester chose it."
    )
    installed: list[str] = Field(default=[], description="The lists of dependencies that were installed.")
    notes: list[str] = Field(default=[], description="How this run differed from the project's own.")
    junit: str | None = Field(default=None, description="Every test as JUnit XML; null if over 8 MiB.")
    analysis: dict[str, Any] | None = Field(
        default=None, description="With `analyse`, the result of reviewer/code-analysis."
    )
