"""All that the model can do: list, read, search and edit the project's folder.

The docstrings are sent to the model. A tool's answer depends on the files alone, since a replay runs it again.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from crewline.model import Disclosure
from crewline.protocol.errors import CrewlineError
from crewline.protocol.snapshots import check_path

from ._draft import Draft
from ._text import Refusal, Text

_MAX_ANSWER_LENGTH = 16_000
_MAX_LINE_LENGTH = 2000
_MAX_MATCH_LENGTH = 200
_MAX_FILE_BYTES = 2**20


class Tools:
    """The file tools that the model is given. Each refuses what is private or outside the project."""

    def __init__(
        self, draft: Draft, disclosure: Disclosure, check_write: Callable[[str, bytes | None], None]
    ) -> None:
        self._draft = draft
        self._disclosure = disclosure
        self._check_write = check_write

    @property
    def functions(self) -> list[Callable[..., str]]:
        reading: list[Callable[..., str]] = [self.list_files, self.read_file, self.search]
        writing: list[Callable[..., str]] = [self.write_file, self.edit_file, self.delete_file]
        return [_answering(tool) for tool in reading + writing]

    def list_files(self, folder: str = ".") -> str:
        """List the files in and below a folder of the project."""
        paths = list(self._files(folder))
        by_depth = sorted(paths, key=lambda path: path.count("/"))
        shown = paths if sum(map(len, paths)) + len(paths) <= _MAX_ANSWER_LENGTH else by_depth
        return _bounded(shown, lambda _: "list a folder further down") or "There are no files."

    def read_file(self, path: str, first_line: int = 1) -> str:
        """Read a text file, or as much of it as fits, from a line on."""
        skipped = max(first_line, 1) - 1
        lines = self._text(self._checked(path)).shown.split("\n")[skipped:]
        cut = (_cut(line, _MAX_LINE_LENGTH) for line in lines)
        return _bounded(cut, lambda count: f"read on with first_line={skipped + count + 1}") or "(empty)"

    def search(self, text: str, folder: str = ".") -> str:
        """Find the lines that hold this text, in any case. It is plain text, and no pattern."""
        found = self._matches(text.casefold(), folder)
        return _bounded(found, lambda _: "search for more, or in one folder") or "Nothing was found."

    def write_file(self, path: str, content: str) -> str:
        """Create a text file, or replace all of one."""
        path = self._checked(path)
        text = self._text(path) if (self._draft.folder / path).exists() else Text()
        return self._save(path, text.rewritten(content).data)

    def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace the text `old`, which must occur exactly once in the file, with `new`."""
        path = self._checked(path)
        return self._save(path, self._text(path).edited(old, new).data)

    def delete_file(self, path: str) -> str:
        """Delete a text file."""
        path = self._checked(path)
        self._text(path)
        return self._save(path, None)

    def _checked(self, path: str) -> str:
        normal = PurePosixPath(path).as_posix()
        try:
            check_path(normal)
        except (CrewlineError, UnicodeError):
            raise Refusal("a path is relative to the project's folder, and has no '..'") from None
        file = self._draft.folder / normal
        if not normal.isprintable() or "\\" in normal:
            raise Refusal("a path has no backslash or control character")
        if Path(os.path.realpath(file)) != file or file.is_symlink():
            raise Refusal("links are not followed")
        if reason := self._disclosure.refusal_by_name(file):
            raise Refusal(f"it is {reason}")
        return normal

    def _files(self, folder: str) -> Iterator[str]:
        root = self._draft.folder
        start = root if PurePosixPath(folder) == PurePosixPath() else root / self._checked(folder)
        files = [start] if start.is_file() else [Path(x, y) for x, _, names in os.walk(start) for y in names]
        paths = (file.relative_to(root).as_posix() for file in files if not file.is_symlink())
        return (path for path in sorted(paths) if not self._disclosure.refusal_by_name(root / path))

    def _matches(self, wanted: str, folder: str) -> Iterator[str]:
        for path in self._files(folder):
            with suppress(Refusal):
                for number, line in enumerate(self._text(path).shown.split("\n"), 1):
                    if wanted in line.casefold():
                        yield f"{path}:{number}: {_cut(line.strip(), _MAX_MATCH_LENGTH)}"

    def _text(self, path: str) -> Text:
        file = self._draft.folder / path
        if not file.is_file():
            raise Refusal("there is no such file")
        if file.stat().st_size > _MAX_FILE_BYTES:
            raise Refusal("it is larger than 1 MiB")
        # A made-up password in the model's own file must not lock it out.
        if not self._draft.has_written(path) and (reason := self._disclosure.refusal(file)):
            raise Refusal(f"it is {reason}")
        return Text.open(file.read_bytes(), is_python=path.endswith(".py"))

    def _save(self, path: str, data: bytes | None) -> str:
        if data and len(data) > _MAX_FILE_BYTES:
            raise Refusal("it would be larger than 1 MiB")
        self._check_write(path, data)
        self._draft.write(path, data)
        return "Done."


def _answering(tool: Callable[..., str]) -> Callable[..., str]:
    """A refusal is an answer like any other, which the model can act on."""

    @functools.wraps(tool)
    def answer(*arguments: Any, **named: Any) -> str:
        try:
            return tool(*arguments, **named)
        except Refusal as refusal:
            return f"Refused: {refusal}."
        except OSError as error:
            return f"Refused: {error.strerror}."

    return answer


def _cut(line: str, limit: int) -> str:
    return line if len(line) <= limit else f"{line[:limit]} [the line is cut here]"


def _bounded(lines: Iterable[str], advice: Callable[[int], str]) -> str:
    kept, size = list[str](), 0
    for line in lines:
        if (size := size + len(line) + 1) > _MAX_ANSWER_LENGTH:
            return "\n".join([*kept, f"[There is more: {advice(len(kept))}.]"])
        kept.append(line)
    return "\n".join(kept)
