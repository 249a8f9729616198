"""Requirements that come from a folder or a git repository, not from an index.

However a tool spells one, it becomes a standard `name @ address` line. The address of a folder is `file:` and
its path from the project's folder.
"""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from crewline.protocol.errors import SkillError

from ._files import Files, strings, unsupported
from ._repository import name_of

# How PDM and Hatch write the project's folder.
_PROJECT_FOLDER = re.compile(r"file:///\$\{PROJECT_ROOT\}|\{root:uri\}")
_FETCHABLE = re.compile(r"(git\+)?https?://")


def folder_address(path: str) -> str:
    return f"file:{quote(path)}"


def path_in(address: str) -> str | None:
    """The path that an address names, or None if it names a server."""
    address = _PROJECT_FOLDER.sub(".", address).partition("#")[0]
    if address.startswith("file:"):
        return unquote(re.sub(r"^file:(//)?", "", address))
    return None if re.match(r"[\w+]+://|git[@+]", address) else address


def rebased(address: str, old: Path, new: Path) -> str:
    """An address that is written in the folder `old`, as seen from the folder `new`."""
    path = path_in(address)
    return address if path is None else folder_address(os.path.relpath(old / path, new))


def locate(files: Files, path: str, name: str) -> Path:
    """The project or wheel at `path`. It must be among the files that were sent."""
    place = (files.folder / path).resolve() if path.isprintable() else files.root.parent
    if not place.is_relative_to(files.root):
        raise unsupported(
            f"{name} comes from the local path {path}, which is outside the files that were sent",
            "Give `crewline test` a folder that holds both, with --root.",
        )
    is_wheel = place.suffix == ".whl" and place.is_file()
    if not is_wheel and not Files(place, files.root).matching("pyproject.toml", "setup.py"):
        raise unsupported(
            f"{name} comes from the local path {path}, which holds no project or wheel",
            "If it is a git submodule, check it out. Files that git ignores are not sent.",
        )
    return place


def name_at(files: Files, path: str) -> str:
    """The name of the package at `path`. Where its files do not say, the folder's name stands in."""
    with contextlib.suppress(SkillError):
        place = locate(files, path, path)
        if name := place.name.partition("-")[0] if place.is_file() else name_of(Files(place, files.root)):
            return name
    return "-".join(re.findall(r"[A-Za-z0-9]+", Path(os.path.normpath(files.folder / path)).name)) or "local"


def table_address(detail: dict[str, Any]) -> str | None:
    """The address in a dependency's table, as uv, Poetry and Pipenv write it."""
    inside = "".join(f"#subdirectory={x}" for x in strings(detail.get("subdirectory")))
    if "git" in detail:
        revisions = strings([detail.get(key) for key in ("rev", "ref", "tag", "branch")])
        repository = str(detail["git"]).removeprefix("git+")
        return f"git+{repository}{''.join(f'@{x}' for x in revisions[:1])}{inside}"
    for place in strings([detail.get(key) for key in ("path", "file", "url")]):
        return place + inside if (path := path_in(place)) is None else folder_address(path)
    return None


def at_commit(address: str, commit: str) -> str:
    """A git address, with the commit that a lock file has in place of its branch or tag."""
    found = re.fullmatch(r"(git\+\w+://[^/]+/[^@#]*)(?:@[^#]*)?(#.*)?", address)
    return f"{found[1]}@{commit}{found[2] or ''}" if found and commit else address


def check_fetchable(address: str, name: str) -> None:
    if not _FETCHABLE.match(address):
        raise unsupported(
            f"{name} comes from a repository that is not read over HTTP, and installs get none of your keys",
            "Use a git+https address that needs no password, or keep it in the repository as a submodule.",
        )
