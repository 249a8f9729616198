"""Which program runs a script, and what the sandbox must be able to read for that."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from crewline.files import textfiles
from crewline.protocol.errors import SkillError

from ._folder import Refusal

_BY_SUFFIX = {".py": "python", ".sh": "bash", ".bash": "bash", ".js": "node", ".mjs": "node", ".cjs": "node"}
_PARTS_OF_PYTHON = ("bin", "include", "lib", "lib64", "pyvenv.cfg", "ssl")
_ASK_PREFIXES = "import json, sys; print(json.dumps([sys.executable, sys.prefix, sys.base_prefix]))"


@dataclass(frozen=True)
class Python:
    executable: Path
    folders: list[Path]
    """What the sandbox must read, beyond what it always can."""


@cache
def named_python(name: str) -> Python:
    """The entry's `python`, or else Crewline's own. It is asked where it is, since `name` may be a shim."""
    if not name:
        return Python(Path(sys.executable), [])
    try:
        answer = subprocess.run(
            [name, "-I", "-c", _ASK_PREFIXES], capture_output=True, check=True, timeout=60
        )
        executable, *prefixes = json.loads(answer.stdout)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not a Python that works"
        raise SkillError(
            "PROGRAM_NOT_FOUND",
            f"The scripts' Python, {name}, cannot be run: {cause}.",
            suggested_fix="Correct `python` in crewline.toml.",
        ) from None
    return Python(Path(executable), [Path(x, part) for x in prefixes for part in _PARTS_OF_PYTHON])


def language_of(script: Path) -> str:
    """ "python", "bash" or "node". It is empty for a program that the system can start by itself."""
    if language := _BY_SUFFIX.get(script.suffix.lower()):
        return language
    with script.open("rb") as content:
        first_line = textfiles.decode(content.read(200)).partition("\n")[0]
    words = [Path(word).name for word in first_line[2:].split()] if first_line.startswith("#!") else []
    if "uv" in words or any(word.startswith("python") for word in words):
        return "python"
    # An archive often loses the mark that makes a script executable.
    if known := {"bash", "sh", "node"}.intersection(words):
        return "node" if "node" in known else "bash"
    if not os.access(script, os.X_OK):
        raise Refusal(f"{script.name} is not a Python, shell or JavaScript file, and is not executable")
    return ""


def node_files() -> list[Path]:
    """Node is often installed outside the system's folders, where the sandbox could not read it."""
    return [Path(found)] if (found := shutil.which("node")) else []


def search_path(python: Python) -> str:
    """A shell script that calls `python3` or `node` gets the same ones as any other script."""
    folders = [python.executable.parent, *(x.parent for x in node_files()), "/usr/local/bin", os.defpath]
    return os.pathsep.join(map(str, folders))
