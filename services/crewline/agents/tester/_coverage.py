"""Decides which code coverage measures, and reads the figure."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path, PurePath

from pydantic import BaseModel, ValidationError

from crewline import pyenv
from crewline.findings import is_test_file

from ._reports import read_report

# Top-level names that are not the product.
_AUXILIARY = re.compile(
    r"\..*|docs?|documentation|examples?|benchmarks?|scripts|build|(setup|noxfile|manage)\.py"
)
_SOURCE_KEYS = {"source", "source_pkgs", "source_dirs", "include"}
_PARTS_OF_PYTEST = ("pytest", "pluggy", "iniconfig", "packaging", "pygments", "exceptiongroup", "tomli")


def is_product(file: PurePath) -> bool:
    """`file` is relative to the project's folder."""
    return not is_test_file(file) and not _AUXILIARY.fullmatch(file.parts[0])


@dataclass(frozen=True)
class CoverageScope:
    """Which code a test run measures, and how coverage has to be started for that."""

    # Empty if the project itself says which code to measure.
    folders: list[Path]
    # Whether the project's own command measures coverage, and so enforces its `fail_under`.
    is_own: bool
    # Whether pytest imports the project before pytest-cov starts, which would then miss those lines.
    starts_early: bool
    # Empty where coverage finds its settings itself.
    settings_file: str
    # Whether one process must run every test, or hand them all out itself.
    is_indivisible: bool


def find_scope(project: pyenv.Project, suite: pyenv.Suite) -> CoverageScope:
    addopts = pyenv.pytest_settings(project).get("addopts", "")
    words = [*(map(str, addopts) if isinstance(addopts, list) else [str(addopts)]), *suite.command]
    options = " ".join([*words, suite.env.get("PYTEST_ADDOPTS", "")]) if suite.is_pytest else ""
    is_own = bool(re.search(r"--cov(?![\w-])", options))
    settings = pyenv.coverage_settings(project) if suite.folder == project.folder else {}
    folders: set[Path] = set()
    if not re.search(r"--cov(=|\s+[^-\s])", options) and not settings.keys() & _SOURCE_KEYS:
        # Named one by one, because coverage finds files that were never imported only inside packages.
        files = filter(is_product, pyenv.python_files(project.folder))
        folders = {project.folder, *(project.folder / file.parent for file in files)}
    # Only pytest-cov follows xdist's workers.
    has_workers = bool(re.search(r"(^|\s)(-n|--numprocesses)", options))
    early = not is_own and not has_workers and _extends_pytest(project)
    named = re.findall(r"--cov-config[=\s]+(\S+)", options)
    settings_file = "".join(x for x in named[-1:] if project.files.has(x))
    return CoverageScope(
        sorted(folders), is_own, early, settings_file, is_own or has_workers or not suite.is_pytest
    )


def _extends_pytest(project: pyenv.Project) -> bool:
    files = project.files.matching("pyproject.toml", "setup.cfg", "setup.py")
    return project.name.lower() in _PARTS_OF_PYTEST or any("pytest11" in project.files.text(x) for x in files)


class _Summary(BaseModel):
    covered_lines: int
    num_statements: int
    covered_branches: int = 0
    num_branches: int = 0


class _File(BaseModel):
    summary: _Summary


class _Coverage(BaseModel):
    files: dict[str, _File]


def read_coverage(
    paths: list[Path], project: pyenv.Project, suite: pyenv.Suite, scope: CoverageScope
) -> float | None:
    """Percent of the statements (and branches, if measured) that ran."""

    def counts(name: str) -> bool:
        """Tests run all of their own lines, so counting them would flatter any project."""
        file = suite.folder / name
        if file.is_relative_to(project.folder):
            file = file.relative_to(project.folder)
        return bool(file.parts) and (is_product(file) if scope.folders else not is_test_file(file))

    try:
        parts = [_Coverage.model_validate_json(read_report(path)) for path in paths]
    except ValidationError:
        return None
    files = {name: file for part in parts for name, file in part.files.items()}
    summaries = [file.summary for name, file in files.items() if counts(name)]
    ran = sum(summary.covered_lines + summary.covered_branches for summary in summaries)
    total = sum(summary.num_statements + summary.num_branches for summary in summaries)
    if not total:
        return None
    return 100.0 if ran >= total else min(round(100 * ran / total, 1), 99.9)
