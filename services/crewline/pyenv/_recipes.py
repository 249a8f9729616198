"""What a list of the maintainers' commands means for the tests: what to install, prepare and run."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ._commands import as_python, as_test_command
from ._files import Files
from ._listings import Listing
from ._requirement_files import read_lines
from ._shell import UNKNOWN, Step

_PIP_INSTALL = re.compile(r"(.*/)?(pip[\d.]*|python[\d.]*( -\w+)* -I?m pip|uv pip) install ")
_PROJECT_TOOLS = ("uv", "poetry", "pdm", "pipenv")
_LISTED_OPTIONS = ("-r", "--requirement", "-c", "--constraint", "-e", "--editable")
_INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links")
_OTHER_OPTIONS = ("-p", "--python", "--upgrade-strategy", "--no-binary", "--only-binary", "--progress-bar")
# A Makefile or a CI job installs these for itself, and not for the tests.
_NOT_FOR_TESTS = re.compile(
    r"pip(x|env|-tools)?|poetry.*|pdm|uv|hatch|flit|[tn]ox.*|virtualenv|wheel|build|twine|codecov|coveralls"
    r"|pre-commit|ruff|flake8.*|pylint|mypy|black|isort",
    re.IGNORECASE,
)
_FILE_COMMANDS = ("cp", "mkdir", "touch", "ln")
_NOT_PREPARING = re.compile(r"setup\.py|runserver|test")


@dataclass
class Recipe:
    """How the maintainers run the tests, according to one of their tools."""

    # Also names the recipe's place, such as "session tests in noxfile.py".
    listing: Listing
    # Whether the tool makes an environment of its own, as tox and nox do, and so names all that is installed.
    is_isolated: bool
    groups: list[str] = field(default_factory=list)
    tests: list[Step] = field(default_factory=list)
    before: list[Step] = field(default_factory=list)
    # Whether a command such as `uv sync` installs the project with its usual dependencies.
    syncs: bool = False
    # Every command, for saying what was not followed.
    steps: list[Step] = field(default_factory=list)

    @property
    def installs_project(self) -> bool:
        return self.listing.has_project or self.syncs or not self.is_isolated


def follow(recipe: Recipe, steps: Sequence[Step], files: Files) -> Recipe:
    """Fill `recipe` from its commands. Those that run outside the project's folder are another project's."""
    for step in steps:
        folder = Path(os.path.realpath(step.folder))
        if not folder.is_relative_to(files.root) or not folder.is_dir():
            continue
        env = {name: value for name, value in step.env.items() if UNKNOWN not in value}
        recipe.steps.append(step)
        if not recipe.tests and step.words[0] in _PROJECT_TOOLS:
            _read_sync(recipe, step.words)
        if _PIP_INSTALL.match(" ".join(step.words)):
            _read_install(recipe, step.words[step.words.index("install") + 1 :], folder, files)
        elif not folder.is_relative_to(files.folder):
            continue
        elif command := as_test_command(step.words, Files(folder, files.root)):
            if (words := _without_unknown(command)) and all(words != x.words for x in recipe.tests):
                recipe.tests.append(Step(words, folder, env))
        elif not recipe.tests and (words := _preparation(step.words)):
            recipe.before.append(Step(words, folder, env))
    return recipe


def _read_sync(recipe: Recipe, words: list[str]) -> None:
    if not {"sync", "install", "run"}.intersection(words[1:2]):
        return
    recipe.syncs = True
    options = [part for word in words[2:] for part in word.split("=", 1)]
    for option, value in zip(options, [*options[1:], ""], strict=False):
        names = re.findall(r"[\w.-]+", value)
        if as_python([option]) or option in ("pytest", "python", "coverage"):
            break
        if option in ("--extra", "--extras", "-E"):
            recipe.listing.extras += names
        elif option == "--all-extras":
            recipe.listing.extras.append("*")
        elif option == "--with" and words[0] == "uv":
            recipe.listing.lines.append((recipe.listing.file, value))
        elif option in ("--group", "--only-group", "--with", "--only", "-G"):
            recipe.groups += names


def _read_install(recipe: Recipe, arguments: list[str], folder: Path, files: Files) -> None:
    def placed(path: str) -> str:
        """From the project's folder, where the reader of requirements starts."""
        path, bracket, extras = path.partition("[")
        relative = os.path.relpath(folder / path, files.folder)
        return f"{relative if relative == '.' else f'./{relative}'}{bracket}{extras}"

    lines = []
    words = iter(
        part
        for word in arguments
        for part in (re.split(r"=|(?<=^-[rce])(?=.)", word, maxsplit=1) if word[:1] == "-" else [word])
    )
    for word in words:
        takes_value = word in (*_LISTED_OPTIONS, *_INDEX_OPTIONS, *_OTHER_OPTIONS, "--group")
        option, value = (word, next(words, "")) if takes_value else ("", word)
        if UNKNOWN in value or not value or option in _OTHER_OPTIONS or value[0] == "-":
            continue
        if option == "--group":
            recipe.groups.append(value)
        elif option in _INDEX_OPTIONS or "://" in value:
            lines.append(f"{option} {value}")
        elif option or re.match(r"\.|[\w.-]*/", value):
            # A file may be one that an earlier command writes, or be named under a condition.
            if (folder / value.partition("[")[0]).exists() or value.startswith(".."):
                lines.append(f"{option} {placed(value)}")
        elif recipe.is_isolated:
            lines.append(value)
        elif (name := re.match(r"([\w.-]+)(\[.*\])?", value)) and not _NOT_FOR_TESTS.fullmatch(name[1]):
            # One command may replace what another installed, so its versions could contradict a list's.
            lines.append(name[0])
    read_lines(files, recipe.listing, "\n".join(lines))


def _preparation(words: list[str]) -> list[str] | None:
    """A script of the project's, Django's own commands, or a copy of a file, but no installer or linter."""
    if any(UNKNOWN in word for word in words):
        return None
    if words[0] in _FILE_COMMANDS:
        return words
    command = as_python(words)
    is_own = command and (command[1:3] == ["-m", "django"] or command[1].endswith(".py"))
    return command if is_own and not any(map(_NOT_PREPARING.fullmatch, words)) else None


def _without_unknown(command: list[str]) -> list[str] | None:
    """An option goes if its value is unknown, as a report's path may be. None if it chooses the tests."""
    kept: list[str] = []
    for word in command:
        if UNKNOWN not in word:
            kept.append(word)
        elif word.startswith("--"):
            continue
        elif re.fullmatch(r"--[\w-]+|-n", kept[-1]):
            kept.pop()
        else:
            return None
    return kept
