"""What holds for all of one client's calls."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from crewline.client import Run
from crewline.gateway.callers import ApiClient
from crewline.protocol.errors import PermissionDenied


@dataclass(frozen=True)
class Session:
    client: ApiClient
    only: Sequence[str]
    """Patterns of the workflows and skills to offer. Empty offers all."""
    console: Callable[[], Awaitable[str]]
    """Gives the console's address."""
    files_of: Callable[[Session, Run], Awaitable[dict[str, Any]]]
    """Gives what a reply says of a run's files."""
    home: Path | None = None
    """Crewline's home, if the caller is on this machine and so may name its folders."""

    def allows(self, target: str) -> bool:
        """A pattern may name a skill as "agent/skill" or as its tool, "agent_skill"."""
        names = (target, target.replace("/", "_"))
        return not self.only or any(fnmatchcase(name, pattern) for pattern in self.only for name in names)

    def may_allow_skills_of(self, agent: str) -> bool:
        """Told by the text before each pattern's first wildcard, so that no other agent has to be started."""
        starts = [re.split(r"[*?\[]", pattern.replace("/", "_"))[0] for pattern in self.only]
        return not starts or any(x.startswith(f"{agent}_") or f"{agent}_".startswith(x) for x in starts)

    def check(self, target: str) -> None:
        if not self.allows(target):
            raise PermissionDenied(f"this server offers only {', '.join(self.only)}, and not {target}")
