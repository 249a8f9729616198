"""What lies around a project in its repository: a uv workspace, and other packages."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from crewline.protocol.errors import SkillError

from . import _setuptools
from ._files import Files, strings, table
from ._sources import walk

# What such a folder holds may bear any name, and is not meant to be installed.
_SAMPLES = re.compile(r"test.*|.*fixtures?|examples?|samples?|demos?|docs?|templates?|build|dist|.*\{\{.*")


def name_of(files: Files) -> str:
    """The project's name, if it is written as plain text."""
    tables = files.toml("pyproject.toml")
    names = [table(tables, "project").get("name"), table(tables, "tool", "poetry").get("name")]
    return "".join(strings(names)[:1] or _setuptools.keywords(files).get("name", ("", []))[1])


def above(files: Files) -> Iterator[Files]:
    """The folders that hold this one, from the nearest to the root."""
    return (Files(x, files.root) for x in files.folder.parents if x.is_relative_to(files.root))


def members(files: Files) -> list[Path]:
    """The other projects of the uv workspace whose root this is."""
    workspace = table(files.toml("pyproject.toml"), "tool", "uv", "workspace")

    def matched(key: str) -> set[Path]:
        patterns = (x for x in strings(workspace.get(key)) if not x.startswith("/"))
        names = files.matching(*(f"{Path(pattern)}/pyproject.toml" for pattern in patterns))
        return {(files.folder / name).parent.resolve() for name in names}

    return sorted(matched("members") - matched("exclude") - {files.folder})


def workspace_root(files: Files) -> Files | None:
    """The root of the uv workspace that has this project as a member."""
    for outer in above(files):
        with contextlib.suppress(SkillError):  # A broken file above is not this project's fault.
            if files.folder in members(outer):
                return outer
    return None


def packages_in(root: Path) -> dict[str, Path]:
    """The folder of each package below `root`, by normalised name. Of namesakes, the one nearest the top."""
    found: dict[str, Path] = {}
    folders = (folder for folder, names in walk(root) if {"pyproject.toml", "setup.py"}.intersection(names))
    for folder in sorted(folders, key=lambda x: (len(x.parts), x)):
        if not any(map(_SAMPLES.fullmatch, os.path.relpath(folder, root).split("/"))):
            files = Files(folder, root)
            with contextlib.suppress(SkillError):
                if (files.has("setup.py") or "build-system" in files.toml("pyproject.toml")) and (
                    name := name_of(files)
                ):
                    found.setdefault(canonicalize_name(name), folder)
    return found
