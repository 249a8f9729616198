"""Asks git about a folder. No command here runs a program that the repository names."""

from __future__ import annotations

import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from crewline.protocol.errors import ConfigurationError

# For `--config-env`, which unlike `-c` takes any name of a setting.
EMPTY_VARIABLE = "CREWLINE_EMPTY"
_SUBMODULE_MODE = "160000"
_MAX_SECONDS = 300


@dataclass(frozen=True)
class Listing:
    """Paths below one folder. A tracked one may be missing from the disk."""

    tracked: list[str] = field(default_factory=list)
    untracked: list[str] = field(default_factory=list)
    """Those that are not ignored."""
    repositories: list[str] = field(default_factory=list)
    """Submodules and nested repositories, whose files are not listed."""


def top_of(folder: Path) -> Path | None:
    return next((path for path in (folder, *folder.parents) if (path / ".git").exists()), None)


def repository_of(folder: Path) -> Path | None:
    """The top of the repository that tracks files in `folder`. A repository of the home folder does not count."""
    top = top_of(folder)
    if top is None or top == folder or Path.home().resolve().is_relative_to(top):
        return None
    return top if _output(folder, "ls-files", "--cached") else None


def list_files(folder: Path) -> Listing | None:
    """None outside a repository. Within one, a failure is refused: only git knows what is tracked and ignored."""
    if (top := top_of(folder)) is None:
        return None
    way_out = f"Or copy the files that you mean to send to a folder outside {top}."
    try:
        done = run(folder, "ls-files", "-z", "-t", "--stage", "--cached", "--others", "--exclude-standard")
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ConfigurationError(
            f"{folder} is in a git repository, and git could not be run to list its files: {error}",
            suggested_fix=f"Install git. {way_out}",
        ) from None
    complaint = done.stderr.decode(errors="replace").strip()
    if done.returncode and "fatal: not a git repository" in complaint:
        return None
    # Git only warns of a folder or a .gitignore that it cannot read.
    if done.returncode or re.search(r"could not open directory|unable to access '.*\.gitignore'", complaint):
        raise ConfigurationError(
            f"git cannot list the files of {folder}: {complaint[:1000]}",
            suggested_fix=f"Make `git ls-files --others` work there. {way_out}",
        )
    listing = Listing()
    for line in os.fsdecode(done.stdout).split("\0")[:-1]:
        if not line.startswith("? "):
            details, _, path = line.partition("\t")
            (listing.repositories if details[2:8] == _SUBMODULE_MODE else listing.tracked).append(path)
        elif line.endswith("/"):
            listing.repositories.append(line[2:-1])
        else:
            listing.untracked.append(line[2:])
    # A folder that is itself a submodule which was never checked out is listed as "./".
    return None if "./" in listing.repositories else listing


def exclude_files(top: Path) -> list[Path]:
    """The user's global excludes and the repository's own, the weaker first."""
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    configured = os.fsdecode(_output(top, "config", "--path", "core.excludesFile")).removesuffix("\n")
    own = os.fsdecode(_output(top, "rev-parse", "--git-path", "info/exclude")).removesuffix("\n")
    return [top / (configured or default), top / (own or ".git/info/exclude")]


def describe(folder: Path) -> bytes:
    """Empty outside a repository. `--dirty` would run the repository's filters."""
    if top_of(folder) is None:
        return b""
    return _output(folder, "describe", "--tags", "--long", "--always", "--match=*[0-9]*")


def _output(folder: Path, *arguments: str) -> bytes:
    try:
        return run(folder, *arguments).stdout
    except (OSError, subprocess.TimeoutExpired):
        return b""


def run(folder: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    options = ["-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}"]
    # Git distrusts another user's repository, as in a container. Whoever owns the folder decides its files anyway.
    if (top := top_of(folder)) and (top / ".git").stat().st_uid == folder.stat().st_uid:
        options += ["-c", f"safe.directory={top}"]
    # Within a hook, GIT_DIR and the like point at another repository. GIT_CONFIG_* say where the user's settings are.
    variables = {name: x for name, x in os.environ.items() if not re.match("GIT_(?!CONFIG_)", name)}
    # A partial clone would otherwise run its own transport for an object that it lacks.
    variables |= {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "LC_ALL": "C", EMPTY_VARIABLE: ""}
    variables["GIT_DISCOVERY_ACROSS_FILESYSTEM"] = "1"
    return subprocess.run(
        ["git", *options, *arguments],
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_MAX_SECONDS,
    )
