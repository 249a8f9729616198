"""Decides where each of a project's requirements comes from: an index, a folder or a git repository."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.markers import InvalidMarker, Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from . import _origins, _repository
from ._files import Files, broken, table, unsupported
from ._pythons import Python

if TYPE_CHECKING:
    from ._project import Project


class Locator:
    """Finds the address of each requirement. It reads the project's lists and its repository only once."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._files = project.files

    def address_of(self, requirement: Requirement) -> str | None:
        """None for a package from an index."""
        name = canonicalize_name(requirement.name)
        address = self._source(name) or requirement.url or self._elsewhere(name)
        return address and _origins.at_commit(address, self._project.commits.get(name, ""))

    def _source(self, name: str) -> str | None:
        """The address that [tool.uv.sources] gives a package, here or in the workspace's root."""
        entry = next(
            (x for key, x in self._project.uv.sources.items() if canonicalize_name(key) == name), None
        )
        for choice in map(table, entry if isinstance(entry, list) else [entry] if entry else []):
            if not _applies(choice.get("marker"), self._project.python):
                continue
            if choice.get("workspace"):
                if folder := self._members.get(name):
                    return self._address(folder)
                raise unsupported(
                    f"{name} comes from a uv workspace, and the files that were sent have no such member",
                    "Give `crewline test` the workspace's folder, with --root.",
                )
            if address := _origins.table_address(choice):
                return address
            raise unsupported(f"{name} comes from an index of its own in [tool.uv.sources]")
        if (parent := self._project.parent) and (address := parent.locator._source(name)):
            return _origins.rebased(address, parent.folder, self._files.folder)
        return None

    def _elsewhere(self, name: str) -> str | None:
        """The address of a package that a list only names. Anyone may hold an in-house name in an index."""
        if name in self._locked_names:
            return None
        for other, address, is_main in self._addresses:
            if (path := _origins.path_in(address)) is None:
                # Other lists try unreleased versions of public packages.
                if is_main and other == name:
                    return address
            # A folder that was not sent cannot tell its name: `../prices` may well be acme-prices.
            elif other == name or (name.endswith(f"-{other}") and not (self._files.folder / path).exists()):
                return address
        folder = self._members.get(name) or self._packages.get(name)
        if folder and folder != self._files.folder:
            return self._address(folder)
        return None

    @functools.cached_property
    def _addresses(self) -> list[tuple[str, str, bool]]:
        """Each name that some list gives an address, that address, and whether the list is the main one."""
        return [
            (canonicalize_name(x.requirement.name), url, x.kind == "runtime" or x.file == "requirements.txt")
            for x in self._project.declared
            if (url := x.requirement.url)
        ]

    @functools.cached_property
    def _locked_names(self) -> set[str]:
        return {canonicalize_name(pin.partition("==")[0]) for pin in self._project.pins}

    @functools.cached_property
    def _members(self) -> dict[str, Path]:
        root = _repository.workspace_root(self._files) or self._files
        folders = [root.folder, *_repository.members(root)]
        if root is self._files and len(folders) == 1:
            return {}
        return {canonicalize_name(_repository.name_of(Files(x, root.root))): x for x in folders}

    @functools.cached_property
    def _packages(self) -> dict[str, Path]:
        return _repository.packages_in(self._files.root)

    def _address(self, folder: Path) -> str:
        return _origins.folder_address(os.path.relpath(folder, self._files.folder))


def _applies(marker: object, python: Python) -> bool:
    try:
        return not marker or Marker(str(marker)).evaluate({**python.markers, "extra": ""})
    except InvalidMarker as error:
        raise broken(f"[tool.uv.sources] has a marker that is not valid: {error}") from error
