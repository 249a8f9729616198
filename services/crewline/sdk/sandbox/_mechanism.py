"""Finds the strongest confinement that works here, by trying each."""

from __future__ import annotations

import functools
import shutil
import subprocess
import sys
from pathlib import Path

from crewline.files.scratch import Scratch

from . import _policy, _supervisor_command
from ._spec import Mechanism

_STRONGEST_FIRST: tuple[Mechanism, ...] = ("bubblewrap", "namespaces", "landlock")


def confinement() -> str | None:
    """What confines commands here: "bubblewrap", "landlock", or None if nothing can."""
    return {"bubblewrap": "bubblewrap", "namespaces": "landlock", "landlock": "landlock"}.get(best())


@functools.cache
def best() -> Mechanism:
    return next(filter(works, _STRONGEST_FIRST), "none") if sys.platform == "linux" else "none"


def works(mechanism: Mechanism) -> bool:
    """Try the mechanism out. Containers and some distributions forbid what an installed one needs."""
    if mechanism == "bubblewrap" and not shutil.which("bwrap"):
        return False
    trial = [sys.executable, "-I", "-S", "-c", ""]
    with (
        Scratch() as scratch,
        Path("/dev/null").open("wb") as nowhere,
        subprocess.Popen(
            _supervisor_command.arguments(nowhere.fileno()),
            env=_supervisor_command.environment(),
            stdin=subprocess.PIPE,
            stdout=nowhere,
            stderr=nowhere,
            pass_fds=[nowhere.fileno()],
            start_new_session=True,
        ) as supervisor,
    ):
        spec = _policy.build_spec(
            mechanism, trial, cwd=Path("/"), env={}, network=False, read=(), write=(), scratch=scratch
        )
        assert supervisor.stdin is not None
        supervisor.stdin.write(_supervisor_command.encode(spec))
        supervisor.stdin.flush()
        return supervisor.wait() == 0
