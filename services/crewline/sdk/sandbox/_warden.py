"""The process between an agent and its command. It stays outside the confinement and ends the whole tree.

Standard input brings one order, and is then the lifeline: it closes when the agent cancels or dies.
The argument names a pipe, which gets the reason if the command could not be started, or was stopped for memory.
"""

from __future__ import annotations

import contextlib
import json
import os
import resource
import select
import shutil
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from ._memory import OUT_OF_MEMORY, MemoryBudget
from ._order import Order

if TYPE_CHECKING:
    import psutil

    from ._addresses import AddressGuard


_GIB = 2**30
_MORE_TASKS = 4096
_POLL_SECONDS, _SHORTEST_POLL_SECONDS = 0.1, 0.005
# The next look at memory comes before the spare part can be filled at this speed.
_BYTES_PER_SECOND = 16 * _GIB


def main() -> NoReturn:
    agent, complaints = os.getppid(), int(sys.argv[1])
    os.set_inheritable(complaints, False)
    if not (line := sys.stdin.buffer.readline()):
        os._exit(1)
    order = Order(*json.loads(line))
    memory = MemoryBudget(order.memory_limits) if order.memory_limits else None
    if sys.platform == "linux":
        from ._linux import adopt_orphans

        adopt_orphans()
    guard = None
    if order.mechanism in ("landlock", "namespaces"):
        from ._landlock import guard_addresses

        guard = guard_addresses(order)
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    if (child := os.fork()) == 0:
        _become(order, memory, complaints)
    with contextlib.suppress(OSError):  # The child does the same, and may be first.
        os.setpgid(child, child)
    seen: set[psutil.Process] = set()
    try:
        code = _watch(child, agent, signals, seen, memory, guard)
    except MemoryError as error:
        code = 128 + signal.SIGKILL
        with contextlib.suppress(OSError):
            os.write(complaints, str(error).encode())
    finally:
        _end_tree(child, seen)
        _remove(order.scratch)
    os._exit(code)


def _become(order: Order, memory: MemoryBudget | None, complaints: int) -> NoReturn:
    try:
        signal.set_wakeup_fd(-1)
        # Python ignores these two, and an ignored signal stays ignored after exec.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.setpgid(0, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        # If the kernel must kill for memory after all, it takes the command and spares the agent.
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        if order.mechanism in ("landlock", "namespaces"):
            from ._landlock import confine

            confine(order)
        _limit_resources(memory)
        os.chdir(order.cwd)
        os.execve(order.command[0], order.command, order.env)
    except Exception as error:
        os.write(complaints, ascii(error)[:1000].encode())
    finally:
        os._exit(127)


def _limit_resources(memory: MemoryBudget | None) -> None:
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: 4 * _GIB}
    if sys.platform == "linux":
        # Not RLIMIT_AS: runtimes reserve far more addresses than they ever use.
        limits[resource.RLIMIT_DATA] = min(8 * _GIB, memory.for_commands) if memory else 8 * _GIB
        # This limit counts all of the user's tasks, so it starts from those that exist.
        tasks = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
        limits[resource.RLIMIT_NPROC] = tasks + _MORE_TASKS
    for kind, most in limits.items():
        soft, hard = (most if x == resource.RLIM_INFINITY else min(x, most) for x in resource.getrlimit(kind))
        resource.setrlimit(kind, (soft, hard))


def _watch(
    child: int,
    agent: int,
    signals: int,
    seen: set[psutil.Process],
    memory: MemoryBudget | None,
    guard: AddressGuard | None,
) -> int:
    """The command's exit code, as a shell reports it. Returns early if the command must be stopped."""
    watched = [0, signals, guard.listener] if guard else [0, signals]
    while os.getppid() == agent:
        pause = _check_memory(memory) if memory else _POLL_SECONDS
        ready, _, _ = select.select(watched, [], [], pause)
        if guard and guard.listener in ready:
            guard.answer()
        if 0 in ready or (signals in ready and set(os.read(signals, 4096)) != {signal.SIGCHLD}):
            break
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                code = os.waitstatus_to_exitcode(ended[1])
                return code if code >= 0 else 128 - code
        if not ready:
            # Loaded now: too slow for a quick command to pay for, or to leave until a cancel.
            import psutil

            if sys.platform != "linux":
                # Nothing hands orphans back here, so remember them while they can be traced.
                seen.update(psutil.Process().children(recursive=True))
    return 128 + signal.SIGKILL


def _check_memory(memory: MemoryBudget) -> float:
    """Raises MemoryError if the command must be stopped. Returns the seconds until the next look."""
    if (spare := memory.spare()) < 0 and (held := _resident_bytes()) > memory.allowance(spare):
        raise MemoryError(f"{OUT_OF_MEMORY}{min(held, memory.limit)}")
    return min(max(spare / _BYTES_PER_SECOND, _SHORTEST_POLL_SECONDS), _POLL_SECONDS)


def _resident_bytes() -> int:
    """Of all the command's processes. A shared page counts for each, since an exact sum is too slow to read."""
    import psutil

    total = 0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def _end_tree(group: int, seen: set[psutil.Process]) -> None:
    with contextlib.suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    while seen or _has_children():
        import psutil

        for process in seen.union(psutil.Process().children(recursive=True)):
            with contextlib.suppress(psutil.Error, OSError):
                # By group where possible: that also catches a child forked since the listing.
                if process.is_running() and (its_group := os.getpgid(process.pid)) != os.getpgrp():
                    os.killpg(its_group, signal.SIGKILL)
                process.kill()
        seen.clear()


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _remove(folder: str) -> None:
    with contextlib.suppress(OSError, RecursionError):
        shutil.rmtree(folder)
        return
    # The command left folders that are locked, or nested deeper than Python can follow.
    script = 'chmod -R u+rwx "$0"; rm -rf "$0"'
    os.spawnv(os.P_WAIT, "/bin/sh", ["sh", "-c", f"({script}) 2>/dev/null", folder])
