"""Chooses which of a project's lists of dependencies its tests need."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence

from packaging.utils import canonicalize_name

from crewline.findings import is_test_file
from crewline.protocol.errors import SkillError, suggest

from ._layouts import read_members
from ._listings import Kind, Listing
from ._origins import locate, path_in
from ._overrides import refuse
from ._project import Project
from ._recipes import Recipe
from ._requirement_files import read_file
from ._sources import imports_of, python_files

_FOR_TESTS = re.compile(r"(dev-|hatch-)?(unit-?|py)?test(s|ing)?(-require)?")
_FOR_WORK = re.compile(r"dev|devel|develop|development|local|default")


def choose_listings(project: Project, recipe: Recipe | None) -> list[Listing]:
    """The overrides, or else what tox or nox installs if that is enough to run its command, or else convention."""
    chosen, overrides = project.named("runtime"), project.overrides
    if overrides.chooses_dependencies:
        chosen += [*_named(project, "extra", overrides.extras), *_named(project, "group", overrides.groups)]
        for name in overrides.requirements or ():
            if not project.files.has(name):
                raise refuse("requirements", f"the project has no file {name!r}")
            chosen.append(read_file(project.files, name))
    else:
        if recipe and recipe.tests and (recipe.is_isolated or not recipe.listing.faults):
            chosen += [recipe.listing, *(project.named("group", *recipe.groups) if recipe.groups else [])]
        if not (recipe and _suffices(project, recipe, chosen)):
            chosen += _by_convention(project, chosen, recipe)
    extras = [extra for listing in chosen for extra in listing.extras]
    if extras:
        chosen += project.named("extra") if "*" in extras else project.named("extra", *extras)
    own = Listing.of("file", "[tool.crewline.test]", "pyproject.toml", overrides.dependencies)
    return [*chosen, *_from_related_projects(project, recipe), own]


def _from_related_projects(project: Project, recipe: Recipe | None) -> list[Listing]:
    """A workspace's root tests all its members. A member, or a plain folder, has its parent's test tools."""
    whole = read_members(project)
    syncs_all = recipe and any("--all-packages" in step.words for step in recipe.steps)
    if not syncs_all and any(x.lines for x in project.named("runtime")):
        # For a root that is a project itself, uv installs only the members that it depends on.
        whole = [x for x in whole if any(map(is_test_file, python_files(x.folder)))]
    tools = [project.parent] if project.parent else []
    if project.parent and not project.listings and not project.is_package:
        whole += tools
    found = []
    for other in whole:
        found += [project.rebased_listing(other, listing) for listing in other.named("runtime")]
        if other.is_package:
            file = os.path.relpath(other.folder, project.folder)
            found.append(Listing.of("file", "", file, [project.line_for(other.folder)]))
    for other in {x.folder: x for x in (*whole, *tools)}.values():
        found += [
            project.rebased_listing(other, x) for x in _by_convention(other, other.named("runtime"), None)
        ]
    return found


def package_names(project: Project, listings: Iterable[Listing]) -> set[str]:
    return {canonicalize_name(requirement.name) for requirement in project.requirements(listings)}


def _named(project: Project, kind: Kind, names: Sequence[str] | None) -> list[Listing]:
    """Installers only warn of a wrong name, and the tests then skip or fail far from the cause."""
    for name in names or ():
        if not project.named(kind, name):
            known = {listing.name for listing in project.named(kind)}
            raise refuse(f"{kind}s", f"the project has no {kind} {name!r}{suggest(name, known)}")
    return project.named(kind, *names) if names else []


def _suffices(project: Project, recipe: Recipe, chosen: list[Listing]) -> bool:
    """Whether the recipe names all that the tests need. It does not if it leaves that to `poetry install`."""
    if not recipe.tests or not recipe.is_isolated or recipe.syncs:
        return False
    names = package_names(project, chosen)
    if names & {"poetry", "pdm", "pipenv"}:
        return False
    if not all(project.named("extra", extra) for extra in recipe.listing.extras):
        return False
    return "pytest" not in recipe.tests[0].words or _has_pytest(names)


def _has_pytest(names: set[str]) -> bool:
    return any(name.partition("-")[0] == "pytest" for name in names)


def _by_convention(project: Project, base: list[Listing], recipe: Recipe | None) -> list[Listing]:
    """The lists whose names say that they are for tests, then others until pytest and the tests' imports are met."""
    optional = [listing for listing in project.listings if listing.kind != "runtime"]
    chosen = [listing for listing in optional if _FOR_TESTS.fullmatch(_purpose(listing))]
    # A list that cannot be installed stops the run only if the tests have no other.
    usable = [listing for listing in optional if _can_install(project, listing)]
    for_work = [x for x in (usable if chosen else optional) if _FOR_WORK.fullmatch(_purpose(x))]
    defaults = project.uv.default_groups
    chosen += [x for x in usable if x.kind == "group" and (defaults == "all" or x.name in defaults)]
    if not _has_pytest(package_names(project, base + chosen)):
        chosen += for_work
    usable.sort(key=lambda listing: len(package_names(project, [listing])))
    if not _has_pytest(package_names(project, base + chosen)):
        runners = [listing for listing in usable if _has_pytest(package_names(project, [listing]))]
        chosen += runners[:1] or (
            [recipe.listing] if recipe and _can_install(project, recipe.listing) else []
        )
    return chosen + _for_imports(project, usable, package_names(project, base + chosen))


def _for_imports(project: Project, usable: list[Listing], present: set[str]) -> list[Listing]:
    """What the tests import and only another list has, since without it they would quietly skip."""
    tests = filter(is_test_file, python_files(project.folder))
    imported = {canonicalize_name(name) for file in tests for name in imports_of(project.folder / file)}
    lacking = {str(name) for name in imported} - {name for x in present for name in _import_names(x)}
    added = []
    for listing in usable:
        needed = [x for x in project.requirements([listing]) if _import_names(x.name) & lacking]
        lacking -= {name for x in needed for name in _import_names(x.name)}
        if needed:
            # Its versions serve another purpose, such as the oldest that are supported.
            part = Listing.of(listing.kind, listing.name, listing.file, [x.name for x in needed])
            part.indexes = listing.indexes
            added.append(listing if listing.kind == "extra" else part)
    return added


def _import_names(distribution: str) -> set[str]:
    """PyYAML is imported as yaml, and python-dateutil as dateutil."""
    name = canonicalize_name(distribution)
    return {name, re.sub(r"^(python-|py-?)|-(python|py|binary)$", "", name)}


def _purpose(listing: Listing) -> str:
    """The list's name. requirements-test.txt and tests/requirements.txt are both named for tests."""
    name = listing.name or re.sub(r"\.(txt|in)$", "", listing.file)
    words = re.findall(r"[a-z0-9]+", name.lower())
    return "-".join(word for word in words if word not in ("requirements", "environment"))


def _can_install(project: Project, listing: Listing) -> bool:
    """A package from git does not count: fetching it is slow, and may need a password."""
    try:
        requirements = project.located_requirements([listing])
        local = [(x, path) for x in requirements if x.url and (path := path_in(x.url)) is not None]
        for requirement, path in local:
            locate(project.files, path, requirement.name)
        others = [x for x in requirements if not x.url or path_in(x.url) is None]
        return not any("git+" in line for line in project.package_request([listing], others).requirements)
    except SkillError:
        return False
