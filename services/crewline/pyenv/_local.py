"""Follows a project's requirements to the packages of its own repository, and to what those need."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from . import _origins
from ._build import ask_backend, read_wheel
from ._layouts import read_dependency
from ._listings import Listing
from ._packages import PackageRequest
from ._project import Project

if TYPE_CHECKING:
    from crewline.sdk import SkillContext


@dataclass(frozen=True)
class Needs:
    """Everything to install for some of a project's lists, split by where it comes from."""

    third_party: PackageRequest
    # The other projects and wheels of the repository that must be installed, by their path.
    local: dict[Path, Project]


async def find_needs(
    ctx: SkillContext, project: Project, listings: Sequence[Listing], trusted: bool
) -> Needs:
    local: dict[Path, Project] = {}
    followed: set[tuple[Path, str]] = set()
    requirements: list[Requirement] = []
    pending = list(listings)
    everything = list(listings)
    while pending:
        found, pending = await asyncio.to_thread(project.located_requirements, pending), []
        for requirement in found:
            if (path := _origins.path_in(requirement.url) if requirement.url else None) is None:
                requirements.append(requirement)
                continue
            place = _origins.locate(project.files, path, requirement.name)
            if place != project.folder and place not in local:
                local[place] = await _load(ctx, project, place, trusted)
            owner = local.get(place, project)
            for extra in {"", *requirement.extras}:
                if (place, extra) not in followed:
                    followed.add((place, extra))
                    lists = owner.named("extra", extra) if extra else owner.named("runtime")
                    pending += [project.rebased_listing(owner, listing) for listing in lists]
        everything += pending
    # One list may give the folder of a package that another only names.
    names = {canonicalize_name(x.name) for x in local.values() if x.name}
    requirements = [x for x in requirements if canonicalize_name(x.name) not in names]
    wanted = project.package_request(everything, requirements)
    return Needs(dataclasses.replace(wanted, excluded=tuple(sorted(names))), local)


async def _load(ctx: SkillContext, project: Project, place: Path, trusted: bool) -> Project:
    if place.is_file():
        return await asyncio.to_thread(read_wheel, project, place)
    return await ask_backend(ctx, await asyncio.to_thread(read_dependency, project, place), trusted)
