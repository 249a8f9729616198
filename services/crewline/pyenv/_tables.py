"""The parts of pyproject.toml and of lock files that decide what is installed.

Their text ends up in files and variables that uv reads, so none of it may be able to pass for an option.
"""

from __future__ import annotations

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, StringConstraints

_Word = Annotated[str, StringConstraints(pattern=r"^\w[\w.!+:-]*$")]
_Marker = Annotated[str, StringConstraints(pattern=r"^[\w .,'\"()<>=!~*+-]+$")]
# An index that can be handed to uv: no path, and no variable for uv to fill in.
INDEX_ADDRESS = r"https?://[^\s$]+"
_Address = Annotated[str, StringConstraints(pattern=f"^{INDEX_ADDRESS}$")]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=lambda name: name.replace("_", "-"))


class Metadata(_Table):
    name: str = ""
    requires_python: str = ""
    dependencies: list[str] = []
    optional_dependencies: dict[str, list[str]] = {}
    dynamic: list[str] = []


class BuildSystem(_Table):
    requires: list[str] = ["setuptools"]
    build_backend: str = "setuptools.build_meta:__legacy__"
    backend_path: list[str] = []


class Inclusion(_Table):
    include_group: str


class Pyproject(_Table):
    project: Metadata = Metadata()
    build_system: BuildSystem | None = None
    dependency_groups: dict[str, list[str | Inclusion]] = {}
    tool: dict[str, Any] = {}


class Index(_Table):
    url: _Address
    default: bool = False
    explicit: bool = False


class UvSettings(_Table):
    package: bool | None = None
    default_groups: list[str] | Literal["all"] = ["dev"]
    dev_dependencies: list[str] = []
    constraint_dependencies: list[str] = []
    override_dependencies: list[str] = []
    sources: dict[str, Any] = {}
    index: list[Index] = []
    index_url: _Address | None = None
    extra_index_url: list[_Address] = []

    def indexes(self) -> dict[str, str]:
        """uv's variables for them. Names are left out: a name would claim the user's password for it."""
        general = [index for index in self.index if not index.explicit]
        variables = {
            "UV_DEFAULT_INDEX": next((index.url for index in general if index.default), self.index_url),
            "UV_INDEX": " ".join([*(x.url for x in general if not x.default), *self.extra_index_url]),
        }
        return {name: value for name, value in variables.items() if value}


class LockedFile(_Table):
    hash: _Word | None = None


class LockedPackage(_Table):
    name: _Word
    version: _Word | None = None
    source: dict[str, Any] = {}
    resolution_markers: list[_Marker] = []
    sdist: LockedFile = LockedFile()
    wheels: list[LockedFile] = []


class LockFile(_Table):
    package: list[LockedPackage] = []

    def pins(self) -> tuple[str, ...]:
        """Versions and hashes, as requirement lines.

        Addresses are left out. uv files a download under its index and name, so a lock file that gave
        its own address for a package would put other code into the cache that all projects share.
        """
        lines = []
        for package in self.package:
            if "registry" in package.source:
                marker = " or ".join(f"({marker})" for marker in package.resolution_markers)
                hashes = (f" --hash={file.hash}" for file in (package.sdist, *package.wheels) if file.hash)
                lines.append(f"{package.name}=={package.version}{marker and ' ; '}{marker}{''.join(hashes)}")
        return tuple(lines)

    def commits(self) -> dict[str, str]:
        """The locked commit of each package from git."""
        return {x.name: str(x.source["git"]).rpartition("#")[2] for x in self.package if "git" in x.source}


class PoetryPackage(_Table):
    name: _Word
    version: _Word
    source: dict[str, Any] = {}
    files: list[LockedFile] = []
    revision: str = ""
    path: str = ""


class PoetryLock(_Table):
    """poetry.lock, and pdm.lock, which has the same shape."""

    package: list[PoetryPackage] = []

    def pins(self) -> tuple[str, ...]:
        return tuple(
            " --hash=".join([f"{x.name}=={x.version}", *(file.hash for file in x.files if file.hash)])
            for x in self.package
            if x.source.get("type", "legacy") == "legacy" and not x.revision and not x.path
        )

    def commits(self) -> dict[str, str]:
        """Poetry's packages from git have theirs in `source`, and PDM's in `revision`."""
        found = {x.name: str(x.source.get("resolved_reference", x.revision)) for x in self.package}
        return {name: commit for name, commit in found.items() if commit}
