"""A cached virtual environment of third-party packages, shared by every project that wants the same ones."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from crewline.files import textfiles
from crewline.files.scratch import Scratch

from . import _cache, _uv
from ._pythons import Python

if TYPE_CHECKING:
    from crewline.sdk import SkillContext

# Part of every cache key. Raise it when environments come to be built differently.
_LAYOUT = 1


@dataclass(frozen=True)
class PackageRequest:
    """The third-party packages to install, as requirement lines, and the Python and indexes to do it with.

    `pins` are kept where they fit the requirements, as `uv run` keeps a lock's.
    """

    python: Python
    requirements: tuple[str, ...]
    constraints: tuple[str, ...] = ()
    overrides: tuple[str, ...] = ()
    pins: tuple[str, ...] = ()
    indexes: dict[str, str] = field(default_factory=dict)
    wheels_only: bool = False
    """No package is built from source, so none of their code runs while the network is open."""
    excluded: tuple[str, ...] = ()
    """The repository's own packages, which are not looked up even if another package asks for them."""

    @property
    def has_addresses(self) -> bool:
        """A package given by address may in turn name any path or address, as one from an index cannot."""
        return any(
            "@" in line or "://" in line for line in (*self.requirements, *self.constraints, *self.overrides)
        )


@contextlib.asynccontextmanager
async def packages(ctx: SkillContext, request: PackageRequest, *, trusted: bool) -> AsyncIterator[Path]:
    """The environment's folder. It must be given to a project's code only to read."""
    async with Scratch() as scratch:
        installer = _Installer(ctx, request, scratch, trusted, builds=request.has_addresses)
        # A locked project needs no index to find its environment. Any other follows new releases.
        resolved = None if request.pins else await installer.resolve()

        async def build(folder: Path) -> None:
            await ctx.log("Installing dependencies into a new environment")
            if resolved is None:
                await installer.resolve()
            await installer.install(folder)

        # Projects that resolve to the same versions share an environment. But a package's code that ran while
        # resolving could have forged those versions, so then the key holds the whole request too.
        everything: tuple[object, ...] = (
            request.requirements,
            request.constraints,
            request.overrides,
            request.pins,
            request.indexes,
        )
        everything += request.excluded
        asked = everything if resolved is None or installer.builds else request.indexes
        inputs = (_LAYOUT, str(request.python.executable), request.python.version, asked, resolved)
        async with _cache.environment(inputs, build) as folder:
            yield folder


async def install(ctx: SkillContext, request: PackageRequest, folder: Path) -> None:
    """The same packages in a folder of the caller's, outside the cache."""
    async with Scratch() as scratch:
        installer = _Installer(ctx, request, scratch, trusted=False, builds=request.has_addresses)
        await installer.resolve()
        await installer.install(folder)


@dataclass
class _Installer:
    """Runs uv for one request. It takes wheels only, until a package turns out to need a build."""

    ctx: SkillContext
    request: PackageRequest
    # uv works here, and so never reads the project's own settings.
    scratch: Path
    trusted: bool
    # Whether packages may be built from source. Once set it stays set, since their code may have changed
    # the files in `scratch`.
    builds: bool

    @property
    def _python(self) -> str:
        return str(self.request.python.executable)

    async def resolve(self) -> str:
        """Write the exact versions and their hashes to pins.txt, and return them."""
        for name in ("requirements", "constraints", "overrides", "pins", "excluded"):
            (self.scratch / f"{name}.txt").write_bytes("\n".join(getattr(self.request, name)).encode())
        arguments = ["pip", "compile", "requirements.txt", "--python", self._python, "-o", "pins.txt"]
        arguments += ["--generate-hashes", "--no-header", "--no-annotate", "--quiet"]
        arguments += ["--constraints", "constraints.txt", "--overrides", "overrides.txt"]
        arguments += ["--excludes", "excluded.txt"]
        await self._uv(arguments, [])
        pins = self.scratch / "pins.txt"
        return textfiles.decode(pins.read_bytes()) if pins.is_file() and not pins.is_symlink() else ""

    async def install(self, folder: Path) -> None:
        await self._uv(["venv", "--relocatable", "--python", self._python, str(folder)], [folder])
        arguments = ["pip", "install", "--no-deps", "-r", "pins.txt", "--python", str(folder / "bin/python")]
        # uv's own compiler starts the environment's Python, which would run the packages' .pth files.
        await self._uv([*arguments, "--link-mode", "copy", "--no-compile-bytecode"], [folder])
        compiler = ["-I", "-S", "-m", "compileall", "-qq", "-j0", "-x", "/site-packages/.*/tests/"]
        # Its exit code is ignored: packages ship files that are not meant to compile.
        await self.ctx.run(
            [self._python, *compiler, str(folder / self.request.python.site_packages)],
            cwd=folder,
            read=self.request.python.folders,
            write=[folder],
            trusted=True,
        )

    async def _uv(self, arguments: Sequence[str], write: Sequence[Path]) -> None:
        try:
            await _uv.run(
                self.ctx,
                arguments,
                cwd=self.scratch,
                read=self.request.python.folders,
                write=[self.scratch, *write],
                indexes=self.request.indexes,
                build=self.builds,
                trusted=self.trusted,
            )
        except _uv.NeedsBuild:
            if self.request.wheels_only:
                raise
            self.builds = True
            await self._uv(arguments, write)
