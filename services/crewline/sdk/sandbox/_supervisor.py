"""The supervisor: a process between an agent and its command, outside the confinement.

It kills the command's whole process tree when the command ends or standard input closes, which happens when the
agent cancels or dies. The first line of standard input is the CommandSpec. The argument names a pipe, which gets
the reason if the command could not be started or was stopped for memory.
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
from ._spec import CommandSpec

if TYPE_CHECKING:
    import psutil

    from ._addresses import AddressGuard


_GIB = 2**30
_MAX_NEW_TASKS = 4096
_POLL_SECONDS, _MIN_POLL_SECONDS = 0.1, 0.005
# Memory is checked again before a command that allocates at this speed could fill what is spare.
_BYTES_PER_SECOND = 16 * _GIB


def main() -> NoReturn:
    agent, error_pipe = os.getppid(), int(sys.argv[1])
    os.set_inheritable(error_pipe, False)
    if not (line := sys.stdin.buffer.readline()):
        os._exit(1)
    spec = CommandSpec(*json.loads(line))
    memory = MemoryBudget(spec.memory_limits) if spec.memory_limits else None
    if sys.platform == "linux":
        from ._linux import adopt_orphans

        adopt_orphans()
    guard = None
    if spec.mechanism in ("landlock", "namespaces"):
        from ._landlock import guard_addresses

        guard = guard_addresses(spec)
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    if (child := os.fork()) == 0:
        _exec_command(spec, memory, error_pipe)
    with contextlib.suppress(OSError):  # The child also calls setpgid, and may be first.
        os.setpgid(child, child)
    seen: set[psutil.Process] = set()
    try:
        code = _watch(child, agent, signals, seen, memory, guard)
    except MemoryError as error:
        code = 128 + signal.SIGKILL
        with contextlib.suppress(OSError):
            os.write(error_pipe, str(error).encode())
    finally:
        _kill_tree(child, seen)
        _remove(spec.scratch)
    os._exit(code)


def _exec_command(spec: CommandSpec, memory: MemoryBudget | None, error_pipe: int) -> NoReturn:
    """Runs in the forked child: confine this process, and replace it with the command."""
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
        if spec.mechanism in ("landlock", "namespaces"):
            from ._landlock import confine

            confine(spec)
        _limit_resources(memory)
        os.chdir(spec.cwd)
        os.execve(spec.command[0], spec.command, spec.env)
    except Exception as error:
        os.write(error_pipe, ascii(error)[:1000].encode())
    finally:
        os._exit(127)


def _limit_resources(memory: MemoryBudget | None) -> None:
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: 4 * _GIB}
    if sys.platform == "linux":
        # Not RLIMIT_AS: runtimes reserve far more addresses than they ever use.
        limits[resource.RLIMIT_DATA] = min(8 * _GIB, memory.for_commands) if memory else 8 * _GIB
        # RLIMIT_NPROC counts all of the user's tasks, so the limit starts from the number that exist.
        tasks = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
        limits[resource.RLIMIT_NPROC] = tasks + _MAX_NEW_TASKS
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
            # psutil is slow to import. Loading it while idle delays neither a quick command nor a cancel.
            import psutil

            if sys.platform != "linux":
                # Only Linux hands orphans back to this process. Elsewhere, note descendants while they can be traced.
                seen.update(psutil.Process().children(recursive=True))
    return 128 + signal.SIGKILL


def _check_memory(memory: MemoryBudget) -> float:
    """Raise MemoryError if the command must be stopped. Otherwise return the seconds until the next check."""
    if (spare := memory.spare()) < 0 and (held := _resident_bytes()) > memory.allowance(spare):
        raise MemoryError(f"{OUT_OF_MEMORY}{min(held, memory.limit)}")
    return min(max(spare / _BYTES_PER_SECOND, _MIN_POLL_SECONDS), _POLL_SECONDS)


def _resident_bytes() -> int:
    """The memory of all the command's processes. Shared pages count in each, since an exact sum is slow to read."""
    import psutil

    total = 0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def _kill_tree(group: int, seen: set[psutil.Process]) -> None:
    with contextlib.suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    while seen or _has_children():
        import psutil

        for process in seen.union(psutil.Process().children(recursive=True)):
            with contextlib.suppress(psutil.Error, OSError):
                # Killing the group also catches a child that was forked after the listing.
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
