"""A user's value within a step's record. Large ones are stored apart, so that a change costs what it changed."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from typing import Annotated, Any

import pydantic_core
from pydantic import Field

from crewline.protocol import payloads

MAX_INLINE_BYTES = 4096


@dataclass(slots=True, eq=False)
class Payload:
    """The core passes these on, and reads one only within a computation for which the runtime has loaded it."""

    size: int
    """Its bytes as JSON."""
    inline: Any = None
    key: str = ""
    """For a value that is stored apart, the SHA-256 of its JSON."""
    loaded: Annotated[Any, Field(exclude=True)] = field(default=None, repr=False)

    @classmethod
    def of(cls, value: Any, max_inline_bytes: int = MAX_INLINE_BYTES) -> Payload:
        data = pydantic_core.to_json(value)
        if len(data) <= max_inline_bytes:
            return cls(len(data), inline=value)
        return cls(len(data), key=hashlib.sha256(data).hexdigest(), loaded=value)

    @property
    def is_loaded(self) -> bool:
        return not self.key or self.loaded is not None

    @property
    def value(self) -> Any:
        assert self.is_loaded
        return self.loaded if self.key else self.inline

    def digest(self) -> str:
        """Equal for equal values. It needs no loading."""
        return self.key or hashlib.sha256(payloads.canonical(self.inline)).hexdigest()


def value_of(payload: Payload | None) -> Any:
    return payload.value if payload else None
