"""tokens.toml: the named tokens of the orchestrator's API, kept as digests, and their roles."""

from __future__ import annotations

import hashlib
import re
import tomllib
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from crewline.files import textfiles
from crewline.protocol import limits, validation
from crewline.protocol.errors import ConfigurationError, Violation

OWNER = "admin"
"""The name of the server's own token, which is in no tokens file."""


class Role(StrEnum):
    """What a token allows. Every role includes READ, and ADMIN includes them all."""

    READ = "read"
    RUN = "run"
    APPROVE = "approve"
    ADMIN = "admin"

    def includes(self, other: Role) -> bool:
        return self in (other, Role.ADMIN) or other is Role.READ


class NamedToken(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    sha256: str = Field(pattern="^[0-9a-fA-F]{64}$")
    roles: list[Role] = Field(min_length=1)


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tokens: dict[str, NamedToken] = {}


def digest(token: str) -> str:
    """The hash under which a token is stored.

    A token is 256 random bits, so a slow or salted hash would add nothing.
    """
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def name_fault(name: str) -> str:
    if name.lower() == OWNER:
        return f"{OWNER!r} is the name of the orchestrator's own token"
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.@+-]{0,99}", name):
        return (
            "a token's name is up to 100 ASCII letters, digits and _.@+-, and starts with a letter or digit"
        )
    return ""


def read_text(file: Path) -> str:
    return textfiles.read(file, limits.PAYLOAD) if file.exists() else ""


def parse(text: str, file: Path) -> dict[str, NamedToken]:
    try:
        tokens = _File.model_validate(tomllib.loads(text)).tokens
    except tomllib.TOMLDecodeError as error:
        raise ConfigurationError(f"{file}: {error}") from None
    except ValidationError as error:
        found = [Violation(validation.field_name(at), text) for at, text in validation.problems(error, _File)]
        raise ConfigurationError.of(found, str(file)) from None
    holders: dict[str, str] = {}
    for name, token in tokens.items():
        first = holders.setdefault(token.sha256.lower(), name)
        if fault := name_fault(name) or (first != name and f"it has the same sha256 as {first}"):
            raise ConfigurationError(f"{file}: tokens.{name}: {fault}")
    return tokens
