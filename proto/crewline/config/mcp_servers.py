"""The `mcp` key of an agent's entry."""

from __future__ import annotations

from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from crewline.config.references import NAME_IT, NamedValues, Value
from crewline.protocol import masking

_KINDS_OF_A_KEY = {"env": "command", "inherit_env": "command", "headers": "url"}
_COMMAND = '["npx", "some-server"]'
_URL = "https://tools.example/mcp"


class McpServer(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    command: list[Value] = []
    env: NamedValues = {}
    inherit_env: list[str] = []
    url: Value = ""
    headers: NamedValues = {}
    safe_to_repeat: list[str] = []
    trust_hints: bool = True
    # The launcher gives the adapter's whole process 60 s to start.
    start_seconds: float = Field(default=45, gt=0, le=50)

    @model_validator(mode="before")
    @classmethod
    def _is_in_this_form(cls, table: Any) -> Any:
        """A text is the URL alone. Other programs have `command` as a text, and people copy their entries."""
        if isinstance(table, str):
            if not is_web_address(table):
                raise ValueError(f'write it as {{command = {_COMMAND}}} or {{url = "{_URL}"}}')
            return {"url": table}
        if isinstance(table, dict) and ("args" in table or isinstance(table.get("command"), str)):
            raise ValueError(f"`command` is one list of the program and its arguments, as in {_COMMAND}")
        return table

    @field_validator("url")
    @classmethod
    def _is_a_web_address(cls, url: Value) -> Value:
        if isinstance(url, str) and url:
            if not is_web_address(url):
                raise ValueError(f'write it as in "{_URL}"')
            if masking.secrets_in("", url):
                raise ValueError(f"it {NAME_IT}")
        return url

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give one of `command` and `url`")
        if self.command and not (self.command[0] and isinstance(self.command[0], str)):
            raise ValueError(f"the first item of `command` is the program, as in {_COMMAND}")
        for key, kind in _KINDS_OF_A_KEY.items():
            if getattr(self, key) and not getattr(self, kind):
                raise ValueError(f"`{key}` is only for a server with a `{kind}`")
        return self


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
