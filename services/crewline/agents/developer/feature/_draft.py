"""The changes to a project's folder so far, with what each changed file held before."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class Draft:
    """Writes the model's edits, and remembers each file's original. Paths start at `folder`; None is no file."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._originals: dict[str, bytes | None] = {}
        self._modes: dict[str, int] = {}

    @property
    def changed(self) -> list[str]:
        return sorted(path for path, before in self._originals.items() if before != self.read(path))

    @property
    def contents(self) -> dict[str, bytes | None]:
        return {path: self.read(path) for path in self.changed}

    def has_written(self, path: str) -> bool:
        return path in self._originals

    def read(self, path: str) -> bytes | None:
        file = self.folder / path
        return file.read_bytes() if file.is_file() else None

    def original(self, path: str) -> bytes | None:
        return self._originals[path] if path in self._originals else self.read(path)

    def write(self, path: str, data: bytes | None) -> None:
        before, file = self.original(path), self.folder / path
        if file.is_file():
            self._modes.setdefault(path, file.stat().st_mode)
        if data is None:
            file.unlink(missing_ok=True)
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
            if path in self._modes:
                file.chmod(self._modes[path])
        self._originals[path] = before

    @contextmanager
    def without(self, paths: Iterable[str]) -> Iterator[None]:
        """Within the block, these files are as they were at first."""
        current = {path: self.read(path) for path in paths}
        self._write_all({path: self.original(path) for path in current})
        try:
            yield
        finally:
            self._write_all(current)

    def _write_all(self, files: dict[str, bytes | None]) -> None:
        for path, data in files.items():
            self.write(path, data)
