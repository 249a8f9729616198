"""Installed packages that add agents and workflows.

A plug-in's entry point names a package. That package's folder is laid out like a home: it may hold a crewline.toml
and a `workflows` folder. The package itself is not imported, so a plug-in does not slow any command down.
"""

from __future__ import annotations

import importlib.util
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from crewline.protocol.errors import ConfigurationError

ENTRY_POINT_GROUP = "crewline.plugins"


@dataclass(frozen=True, order=True)
class Plugin:
    name: str
    folder: Path


@cache
def installed_plugins() -> tuple[Plugin, ...]:
    return tuple(sorted(map(_locate, entry_points(group=ENTRY_POINT_GROUP))))


def _locate(entry_point: EntryPoint) -> Plugin:
    try:
        package = importlib.util.find_spec(entry_point.value)
    except (ImportError, ValueError):
        package = None
    if not (package and package.submodule_search_locations):
        raise ConfigurationError(
            f"the plug-in {entry_point.name} names {entry_point.value!r}, which is not an installed package",
            suggested_fix="Install the plug-in again, or uninstall it.",
        )
    return Plugin(entry_point.name, Path(next(iter(package.submodule_search_locations))))
