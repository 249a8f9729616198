"""Finds the strongest confinement that works here, by trying each."""

from __future__ import annotations

import functools
import shutil
import subprocess
import sys
from pathlib import Path

from crewline.files.scratch import Scratch

from . import _policy, _warden_command
from ._order import Mechanism

_STRONGEST_FIRST: tuple[Mechanism, ...] = ("bubblewrap", "namespaces", "landlock")


def confinement() -> str | None:
    """What confines commands here: "bubblewrap", "landlock", or None if nothing can."""
    return {"bubblewrap": "bubblewrap", "namespaces": "landlock", "landlock": "landlock"}.get(best())


@functools.cache
def best() -> Mechanism:
    return next(filter(works, _STRONGEST_FIRST), "none") if sys.platform == "linux" else "none"


def works(mechanism: Mechanism) -> bool:
    """Being installed is not enough: containers and some distributions forbid what these need."""
    if mechanism == "bubblewrap" and not shutil.which("bwrap"):
        return False
    trial = [sys.executable, "-I", "-S", "-c", ""]
    with (
        Scratch() as scratch,
        Path("/dev/null").open("wb") as nowhere,
        subprocess.Popen(
            _warden_command.arguments(nowhere.fileno()),
            env=_warden_command.environment(),
            stdin=subprocess.PIPE,
            stdout=nowhere,
            stderr=nowhere,
            pass_fds=[nowhere.fileno()],
            start_new_session=True,
        ) as warden,
    ):
        order = _policy.draw_up(
            mechanism, trial, cwd=Path("/"), env={}, network=False, read=(), write=(), scratch=scratch
        )
        assert warden.stdin is not None
        warden.stdin.write(_warden_command.encode(order))
        warden.stdin.flush()
        return warden.wait() == 0
