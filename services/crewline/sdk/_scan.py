"""What a workspace holds now. The skill's tasks, threads and programs may be changing it meanwhile."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from crewline.files import folders
from crewline.protocol import snapshots
from crewline.protocol.snapshots import Entry

GONE = (FileNotFoundError, NotADirectoryError, IsADirectoryError)
"""What reading a path raises when it has been removed or replaced since it was listed."""

# A file's times can stay the same across writes that fall within one tick of the file system's clock.
_TICK_NS = 2_000_000_000


class Scanner:
    """Lists and hashes a workspace's files. It remembers the hashes of those that have not changed for a while."""

    def __init__(self) -> None:
        self._hashes: dict[str, tuple[tuple[int, int], str]] = {}

    def scan(self, root: Path) -> tuple[dict[str, Entry], set[str]]:
        """The files, and the paths that no snapshot can hold. Blocks."""
        listed, left_out = _list(root)
        files = {}
        for path, entry in listed.items():
            with suppress(*GONE):
                files[path] = entry if entry.link_target else replace(entry, sha256=self._hash(root, path))
        return files, left_out

    def _hash(self, root: Path, path: str) -> str:
        info = (root / path).stat()
        signature, sha256 = self._hashes.get(path, (None, ""))
        if signature != (info.st_ino, info.st_ctime_ns):
            settled = time.time_ns() - info.st_ctime_ns > _TICK_NS
            sha256 = folders.digest(root / path)
            if settled:
                self._hashes[path] = ((info.st_ino, info.st_ctime_ns), sha256)
        return sha256


def _list(root: Path) -> tuple[dict[str, Entry], set[str]]:
    files: dict[str, Entry] = {}
    left_out: set[str] = set()
    size = 0
    waiting = [(item.name, item) for item in os.scandir(root)]
    while waiting:
        path, item = waiting.pop()
        with suppress(*GONE):
            if item.is_dir(follow_symlinks=False):
                waiting += [(f"{path}/{inner.name}", inner) for inner in os.scandir(item)]
            elif entry := folders.inspect(root, path):
                files[path] = entry
                size += entry.size
                snapshots.check_totals(len(files), size)
            else:
                left_out.add(path)
    return files, left_out
