"""Recognises the commands that run tests, however they are wrapped, and writes each in one way."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ._files import Files
from ._sources import imports_of

PYTEST = ["python", "-m", "pytest"]
_MODULES = {
    "pytest": "pytest",
    "py.test": "pytest",
    "coverage": "coverage",
    "django-admin": "django",
    "django-admin.py": "django",
}
_TAKES_VALUE = ("-W", "-X", "--source", "--include", "--omit", "--rcfile", "--data-file", "--context")
_RUN_TAKES_VALUE = re.compile(
    r"-p|--(python|package|resolution|env-file|with(-\w+)?|(no-|only-)?(extra|group))"
)
_TEST_SCRIPT = re.compile(r"(.*/)?(run_?tests?|tests?|test_\w+)\.py")


def as_python(words: Sequence[str]) -> list[str] | None:
    """The command as `python -m MODULE ...` or `python SCRIPT ...`. None for any other program."""
    if words and (tool := words[0].rpartition("/")[2]) != words[0] and tool in ("uv", "poetry"):
        words = [tool, *words[1:]]
    if list(words[:2]) in (["uv", "run"], ["poetry", "run"], ["pdm", "run"], ["pipenv", "run"]):
        return as_python(_without_run_options(words[2:]))
    program = words[0].rpartition("/")[2] if words else ""
    if re.fullmatch(r"python[\d.]*", program):
        rest = _without_options(words[1:])
    elif program in _MODULES:
        rest = ["-m", _MODULES[program], *words[1:]]
    else:
        rest = list(words) if program.endswith(".py") else []
    if rest[:3] == ["-m", "coverage", "run"]:
        return as_python(["python", *("-m" if x == "--module" else x for x in rest[3:])])
    return ["python", *rest] if rest and rest != ["-m"] and rest[0] != "-c" else None


def as_test_command(words: Sequence[str], files: Files) -> list[str] | None:
    """Like `as_python`, but None unless it runs pytest's or unittest's tests. `files` are those where it runs."""
    match command := as_python(words):
        case [*_, "--help" | "--version" | "--collect-only"]:
            return None
        case ["python", "-m", "pytest" | "unittest", *_]:
            return command
        case ["python", "-m", "django", "test", *_]:
            return _in_one_process(command)
        case ["python", script, "test", *_] if script.endswith("manage.py"):
            return _in_one_process(command)
        case ["python", script, *_] if _TEST_SCRIPT.fullmatch(script) and files.has(script):
            return PYTEST if "pytest" in imports_of(files.folder / script) else _in_one_process(command)
    return None


def _without_options(words: Sequence[str]) -> list[str]:
    rest = list(words)
    while rest and rest[0].startswith("-"):
        if found := re.fullmatch(r"-[A-VYZa-bd-z]*([mc])(.*)", rest[0]):
            return [f"-{found[1]}", *filter(None, [found[2]]), *rest[1:]]
        del rest[: 2 if rest[0] in _TAKES_VALUE else 1]
    return rest


def _without_run_options(words: Sequence[str]) -> list[str]:
    rest = list(words)
    while rest and rest[0].startswith("-"):
        if rest[0] in ("-m", "--module"):
            return ["python", "-m", *rest[1:]]
        del rest[: 2 if _RUN_TAKES_VALUE.fullmatch(rest[0]) else 1]
    return rest


def _in_one_process(command: list[str]) -> list[str]:
    """Drop Django's --parallel: results are recorded in the main process, which would not see the workers'."""
    return re.sub(r"\0--parallel([=\0](\d+|auto))?(?=\0|$)", "", "\0".join(command)).split("\0")
