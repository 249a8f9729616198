"""Environment variables that a project's code asked for in vain, and the values that it offers as examples."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence

from dotenv import dotenv_values

from crewline import pyenv

_EXAMPLE_FILES = (".env.test", ".env.testing", ".env.example", ".env.sample", ".env.template", ".env.dist")
_OTHER_EXAMPLES = ("env.example", "example.env", "env.sample", "sample.env", ".env-example", ".env-sample")
_FROM_OS = re.compile(r"in __getitem__\n(?:.*\n){0,3}?(?:E   )?KeyError: '([A-Z][A-Z0-9_]+)'")
_FROM_A_LIBRARY = re.compile(
    r"Set the (\w+) environment variable"  # django-environ
    r"|(\w+) not found\. Declare it as envvar"  # python-decouple
    r"|No (DATABASE_URL) environment variable set"  # dj-database-url
    r"|Config '(\w+)' is missing, and has no default"  # Starlette
    r"|The (SECRET_KEY) setting must not be empty"  # Django
    r"|either define the environment variable (DJANGO_SETTINGS_MODULE)"
)
# pydantic-settings, and pydantic 1, name the field on a line of its own.
_FIELD = re.compile(r"(?m)^(?:E   )?(\w+)\n(?:E   )? +[Ff]ield required")
_SETTINGS_FRAME = re.compile(r"pydantic_settings/|pydantic/env_settings")
# A project's own check, such as RuntimeError("API_KEY is not set").
_OWN_ERROR = re.compile(r"(?m)^(?:E   )?(?!Assertion)[\w.]*(?:Error|Exception|Exit|Configured): (.{0,300})")
_NOT_SET = re.compile(r"(?i)environment variable|env var|\b(is not|isn't|must be) set\b")
_NAME = re.compile(r"\b[A-Z][A-Z0-9]*_[A-Z0-9_]+\b")


def missing_variables(tracebacks: Sequence[str]) -> list[str]:
    found = set()
    for text in tracebacks:
        if named := [match[match.lastindex or 0] for match in _FROM_A_LIBRARY.finditer(text)]:
            found.update(named)
            continue
        if re.search(r"<frozen os>|\bos\.py\b", text):
            found.update(_FROM_OS.findall(text))
        if _SETTINGS_FRAME.search(text):
            found.update(name.upper() for name in _FIELD.findall(text))
        for message in filter(_NOT_SET.search, _OWN_ERROR.findall(text)[-1:]):
            found.update(_NAME.findall(message)[:1])
    return sorted(found)


def example_variables(project: pyenv.Project) -> tuple[str, dict[str, str]]:
    """The name of a file such as .env.example, and its values. Both are empty if there is none."""
    for name in filter(project.files.has, (*_EXAMPLE_FILES, *_OTHER_EXAMPLES)):
        # With interpolation, ${NAME} would bring in a variable of the agent's own.
        values = dotenv_values(stream=io.StringIO(project.files.text(name)), interpolate=False)
        return name, {
            key: x for key, x in values.items() if key.isidentifier() and x is not None and "\0" not in x
        }
    return "", {}
