"""What the orchestrator needs of whoever starts the agents that have a `module`."""

from __future__ import annotations

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Fault:
    """Why a process is not serving its attempts."""

    description: str
    attempt: str = ""
    """The attempt that caused it, as "run/step", if that is known."""
    ended: bool = False
    """The process is gone, as against blocked."""


class Process(Protocol):
    @property
    def address(self) -> str: ...

    async def fault(self) -> Fault | None:
        """Look at it now. It takes a few seconds if there is something wrong."""


class Launcher(Protocol):
    def use(
        self, name: str, attempt: str = "", *, alone: bool = False
    ) -> AbstractAsyncContextManager[Process]:
        """A process of the agent with the current environment, which stays for the length of the block.

        With `alone`, it serves nothing else.
        """
