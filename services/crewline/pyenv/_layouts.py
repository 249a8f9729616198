"""Finds a project and reads what it declares, as data: none of its code runs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from crewline.protocol.errors import SkillError

from . import _poetry, _pythons, _repository, _setuptools
from ._files import Files, broken, check, strings, table
from ._listings import Listing
from ._overrides import read_overrides
from ._project import Project
from ._python_hints import preferred_pythons
from ._requirement_files import PATTERNS, PATTERNS_BELOW, read_file, read_lines, read_setup_cfg
from ._sources import python_files
from ._tables import BuildSystem, LockFile, PoetryLock, Pyproject, UvSettings

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "Pipfile", "*.py", *PATTERNS)
_GENERATED = "solution/mvp"
_RUNTIME_FILES = (
    "requirements.txt",
    "requirements.in",
    *(
        f"requirements/{name}.txt"
        for name in ("base", "common", "main", "requirements", "prod", "production")
    ),
)
_PYPROJECT = "pyproject.toml"


def find_project(workspace: Path, path: str = ".") -> Path:
    """The folder at `path`, or the app that Crewline generated in it."""
    workspace = workspace.resolve()
    folder = (workspace / path).resolve()
    if not folder.is_relative_to(workspace):
        raise SkillError("PARAMETER_INVALID", f"path: {path!r} is outside the workspace.")
    if not folder.is_dir():
        raise SkillError("FILE_NOT_FOUND", f"The workspace has no folder {path!r}.")
    for candidate in (folder, folder / _GENERATED):
        if Files(candidate, workspace).matching(*_PROJECT_FILES):
            return candidate
    inside = Files(folder, workspace).matching("*/pyproject.toml", "*/setup.py", "*/requirements.txt")
    if not inside and python_files(folder):
        return folder
    names = ", ".join(sorted({name.partition("/")[0] for name in inside})[:10])
    raise SkillError(
        "UNSUPPORTED_PROJECT",
        f"There is no Python project in {path!r}.",
        suggested_fix=f"Name the project's own folder{names and ', such as: '}{names}.",
    )


def read_project(folder: Path, workspace: Path | None = None) -> Project:
    """The files that it names may lie anywhere in `workspace`, which is `folder` unless given."""
    return _read(Files(folder.resolve(), (workspace or folder).resolve()))


def read_members(project: Project) -> list[Project]:
    """The other projects of the uv workspace whose root is `project`."""
    return [_read(Files(x, project.files.root), project.python) for x in _repository.members(project.files)]


def read_dependency(project: Project, folder: Path) -> Project:
    """Another project of the repository, which is to be installed beside `project`."""
    found = _read(Files(folder, project.files.root), project.python)
    is_refused = found.uv.package is False or table(found.tool, "poetry").get("package-mode") is False
    # Installers build what they are pointed at with setuptools, if it names no backend.
    is_implied = found.name and not is_refused and "poetry" not in found.tool
    return found if found.is_package or not is_implied else replace(found, build_system=BuildSystem())


def _read(files: Files, python: _pythons.Python | None = None) -> Project:
    declared = check(Pyproject, files.toml(_PYPROJECT), _PYPROJECT)
    setup = _setuptools.keywords(files)
    settings = check(UvSettings, table(declared.tool, "uv") | files.toml("uv.toml"), "[tool.uv]")
    overrides = read_overrides(table(declared.tool, "crewline"))
    name = _repository.name_of(files)
    system = _build_system(files, declared, settings, name)
    listings = [*_main_listings(files, declared), *_groups(files, declared, settings)]
    if "tests_require" in setup:
        file, lines = setup["tests_require"]
        listings.append(read_lines(files, Listing("group", "tests_require", file), "\n".join(lines)))
    has_runtime = any(x.kind == "runtime" and (x.lines or x.faults) for x in listings)
    listings += _requirement_files(files, runtime=system is None and not has_runtime)
    root = _repository.workspace_root(files)
    outer = root or (None if listings or system else _declaring_folder(files))
    if python is None:
        accepted = declared.project.requires_python or table(declared.tool, "poetry", "dependencies").get(
            "python"
        )
        accepted = accepted or "".join(setup.get("python_requires", ("", []))[1])
        if outer and not accepted and not overrides.python and not files.has(".python-version"):
            python = _read(outer).python
        else:
            python = _pythons.choose(
                _versions(str(accepted)),
                demanded=overrides.python,
                preferred=preferred_pythons(files, declares_range=bool(accepted)),
            )
    parent = _read(outer, python) if outer else None
    lock_file, pins, commits = _lock(files)
    if parent:
        # uv takes these from the workspace's root alone.
        own = {"package", "default_groups", "dev_dependencies", "sources"}
        settings = parent.uv.model_copy(update={key: getattr(settings, key) for key in own})
        pins, commits = pins or parent.pins, commits or parent.commits
    dynamic = _dynamic(files, declared) if system else ""
    return Project(
        files=files,
        name=name,
        python=python,
        build_system=system,
        listings=tuple(listings),
        dynamic=dynamic,
        tool=declared.tool,
        uv=settings,
        overrides=overrides,
        lock_file=lock_file,
        pins=pins,
        commits=commits,
        parent=parent,
    )


def _declaring_folder(files: Files) -> Files | None:
    """The nearest folder above that lists dependencies."""
    project_files = (_PYPROJECT, "setup.py", "Pipfile", *PATTERNS)
    return next((outer for outer in _repository.above(files) if outer.matching(*project_files)), None)


def _versions(text: str) -> list[SpecifierSet]:
    try:
        # Old projects write ">=3.6.*", which installers once let pass.
        return _poetry.alternatives(re.sub(r"([<>]=?\s*[\d.]+)\.\*", r"\1", text))
    except ValueError as error:
        raise broken(f"The project's Python versions are not valid: {error}") from error


def _build_system(files: Files, declared: Pyproject, uv: UvSettings, name: str) -> BuildSystem | None:
    """How the project is built, or None if it is an application that runs from its folder."""
    poetry = table(declared.tool, "poetry")
    pdm_application = table(declared.tool, "pdm").get("distribution") is False
    if uv.package is False or poetry.get("package-mode") is False or pdm_application:
        return None
    if not name and not files.has("setup.py"):
        # Flit's older table has a name of its own. Otherwise the files hold only other tools' settings.
        return declared.build_system if "flit" in declared.tool else None
    if "name" in poetry and not files.has("setup.py"):
        module = canonicalize_name(name).replace("-", "_")
        tops = {x.stem.lower() for folder in (files.folder, files.folder / "src") for x in folder.glob("*")}
        if "packages" not in poetry and module not in tops:
            return None
        if not (declared.build_system and "poetry.masonry" not in declared.build_system.build_backend):
            backend = {"requires": ["poetry-core"], "build-backend": "poetry.core.masonry.api"}
            return BuildSystem.model_validate(backend)
    implied = uv.package or files.has("setup.py") or not declared.project.name
    if not files.has("uv.lock") and not files.has("src/__init__.py") and files.matching("src/*/__init__.py"):
        implied = True
    return declared.build_system or (BuildSystem() if implied else None)


def _dynamic(files: Files, declared: Pyproject) -> str:
    """The file whose dependencies only the build backend can tell, or nothing if all are written out."""
    if declared.project.name:
        computed = {"dependencies", "optional-dependencies"} & set(declared.project.dynamic)
        if not computed or table(declared.tool, "poetry", "dependencies"):
            return ""
    elif "name" in table(declared.tool, "poetry"):
        return ""
    if files.has("setup.py") and not table(declared.tool, "setuptools", "dynamic"):
        return "setup.py"
    return _PYPROJECT if declared.project.name or "flit" in declared.tool else ""


def _main_listings(files: Files, declared: Pyproject) -> Iterator[Listing]:
    project, poetry = declared.project, table(declared.tool, "poetry")
    if project.name or project.dependencies or project.optional_dependencies:
        yield Listing.of("runtime", "", _PYPROJECT, project.dependencies)
        for name, lines in project.optional_dependencies.items():
            yield Listing.of("extra", name, _PYPROJECT, lines)
        named = table(declared.tool, "setuptools", "dynamic", "dependencies").get("file")
        yield from (read_file(files, name, "runtime") for name in strings(named))
    elif files.has("setup.cfg") and "name" not in poetry:
        yield from read_setup_cfg(files)
    if poetry:
        yield from _poetry.listings(poetry, runtime=not project.dependencies)
    pdm = _poetry.add_sources(Listing("runtime", "", _PYPROJECT), table(declared.tool, "pdm"))
    if pdm.places:
        yield pdm
    if pipfile := files.toml("Pipfile"):
        if not project.name and not poetry and not files.matching("setup.py", *_RUNTIME_FILES):
            runtime = _poetry.read_table("runtime", "", table(pipfile, "packages"), "Pipfile")
            yield _poetry.add_sources(runtime, pipfile)
        dev = _poetry.read_table("group", "dev", table(pipfile, "dev-packages"), "Pipfile")
        yield _poetry.add_sources(dev, pipfile)


def _groups(files: Files, declared: Pyproject, uv: UvSettings) -> Iterator[Listing]:
    groups = {str(canonicalize_name(name)): items for name, items in declared.dependency_groups.items()}

    def fill(listing: Listing, name: str, above: tuple[str, ...], done: set[str]) -> None:
        if name in above:
            listing.faults.append(broken(f"In {_PYPROJECT}, the dependency group {name!r} includes itself."))
        elif name not in groups:
            listing.faults.append(
                broken(f"In {_PYPROJECT}, the group {above[-1]!r} includes {name!r}, which is missing.")
            )
        elif name not in done:
            done.add(name)
            for item in groups[name]:
                if isinstance(item, str):
                    listing.lines.append((_PYPROJECT, item))
                else:
                    fill(listing, canonicalize_name(item.include_group), (*above, name), done)

    for name in groups:
        fill(listing := Listing("group", name, _PYPROJECT), name, (), set())
        yield listing
    if uv.dev_dependencies:
        yield Listing.of("group", "dev", _PYPROJECT, uv.dev_dependencies)
    for name, lines in table(declared.tool, "pdm", "dev-dependencies").items():
        yield read_lines(files, Listing("group", name, _PYPROJECT), "\n".join(strings(lines)))
    for name, hatch in table(declared.tool, "hatch", "envs").items():
        lines = [x for key in ("dependencies", "extra-dependencies") for x in strings(table(hatch).get(key))]
        listing = read_lines(files, Listing("file", f"environment {name}", _PYPROJECT), "\n".join(lines))
        listing.extras += strings(table(hatch).get("features"))
        yield listing


def _requirement_files(files: Files, *, runtime: bool) -> Iterator[Listing]:
    # Whatever its name, a file that tox, nox or make installs from is a list too.
    runners = "\n".join(map(files.text, files.matching("tox.ini", "tox.toml", "noxfile.py", "Makefile")))
    named = re.findall(
        r"""(?<![\w-])-r["', ]*(?:\{tox_?(?:inidir|root)\}/)?(\w[\w./-]*\.(?:txt|in|pip))""", runners
    )
    names = files.matching(*PATTERNS, *PATTERNS_BELOW, *named)
    main = next((name for name in _RUNTIME_FILES if name in names), None) if runtime else None
    for name in names:
        # pip-tools compiles x.in to x.txt, which is the one to install.
        if not (name.endswith(".in") and f"{name.removesuffix('.in')}.txt" in names):
            yield read_file(files, name, "runtime" if name == main else "file")


def _lock(files: Files) -> tuple[str, tuple[str, ...], dict[str, str]]:
    """The lock file's name, its pins, and its commits."""
    for name in filter(files.has, ("uv.lock", "poetry.lock", "pdm.lock")):
        tables = files.toml(name)
        lock = check(LockFile, tables, name) if name == "uv.lock" else check(PoetryLock, tables, name)
        return name, lock.pins(), {canonicalize_name(x): commit for x, commit in lock.commits().items()}
    # Pipenv's own hashes are left out: they are often of one platform only.
    packages = files.json("Pipfile.lock")
    locked = table(packages, "develop") | table(packages, "default")
    pins = (f"{name}{table(detail).get('version')}" for name, detail in locked.items())
    return "", tuple(pin for pin in pins if re.fullmatch(r"\w[\w.-]*==\w[\w.!+]*", pin)), {}
