"""What the orchestrator needs of whoever starts the agents that have no `address`."""

from __future__ import annotations

from collections.abc import Sequence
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


@dataclass(frozen=True)
class Origin:
    """Everything that decided which skills a process has."""

    settings_digest: str
    """What `Launcher.settings_digest` gave when the process was started."""
    paths: Sequence[str]
    """The files that loading the agent read, and the folders that it listed."""
    started_ns: int


class Process(Protocol):
    @property
    def origin(self) -> Origin: ...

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

    def running(self, name: str) -> Process | None:
        """The process that `use` would give without starting one. Its address is empty while it starts."""

    def settings_digest(self, name: str) -> str:
        """Changes with any setting or variable of the current environment that could change the agent's skills."""
