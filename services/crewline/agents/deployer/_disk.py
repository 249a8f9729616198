"""How the agent and the processes that outlive it talk: by records and locks in files, never by a pid.

The kernel drops a lock when its holder dies, however that happens, so a held lock means a live process.
"""

from __future__ import annotations

import asyncio
import contextlib
import fcntl
import os
import re
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import IO, TypeVar

from pydantic import BaseModel

POLL_SECONDS = 0.05
_TAIL_BYTES = 2**20
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_Record = TypeVar("_Record", bound=BaseModel)


def load(kind: type[_Record], file: Path) -> _Record | None:
    try:
        return kind.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return None


def save(record: BaseModel, file: Path) -> None:
    """Whole or not at all, and on the disk when this returns."""
    draft = file.with_suffix(".draft")
    draft.write_text(record.model_dump_json(), encoding="utf-8")
    flush(draft)
    draft.replace(file)
    flush(file.parent)


def flush(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def tail(file: Path, lines: int) -> str:
    with contextlib.suppress(FileNotFoundError), file.open("rb") as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - _TAIL_BYTES))
        text = _COLOUR.sub("", stream.read().decode(errors="replace"))
        return "\n".join(text.splitlines()[-lines:])
    return ""


def is_held(lock: Path) -> bool:
    try:
        with lock.open("rb") as file:
            return not _take(file, fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


@contextlib.asynccontextmanager
async def holding(lock: Path) -> AsyncIterator[None]:
    with lock.open("ab") as file:
        while not _take(file, fcntl.LOCK_EX):
            await asyncio.sleep(POLL_SECONDS)
        yield


def detach(module: str, folder: Path, lock: Path, environment: Mapping[str, str]) -> bool:
    """Run a module of this package on `folder`, unless `lock` is held. It holds the lock while it lives."""
    with lock.open("ab") as file:
        if not _take(file, fcntl.LOCK_EX):
            return False
        command = [sys.executable, "-P", "-m", f"{__package__}.{module}", str(folder)]
        with lock.with_suffix(".log").open("wb") as log:
            # The shell leaves at once, so the process is no child of the agent's.
            subprocess.run(
                ["/bin/sh", "-c", '"$@" &', "sh", *command],
                cwd="/",
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[file.fileno()],
                start_new_session=True,
                check=True,
            )
    return True


def _take(file: IO[bytes], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
