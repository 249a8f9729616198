"""Follows a page of the docs as its reader would: saves the files that it shows, and types its commands."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.stacks import ROOT


@dataclass
class Block:
    lead: str
    """The paragraph before it."""
    language: str
    text: str


def blocks(page, heading=None):
    """The code blocks of a page, or of its section with this heading."""
    text = (ROOT / "docs" / page).read_text()
    if heading:
        text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    parts = re.split(r"^```(\w+)\n(.*?)^```$", text, flags=re.DOTALL | re.MULTILINE)
    return [
        Block(parts[i].strip().split("\n\n")[-1], parts[i + 1], parts[i + 2])
        for i in range(0, len(parts) - 1, 3)
    ]


def script(block):
    """Bash that does what the block says. A `console` block's commands must print what it shows."""
    if block.language == "sh":
        return block.text
    if block.language == "console":
        typed = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.text, re.MULTILINE)
        assert typed
        return "".join(
            f"{command} | diff -u /dev/fd/3 - 3<<'SHOWN'\n{shown}SHOWN\n" for command, shown in typed
        )
    name = re.search(r"`([\w/]+\.(?:py|toml|yaml))`", block.lead)[1]
    return f"cat > {name} <<'SAVED'\n{block.text}SAVED\n"


def follow(commands, folder, environment):
    """Runs them in one shell, which must succeed, and returns the output. Nothing that they start outlives it."""
    log = folder / "shell.log"
    path = f"{Path(sys.executable).parent}:{environment['PATH']}"
    with log.open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-euo", "pipefail", "-c", f"trap 'crewline down' EXIT\n{commands}"],
            cwd=folder,
            env=environment | {"PATH": path, "TMPDIR": str(folder), "CREWLINE_HOME": str(folder / "unused")},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        assert shell.wait() == 0, log.read_text()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    return log.read_text()
