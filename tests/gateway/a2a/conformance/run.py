"""Runs A2A's conformance kit against a new stack and gateway on loopback.

Usage: python tests/gateway/a2a/conformance/run.py KIT_FOLDER KIT_PYTHON [PYTEST_OPTION ...]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[2]))

from harness.gateways import Gateway  # noqa: E402
from harness.stacks import Stack, without_the_crew  # noqa: E402


def main(kit, python, *options):
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(Path(folder), without_the_crew(f'[agents.kit]\nmodule = "{HERE}/scenarios.py:agent"\n'))
        try:
            with Gateway(stack) as gateway:
                # The kit gives a call too little time for the stack and the agent to start.
                stack.cli("call", "kit/complete")
                command = [
                    Path(python).absolute(),
                    "-m",
                    "pytest",
                    "-p",
                    "kit_plugin",
                    "tests/compatibility",
                    "-q",
                ]
                environment = os.environ | {"KIT_TOKEN": gateway.token(), "PYTHONPATH": str(HERE)}
                return subprocess.run(
                    [*command, f"--sut-host={gateway.url}", *options], cwd=kit, env=environment
                ).returncode
        finally:
            stack.close()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
