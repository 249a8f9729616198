"""What an attempt needs of its run's actor."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Protocol, TypeVar

from crewline.orchestrator.attempts.working_files import Listings
from crewline.orchestrator.core import inputs
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.state import RunState

_T = TypeVar("_T")


class Host(Protocol):
    run: RunState
    """For reading only."""
    listings: Listings

    def feed(self, given: inputs.Input) -> None:
        """Give the core an input. Raises its refusal."""

    async def flush(self) -> None:
        """Return once every change so far is durable."""

    async def keep_up(self, message_bytes: int) -> None:
        """Slow down an agent that sends faster than its messages can be read and stored."""

    async def load(self, payloads: Collection[Payload]) -> None: ...

    async def compute(self, work: Callable[[], _T]) -> _T:
        """Do work that changes nothing and may be slow."""
