"""Temporary folders for untrusted code to work in. Those of a killed agent are removed when the next one starts."""

from __future__ import annotations

import asyncio
import fcntl
import logging
import os
import socket
import subprocess
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

# Hosts that share a temporary folder may not see each other's locks.
_PREFIX = f"crewline-{zlib.crc32(os.fsencode(socket.gethostname())):08x}-"


class Scratch:
    """A new folder, locked until it is removed. The kernel drops the lock of a process that dies.

    Not TemporaryDirectory: before Python 3.11.8, its clean-up changes the mode of whatever a link points at.
    """

    def __init__(self) -> None:
        draft = Path(tempfile.mkdtemp()).resolve()
        self._lock = os.open(draft, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        self.path = draft.rename(draft.with_name(_PREFIX + draft.name))

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.remove()

    async def __aenter__(self) -> Path:
        return self.path

    async def __aexit__(self, *_: object) -> None:
        await self.remove_in_thread()

    def remove(self) -> None:
        """Remove the folder.

        A failure is only logged, so finished work keeps its result; the next agent tries again.
        """
        try:
            remove_tree(self.path)
        except (OSError, subprocess.CalledProcessError) as error:
            logging.getLogger("crewline.scratch").warning("cannot remove %s: %s", self.path, error)
        finally:
            os.close(self._lock)

    async def remove_in_thread(self) -> None:
        # Shielded, or a second cancel would drop the removal before it starts.
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self.remove))


def remove_abandoned() -> None:
    """Remove the folders of this user's processes that have died."""
    for path in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError, subprocess.CalledProcessError):
            folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                if os.fstat(folder).st_uid == os.getuid():
                    fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    remove_tree(path)
            finally:
                os.close(folder)


def remove_tree(*paths: Path) -> None:
    """Remove files or folders, however they were locked or nested. Links are never followed."""
    remove = ["rm", "-rf", "--", *map(str, paths)]
    if any(map(os.path.lexists, paths)) and subprocess.run(remove, stderr=subprocess.DEVNULL).returncode:
        left = [str(path) for path in paths if path.exists() and not path.is_symlink()]
        subprocess.run(["chmod", "-R", "u+rwx", *left], stderr=subprocess.DEVNULL)
        subprocess.run(remove, capture_output=True, check=True)
