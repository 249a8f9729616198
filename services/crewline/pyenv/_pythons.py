"""The Pythons on this machine, and the choice of one for a project. None is ever downloaded."""

from __future__ import annotations

import functools
import json
import os
import platform
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import uv
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from ._files import broken

_OLDEST = Version("3.8")
_PARTS = ("bin", "include", "lib", "lib64", "ssl")


@dataclass(frozen=True)
class Python:
    """An interpreter that is installed on this machine."""

    executable: Path
    version: str

    @property
    def series(self) -> str:
        return ".".join(self.version.split(".")[:2])

    @property
    def site_packages(self) -> Path:
        """Within a virtual environment."""
        return Path(f"lib/python{self.series}/site-packages")

    @property
    def folders(self) -> list[Path]:
        """What a sandbox must read to run it."""
        return [self.executable.parent.parent / name for name in _PARTS]

    @property
    def markers(self) -> dict[str, str]:
        full = {"python_full_version": self.version, "implementation_version": self.version}
        return {"python_version": self.series, **full}

    def is_in(self, series: str) -> bool:
        return f"{self.version}.".startswith(f"{series}.")


# The interpreter itself, so that cached environments outlive the one that Crewline is installed in.
OWN = Python(
    Path(sys.executable if sys.prefix == sys.base_prefix else vars(sys)["_base_executable"]).resolve(),
    platform.python_version().rstrip("+"),
)


def choose(accepted: Sequence[SpecifierSet], *, demanded: str = "", preferred: Sequence[str] = ()) -> Python:
    """`accepted` holds alternatives, and `demanded` is the override. Else the nearest to a `preferred` series."""
    others = functools.cache(_others)

    def candidates() -> Iterator[Python]:
        yield OWN  # It needs no search.
        yield from others()

    def distance(python: Python) -> int:
        return min((abs(Version(python.version).minor - Version(x).minor) for x in preferred), default=0)

    fitting = []
    for python in candidates():
        is_accepted = any(x.contains(python.version, prereleases=True) for x in accepted)
        if is_accepted and (not demanded or python.is_in(demanded)):
            if not distance(python):
                return python
            fitting.append(python)
    if fitting:
        return min(fitting, key=distance)
    wording = " or ".join(filter(None, map(str, accepted)))
    versions = ", ".join(sorted({python.version for python in candidates()}, key=Version))
    raise broken(
        f"The project needs Python {' and '.join(filter(None, [demanded, wording]))}. "
        f"Of those that Crewline can use ({_OLDEST} and later), this machine has {versions}.",
        "Install one that fits, with `uv python install` or pyenv.",
    )


def _others() -> list[Python]:
    """From the nearest to Crewline's own."""
    others = {python for python in _installed() if Version(python.version) >= _OLDEST}
    newest_first = sorted(others, key=lambda x: (Version(x.version), x.executable), reverse=True)
    return sorted(newest_first, key=lambda x: abs(Version(x.version).minor - sys.version_info.minor))


def _installed() -> Iterator[Python]:
    # uv sees pyenv only through its shims, which answer for the selected version alone.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv").glob("versions/3.*/bin")
    folders = [x for x in (*map(Path, os.get_exec_path()), *pyenv) if x.is_absolute() and x.name != "shims"]
    options = ["--only-installed", "--offline", "--no-config", "--no-cache", "--output-format", "json"]
    listed = subprocess.run(
        [uv.find_uv_bin(), "python", "list", *options],
        env=os.environ | {"PATH": os.pathsep.join(map(str, folders))},
        cwd="/",
        capture_output=True,
    )
    if listed.returncode:
        raise broken(
            f"uv could not list this machine's Pythons: {listed.stderr.decode(errors='replace')[-500:]}"
        )
    for found in json.loads(listed.stdout):
        if (found["implementation"], found["variant"]) == ("cpython", "default"):
            yield Python(Path("/", found["path"]).resolve(), found["version"])
