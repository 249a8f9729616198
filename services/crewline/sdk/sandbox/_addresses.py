"""Blocks connections to other hosts and to the machine's Unix sockets, where Landlock cannot.

Landlock knows TCP ports but no addresses, and before ABI 9 no Unix sockets. So a seccomp filter holds up each
`connect` and `sendto` until the supervisor has checked the address: see seccomp_unotify(2). That stops a test
suite from reaching a real database. Code that changes the address after the check can still get past.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import os
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from py_landlock.prctl import set_no_new_privs

from . import _linux


class _SyscallNumbers(NamedTuple):
    architecture: int
    seccomp: int
    connect: int
    sendto: int


_MACHINES = {
    "x86_64": _SyscallNumbers(0xC000003E, 317, 42, 44),
    "aarch64": _SyscallNumbers(0xC00000B7, 277, 203, 206),
}
_SET_MODE_FILTER, _NEW_LISTENER = 1, 8
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _ASK = 0x7FFF0000, 0x7FC00000
# Offsets in struct seccomp_data. sendto's address is its fifth argument.
_CALL, _ARCHITECTURE, _SENDTO_ADDRESS = 0, 4, 48
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_QUESTION, _ANSWER = struct.Struct("=QIIiIQ6Q"), struct.Struct("=QqiI")
_AF_UNIX, _AF_INET, _AF_INET6 = 1, 2, 10
_MAPPED_IPV4 = bytes(10) + b"\xff\xff"
_MIN_UNPRIVILEGED_PORT = 1024


class AddressGuard:
    """Allows or refuses each address that a command uses.

    Install it before the fork. The filter applies to the supervisor too, which must therefore never connect.
    """

    def __init__(self, listener: int, numbers: _SyscallNumbers, folders: Sequence[str]) -> None:
        self.listener = listener
        """A descriptor that is readable while a call waits for its answer."""
        self._numbers = numbers
        self._folders = [*folders, "/dev/shm"]

    @classmethod
    def install(cls, folders: Sequence[str]) -> AddressGuard | None:
        """Allow Unix sockets only in `folders`.

        Returns None on an unknown processor, or if a parent has such a filter.
        """
        if numbers := _MACHINES.get(os.uname().machine):
            code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *x) for x in _program(numbers)))
            program = struct.pack("HP", len(code) // 8, ctypes.addressof(code))
            with contextlib.suppress(OSError):
                set_no_new_privs()
                listener = _linux.call("syscall", numbers.seccomp, _SET_MODE_FILTER, _NEW_LISTENER, program)
                return cls(listener, numbers, folders)
        return None

    def answer(self) -> None:
        # Either ioctl fails if the caller has been interrupted or killed meanwhile.
        with contextlib.suppress(OSError):
            fcntl.ioctl(self.listener, _RECEIVE, question := bytearray(_QUESTION.size))
            number, thread, _, call, _, _, *arguments = _QUESTION.unpack(question)
            pointer, length = arguments[1:3] if call == self._numbers.connect else arguments[4:6]
            try:
                with Path(f"/proc/{thread}/mem").open("rb", buffering=0) as memory:
                    error = self._refusal(os.pread(memory.fileno(), min(length, 128), pointer), thread)
            except (OSError, OverflowError):
                error = errno.EFAULT
            fcntl.ioctl(self.listener, _SEND, _ANSWER.pack(number, 0, -error, 0 if error else _CONTINUE))

    def _refusal(self, address: bytes, thread: int) -> int:
        """The errno for a struct sockaddr, as in a network namespace, or 0 if it may be used."""
        family = int.from_bytes(address[:2], "little")
        if family == _AF_UNIX and (name := os.fsdecode(address[2:].partition(b"\0")[0])):
            path = Path(os.path.realpath(Path(f"/proc/{thread}/cwd", name)))
            return 0 if any(map(path.is_relative_to, self._folders)) else errno.ENOENT
        if family not in (_AF_INET, _AF_INET6):
            return 0
        host = address[4:8] if family == _AF_INET else address[8:24].removeprefix(_MAPPED_IPV4)
        if not (host[:1] == b"\x7f" and len(host) == 4) and host not in (
            bytes(4),
            bytes(16),
            (1).to_bytes(16),
        ):
            return errno.ENETUNREACH
        # The machine's own name server is among the low ports.
        return errno.ECONNREFUSED if 0 < int.from_bytes(address[2:4]) < _MIN_UNPRIVILEGED_PORT else 0


def _program(numbers: _SyscallNumbers) -> list[tuple[int, int, int, int]]:
    """Classic BPF: an operation, how many lines to skip if its test holds and if not, and a value."""
    return [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_JUMP_IF_EQUAL, 0, 7, numbers.architecture),
        (_LOAD, 0, 0, _CALL),
        (_JUMP_IF_EQUAL, 6, 0, numbers.connect),
        (_JUMP_IF_EQUAL, 0, 4, numbers.sendto),
        # A plain `send` is a sendto whose address is null in both halves.
        (_LOAD, 0, 0, _SENDTO_ADDRESS),
        (_JUMP_IF_EQUAL, 0, 3, 0),
        (_LOAD, 0, 0, _SENDTO_ADDRESS + 4),
        (_JUMP_IF_EQUAL, 0, 1, 0),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _ASK),
    ]
