"""The `mcp` key of an agent's entry."""

from __future__ import annotations

import re
from typing import Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from crewline.config.references import Value
from crewline.protocol import masking

_KINDS_OF_A_KEY = {"env": "command", "inherit_env": "command", "headers": "url"}
_NAME_IT = 'holds a secret; name it instead, as {variable = "NAME"} or {file = "path"}'


class McpServer(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    command: list[str] = []
    env: dict[str, Value] = {}
    inherit_env: list[str] = []
    url: Value = ""
    headers: dict[str, Value] = {}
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
                raise ValueError(f"it {_NAME_IT}")
        return url

    @field_validator("env", "headers")
    @classmethod
    def _holds_no_secret(cls, values: dict[str, Value]) -> dict[str, Value]:
        for name, value in values.items():
            if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
                raise ValueError(f"{name!r} cannot be the name of a variable or a header")
            if isinstance(value, str) and _is_secret(name, value):
                raise ValueError(f"{name} {_NAME_IT}")
        return values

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


def _is_secret(name: str, value: str) -> bool:
    if name.lower() in ("authorization", "proxy-authorization", "cookie"):
        return True
    # A shorter value is a switch, as in USE_TOKEN = "false".
    return len(value) >= 8 and bool(masking.secrets_in(name.replace("-", "_"), value))
