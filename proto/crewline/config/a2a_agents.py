"""The `a2a` key of an agent's entry."""

from __future__ import annotations

from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator

from crewline.config.references import NamedValues
from crewline.protocol import masking


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError('write it as in "https://partner.example"')
    if "@" in parts.netloc or masking.secrets_in("", url):
        raise ValueError("it holds a secret; name that in `headers` instead")
    return url


def _origin(url: str) -> str:
    if urlsplit(_web_address(url)).path.strip("/"):
        raise ValueError("an origin has no path")
    return url


class A2aAgent(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    url: Annotated[str, AfterValidator(_web_address)]
    headers: NamedValues = {}
    origins: list[Annotated[str, AfterValidator(_origin)]] = []
    file_origins: list[Annotated[str, AfterValidator(_origin)]] = []
    safe_to_repeat: bool = False

    @model_validator(mode="before")
    @classmethod
    def _may_be_its_url_alone(cls, value: Any) -> Any:
        return {"url": value} if isinstance(value, str) else value
