"""The cache that every project and every Crewline home share: uv's packages, and finished environments.

Each entry is a folder that holds `lock` and `files`. Whoever uses the files holds the lock shared; whoever
builds or removes them holds it alone. The kernel drops a dead process's locks.

A finished environment also has `seal`, with a digest and the size of its files. The file's time is the last use.
"""

from __future__ import annotations

import asyncio
import contextlib
import fcntl
import hashlib
import json
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path

import platformdirs

from crewline.files.scratch import remove_tree

from ._files import broken
from ._trees import entries

MAX_ENVIRONMENTS = 32
MAX_ENVIRONMENT_BYTES = 4 * 2**30
MAX_PACKAGE_BYTES = 4 * 2**30
_POLL_SECONDS = 0.05


def root() -> Path:
    folder = os.environ.get("CREWLINE_CACHE") or platformdirs.user_cache_path("crewline")
    return Path(folder).expanduser().resolve()


@contextlib.asynccontextmanager
async def packages() -> AsyncIterator[Path]:
    """uv's cache folder, safe from trimming while in use. uv keeps its own writers apart."""
    entry = root() / "packages"
    while True:
        with _locked(entry, fcntl.LOCK_SH) as held:
            if held:
                (entry / "files").mkdir(exist_ok=True)
                yield entry / "files"
                return
        await asyncio.sleep(_POLL_SECONDS)


@contextlib.asynccontextmanager
async def environment(inputs: object, build: Callable[[Path], Awaitable[None]]) -> AsyncIterator[Path]:
    """The folder cached for `inputs` (any JSON value). `build` fills it if it is missing or damaged."""
    entry = root() / "environments" / hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:32]
    built = False
    while True:
        with _locked(entry, fcntl.LOCK_SH) as held:
            if held and await asyncio.to_thread(_intact, entry):
                os.utime(entry / "seal", (time.time(),) * 2)
                if built:
                    await asyncio.to_thread(trim)
                yield entry / "files"
                return
        with _locked(entry, fcntl.LOCK_EX) as held:
            if held:
                if not await asyncio.to_thread(_intact, entry):
                    await _fill(entry, build)
                    built = True
                continue
        await asyncio.sleep(_POLL_SECONDS)


def trim() -> None:
    """Remove what is over the limits, least recently used first, except what is in use."""
    sealed = [(*_last_use_and_size(entry), entry) for entry in (root() / "environments").glob("*")]
    total = 0
    for count, (last_use, size, entry) in enumerate(sorted(sealed, reverse=True), 1):
        total += size
        if not last_use or count > MAX_ENVIRONMENTS or total > MAX_ENVIRONMENT_BYTES:
            with _locked(entry, fcntl.LOCK_EX) as held:
                if held:
                    _discard(entry)
    entry = root() / "packages"
    with _locked(entry, fcntl.LOCK_EX) as held:
        if held and _size(entry) > MAX_PACKAGE_BYTES:
            # Renamed first, because uv would trust a package that a crash left half removed.
            remove_tree(entry / "old")
            (entry / "files").rename(entry / "old")
            remove_tree(entry / "old")


async def _fill(entry: Path, build: Callable[[Path], Awaitable[None]]) -> None:
    files = entry / "files"
    try:
        await asyncio.to_thread(remove_tree, entry / "seal", files)
        files.mkdir()
        await build(files)
        seal = await asyncio.to_thread(lambda: {"digest": _digest(files), "bytes": _size(files)})
        (entry / "seal").write_text(json.dumps(seal))
    except BaseException:
        # Not in a thread, which a cancel could leave running after the lock is given up.
        _discard(entry)
        raise


def _discard(entry: Path) -> None:
    remove_tree(entry / "seal", entry / "files")
    (entry / "lock").unlink()
    with contextlib.suppress(OSError):  # The next user may have moved in already.
        entry.rmdir()


def _intact(entry: Path) -> bool:
    try:
        return bool(json.loads((entry / "seal").read_bytes())["digest"] == _digest(entry / "files"))
    except (OSError, ValueError):
        return False


def _digest(files: Path) -> str:
    """Of names, modes, sizes and times. It changes if a disk cleaner removes a file, or a sandbox runs chmod."""
    digest = hashlib.sha256()
    for found in entries(files):
        if "/__pycache__" not in (name := found.path.removeprefix(str(files))):
            status = found.stat(follow_symlinks=False)
            content = (status.st_size, int(status.st_mtime)) if found.is_file(follow_symlinks=False) else ()
            digest.update(ascii((name, status.st_mode, content)).encode())
    return digest.hexdigest()


def _size(folder: Path) -> int:
    return sum(found.stat(follow_symlinks=False).st_size for found in entries(folder))


def _last_use_and_size(entry: Path) -> tuple[float, int]:
    try:
        return (entry / "seal").stat().st_mtime, json.loads((entry / "seal").read_bytes())["bytes"]
    except (OSError, ValueError):
        return 0, 0


@contextlib.contextmanager
def _locked(entry: Path, kind: int) -> Iterator[bool]:
    """Yields whether the lock was taken. It never blocks, so that a caller who waits can be cancelled."""
    with contextlib.ExitStack() as stack:
        try:
            entry.mkdir(parents=True, exist_ok=True)
            handle = stack.enter_context((entry / "lock").open("a+"))
            fcntl.flock(handle, kind | fcntl.LOCK_NB)
            # The entry may have been discarded between the open and the lock.
            held = os.path.samestat(os.fstat(handle.fileno()), (entry / "lock").stat())
        except (BlockingIOError, FileNotFoundError):
            held = False
        except OSError as error:
            raise broken(
                f"The cache folder {root()} cannot be used: {error.strerror}.",
                suggested_fix="Set CREWLINE_CACHE to a folder that you can write.",
            ) from error
        yield held
