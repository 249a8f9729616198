"""One start of a release, in the sandbox. A keeper has one at a time, so all its descendants are this one's."""

from __future__ import annotations

import asyncio
import contextlib
import os
import socket

import psutil

from crewline.sdk import SkillError, sandbox

from ._app import HOST, App, Release

SUCCEEDED = "it exited with code 0"
_GRACE_SECONDS = 10
# With the trap, the shell waits for its program to stop. Without, its death would kill that program.
_SCRIPT = "exec >>\"$1\" 2>&1; shift; trap 'exit 143' TERM; "


def free_ports(names: list[str]) -> dict[str, int]:
    with contextlib.ExitStack() as stack:
        return {name: stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for name in names}


async def run(app: App, release: Release, command: str, ports: dict[str, int]) -> str:
    """Run one of the release's commands. Returns how it ended."""
    venv, log = app.release(release.number) / "venv", app.log(release.number)
    log.parent.mkdir(exist_ok=True)
    log.touch()
    env = {
        "PYTHONUNBUFFERED": "1",
        **release.env,
        **{name: str(port) for name, port in ports.items()},
        "HOST": HOST,
        "HOME": str(app.live / "home"),
        "PATH": os.pathsep.join([str(venv / "bin"), "/usr/local/bin", os.defpath]),
        "VIRTUAL_ENV": str(venv),
        # Bytecode beside the sources would be carried to the next release as data.
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    try:
        result = await sandbox.run(
            ["/bin/sh", "-c", _SCRIPT + 'eval "$0"', command, str(log)],
            workspace=app.live / "app",
            env=env,
            network=True,
            read=[venv, *release.python_folders],
            write=[app.live / "home", log],
        )
    except SkillError as error:
        return (
            f"it {'was too large' if error.code == 'OUT_OF_MEMORY' else 'could not start'}: {error.message}"
        )
    return f"it exited with code {result.exit_code}"


async def stop(running: asyncio.Task[str]) -> None:
    """Ask it to stop, and in the end kill it. psutil signals no process that has only taken over a pid."""
    for process in _processes():
        with contextlib.suppress(psutil.Error):
            process.terminate()
    await asyncio.wait([running], timeout=_GRACE_SECONDS)
    running.cancel()
    await asyncio.wait([running])


def listeners() -> set[tuple[str, int]]:
    found: set[tuple[str, int]] = set()
    for process in _processes():
        with contextlib.suppress(psutil.Error, OSError):
            sockets = process.net_connections("tcp")
            found.update((x.laddr.ip, x.laddr.port) for x in sockets if x.status == psutil.CONN_LISTEN)
    return found


def _processes() -> list[psutil.Process]:
    """The release's own, without the sandbox's, which answer a signal by killing everything."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if process.ppid() != os.getpid() and process.name() != "bwrap":
                found.append(process)
    return found
