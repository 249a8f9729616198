"""The few Linux calls that Python 3.11 does not wrap."""

from __future__ import annotations

import ctypes
import fcntl
import os
import struct
from collections.abc import Sequence
from pathlib import Path

_libc = ctypes.CDLL(None, use_errno=True)

_PR_SET_CHILD_SUBREAPER = 36
_CAPABILITY_VERSION_3 = 0x20080522
_NEW_MOUNTS, _NEW_IPC, _NEW_USER, _NEW_NETWORK = 0x20000, 0x8000000, 0x10000000, 0x40000000
_MS_BIND, _MS_REC, _MS_PRIVATE = 0x1000, 0x4000, 0x40000
_SYS_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def adopt_orphans() -> None:
    """Make descendants whose parent has ended children of this process, whatever session they are in."""
    call("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def drop_capabilities() -> None:
    """Drop all capabilities. With no_new_privs also set, not even root gets them back from exec."""
    call("capset", ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION_3, 0)), bytes(24))


def enter_namespaces(write: Sequence[str], network: bool) -> None:
    """Isolate what Landlock cannot: files' modes and times, shared memory, terminals and addresses."""
    user, group = os.getuid(), os.getgid()
    call("unshare", _NEW_USER | _NEW_MOUNTS | _NEW_IPC | (0 if network else _NEW_NETWORK))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    call("mount", None, b"/", None, _MS_REC | _MS_PRIVATE, None)
    paths = sorted(map(os.fsencode, write))
    for path in paths:
        call("mount", path, path, None, _MS_BIND | _MS_REC, None)
    _set_mount(b"/", _AT_RECURSIVE, add=_READ_ONLY)
    for path in paths:
        _set_mount(path, 0, remove=_READ_ONLY)
    call("mount", b"tmpfs", b"/dev/shm", b"tmpfs", 0, None)
    call("mount", b"devpts", b"/dev/pts", b"devpts", 0, b"newinstance,ptmxmode=0666")
    if not network:
        import socket

        with socket.socket(type=socket.SOCK_DGRAM) as handle:
            fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def _set_mount(path: bytes, flags: int, *, add: int = 0, remove: int = 0) -> None:
    attributes = struct.pack("4Q", add, remove, 0, 0)
    call("syscall", _SYS_MOUNT_SETATTR, _AT_FDCWD, path, flags, attributes, len(attributes))


def call(name: str, *arguments: object) -> int:
    result: int = _libc[name](*(ctypes.c_long(x) if isinstance(x, int) else x for x in arguments))
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result
