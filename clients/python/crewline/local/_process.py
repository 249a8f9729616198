"""Starting one of the stack's processes, and the one line with which it says that it is ready, or why not."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from crewline.protocol.errors import ConfigurationError, CrewlineError, DatabaseUnusable, DiskFull

START_SECONDS = 60
_LOG_BYTES = 10_000_000
# Looking for garbage among new modules takes a fifth of a start. A server turns the collector on once it is up.
_BOOT = "import gc, importlib, sys; gc.disable(); importlib.import_module(sys.argv.pop()).main()"


def log_file(home: Path, name: str) -> Path:
    return home / "logs" / f"{name}.log"


def spawn(module: str, home: Path, log: Path, environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    log.parent.mkdir(mode=0o700, exist_ok=True)
    if log.exists() and log.stat().st_size > _LOG_BYTES:
        log.replace(log.with_suffix(".old"))
    with log.open("ab") as output:
        # -P keeps the current folder, which may be anyone's project, off the import path.
        return subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", _BOOT, module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            env={"GRPC_VERBOSITY": "ERROR", **environment, "CREWLINE_HOME": str(home)},
            start_new_session=True,
        )


def read_report(process: subprocess.Popen[bytes]) -> dict[str, Any] | None:
    """Block until the process reports. None if it died first; raises the error that it reports."""
    assert process.stdout
    line = process.stdout.readline()
    report: dict[str, Any] | None = json.loads(line) if line else None
    if report and "error" in report:
        kind = {x.code: x for x in (DatabaseUnusable, DiskFull)}.get(report["code"], ConfigurationError)
        raise kind(report["error"], suggested_fix=report["suggested_fix"])
    return report


def take_pipes() -> tuple[IO[str], IO[str]]:
    """In the started process: keep the parent's two pipes apart, so that `print` and `input` cannot touch them."""
    pipes = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return pipes


def report(pipe: IO[str], **facts: object) -> None:
    print(json.dumps(facts), file=pipe)


def report_error(pipe: IO[str], error: CrewlineError) -> None:
    report(pipe, code=error.code, error=error.message, suggested_fix=error.suggested_fix)
