"""Records what loading an agent reads, so that its stored description can be dropped when any of that changes."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# These change by themselves, or hold nothing but what Python derives from the sources.
_IGNORED = ("/proc/", "/sys/", "/dev/")
_BYTECODE = "/__pycache__/"


@contextmanager
def record_paths() -> Iterator[set[str]]:
    """After the block, the set holds what it read or listed, every module, the import path and the interpreter."""
    paths: set[str] = set()
    recording = True

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if not recording:
            return
        is_read = event == "open" and arguments[2] & os.O_ACCMODE != os.O_WRONLY
        if (is_read or event in ("os.listdir", "os.scandir")) and not isinstance(arguments[0], int):
            path = str(Path(os.fsdecode(arguments[0] or ".")).absolute())
            if not path.startswith(_IGNORED) and _BYTECODE not in path:
                paths.add(path)

    # Python cannot remove an audit hook, so this one is switched off instead.
    sys.addaudithook(on_event)
    try:
        yield paths
    finally:
        recording = False
    paths.update(module_files(), sys.path, [sys.executable, f"{sys.prefix}/pyvenv.cfg"])


def module_files() -> list[str]:
    """The file of each module that this process has imported."""
    modules = [module for module in list(sys.modules.values()) if hasattr(module, "__dict__")]
    return [file for module in modules if isinstance(file := vars(module).get("__file__"), str)]
