"""The command line, environment and input with which a supervisor is started."""

from __future__ import annotations

import importlib.util
import json
import os
import sys
from pathlib import Path

from ._spec import CommandSpec

# The supervisor imports this folder under another name, because importing `crewline.sdk` would load gRPC.
_START = """
import sys
package = sys.modules["crewline_sandbox"] = type(sys)("crewline_sandbox")
package.__path__ = [sys.argv[2]]
sys.path += sys.argv[3:]
from crewline_sandbox._supervisor import main
main()
"""


def arguments(error_pipe: int) -> list[str]:
    found = (importlib.util.find_spec(name) for name in ("psutil", "py_landlock"))
    libraries = {str(Path(spec.origin).parent.parent) for spec in found if spec and spec.origin}
    here = str(Path(__file__).parent)
    return [sys.executable, "-I", "-S", "-X", "utf8", "-c", _START, str(error_pipe), here, *libraries]


def environment() -> dict[str, str]:
    return {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PATH") if name in os.environ}


def encode(spec: CommandSpec) -> bytes:
    """The spec goes on standard input, because any user of the machine can read a command line."""
    return json.dumps(spec).encode() + b"\n"
