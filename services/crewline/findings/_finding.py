"""One finding, and the order of many."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, field_validator

from crewline.protocol.masking import mask

Severity = Literal["critical", "high", "medium", "low", "info"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)

_MAX_TEXT_LENGTH = 500


class Finding(BaseModel):
    """Something wrong, or worth knowing, in a file or about a host or target."""

    model_config = ConfigDict(frozen=True)

    file: str | None = Field(default=None, description="From the workspace's root; null if not about a file.")
    line: int | None = Field(default=None, ge=1, description="Null if it is not about one line.")
    rule: str = Field(min_length=1, description="The check, as `tool/name`, such as `ruff/F821`.")
    severity: Severity = Field(
        description="Critical and high are faults; medium and low are faults when strict; info never is."
    )
    message: str = Field(description="What was found.")
    fix: str = Field(default="", description="What to do about it.")

    @field_validator("message", "fix")
    @classmethod
    def _one_short_line(cls, text: str) -> str:
        text = " ".join(mask(text).split())
        return text if len(text) <= _MAX_TEXT_LENGTH else f"{text[: _MAX_TEXT_LENGTH - 3]}..."


def rank(findings: Iterable[Finding]) -> list[Finding]:
    """The worst first, without repeats. Equally severe findings keep their order."""
    return sorted(dict.fromkeys(findings), key=lambda finding: SEVERITIES.index(finding.severity))


def counted(number: int, noun: str) -> str:
    """`1 file`, `2,000 files`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
