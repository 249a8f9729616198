"""Which edits the model may make. What only a run can show is left to `_verdict`."""

from __future__ import annotations

import sys
from collections import Counter
from pathlib import PurePosixPath

from crewline import pyenv
from crewline.findings import is_test_file

from . import _installation, _syntax
from ._draft import Draft
from ._text import Refusal

_TEST_FOLDERS = {"tests", "testdata", "test_data", "__snapshots__"}
_COMMAND_FILES = (
    "*.toml",
    "tox.ini",
    "setup.cfg",
    "noxfile.py",
    "*[Mm]akefile",
    "*ustfile",
    ".github/*/*.y*ml",
)
_TEST_FILES = ("test*.py", "*_test.py")
# `python -m` looks in the project's folder first.
_TOOLS = {"pytest", "_pytest", "pluggy", "py", "iniconfig", "packaging", "pygments", "coverage", "pytest_cov"}
_BUILDERS = {"setuptools", "distutils", "pkg_resources", "wheel", "pip", "hatchling", "flit_core", "poetry"}


class Guard:
    """Refuses edits that would weaken the tests or change what is installed, before they are written."""

    def __init__(self, project: pyenv.Project, draft: Draft) -> None:
        self._draft = draft
        settings = pyenv.pytest_settings(project)
        self._patterns = _words(settings.get("python_files", []))
        commands = map(project.files.text, project.files.matching(*_COMMAND_FILES))
        self._runs_doctests = "doctest" in str(settings.get("addopts")) or any(
            "--doctest" in x for x in commands
        )
        self._lists = {file.lower() for x in project.listings for file in (x.file, *(y for y, _ in x.lines))}
        self._plugins = {
            name.replace(".", "/") + ".py"
            for name in (*_words(settings.get("addopts", [])), *_plugin_names(project))
        }
        # The model's tests that Tester has run, as they were when it last did.
        self._tried: dict[str, dict[str, _syntax.Test]] = {}
        # Its other test files: helpers and data.
        self._helpers: dict[str, bytes | None] = {}
        self.revised: set[str] = set()

    @property
    def new_tests(self) -> list[str]:
        """The files that the model has added to the tests, their data included."""
        return [path for path in self._draft.changed if self.is_test(path)]

    def is_test(self, path: str) -> bool:
        file = PurePosixPath(path.lower())
        in_folder = bool(_TEST_FOLDERS.intersection(file.parts))
        return in_folder or is_test_file(file) or any(map(PurePosixPath(path).match, self._patterns))

    def check_write(self, path: str, data: bytes | None) -> None:
        """Raises a Refusal. None deletes the file."""
        before = self._draft.original(path)
        if _installation.is_setting(PurePosixPath(path)) or path.lower() in self._lists:
            _installation.check_setting(path, self._draft.read(path), data)
        elif before is not None and (self.is_test(path) or path.removeprefix("src/") in self._plugins):
            raise Refusal("the project's existing tests stay as they are. Put yours in a new file")
        elif self.is_test(path):
            self._check_own_tests(path, data)
        else:
            self._check_code(path, before, data)
        if before is None:
            self._check_name(PurePosixPath(path))

    def note_trial(self) -> None:
        """Call when Tester is to run the model's tests. From then on they cannot be dropped or thinned."""
        self.revised |= {path for path, data in self._helpers.items() if self._draft.read(path) != data}
        for path in self.new_tests:
            tests, earlier = self._tests_of(path, self._draft.read(path)), self._tried.get(path, {})
            self.revised |= {f"{path}::{name}" for name, test in earlier.items() if tests[name] != test}
            self._tried[path] = tests
            if not tests:
                self._helpers[path] = self._draft.read(path)

    def _tests_of(self, path: str, data: bytes | None) -> dict[str, _syntax.Test]:
        has_tests = any(map(PurePosixPath(path).match, (*_TEST_FILES, *self._patterns)))
        return _syntax.tests_in(data) if has_tests else {}

    def _check_own_tests(self, path: str, data: bytes | None) -> None:
        if path.endswith(".py") and (ways := _syntax.runner_evasions(data)):
            raise Refusal(f"a new test cannot be skipped or reach into the runner, as {ways[0]} would")
        tests = self._tests_of(path, data)
        for name, earlier in self._tried.get(path, {}).items():
            if name not in tests or tests[name].checks < earlier.checks:
                raise Refusal(
                    f"{name} has been run, so it must stay, in a file that parses, with no fewer assertions"
                    f" than its {earlier.checks}. Repair the code, or correct what the test expects"
                )
        if empty := [name for name, test in tests.items() if not test.checks]:
            raise Refusal(f"{empty[0]} asserts nothing that could be false")

    def _check_code(self, path: str, before: bytes | None, after: bytes | None) -> None:
        if path.endswith(".py") and (names := _syntax.runners_in(after) - _syntax.runners_in(before)):
            raise Refusal(f"only tests may use {min(names)}")
        if self._runs_doctests:
            old, new = (Counter(_syntax.examples_in(x)) for x in (before, after))
            if old - new or any(b"doctest:" in example for example in new - old):
                raise Refusal("its doctests are tests, and stay as they are")

    def _check_name(self, path: PurePosixPath) -> None:
        if any(self._draft.original(folder.as_posix()) is not None for folder in path.parents):
            raise Refusal("a folder cannot take the name of a file")
        parts = path.parts[1:] if path.parts[0] == "src" and len(path.parts) > 1 else path.parts
        top = parts[0].removesuffix(".py")
        is_module = path.suffix == ".py" and parts[1:] in ((), ("__init__.py",))
        if is_module and top != "test" and top in {*sys.stdlib_module_names, *_TOOLS, *_BUILDERS}:
            raise Refusal(f"it would hide the module {top}. Choose another name")


def _words(setting: str | list[str]) -> list[str]:
    return setting.split() if isinstance(setting, str) else [str(word) for word in setting]


def _plugin_names(project: pyenv.Project) -> list[str]:
    files = (project.folder / x for x in pyenv.python_files(project.folder) if x.name == "conftest.py")
    return [name for file in files for name in _syntax.plugins_in(file.read_bytes())]
