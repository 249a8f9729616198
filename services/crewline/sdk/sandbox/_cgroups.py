"""The limits that Linux control groups, of either version, put on this process."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple


class Cgroups(NamedTuple):
    """Reads the memory and CPU limits of this process's control groups."""

    membership: Path = Path("/proc/self/cgroup")
    root: Path = Path("/sys/fs/cgroup")

    def memory_limits(self) -> Iterator[tuple[Path, int]]:
        """The folder and limit, in bytes, of this process's group and of those above it."""
        for controller, name in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
            for group in self._groups(controller):
                with contextlib.suppress(OSError, ValueError):
                    yield group, _number(group / name)

    def memory(self) -> tuple[int, int] | None:
        """The tightest limit and its group's use, in bytes. Cache that can be dropped is not use."""
        return min(
            ((limit, self.unreclaimable(group)) for group, limit in self.memory_limits()), default=None
        )

    @staticmethod
    def unreclaimable(group: str | Path) -> int:
        """The bytes of a group that the kernel cannot free without a kill: all but its caches of files."""
        with contextlib.suppress(OSError, ValueError):
            stat = _table(Path(group, "memory.stat"))
            if "total_rss" in stat:
                # Version 1 does not say how much of the kernel's own part is cache, so that is left out.
                return stat["total_rss"] + stat.get("total_shmem", 0)
            caches = sum(stat.get(name, 0) for name in ("active_file", "inactive_file", "slab_reclaimable"))
            return max(_number(Path(group, "memory.current")) - caches, 0)
        return 0

    def cpu(self) -> tuple[float, float] | None:
        """The tightest quota in cores, and the CPU seconds that its group has used so far."""
        found = []
        for group in self._groups(""):
            with contextlib.suppress(OSError, ValueError, KeyError):
                quota, period = map(int, (group / "cpu.max").read_text().split())
                found.append((quota / period, _table(group / "cpu.stat")["usage_usec"] / 1e6))
        for group, account in zip(self._groups("cpu"), self._groups("cpuacct"), strict=False):
            with contextlib.suppress(OSError, ValueError):
                cores = _number(group / "cpu.cfs_quota_us") / _number(group / "cpu.cfs_period_us")
                if cores > 0:
                    found.append((cores, _number(account / "cpuacct.usage") / 1e9))
        return min(found, default=None)

    def _groups(self, controller: str) -> Iterator[Path]:
        """This process's group and those above it. Version 2 has no controller's name."""
        with contextlib.suppress(OSError):
            for line in self.membership.read_text().splitlines():
                _, controllers, name = line.split(":", 2)
                if controller in controllers.split(","):
                    path = PurePosixPath(name.lstrip("/"))
                    yield from (self.root / controller / part for part in (path, *path.parents))


def _number(file: Path) -> int:
    return int(file.read_text())


def _table(file: Path) -> dict[str, int]:
    return {name: int(value) for name, value in map(str.split, file.read_text().splitlines())}
