"""Which package supplies a module, and whether that is known or a guess."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from crewline import pyenv
from crewline.sdk import SkillError

# Recovery installs these without asking, so each is a widely used package and the usual source of its module.
_KNOWN = {
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "email_validator": "email-validator",
    "httpx": "httpx",
    "jinja2": "jinja2",
    "lxml": "lxml",
    "matplotlib": "matplotlib",
    "numpy": "numpy",
    "openpyxl": "openpyxl",
    "pandas": "pandas",
    "PIL": "pillow",
    "pydantic": "pydantic",
    "pytz": "pytz",
    "requests": "requests",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "sqlalchemy": "sqlalchemy",
    "typing_extensions": "typing-extensions",
    "xlsxwriter": "xlsxwriter",
    "yaml": "pyyaml",
}
# They left the standard library in 3.12, so a newer Python no longer lists them.
_REMOVED_FROM_STDLIB = {"asynchat", "asyncore", "distutils", "imp", "smtpd"}
_PACKAGE_NAME = re.compile(r"[A-Za-z]([A-Za-z0-9_]{0,98}[A-Za-z0-9])?")
_MAX_MODULES = 20


@dataclass(frozen=True)
class Choice:
    module: str
    requirement: Requirement
    is_guess: bool


def choose(
    modules: Sequence[str], project: pyenv.Project, installed: Sequence[pyenv.Listing]
) -> list[Choice]:
    """Raises a SkillError if adding packages would not help."""
    if len(set(modules)) > _MAX_MODULES:
        raise _refusal(
            f"More than {_MAX_MODULES} modules are missing.", "Declare the project's dependencies."
        )
    present = {canonicalize_name(requirement.name) for requirement in project.requirements(installed)}
    choices = {}
    for module in modules:
        choice = _choose(module, project)
        name = canonicalize_name(choice.requirement.name)
        if name in present:
            raise _refusal(
                f"{choice.requirement.name} is declared, and yet there is no module {module}.",
                "Check the import, and the package's name and version.",
            )
        choices[name] = choice
    return list(choices.values())


def _choose(module: str, project: pyenv.Project) -> Choice:
    if module in sys.stdlib_module_names or module in _REMOVED_FROM_STDLIB:
        raise _refusal(
            f"{module} belongs to the standard library, and the project's Python lacks it.",
            "Choose another Python, or do without the module.",
        )
    if not _PACKAGE_NAME.fullmatch(module):
        raise _refusal(f"No package can be named {module[:100]!r}.", "Declare the package that supplies it.")
    name = canonicalize_name(_KNOWN.get(module, module))
    if name == canonicalize_name(project.name):
        raise _refusal(
            f"{module} is the project itself.", "Check that its build settings include the module."
        )
    namesakes = (x.requirement for x in project.declared if canonicalize_name(x.requirement.name) == name)
    markers = {**project.python.markers, "extra": ""}
    for declared in namesakes:
        if not declared.marker or declared.marker.evaluate(markers):
            return Choice(module, declared, is_guess=False)
    return Choice(module, Requirement(name), is_guess=module not in _KNOWN)


def _refusal(message: str, suggested_fix: str) -> SkillError:
    return SkillError("DEPENDENCY_ERROR", message, suggested_fix=suggested_fix)
