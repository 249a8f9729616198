"""The blocks of which a run's summary is made. docs/guides/workflows.md says how clients show each."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, Field

Block = str | dict[str, Any]


class Summarised(BaseModel):
    """A result that says how it should be shown to a person."""

    run_summary: list[Block] = Field(default=[], description="The result, as blocks to show to a person.")
