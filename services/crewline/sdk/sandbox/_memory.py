"""Shares a container's memory among sandboxed commands, so that the kernel never has to kill for it.

Kubernetes has the kernel kill a whole container for one process, and a container cannot give a command a
cgroup of its own. So a command may use whatever is free, and is stopped if it holds more than its share when
memory runs short. No more commands start than there are shares. The supervisor imports this, so it imports little.
"""

from __future__ import annotations

import os
from typing import NamedTuple

from ._cgroups import Cgroups

MIB = 2**20
# The supervisor reports a stop with this, and the bytes that the command held.
OUT_OF_MEMORY = "out of memory at "
_MIN_SHARE = 512 * MIB
_MIN_RESERVE, _MAX_RESERVE = 256 * MIB, 1024 * MIB


class MemoryBudget(NamedTuple):
    """How much memory commands may use, in bytes. `groups` has the limit of each cgroup's folder."""

    groups: dict[str, int]

    @classmethod
    def of(cls, cgroups: Cgroups) -> MemoryBudget | None:
        """The budget of this process, or None if no cgroup has a limit below the machine's memory."""
        machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        groups = {str(folder): limit for folder, limit in cgroups.memory_limits() if limit < machine}
        return cls(groups) if groups else None

    @property
    def limit(self) -> int:
        return min(self.groups.values())

    @property
    def reserve(self) -> int:
        """The memory that is kept free, for the agent and for what commands allocate between two checks."""
        return min(max(self.limit // 8, _MIN_RESERVE), _MAX_RESERVE, self.limit // 3)

    @property
    def for_commands(self) -> int:
        return self.limit - self.reserve

    @property
    def slots(self) -> int:
        return max(self.for_commands // _MIN_SHARE, 1)

    def spare(self) -> int:
        """How much more can be used before the reserve is touched. Negative once it is."""
        free = min(limit - Cgroups.unreclaimable(folder) for folder, limit in self.groups.items())
        return free - self.reserve

    def allowance(self, spare: int) -> int:
        """What one command may hold while `spare` is negative.

        That is its share. If memory goes on shrinking, as when other agents' commands use the same cgroup,
        it falls to nothing before the reserve is gone, so that the largest commands are stopped first.
        """
        quarters_left = 4 * (self.reserve + spare) / self.reserve
        return int(self.for_commands / self.slots * min(max(quarters_left - 1, 0), 1))
