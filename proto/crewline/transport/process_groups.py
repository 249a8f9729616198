"""A program and its children, none of which outlives the process that started it."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from typing import Any

_GRACE_SECONDS = 3
# The guard reads the group's id, and then waits for the end of its input, which comes when this process dies in
# whatever way. It is a shell script because that takes a millisecond to start, and next to no memory.
_GUARD = f"""
read group || exit
read _
kill -s TERM -- "-$group"
tenths=0
while [ $((tenths += 1)) -le {_GRACE_SECONDS * 10} ]; do
    kill -s 0 -- "-$group" || exit
    sleep 0.1
done
kill -s KILL -- "-$group"
"""


class ProcessGroup:
    """A child that starts a session of its own, as a daemon does, leaves the group and lives on."""

    def __init__(
        self, command: Sequence[str], variables: Mapping[str, str], directory: str, **pipes: Any
    ) -> None:
        self._terminated = False
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "guard"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.pathsep.join([os.defpath, *os.get_exec_path()])},
            cwd="/",
            start_new_session=True,
        )
        assert self._guard.stdin
        try:
            self.leader: subprocess.Popen[bytes] = subprocess.Popen(
                command, env=variables, cwd=directory, start_new_session=True, **pipes
            )
        except BaseException:
            self._dismiss_guard()
            raise
        os.write(self._guard.stdin.fileno(), b"%d\n" % self.leader.pid)

    def terminate(self) -> None:
        """SIGTERM is sent only once, since many programs take a second one as an order to skip their clean-up."""
        if not self._terminated:
            self._terminated = True
            self._signal(signal.SIGTERM)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)

    def end(self) -> None:
        """Block until all have left, and kill those that take too long."""
        self.terminate()
        deadline = time.monotonic() + _GRACE_SECONDS
        while (self.leader.poll() is None or self._signal(0)) and time.monotonic() < deadline:
            time.sleep(0.01)
        self.kill()
        self.leader.wait()
        self._dismiss_guard()

    def _dismiss_guard(self) -> None:
        with self._guard:
            self._guard.kill()

    def _signal(self, number: int) -> bool:
        """Returns whether the group still has a member."""
        # Once the group has ended, its id may be another's.
        if self._guard.stdin and self._guard.stdin.closed:
            return False
        try:
            os.killpg(self.leader.pid, number)
        except (ProcessLookupError, PermissionError):
            return False
        return True
