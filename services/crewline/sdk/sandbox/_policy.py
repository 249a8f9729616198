"""What a command may see: its files and its environment."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from crewline.protocol.errors import SkillError

from . import _bubblewrap
from ._memory import MemoryBudget
from ._spec import CommandSpec, Mechanism

_SYSTEM = (
    "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /run/current-system/sw /sys/devices/system/cpu "
    "/sys/fs/cgroup /sys/kernel/mm/transparent_hugepage /var/cache/fontconfig"
)
# Named one by one, because /etc also holds private keys, index passwords and mounted secrets.
_ETC = (
    "alternatives ca-certificates crypto-policies debian_version fonts gai.conf group host.conf hostname "
    "hosts java* ld-musl-* ld.so.* locale.alias localtime lsb-release mime.types nsswitch.conf os-release "
    "passwd pki/ca-trust pki/tls/cert.pem pki/tls/certs pki/tls/openssl.cnf protocols python3* resolv.conf "
    "services ssl/cert.pem ssl/certs ssl/openssl.cnf terminfo timezone"
)
_PYTHON = "bin include lib lib64 pyvenv.cfg ssl"
_INHERITED = ("LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH", "TZ")


def build_spec(
    mechanism: Mechanism,
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    network: bool,
    read: Sequence[Path],
    write: Sequence[Path],
    scratch: Path,
    memory: MemoryBudget | None = None,
) -> CommandSpec:
    """The spec for one command. Makes its HOME and TMPDIR in `scratch`."""
    home, temp = scratch / "home", scratch / "tmp"
    home.mkdir()
    temp.mkdir()
    secret = _secret_folders()
    wanted = [path.absolute() for path in (*_system(), *read) if os.access(path, os.F_OK)]
    readable = sorted({part for path in wanted for part in _without(path.resolve(), secret)})
    writable = [_writable(path, secret) for path in (*write, home, temp)]
    environment = {
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        "PATH": _search_path(None if mechanism == "none" else readable),
        "HOME": str(home),
        "TMPDIR": str(temp),
        **env,
    }
    program = _find(command[0], cwd, environment["PATH"])
    if mechanism != "none" and not _within(program.resolve(), readable + writable):
        raise SkillError(
            "PROGRAM_NOT_FOUND",
            f"The program {program} is outside the folders that the sandbox may read.",
            suggested_fix="Pass its folder in `read`.",
        )
    argv = [str(program), *command[1:]]
    if mechanism == "bubblewrap":
        named = [*wanted, *(path.absolute() for path in write), program, Path(sys.executable), cwd]
        argv = _bubblewrap.wrap(argv, cwd, readable, writable, named, network, scratch)
    return CommandSpec(
        mechanism,
        argv,
        str(cwd),
        environment,
        [str(path) for path in readable],
        [str(path) for path in writable],
        network,
        str(scratch),
        memory.groups if memory else {},
    )


def _system() -> Iterator[Path]:
    yield from map(Path, _SYSTEM.split())
    for pattern in _ETC.split():
        yield from Path("/etc").glob(pattern)
    for prefix in {sys.prefix, sys.base_prefix, sys.base_exec_prefix}:
        yield from (Path(prefix, name) for name in _PYTHON.split())


def _secret_folders() -> list[Path]:
    named = (os.environ.get(name) for name in ("CREWLINE_HOME", "XDG_DATA_HOME", "HOME"))
    folders = [Path(name).expanduser().resolve() for name in named if name]
    # A service account's home is often the root, which holds nothing of its own.
    return [folder for folder in folders if folder != folder.parent]


def _without(path: Path, secret: Sequence[Path]) -> Iterator[Path]:
    """Paths that cover `path` except the secret folders inside it. A sandbox can grant paths, but not exclude them."""
    if not any(folder.is_relative_to(path) for folder in secret):
        yield path
    elif path not in secret and os.access(path, os.R_OK):
        for child in path.iterdir():
            if not child.is_symlink():
                yield from _without(child, secret)


def _writable(path: Path, secret: Sequence[Path]) -> Path:
    path = path.resolve()
    if not path.exists():
        raise SkillError("SANDBOX_FAILED", f"The sandbox was asked to write {path}, which does not exist.")
    for folder in secret:
        if folder.is_relative_to(path):
            raise SkillError("SANDBOX_FAILED", f"The sandbox may not write {path}, as that exposes {folder}.")
    return path


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return not {path, *path.parents}.isdisjoint(folders)


def _search_path(readable: Sequence[Path] | None) -> str:
    entries = [Path(sys.executable).parent, *map(Path, os.get_exec_path()), Path("/usr/bin"), Path("/bin")]
    usable = (
        str(entry)
        for entry in entries
        if entry.is_absolute() and (readable is None or _within(entry.resolve(), readable))
    )
    return os.pathsep.join(dict.fromkeys(usable))


def _find(name: str, cwd: Path, search_path: str) -> Path:
    found = shutil.which(cwd / name if os.sep in name else name, path=search_path)
    if found is None:
        raise SkillError(
            "PROGRAM_NOT_FOUND",
            f"The program {name!r} was not found in the sandbox, or is not executable.",
            suggested_fix="Install it in a system folder, or give its full path and pass that in `read`.",
        )
    return Path(found).absolute()
