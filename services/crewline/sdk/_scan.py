"""What a workspace holds now. The skill's tasks, threads and programs may be changing it meanwhile."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from crewline.files import folders
from crewline.files.writing import Stamp
from crewline.protocol import snapshots
from crewline.protocol.snapshots import Entry, Files

GONE = (FileNotFoundError, NotADirectoryError, IsADirectoryError)
"""What reading a path raises when it has been removed or replaced since it was listed."""

# A file's times can stay the same across writes that fall within one tick of the file system's clock.
_TICK_NS = 2_000_000_000


class Scanner:
    """Lists and hashes a workspace's files. It remembers those whose next change is sure to alter their stamp."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[Stamp, Entry]] = {}

    def learn(self, files: Files, stamps: Mapping[str, Stamp]) -> None:
        """Remember files that were just written, except the newest: a further write could leave their time as it is."""
        now = max((changed for _, changed in stamps.values()), default=0)
        self._seen = {path: (stamp, files[path]) for path, stamp in stamps.items() if stamp[1] < now}

    def scan(self, root: Path) -> tuple[dict[str, Entry], set[str]]:
        """The files, and the paths that no snapshot can hold. Blocks."""
        files: dict[str, Entry] = {}
        left_out: set[str] = set()
        size = 0
        for path, item, private_folders in _walk(root):
            try:
                entry = self._remembered(path, item, private_folders) or folders.inspect(root, path)
            except GONE:
                continue
            if entry:
                files[path] = entry
                size += entry.size
                snapshots.check_totals(len(files), size)
            else:
                left_out.add(path)
        for path in [path for path, entry in files.items() if not (entry.sha256 or entry.link_target)]:
            with suppress(*GONE):
                files[path] = self._hashed(root, path, files.pop(path))
        return files, left_out

    def _remembered(
        self, path: str, item: os.DirEntry[str], private_folders: tuple[int, ...]
    ) -> Entry | None:
        if path not in self._seen:
            return None
        (stamp, entry), info = self._seen[path], item.stat(follow_symlinks=False)
        is_same = stamp == (info.st_ino, info.st_ctime_ns) and entry.private_folders == private_folders
        return entry if is_same else None

    def _hashed(self, root: Path, path: str, entry: Entry) -> Entry:
        info = (root / path).stat()
        is_settled = time.time_ns() - info.st_ctime_ns > _TICK_NS
        entry = replace(entry, sha256=folders.digest(root / path))
        # Hashing the files before it may have taken long, so the entry may be older than the stamp.
        if is_settled and folders.inspect(root, path) == replace(entry, sha256=""):
            self._seen[path] = ((info.st_ino, info.st_ctime_ns), entry)
        return entry


def _walk(root: Path) -> Iterator[tuple[str, os.DirEntry[str], tuple[int, ...]]]:
    """All but folders: each one's path, its item, and the depths of the private folders above it."""
    waiting: list[tuple[str, os.DirEntry[str], tuple[int, ...]]] = [(x.name, x, ()) for x in os.scandir(root)]
    while waiting:
        path, item, private = waiting.pop()
        if not item.is_dir(follow_symlinks=False):
            yield path, item, private
            continue
        with suppress(*GONE):
            if not item.stat().st_mode & stat.S_IXOTH:
                private = (*private, path.count("/") + 1)
            waiting += [(f"{path}/{inner.name}", inner, private) for inner in os.scandir(item)]
