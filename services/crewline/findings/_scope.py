"""The files that a check covers, and what each of them is for."""

from __future__ import annotations

import ast
import os
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import BaseModel, Field

from crewline.files import textfiles
from crewline.protocol.errors import SkillError

from ._test_files import is_test_file

Role = Literal["code", "tool", "test", "sample", "data"]

_MAX_BYTES = 8 * 2**20
MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
_NOT_THE_PROJECTS = re.compile(
    r"\.(git|hg|svn|tox|nox|eggs|venv|ipynb_checkpoints|\w+_cache)|__pycache__|node_modules|site-packages|.*\.egg-info"
)
_SAMPLE = re.compile(
    r"^(docs?|docs_src|examples?|samples?|demos?|benchmarks?)/|\.(md|markdown|rst)$|(^|/)PKG-INFO$"
    r"|\.(example|sample)(\.\w+)?$|(^|/)\.?env[._-](template|dist|example|sample)$|(^|/)(example|sample)\.env$"
)
_DATA = re.compile(r"(^|/)(\w*data|\w*fixtures?|\w*cases|resources|samples?|examples?|snapshots|roots)/")
_TOOL = re.compile(
    r"(^|/)(\.[^/]+|_?vendor(ed)?)/|^(scripts?|tools|ci)/"
    r"|^(setup|noxfile|fabfile|versioneer|bench(mark)?s?|(hatch_|pdm_)?build)\.py$"
)
# Cookiecutter and Copier fill these in, so they are not Python yet.
_TEMPLATE = re.compile(r"\{\{.*\}\}|\{%")


class PathParams(BaseModel):
    path: str = Field(default=".", description="A file or a folder in the workspace.")


class FilesParams(PathParams):
    only: list[str] | None = Field(
        default=None, description="Only these of its files, from the workspace's root."
    )

    def scope(self, workspace: Path) -> Scope:
        whole = Scope.of(workspace, self.path)
        return whole if self.only is None else whole.only(set(self.only).__contains__)


class Unreadable(Exception):
    """A file cannot be read as text or as Python. The message gives the cause, and never quotes the file."""


class TooLarge(Unreadable):
    pass


@dataclass(frozen=True)
class File:
    """A file to check, and its role in the project. `name` is relative to the workspace.

    Tools are the maintainers' scripts and vendored code, samples are docs and examples, and data is what
    tests and project templates read.
    """

    path: Path
    name: str
    role: Role

    @classmethod
    def at(cls, workspace: Path, path: Path, project: Path | None = None) -> File:
        role = _role(path.relative_to(project or _project_of(workspace, path)).as_posix())
        return cls(path, path.relative_to(workspace).as_posix(), role)

    @property
    def is_python(self) -> bool:
        if self.path.suffix:
            return self.path.suffix in (".py", ".pyi", ".pyw")
        return bool(re.match(rb"#![^\n]*[/ ]python[\d.]*\s", self._head()))

    @property
    def is_text(self) -> bool:
        return "\0" not in textfiles.decode(self._head())

    def text(self) -> str:
        return textfiles.decode(self._bytes())

    def source(self) -> str:
        """The text as Python reads it, by its coding line."""
        try:
            return decode_source(self._bytes())
        except (SyntaxError, UnicodeError, LookupError):
            raise Unreadable("not UTF-8, and no coding line names its encoding") from None

    def tree(self) -> ast.Module:
        self.source()
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self._bytes())
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise Unreadable("the Python that Crewline runs on cannot parse it") from None

    def _head(self) -> bytes:
        with self.path.open("rb") as content:
            return content.read(1024)

    def _bytes(self) -> bytes:
        if self.path.stat().st_size > _MAX_BYTES:
            raise TooLarge(f"larger than {_MAX_BYTES // 2**20} MiB")
        return self.path.read_bytes()


@dataclass(frozen=True)
class Scope:
    """The files that one check covers. `python` are those of them that hold Python code."""

    workspace: Path
    # The nearest folder at or above the target that declares a project, or else the workspace.
    project: Path
    files: tuple[File, ...]
    python: tuple[File, ...]

    @classmethod
    def of(cls, workspace: Path, path: str) -> Scope:
        """The file at `path`, or those below it, without links, environments and build output."""
        workspace = workspace.resolve()
        target = Path(os.path.realpath(workspace / path.replace("\0", "\ufffd")))
        if not target.is_relative_to(workspace):
            raise SkillError("PARAMETER_INVALID", f"{path!r} is outside the workspace.")
        if not os.path.lexists(target):
            raise SkillError(
                "FILE_NOT_FOUND",
                f"The workspace has no file or folder {path!r}.",
                suggested_fix="Give a path within the run's files. Those that git ignores are not among them.",
            )
        project = _project_of(workspace, target)
        files = tuple(
            File.at(workspace, x, project)
            for x in (_walk(target) if target.is_dir() else filter(Path.is_file, [target]))
        )
        return cls(workspace, project, files, tuple(file for file in files if file.is_python))

    def only(self, is_wanted: Callable[[str], bool]) -> Scope:
        """With those of its files whose names are wanted."""
        files, python = (tuple(x for x in group if is_wanted(x.name)) for group in (self.files, self.python))
        return Scope(self.workspace, self.project, files, python)

    def notebook_gaps(self, what: str) -> list[str]:
        """Notebooks hold Python too, which no check reads. Those of tests, docs and examples are no loss."""
        names = [x.name for x in self.files if x.path.suffix == ".ipynb" and x.role in ("code", "tool")]
        return unchecked(what, dict.fromkeys(names, "the code of a notebook is not read"))


def copy_sources(files: Sequence[File], folder: Path) -> tuple[dict[str, File], dict[File, Unreadable]]:
    """Write Python files into `folder` as UTF-8, for a tool to read: the copies by path, and the failures."""
    copies, failures = {}, {}
    for file in files:
        copy = folder / (file.name if file.path.suffix in (".py", ".pyi") else f"{file.name}.script.py")
        try:
            # The text is UTF-8 from here on, whatever its coding line says.
            head, *rest = re.split(r"(?<=\n)(?!#)", file.source(), maxsplit=1)
        except Unreadable as cause:
            failures[file] = cause
            continue
        head = re.sub(r"(?m)^([ \t\f]*#.*?coding[:=][ \t]*)[-\w.]+", r"\1utf-8", head)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(head + "".join(rest), encoding="utf-8", errors="replace")
        copy.chmod(file.path.stat().st_mode)
        copies[str(copy)] = file
    return copies, failures


def unchecked(what: str, causes: dict[str, str]) -> list[str]:
    """One gap for each cause, however many names share it."""
    groups: dict[str, list[str]] = {}
    for name, cause in causes.items():
        groups.setdefault(cause, []).append(name)
    return [
        f"Not checked for {what}: {', '.join(names[:5])}{f' and {len(names) - 5:,} more' * (len(names) > 5)} ({cause})."
        for cause, names in groups.items()
    ]


def is_project(folder: Path) -> bool:
    return any((folder / name).is_file() for name in MANIFESTS)


def _project_of(workspace: Path, target: Path) -> Path:
    above = (x for x in (target, *target.parents) if x.is_relative_to(workspace))
    return next((x for x in above if is_project(x)), workspace)


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not _is_foreign(Path(parent, name)))
        paths = (Path(parent, name) for name in sorted(names))
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


def _is_foreign(folder: Path) -> bool:
    built = folder.match("build/lib") and not (folder.parent / "__init__.py").exists()
    return built or bool(_NOT_THE_PROJECTS.fullmatch(folder.name)) or (folder / "pyvenv.cfg").exists()


def _role(name: str) -> Role:
    if _TEMPLATE.search(name):
        return "data"
    if is_test_file(path := PurePosixPath(name)):
        is_input = _DATA.search(name.partition("/")[2]) and not is_test_file(PurePosixPath(path.name))
        return "data" if is_input else "test"
    return "sample" if _SAMPLE.search(name) else "tool" if _TOOL.search(name) else "code"
