"""Runs uv in the sandbox, and turns its failures into skill errors."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import uv

from crewline.files.scratch import Scratch
from crewline.protocol.errors import SkillError

from . import _cache, _index
from ._files import broken

if TYPE_CHECKING:
    from crewline.sdk import SkillContext

_UNREACHABLE = re.compile(
    r"error sending request|request failed after|failed to fetch|timed out|server error \(5\d\d|429 too many",
    re.IGNORECASE,
)
_REFUSED = re.compile(
    r"\b(401 Unauthorized|403 Forbidden|407 Proxy)|proxy authorization required", re.IGNORECASE
)
_NO_WHEEL = re.compile(r"--no-build|building (from source|source distributions).* is disabled", re.IGNORECASE)
_NOT_THERE = re.compile(r"was not found in|there (is no version|are no versions) of")


class NeedsBuild(SkillError):
    """A package has no wheel, so installing it means running its code."""


async def run(
    ctx: SkillContext,
    arguments: Sequence[str],
    *,
    cwd: Path,
    read: Sequence[Path],
    write: Sequence[Path],
    indexes: dict[str, str] | None = None,
    build: bool = False,
    cache: bool = True,
    trusted: bool = False,
) -> None:
    """Run uv against the index.

    Without `build` it takes only wheels, so it runs no package's code and may have the shared cache and the
    credentials. With `build` it gets neither, and `trusted` says whether that code needs an approval.
    """
    async with contextlib.AsyncExitStack() as stack:
        settings = await stack.enter_async_context(Scratch())
        access = _index.access(settings, credentials=not build)
        env = {**access.env, "UV_PYTHON_DOWNLOADS": "never", "UV_NO_WRAP": "1", "NO_COLOR": "1"}
        for name, addresses in (indexes or {}).items():
            env[name] = f"{addresses} {env.get(name, '')}".strip() if name == "UV_INDEX" else addresses
        if cache and not build:
            folder = await stack.enter_async_context(_cache.packages())
            env["UV_CACHE_DIR"] = str(folder)
            write = [*write, folder]
        else:
            env["UV_NO_CACHE"] = "1"
        if not build and arguments[0] != "venv":
            arguments = [*arguments, "--no-build"]
        program = uv.find_uv_bin()
        result = await ctx.run(
            [program, *arguments],
            cwd=cwd,
            env=env,
            network=True,
            read=[Path(program), *access.read, *read],
            write=write,
            trusted=trusted or not build,
        )
    if result.exit_code:
        raise _explain(access.redact(result.stderr), build)


def _explain(output: str, build: bool) -> SkillError:
    lines = [line for line in output.splitlines() if not line.startswith(("Using ", "Resolved ", "Download"))]
    cause = "\n".join(lines).strip()[-2000:]
    if _REFUSED.search(cause):
        return broken(
            f"The package index refused the request:\n{cause}",
            suggested_fix="Publish a wheel of every dependency: a build from source gets no credentials."
            if build
            else "Check the credentials in your uv or pip settings, or in ~/.netrc.",
        )
    if _UNREACHABLE.search(cause) and "(404 Not Found)" not in cause and "Failed to build" not in cause:
        return SkillError(
            "INDEX_UNREACHABLE",
            f"The package index could not be reached:\n{cause}",
            retryable=True,
            suggested_fix="Check the network, or set UV_DEFAULT_INDEX, HTTPS_PROXY or SSL_CERT_FILE.",
        )
    kind = NeedsBuild if not build and _NO_WHEEL.search(cause) else SkillError
    conflict = kind is SkillError and "No solution found" in cause and not _NOT_THERE.search(cause)
    return kind(
        "ENVIRONMENT_BROKEN",
        f"The project's dependencies could not be installed:\n{cause}",
        details={"conflict": cause} if conflict else None,
    )
