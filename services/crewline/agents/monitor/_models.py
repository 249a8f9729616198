"""What monitor/health-check takes and returns."""

from __future__ import annotations

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from crewline.agents.shared.reports import Report

from ._targets import read_target


def _readable(text: str) -> str:
    read_target(text)
    return text


def _listed(value: object) -> object:
    return re.split(r"[,\s]+(?=[A-Za-z]+://)", value.strip()) if isinstance(value, str) else value


_Target = Annotated[str, Field(max_length=8192), AfterValidator(_readable)]
_Targets = Annotated[list[_Target], Field(max_length=100)]
# Text that opens with a bracket is a list in JSON, which the command line then reads as one.
_Text = Annotated[str, Field(pattern=r"^\s*[^\[\s]")]


class Params(BaseModel):
    model_config = ConfigDict(extra="forbid")

    targets: Annotated[_Targets, BeforeValidator(_listed, json_schema_input_type=_Targets | _Text)] = Field(
        default=[],
        description="http(s)://host[:port][/path] or grpc(s)://host:port[/service]: a list, or text with commas.",
        json_schema_extra={"writeOnly": True},  # An address may hold a password or a key.
    )
    timeout: float = Field(default=5, gt=0, le=300, description="Seconds for each check of a target.")
    wait: float = Field(default=0, ge=0, le=3600, description="Seconds to keep trying until all are healthy.")


class Check(BaseModel):
    target: str = Field(description="The target, without its user, password and query.")
    status: Literal["healthy", "unhealthy", "unreachable", "not_allowed"]
    answer: str | None = Field(
        default=None, description='Such as "HTTP 200" or "SERVING"; null if none came.'
    )
    latency_ms: float | None = Field(default=None, description="From the name's lookup until that answer.")
    cause: str | None = Field(default=None, description="Why it is not healthy.")


class Cpu(BaseModel):
    percent: float = Field(description="Use of all the cores, over a quarter of a second.")
    cores: float
    limited: bool = Field(description="The figures are those of a control group's quota.")


class Memory(BaseModel):
    percent: float
    total_bytes: int
    available_bytes: int
    limited: bool = Field(description="The figures are those of a control group's limit.")


class Disk(BaseModel):
    percent: float
    total_bytes: int
    free_bytes: int


class Host(BaseModel):
    cpu: Cpu
    memory: Memory
    disk: Disk = Field(description="The disk that holds Crewline's home.")


class Result(Report):
    healthy: bool = Field(description="Every target was healthy in the last round. The host does not count.")
    targets: list[Check] = Field(description="The last round's checks, in the order given.")
    rounds: int = Field(description="How many times the targets were checked.")
    host: Host = Field(description="Where Monitor runs.")
