"""Finding an agent's own program or interpreter, and the variables that keep its environment apart from Crewline's."""

from __future__ import annotations

import errno
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from crewline.config.configuration import AgentEntry
from crewline.files.versions import package_roots
from crewline.protocol.errors import ConfigurationError

_CAUSES = {
    errno.ENOENT: "the interpreter that its first line names, or its loader, is missing",
    errno.ENOEXEC: "it is not a program for this machine, or is a script with no #! line",
}


def find(name: str, entry: AgentEntry, variables: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """The path of the program that runs an agent, and the variables to run it with."""
    if entry.directory and not Path(entry.directory).is_dir():
        raise ConfigurationError(f"cannot start {name}: its `directory`, {entry.directory}, is not a folder")
    if entry.has_own_python:
        python = _locate(name, entry.python, variables, "Make its environment, or correct `python`")
        return python, _activated(python, variables)
    if entry.command:
        program = _locate(name, entry.command[0], variables, "Build or install it, or correct `command`")
        return program, _activated(program, variables) if venv_of(program) else dict(variables)
    return sys.executable, dict(variables)


def venv_of(program: str) -> Path | None:
    prefix = Path(program).parent.parent
    return prefix if (prefix / "pyvenv.cfg").is_file() else None


@contextmanager
def starting(name: str, program: str) -> Iterator[None]:
    """Around the start of a program that `find` gave."""
    try:
        yield
    except OSError as error:
        cause = _CAUSES.get(error.errno or 0) if error.filename == program else None
        raise ConfigurationError(f"cannot start {name} with {program}: {cause or error}") from None


def _locate(name: str, program: str, variables: Mapping[str, str], advice: str) -> str:
    # Python drops "folder/.." from its own path, and would miss its environment if that folder is a link.
    if ".." in Path(program).parts:
        program = str(Path(program).parent.resolve() / Path(program).name)
    if found := shutil.which(program, path=variables.get("PATH", os.defpath)):
        return str(Path(found).absolute())
    path, fix = Path(program), f"{advice} in crewline.toml."
    if "/" not in program:
        cause = "is not on PATH"
        fix += f' A file of your own is written as "./{program}".'
        if " " in program:
            fix = 'Give each word of a command apart, as in ["node", "agent.js"].'
    elif path.is_dir():
        cause = "is a folder"
        fix = (
            f"Name the program in it, such as {path / 'bin/python'}."
            if (path / "pyvenv.cfg").exists()
            else fix
        )
    elif path.exists():
        cause, fix = "is not executable", "Allow that with `chmod +x`, or put its interpreter before it."
    else:
        cause = f"is a link to {path.resolve()}, which is gone" if path.is_symlink() else "does not exist"
    raise ConfigurationError(f"cannot start {name}: {program} {cause}", suggested_fix=fix)


def _activated(program: str, variables: Mapping[str, str]) -> dict[str, str]:
    """The variables of a shell in which the program's environment is active, and Crewline's is not."""
    own_bin = Path(sys.prefix, "bin") if sys.prefix != sys.base_prefix else None
    path = [x for x in variables.get("PATH", os.defpath).split(os.pathsep) if Path(x) != own_bin]
    imports = [x for x in variables.get("PYTHONPATH", "").split(os.pathsep) if x and not _is_crewlines(x)]
    replaced = {
        "PATH": os.pathsep.join([os.path.normpath(Path(program).parent), *path]),
        "PYTHONPATH": os.pathsep.join(imports),
        "PYTHONHOME": "",
        "VIRTUAL_ENV": os.path.normpath(venv) if (venv := venv_of(program)) else "",
    }
    return {name: value for name, value in {**variables, **replaced}.items() if value or name not in replaced}


def _is_crewlines(folder: str) -> bool:
    """Whether a folder of the import path holds Crewline, or the packages of its environment."""
    path = Path(folder).resolve()
    holds_crewline = any(Path(root).resolve().parent == path for root in package_roots())
    return holds_crewline or path.is_relative_to(Path(sys.prefix, "lib").resolve())
