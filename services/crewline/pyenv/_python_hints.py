"""The versions of Python that a project is run on, as its version managers, hosts and CI name them."""

from __future__ import annotations

import re
import sys

from . import _repository
from ._files import Files

_VERSION = r"(?<![\d.])3\.\d+"
# Where to look, and the text that holds them.
_HINTS = (
    (
        ".github/workflows/*.y*ml",
        r"(?m)^[ \t-]*python(?:[-_]versions?)?:.*(?:\n[ \t]*- *[\"']?(?:\d|pypy).*)*",
    ),
    (".tool-versions", r"(?m)^python .*"),
    ("Pipfile", r"(?m)^python(?:_full)?_version.*"),
    ("runtime.txt", r"python-.*"),
    ("Dockerfile", r"(?im)^FROM (?:\S*/)?python:[\d.]+"),
)


def preferred_pythons(files: Files, *, declares_range: bool) -> list[str]:
    """Series such as "3.12", from the first file that names any, here or in a folder above."""
    folders = [files, *_repository.above(files)]
    for folder in folders:
        text = folder.text(".python-version") if folder.has(".python-version") else ""
        if found := re.search(r"^(?:c?python[-@]?)?(3\.\d+)", text, re.MULTILINE):
            return [found[1]]
    for folder in folders:
        for names, pattern in _HINTS:
            places = (x for name in folder.matching(names) for x in re.findall(pattern, folder.text(name)))
            if series := re.findall(_VERSION, " ".join(places)):
                # A range such as ">=3.7" is open at the top, and old locked packages often fail on a newer Python.
                is_old = all(int(x[2:]) < sys.version_info.minor for x in series)
                return series if is_old or not declares_range else []
    return []
