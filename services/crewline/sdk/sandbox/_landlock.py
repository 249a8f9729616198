"""Confines the calling process with Landlock."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

import py_landlock as landlock
from py_landlock import AccessFs, AccessNet
from py_landlock.abi import MIN_NET_ABI, get_supported_fs, get_supported_scope
from py_landlock.prctl import set_no_new_privs

from . import _linux
from ._addresses import AddressGuard
from ._spec import CommandSpec

# Before ABI 3 (Linux 6.2), Landlock lets a process truncate any file that its user may write.
_TRUNCATE_ABI = 3
# The right to connect to a named Unix socket, which py-landlock has no name for.
_RESOLVE_UNIX, _RESOLVE_UNIX_ABI = 1 << 16, 9
_READ = AccessFs.READ_FILE | AccessFs.READ_DIR | AccessFs.EXECUTE
_USE = AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE | AccessFs.IOCTL_DEV
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")
_LISTENING = "0A"


def guard_addresses(spec: CommandSpec) -> AddressGuard | None:
    """The address guard for a command with no network, unless namespaces and Landlock already cover every address."""
    is_covered = spec.mechanism == "namespaces" and landlock.get_abi_version() >= _RESOLVE_UNIX_ABI
    return None if spec.network or is_covered else AddressGuard.install(spec.write)


def confine(spec: CommandSpec) -> None:
    abi = landlock.get_abi_version()
    isolated = spec.mechanism == "namespaces"
    if isolated:
        _linux.enter_namespaces(spec.write, spec.network)
    elif abi < _TRUNCATE_ABI:
        raise OSError(f"Landlock ABI {abi} cannot keep files from being truncated")
    everything = int(get_supported_fs(abi)) | (_RESOLVE_UNIX if abi >= _RESOLVE_UNIX_ABI else 0)
    by_port = not spec.network and not isolated and abi >= MIN_NET_ABI
    ruleset = landlock.create_ruleset(
        landlock.RulesetAttr(everything, AccessNet.CONNECT_TCP if by_port else 0, get_supported_scope(abi))
    )
    # Landlock itself refuses the environment, memory and open files of processes outside the sandbox.
    _allow(ruleset, [*spec.read, "/proc"], _READ)
    _allow(ruleset, spec.write, everything)
    _allow(ruleset, _DEVICES, everything & _USE)
    if isolated:
        _allow(ruleset, ["/dev/shm", "/dev/pts", "/dev/ptmx"], everything)
    else:
        # multiprocessing keeps its locks there. The folder is shared, so it cannot be listed.
        _allow(ruleset, ["/dev/shm"], everything & (_USE | AccessFs.MAKE_REG | AccessFs.REMOVE_FILE))
    if by_port:
        _allow_own_servers(ruleset)
    set_no_new_privs()
    _linux.drop_capabilities()
    landlock.restrict_self(ruleset, None)
    os.close(ruleset)


def _allow(ruleset: landlock.RulesetFd, paths: Iterable[str], access: int) -> None:
    for path in map(Path, paths):
        if path.exists():
            handle = os.open(path, os.O_PATH)
            rights = access if path.is_dir() else access & (_USE | AccessFs.EXECUTE)
            landlock.add_rule(ruleset, landlock.PathBeneathAttr(rights, handle))
            os.close(handle)


def _allow_own_servers(ruleset: landlock.RulesetFd) -> None:
    """Landlock knows ports, not addresses: allow those that a server of the command's own could take."""
    rows = (
        line.split()
        for table in Path("/proc/net").glob("tcp*")
        for line in table.read_text().splitlines()[1:]
    )
    taken = {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENING}
    rule = landlock.NetPortAttr(AccessNet.CONNECT_TCP, 0)
    for port in range(1024, 65536):
        if port not in taken:
            rule.port = port
            landlock.add_rule(ruleset, rule)
