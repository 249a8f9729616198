"""The `mcp` key of an agent's entry."""

from __future__ import annotations

from typing import Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from crewline.config.references import NAME_IT, NamedValues, Value
from crewline.protocol import masking

_KINDS_OF_A_KEY = {"env": "command", "inherit_env": "command", "headers": "url"}


class McpServer(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    command: list[str] = []
    env: NamedValues = {}
    inherit_env: list[str] = []
    url: Value = ""
    headers: NamedValues = {}
    safe_to_repeat: list[str] = []
    trust_hints: bool = True
    # The launcher gives the adapter's whole process 60 s to start.
    start_seconds: float = Field(default=45, gt=0, le=50)

    @field_validator("url")
    @classmethod
    def _is_a_web_address(cls, url: Value) -> Value:
        if isinstance(url, str) and url:
            if not is_web_address(url):
                raise ValueError('write it as in "https://tools.example/mcp"')
            if masking.secrets_in("", url):
                raise ValueError(f"it {NAME_IT}")
        return url

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give one of `command` and `url`")
        if self.command and not self.command[0]:
            raise ValueError('the first item of `command` is the program, as in ["npx", "some-server"]')
        for key, kind in _KINDS_OF_A_KEY.items():
            if getattr(self, key) and not getattr(self, kind):
                raise ValueError(f"`{key}` is only for a server with a `{kind}`")
        return self


def is_web_address(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme in ("http", "https") and bool(parts.hostname)
