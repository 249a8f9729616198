"""A folder as the model may use it: the skill's own, or the run's files."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

from crewline.files import textfiles
from crewline.model import Disclosure
from crewline.protocol.limits import MIB
from crewline.protocol.snapshots import check_path

PAGE_CHARACTERS = 24_000
_MAX_BYTES = 8 * MIB
_MATCH_CHARACTERS = 200

Version = tuple[int, int, int]


class Refusal(Exception):
    """A tool did nothing. The message tells the model why."""


class Folder:
    """Lists, reads and writes files, and keeps back those that are private. Its methods block.

    own: the paths that the model or a script has written. They hold nothing that the model could not see before.
    private: paths that stay private whatever happens to the .gitignore files, each with its reason.
    """

    def __init__(self, root: Path, *, gitignore: bool, skipped: Collection[str] = ()) -> None:
        self.root = root.resolve()
        self.own: set[str] = set()
        self.private: dict[str, str] = {}
        self._skipped = skipped
        self._disclosure = Disclosure(self.root, gitignore=gitignore)
        self._checked: dict[tuple[str, Version], str | None] = {}

    def versions(self, folder: str = ".") -> dict[str, Version]:
        """The files in and below a folder, with what changes when one is written. Links are not followed."""
        found = {}
        for parent, folders, names in os.walk(self.root / folder):
            folders[:] = [name for name in folders if name not in self._skipped]
            prefix = os.path.relpath(parent, self.root)
            for name in names:
                info = os.lstat(f"{parent}/{name}")
                found[f"{prefix}/{name}".removeprefix("./")] = (info.st_ino, info.st_mtime_ns, info.st_size)
        return dict(sorted(found.items()))

    def private_by_name(self) -> dict[str, str]:
        return {
            path: reason for path in self.versions() if (reason := self._disclosure.refusal_by_name(path))
        }

    def private_files(self) -> dict[str, str]:
        """The files that no script may see, each with its reason. A link is not among them, but its target may be."""
        found = {}
        for path, version in self.versions().items():
            if path in self.own or (self.root / path).is_symlink():
                continue
            if (path, version) not in self._checked:
                self._checked[path, version] = self._disclosure.privacy(path)
            if reason := self.private.get(path) or self._checked[path, version]:
                found[path] = reason
        return found

    def listing(self, folder: str = ".") -> str:
        lines = (f"{path} ({size:,} bytes)" for path, size in self._listed(folder))
        return _first_page(lines, "List a folder further down") or "There are no files."

    def search(self, text: str, folder: str) -> str:
        found = self._matches(text.casefold(), folder)
        return _first_page(found, "Search for more, or in one folder") or "Nothing was found."

    def read(self, path: str, offset: int) -> str:
        text = textfiles.decode(self._readable(path).read_bytes())
        start = max(offset, 0)
        end = start + PAGE_CHARACTERS
        more = f"\n[There is more: read on with offset={end}.]" if end < len(text) else ""
        return text[start:end] + more or "(empty)"

    def write(self, path: str, content: str) -> str:
        """Returns the path of the file that was written."""
        real = self.real_path(path)
        file = self.root / real
        if real not in self.own and (reason := self.private.get(real) or self._disclosure.privacy(path)):
            raise Refusal(f"{path} is {reason}")
        if file.exists() and not file.is_file():
            raise Refusal(f"{path} is not a file")
        check_path(real)
        data = content.encode()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        return real

    def edit(self, path: str, old: str, new: str) -> str:
        """Keeps the file's encoding and its line ends. Returns its path."""
        file = self._readable(path)
        editable = textfiles.Editable.of(file.read_bytes())
        if (count := editable.text.count(old) if old else 0) != 1:
            raise Refusal(f"`old` must occur exactly once, and it occurs {count} times")
        file.write_bytes(editable.replaced_by(editable.text.replace(old, new)))
        return self.real_path(path)

    def real_path(self, path: str) -> str:
        """Where a path leads, from the root, once its links are followed."""
        if not path.isprintable():
            raise Refusal("a path has no control characters")
        real = Path(os.path.realpath(self.root / path))
        if not real.is_relative_to(self.root):
            raise Refusal(f"{path} is outside the folder")
        return real.relative_to(self.root).as_posix()

    def existing_path(self, path: str) -> str:
        """The real path of a file. Skills often name their own in another case, or without the suffix."""
        real = self.real_path(path)
        if (self.root / real).is_file():
            return real
        beside = self.root.joinpath(real).parent
        names = {x.name.lower(): x.name for x in beside.glob("*")} if real != "." else {}
        near = get_close_matches(Path(real).name.lower(), names, 1, cutoff=0.8)
        raise Refusal(f"there is no file {path}" + (f"; did you mean {names[near[0]]}?" if near else ""))

    def _readable(self, path: str) -> Path:
        real = self.existing_path(path)
        file = self.root / real
        if real not in self.own:
            reason = self.private.get(real) or self._disclosure.refusal(path)
        elif file.stat().st_size > _MAX_BYTES:
            reason = "larger than 8 MiB"
        else:
            reason = "not text" if "\0" in textfiles.decode(file.read_bytes()) else None
        if reason:
            raise Refusal(f"{path} is {reason}")
        return file

    def _listed(self, folder: str) -> Iterator[tuple[str, int]]:
        """Each file that the model may know of, with its size. The deepest come last."""
        real = self.real_path(folder)
        if not (self.root / real).is_dir():
            raise Refusal(f"there is no folder {folder}")
        for path, (_, _, size) in sorted(self.versions(real).items(), key=lambda item: item[0].count("/")):
            if path in self.own or not (path in self.private or self._disclosure.refusal_by_name(path)):
                yield path, size

    def _matches(self, wanted: str, folder: str) -> Iterator[str]:
        for path, size in self._listed(folder):
            file = self.root / path
            if size > _MAX_BYTES or file.is_symlink() or not file.is_file():
                continue
            text = textfiles.decode(file.read_bytes())
            # The search comes before the check for secrets, which takes far longer.
            if wanted in text.casefold():
                with suppress(Refusal):
                    self._readable(path)
                    lines = (x for x in enumerate(text.split("\n"), 1) if wanted in x[1].casefold())
                    yield from (f"{path}:{n}: {line.strip()[:_MATCH_CHARACTERS]}" for n, line in lines)


def _first_page(lines: Iterator[str], advice: str) -> str:
    kept, size = list[str](), 0
    for line in lines:
        if (size := size + len(line) + 1) > PAGE_CHARACTERS:
            return "\n".join([*kept, f"[There is more. {advice}.]"])
        kept.append(line)
    return "\n".join(kept)
