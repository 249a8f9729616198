"""A small file system that a test can really fill: a tmpfs in a mount namespace of its own."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

_VARIABLE = "TEST_SMALL_DISK"


def small_disk(request, folder):
    """Runs the test again beside the tmpfs, and gives None. In that inner run it gives the disk."""
    if _VARIABLE in os.environ:
        return Disk(Path(os.environ[_VARIABLE]))
    mount = ["--dev-bind", "/", "/", "--die-with-parent", "--size", str(128 << 20), "--tmpfs", folder]
    test = [sys.executable, "-m", "pytest", "--all", "-q", f"{request.path}::{request.node.name}"]
    environment = os.environ | {_VARIABLE: str(folder)}
    done = subprocess.run(["bwrap", *mount, *test], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return None


class Disk:
    def __init__(self, path):
        self.path = path
        self._filler = path / "filler"

    def fill(self):
        with self._filler.open("ab", buffering=0) as filler, pytest.raises(OSError) as caught:
            for _ in range(200):
                filler.write(bytes(1 << 20))
        assert caught.value.errno == errno.ENOSPC

    def free(self):
        self._filler.unlink()
