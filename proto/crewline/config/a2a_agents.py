"""The `a2a` key of an agent's entry."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


class A2aAgent(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    url: str

    @model_validator(mode="before")
    @classmethod
    def _may_be_its_url_alone(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value
