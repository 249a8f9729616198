"""What Deployer's skills take and return."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from crewline.agents.shared.reports import Report
from crewline.agents.shared.summaries import Summarised

from ._recipe import SECRET, AppName, Recipe


class BuildParams(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: str = Field(default=".", description="The project's folder in the workspace.")


class DeployParams(BuildParams, Recipe):
    """A key that is given wins over the same key in [tool.crewline.deploy]."""

    source: str = Field(
        default="", description="Where the files come from. It tells two projects of one name apart."
    )
    caller_variables: dict[str, str] | None = Field(
        default=None,
        description="Marks of the caller's environment, to notice that the agent's differs.",
        json_schema_extra=SECRET,
    )


class Built(Report):
    kind: Literal["wheel", "bundle"]
    artifact: str = Field(description="The file, from the workspace's root.")
    sha256: str
    size_bytes: int


class VerifyParams(BaseModel):
    model_config = ConfigDict(extra="forbid")

    targets: list[str] = Field(
        min_length=1, description="Addresses, as monitor/health-check takes them.", json_schema_extra=SECRET
    )
    timeout: float = Field(default=5, gt=0, le=300, description="Seconds for each check.")
    wait: float = Field(default=0, ge=0, le=3600, description="Seconds to keep trying until all are healthy.")


class Verified(BaseModel):
    answers: dict[str, str] = Field(description="What each target answered.")


class Released(BaseModel):
    verified: bool = Field(description="False if there was no address to check.")
    release: int | None = Field(default=None, description="The number of a local release.")
    urls: dict[str, str] = Field(default={}, description="A local app's addresses, by port variable.")
    output: str = Field(default="", description="The end of what the deploy command printed.")


class Deployed(Summarised, Released):
    name: str
    target: Literal["local", "command"]
    tests_passed: int
    build: Built


class AppParams(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: AppName


class StatusParams(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: AppName | None = Field(default=None, description="All apps, unless given.")


class AppStatus(BaseModel):
    name: str
    state: Literal["running", "starting", "deploying", "failing", "stopped"]
    release: int | None = Field(description="The last release that was verified.")
    urls: dict[str, str]
    source: str
    folder: str = Field(description="Where it runs and keeps its data.")
    problem: str = Field(description="Why it is failing.")


class ChangedApp(Summarised, AppStatus):
    """An app after it was started, stopped or removed."""


class Apps(Summarised):
    apps: list[AppStatus]


class LogsParams(AppParams):
    release: int | None = Field(default=None, description="The current release, unless given.")
    lines: int = Field(default=100, ge=1, le=10_000)


class Logs(BaseModel):
    release: int
    text: str
