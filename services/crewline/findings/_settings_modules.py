"""Which settings are for development, and which are replaced in production."""

from __future__ import annotations

import re
from contextlib import suppress

from ._scope import File, Unreadable

_DEVELOPMENT = {"dev", "develop", "development", "debug", "local", "test", "tests", "testing", "ci", "e2e"}


def is_for_development(name: str) -> bool:
    """For the name of a file, a class or a function: `compose.dev.yaml`, `TestConfig`."""
    return any(
        word.lower() in _DEVELOPMENT for word in re.findall(r"[A-Z]?[a-z][a-z\d]*|[A-Z]+(?![a-z])", name)
    )


def is_unused_in_production(file: File, setting: str) -> bool:
    """Whether the file is for development, or a `production.py` that builds on it gives the setting again."""
    if file.role != "code" or any(map(is_for_development, file.name.split("/")[-2:])):
        return True
    imports = re.compile(rf"(?m)^from [\w.]*\b{re.escape(file.path.stem)} import \*")
    for name in ("prod.py", "production.py", "settings_prod.py", "settings_production.py"):
        path = file.path.with_name(name)
        if path != file.path and path.is_file() and not path.is_symlink():
            with suppress(Unreadable):
                text = File(path, name, "code").text()
                if imports.search(text) and re.search(rf"(?m)^[ \t]*{re.escape(setting)} *=", text):
                    return True
    return False
