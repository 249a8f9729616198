"""Host names under a test's control: processes that see a hosts file of the test's own, by bubblewrap."""

import asyncio
import subprocess
from contextlib import contextmanager

from harness.stacks import CREWLINE


class Names:
    def __init__(self, stack):
        self._stack = stack
        self._file = stack.folder / "hosts"
        self._file.touch()

    def point(self, name, *hosts):
        # In place, as the mount follows the file; and never empty, or the name would go on to a real server.
        with self._file.open("r+") as file:
            file.write("".join(f"{host} {name}\n" for host in hosts).ljust(500))

    @contextmanager
    def command(self, *arguments, **environment):
        sandbox = [
            "bwrap",
            "--die-with-parent",
            "--dev-bind",
            "/",
            "/",
            "--ro-bind",
            self._file,
            "/etc/hosts",
        ]
        with subprocess.Popen(
            [*sandbox, CREWLINE, *map(str, arguments)],
            cwd=self._stack.folder,
            env=self._stack.variables(**environment),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.kill()


async def next_line(process):
    return await asyncio.to_thread(process.stdout.readline)
