"""The files that an agent's process was started from, and whether they have changed since."""

from __future__ import annotations

import logging
import os
import re
import time
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from crewline.files.versions import versions
from crewline.orchestrator.launcher.programs import venv_of

_log = logging.getLogger("crewline.launcher")

Versions = Mapping[str, tuple[int, int] | None]

# An installer makes these anew for each Python package that it installs, also at the same version.
PACKAGES = (".dist-info", ".egg-info", ".pth")
_SCRIPTS = tuple(
    ".py .js .mjs .cjs .jsx .ts .mts .cts .tsx .rb .php .pl .lua .sh .go .rs .java .kt .scala .cs .swift .dart "  # noqa: SIM905
    ".ex .exs .clj".split()
)
# These change when a project's packages do.
_MANIFESTS = tuple(
    "package.json package-lock.json pnpm-lock.yaml yarn.lock bun.lock deno.lock go.mod pyproject.toml uv.lock "  # noqa: SIM905
    "poetry.lock Cargo.toml Cargo.lock Gemfile.lock composer.lock pom.xml .gradle .gradle.kts .csproj".split()
)
_SOURCES = (*_SCRIPTS, *_MANIFESTS)
_OTHER_INPUTS = (".jar", ".dll", ".wasm", ".toml", ".yaml", ".yml", ".json", ".ini", ".conf", ".env")
_STACKS_FOLDERS = ("apps", "deploys", "descriptions", "environments", "logs")
_MAX_WATCHED = 20_000
_NOT_SOURCES = {"node_modules", "__pycache__", "site-packages", "target", "vendor"}
# The sources are looked at before each attempt. With thousands of files, that gets at most this share of the time.
_MAX_SHARE_OF_TIME = 0.1


class Sources:
    """Watches `files` for edits, and each of the `folders` for other entries whose names have its endings."""

    def __init__(self, files: Versions, folders: Mapping[str, tuple[str, ...]]) -> None:
        self.files = files
        self._endings = folders
        self._folders = versions(folders)
        self._entries = {folder: _entries(folder, endings) for folder, endings in folders.items()}
        self._changed = False
        self._next_look = 0.0

    def changed(self) -> bool:
        if not self._changed and time.monotonic() >= self._next_look:
            started = time.thread_time()
            self._changed = versions(self.files) != self.files or self._have_other_entries()
            self._next_look = time.monotonic() + (time.thread_time() - started) / _MAX_SHARE_OF_TIME
        return self._changed

    def _have_other_entries(self) -> bool:
        before, self._folders = self._folders, versions(self._folders)
        touched = (folder for folder, version in self._folders.items() if version != before[folder])
        return any(_entries(folder, self._endings[folder]) != self._entries[folder] for folder in touched)


def of_command(command: Sequence[str], program: str, directory: Path, home: Path) -> Sources:
    """The files that a command names, and the sources around them. `program` is where its first word was found."""
    # A file may be named as in `--config=a.toml`, `agent.py:agent` or `sh -c "node agent.js"`.
    words = {word for argument in command[1:] for word in (argument, *re.split(r"[\s=:]", argument))}
    named = [directory / word for word in words if _is_input(directory / word)]
    is_users = "/" in command[0]
    roots = {x.parent for x in ([*named, Path(program)] if is_users else named) if _is_script(x)}
    # The home holds other things too, so it is watched only when nothing else tells where the sources are.
    if directory != home or not (roots or is_users):
        roots.add(directory)
    files, folders = _walk(roots, home)
    packages = venv.glob("lib/python*/site-packages") if (venv := venv_of(program)) else ()
    endings = dict.fromkeys(folders, _SOURCES) | dict.fromkeys(map(str, packages), PACKAGES)
    return Sources(versions([program, *named, *files]), endings)


def _is_input(file: Path) -> bool:
    """Any other file, such as a database or a log, may be one that the agent writes."""
    wanted = file.name.endswith((*_SCRIPTS, *_OTHER_INPUTS))
    return os.access(file, os.F_OK if wanted else os.X_OK) and file.is_file()


def _is_script(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as content:
        return file.name.endswith(_SCRIPTS) or content.read(2) == b"#!"
    return False


def _walk(roots: Iterable[Path], home: Path) -> tuple[list[str], list[str]]:
    """The source files below some folders, and the folders. The nearest come first, in case there are too many."""
    skipped = {os.path.realpath(home / name) for name in _STACKS_FOLDERS}
    waiting = deque(sorted({os.path.realpath(root) for root in roots}))
    files: list[str] = []
    folders: list[str] = []
    while waiting:
        folder = waiting.popleft()
        if len(files) + len(folders) > _MAX_WATCHED:
            _log.warning("there are too many sources to watch; those from %s on are left out", folder)
            break
        if folder not in skipped and not Path(folder, "pyvenv.cfg").exists():
            skipped.add(folder)
            folders.append(folder)
            for entry in _visible(folder):
                if entry.is_dir(follow_symlinks=False):
                    waiting += [] if entry.name in _NOT_SOURCES else [entry.path]
                elif entry.name.endswith(_SOURCES):
                    files.append(entry.path)
    return files, folders


def _entries(folder: str, endings: tuple[str, ...]) -> Versions:
    return versions(entry.path for entry in _visible(folder) if entry.name.endswith(endings))


def _visible(folder: str) -> list[os.DirEntry[str]]:
    """Editors' lock and swap files are hidden, and so are tools' caches."""
    with suppress(OSError), os.scandir(folder) as entries:
        return [entry for entry in entries if not entry.name.startswith(".")]
    return []
