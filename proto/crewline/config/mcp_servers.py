"""The `mcp` key of an agent's entry."""

from __future__ import annotations

from pydantic import BaseModel, ConfigDict


class McpServer(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    command: list[str] = []
    url: str = ""
