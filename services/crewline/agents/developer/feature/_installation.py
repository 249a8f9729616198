"""The files that decide what is installed and how the tests are run, none of which is the model's to change."""

from __future__ import annotations

import ast
import re
import tomllib
from pathlib import PurePosixPath
from typing import Any

from crewline import pyenv
from crewline.files import textfiles

from ._syntax import is_plain_text
from ._text import Refusal

_SETTINGS = re.compile(
    r"setup\.(py|cfg)|(hatch|pdm)_build\.py|noxfile\.py|manage\.py|run_?tests\.py|conftest\.py"
    r"|(tox|\.?pytest)\.(ini|toml)|(uv|hatch|pdm|poetry|pyproject|cargo|pylock.*)\.toml|pip\.(conf|ini)"
    r"|(gnu)?makefile|.*\.mk|justfile|toxfile\.py"
    r"|pipfile|.*\.lock|.*(requirements|constraints).*\.(txt|in)|environment\.ya?ml"
    r"|.*\.(pth|dist-info|egg-info|egg-link)|(site|user)customize(\.py)?|pyvenv\.cfg|\..*"
)
_FREE_KEYS = {
    "project": ("scripts", "gui-scripts", "description", "keywords", "classifiers", "urls"),
    "tool.setuptools": ("packages", "py-modules", "package-data"),
    "tool.poetry": ("scripts", "description"),
}
_IMPORT_IT = "To use a package, just import it, and it will be declared for you"


def is_setting(path: PurePosixPath) -> bool:
    """Hidden files count: they configure git, CI, editors and coverage, and some of those run commands."""
    parts = [part.lower() for part in path.parts]
    is_list = "requirements" in parts[:-1] and path.suffix != ".py"
    return is_list or any(map(_SETTINGS.fullmatch, parts))


def check_setting(path: str, before: bytes | None, after: bytes | None) -> None:
    if path != "pyproject.toml" or before is None or after is None:
        raise Refusal(f"it decides what is installed, or how tests or other tools are run. {_IMPORT_IT}")
    if _fixed_part(before) != _fixed_part(after):
        keys = ", ".join(f"{table}.{key}" for table, keys in _FREE_KEYS.items() for key in keys)
        raise Refusal(f"in pyproject.toml only these may change: {keys}. {_IMPORT_IT}")


def fingerprint(project: pyenv.Project) -> object:
    """Equal for two states of a project only if the same is fetched for both, whichever files say so."""
    lists = [
        (x.kind, x.name, x.lines, x.addresses, x.extras, x.constraints, x.pins, x.indexes, len(x.faults))
        for x in project.listings
    ]
    return lists, project.build_system, project.uv, project.overrides, project.pins, project.python


def build_inputs(project: pyenv.Project) -> set[str]:
    """The files that the project's own build code may run or read. Through them, it can ask for any package."""
    if project.build_system is None:
        return set()
    folder = project.folder
    files = [x.relative_to(folder) for x in folder.rglob("*") if x.is_file() and not x.is_symlink()]
    words = {"setup.py", "hatch_build.py", "pdm_build.py"} | _hooks(project) | _imported_for_version(project)
    found: set[str] = set()
    while named := [x for x in files if x.as_posix() not in found and _is_named(x.parts, words)]:
        found.update(x.as_posix() for x in named)
        for file in (folder / x for x in named if x.suffix == ".py"):
            words |= pyenv.imports_of(file) | _file_names(pyenv.parse_source(file.read_bytes()))
    return found


def _hooks(project: pyenv.Project) -> set[str]:
    system, tool = project.build_system, project.tool
    assert system
    words = {re.split(r"[.:]", system.build_backend)[0]} if system.backend_path else set()
    words |= {PurePosixPath(x).name for x in system.backend_path}
    hatch = {key: tool.get("hatch", {}).get(key) for key in ("build", "metadata")}
    setuptools = tool.get("setuptools", {})
    named = [hatch, tool.get("poetry", {}).get("build"), tool.get("pdm", {}).get("build")]
    words |= set(re.findall(r"[\w-]+\.py\b", repr(named)))
    words |= set(re.findall(r"'(\w+)\.", repr(setuptools.get("cmdclass"))))
    lists = [value for key, value in setuptools.get("dynamic", {}).items() if "dependencies" in key]
    return words | set(re.findall(r"([\w.-]+)'", repr(lists)))


def _imported_for_version(project: pyenv.Project) -> set[str]:
    """A backend reads a version that is written as plain text, and otherwise imports its package."""
    files = project.files
    settings = "\n".join(files.text(name) for name in files.matching("pyproject.toml", "setup.cfg"))
    places = re.findall(r"""\battr\s*[=:]\s*["']?([\w.]+)\.(\w+)""", settings)
    if project.build_system and "flit" in project.build_system.build_backend and "dynamic" in settings:
        module = project.tool.get("flit", {}).get("module", {}).get("name", project.name.replace("-", "_"))
        places.append((module, "__version__"))
    packages = set()
    for module, name in places:
        stem = module.replace(".", "/")
        sources = files.matching(
            *(f"{top}{stem}{end}" for top in ("", "src/") for end in (".py", "/__init__.py"))
        )
        if not sources or not all(is_plain_text((files.folder / x).read_bytes(), name) for x in sources):
            packages.add(module.partition(".")[0])
    version = project.tool.get("hatch", {}).get("version", {})
    return packages | (
        {PurePosixPath(version.get("path", "")).name} if version.get("source") == "code" else set()
    )


def _is_named(parts: tuple[str, ...], words: set[str]) -> bool:
    top = parts[1] if parts[0] == "src" and len(parts) > 1 else parts[0]
    return parts[-1] in words or (parts[-1].endswith(".py") and top.removesuffix(".py") in words)


def _file_names(tree: ast.Module) -> set[str]:
    texts = (x.value for x in ast.walk(tree) if isinstance(x, ast.Constant) and isinstance(x.value, str))
    names = {PurePosixPath(text).name for text in texts if len(text) < 200}
    return {x for x in names if "." in x and not x.lower().endswith((".md", ".rst"))}


def _fixed_part(data: bytes) -> dict[str, Any]:
    try:
        tables = tomllib.loads(textfiles.decode(data))
    except (ValueError, RecursionError) as error:
        raise Refusal(f"that is not valid TOML: {error}") from None
    for name, keys in _FREE_KEYS.items():
        _drop(tables, name.split("."), keys)
    return tables


def _drop(tables: dict[str, Any], names: list[str], keys: tuple[str, ...]) -> None:
    if not names:
        for key in keys:
            tables.pop(key, None)
    elif isinstance(inner := tables.get(names[0]), dict):
        _drop(inner, names[1:], keys)
        if not inner:
            del tables[names[0]]
