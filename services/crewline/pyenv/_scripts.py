"""The packages that one script declares in its own comments (PEP 723), and an environment with them."""

from __future__ import annotations

import asyncio
import contextlib
import re
import tomllib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from ._files import broken, strings
from ._packages import PackageRequest, packages
from ._project import requirement_lines
from ._pythons import choose

if TYPE_CHECKING:
    from crewline.sdk import SkillContext

_BLOCK = re.compile(r"^# /// script\n((?:#(?: .*)?\n)+?)# ///$", re.MULTILINE)


@dataclass(frozen=True)
class ScriptNeeds:
    requirements: tuple[Requirement, ...]
    python: SpecifierSet

    @classmethod
    def of(cls, source: str) -> ScriptNeeds:
        block = _BLOCK.search(source)
        try:
            fields = tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])) if block else {}
            requirements = tuple(map(Requirement, strings(fields.get("dependencies"))))
            return cls(requirements, SpecifierSet(str(fields.get("requires-python", ""))))
        except ValueError as error:
            raise broken(f"The script's `# /// script` block is not valid: {error}") from None


@contextlib.asynccontextmanager
async def script_environment(ctx: SkillContext, needs: ScriptNeeds) -> AsyncIterator[tuple[Path, list[Path]]]:
    """A Python with these packages, and the folders that a sandbox must read to run it.

    It takes only wheels from the user's own index, so the script's text can neither name a host nor run code there.
    """
    python = await asyncio.to_thread(choose, [needs.python])
    wanted = PackageRequest(python, requirement_lines(needs.requirements), wheels_only=True)
    if wanted.has_addresses:
        raise broken("The script asks for a package by its address. Only those of the index are installed.")
    async with packages(ctx, wanted, trusted=False) as folder:
        yield folder / "bin/python", [folder, *python.folders]
