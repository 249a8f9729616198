"""What a Django site's tests need beyond its packages."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from ._files import Files
from ._sources import python_files

_SETTINGS = re.compile(r"""DJANGO_SETTINGS_MODULE["']\]?\s*[,=]\s*["']([\w.]+)["']""")


@dataclass(frozen=True)
class Site:
    """A Django site, as found by its manage.py."""

    manage: Path
    # The module that manage.py names, if it does.
    settings: str
    collects_static: bool


def find_site(files: Files) -> Site | None:
    """A library's example or test site does not count: its tests are not the library's."""
    below = [x for x in files.matching("*/manage.py") if not re.match(r"example|demo|sample|docs?/|test", x)]
    names = ["manage.py"] if files.has("manage.py") else below
    if len(names) != 1 or "django" not in (text := files.text(names[0])).lower():
        return None
    candidates = (str(file) for file in python_files(files.folder) if "settings" in str(file))
    # Under a manifest storage, every page that names a static file fails until they are collected.
    manifest = any(re.search(r"Manifest\w*Storage", files.text(name)) for name in candidates)
    return Site(files.folder / names[0], found[1] if (found := _SETTINGS.search(text)) else "", manifest)
