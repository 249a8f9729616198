"""Tells the code of a skill's author from that of Python, of libraries and of Crewline."""

from __future__ import annotations

import concurrent.futures
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from crewline.files.versions import package_roots
from crewline.sdk.watchdog import LIBRARY_FOLDERS

PLUMBING = (
    *(str(Path(x).parent) + os.sep for x in (__file__, concurrent.futures.__file__)),
    threading.__file__,
)
"""The code that only calls the author's functions, and carries their exceptions from one thread to another."""

_OTHERS_FOLDERS = tuple(folder + os.sep for folder in (*LIBRARY_FOLDERS, *package_roots()))


class AuthorsFiles:
    """The package that holds a skill's function, wherever it is installed, and every file that is not installed."""

    def __init__(self, function: Callable[..., Any]) -> None:
        package = (getattr(function, "__module__", None) or "").partition(".")[0]
        self._file, self._folders = "", tuple[str, ...]()
        if package != "crewline" and hasattr(function, "__code__"):
            self._file = function.__code__.co_filename
            self._folders = tuple(x + os.sep for x in getattr(sys.modules.get(package), "__path__", ()))

    def __contains__(self, file: str) -> bool:
        if file == self._file or file.startswith(self._folders):
            return True
        # Generated and compiled code has a name such as "<string>" or "pandas/_libs/index.pyx".
        is_installed = (
            file.startswith(_OTHERS_FOLDERS) or "/site-packages/" in file or "/dist-packages/" in file
        )
        return file.startswith(os.sep) and not is_installed
