"""Makes the file that is released: a package's wheel, or a bundle of an app's files."""

from __future__ import annotations

import asyncio
import shutil
import tarfile
import zipfile
from pathlib import Path

from crewline import pyenv
from crewline.agents.shared.calls import call_optional
from crewline.agents.shared.reports import Report
from crewline.files import folders
from crewline.files.scratch import Scratch
from crewline.sdk import SkillContext, SkillError

from ._models import Built

_BUNDLE = "bundle.tar.gz"


async def build(ctx: SkillContext, path: str) -> Built:
    project = await pyenv.load_project(ctx, path)
    await ctx.progress(10, "installing the runtime dependencies")
    # The tests ran with more packages, so they do not show that these can be installed alone.
    async with pyenv.runtime_environment(ctx, project):
        pass
    checked = await _check_dependencies(ctx, path)
    await ctx.progress(70, "building")
    async with Scratch() as scratch:
        if project.is_package:
            made = await pyenv.build_wheel(ctx, project, scratch)
        else:
            made = await asyncio.to_thread(_bundle, project.folder, scratch / _BUNDLE)
        (out := project.folder / "dist").mkdir(exist_ok=True)
        (out / made.name).unlink(missing_ok=True)
        artifact = Path(await asyncio.to_thread(shutil.move, made, out / made.name)).resolve()
    return Built.of(
        [],
        f"Built {artifact.name}" + (", and checked its dependencies" if checked else ""),
        parts=checked,
        kind="wheel" if project.is_package else "bundle",
        artifact=artifact.relative_to(ctx.workspace.resolve()).as_posix(),
        sha256=await asyncio.to_thread(folders.digest, artifact),
        size_bytes=artifact.stat().st_size,
    )


def unpack(project: pyenv.Project, artifact: Path, folder: Path) -> None:
    """The files that an app runs among. A wheel's own modules are left out, or they would hide it."""
    if not project.is_package:
        with tarfile.open(artifact) as bundle:
            bundle.extractall(folder, filter="data")
        return
    with zipfile.ZipFile(artifact) as wheel:
        installed = {project.folder / name.partition("/")[0] for name in wheel.namelist()} | {artifact}
    shutil.copytree(
        project.folder,
        folder,
        symlinks=True,
        ignore=lambda parent, names: [name for name in names if Path(parent, name) in installed],
    )


async def _check_dependencies(ctx: SkillContext, path: str) -> list[Report]:
    try:
        result = await call_optional(ctx, "security/dependency-check", {"path": path})
    except SkillError as error:
        if error.code == "APPROVAL_REJECTED":
            raise
        ctx.report_gap(f"The dependencies were not checked: {error.message}")
        return []
    return [Report.model_validate(result)]


def _bundle(folder: Path, file: Path) -> Path:
    def portable(member: tarfile.TarInfo) -> tarfile.TarInfo:
        try:
            tarfile.data_filter(member, str(file.parent))
        except tarfile.FilterError:
            raise SkillError(
                "BUILD_FAILED", f"{member.name} is a link that leaves the project, so it cannot be bundled."
            ) from None
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(file, "w:gz", compresslevel=6) as bundle:
        for path in sorted(folder.iterdir()):
            bundle.add(path, path.name, filter=portable)
    return file
