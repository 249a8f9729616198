"""Keeps what the launcher's agents said about themselves, so that listing and planning need not start them."""

from __future__ import annotations

import base64
import hashlib
import logging
import os
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from google.protobuf.message import DecodeError
from pydantic import BaseModel

from crewline.orchestrator.attempts.processes import Origin
from crewline.v1.agent_pb2 import DescribeResponse

_log = logging.getLogger("crewline.launcher")

# An agent has one description for each configuration and environment that it was started with. The newest stay.
_MAX_PER_AGENT = 8
# Python and the stack add and remove these beside an agent's source, and they say nothing about its skills.
_TRANSIENT_PREFIXES = ("__pycache__", "stack.")
_TRANSIENT_SUFFIXES = ("-wal", "-shm")


class _Record(BaseModel):
    response: str
    """The DescribeResponse, in base64."""
    paths: list[str]
    paths_digest: str


class DescriptionStore:
    """A cache in the home's `descriptions` folder. A record that cannot be read or written costs only a start."""

    def __init__(self, home: Path) -> None:
        self._folder = home / "descriptions"

    def current(self, name: str, settings_digest: str) -> DescribeResponse | None:
        """What the agent said under these settings, unless something that it loaded has changed since."""
        return _read(self._folder / name / f"{settings_digest}.json", must_be_current=True)

    def newest(self, name: str) -> DescribeResponse | None:
        """What the agent said last, whatever has changed since."""
        with suppress(OSError):
            for file in self._files(name):
                return _read(file, must_be_current=False)
        return None

    def save(self, name: str, origin: Origin, response: DescribeResponse) -> None:
        file = self._folder / name / f"{origin.settings_digest}.json"
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            record = _Record(
                response=base64.b64encode(response.SerializeToString()).decode(),
                paths=list(origin.paths),
                paths_digest=_digest(origin.paths),
            )
            # A file that was edited while the agent loaded may have been read before the edit.
            if not _any_edited_since(origin.started_ns, origin.paths):
                file.write_text(record.model_dump_json(), "utf-8")
            for old in self._files(name)[_MAX_PER_AGENT:]:
                old.unlink()
        except (OSError, ValueError) as error:
            _log.info("the description of %s was not stored: %s", name, error)

    def _files(self, name: str) -> list[Path]:
        """Newest first."""
        return sorted((self._folder / name).iterdir(), key=lambda file: file.stat().st_mtime_ns, reverse=True)


def _read(file: Path, *, must_be_current: bool) -> DescribeResponse | None:
    try:
        record = _Record.model_validate_json(file.read_bytes())
        if must_be_current and _digest(record.paths) != record.paths_digest:
            return None
        return DescribeResponse.FromString(base64.b64decode(record.response))
    except (OSError, ValueError, DecodeError):
        return None


def _digest(paths: Iterable[str]) -> str:
    return hashlib.sha256(ascii([_version(path) for path in paths]).encode()).hexdigest()


def _version(path: str) -> object:
    """A file's modification time and size, a folder's names, or None for a path that is missing."""
    try:
        info = os.stat(path)  # noqa: PTH116 (there are a thousand of these, and making a Path costs more)
        if not stat.S_ISDIR(info.st_mode):
            return info.st_mtime_ns, info.st_size
        names = os.listdir(path)  # noqa: PTH208
    except OSError:
        return None
    return sorted(
        x for x in names if not (x.startswith(_TRANSIENT_PREFIXES) or x.endswith(_TRANSIENT_SUFFIXES))
    )


def _any_edited_since(moment_ns: int, paths: Iterable[str]) -> bool:
    now_ns = time.time_ns()
    return any(isinstance(x, tuple) and moment_ns <= x[0] <= now_ns for x in map(_version, paths))
