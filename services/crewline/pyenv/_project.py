"""A project as it declares itself, and what must be installed for a choice of its lists."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from crewline.protocol.errors import SkillError

from . import _index, _origins
from ._files import Files, broken, strings, table, unsupported
from ._listings import Declared, Kind, Listing
from ._locator import Locator
from ._overrides import Overrides
from ._packages import PackageRequest
from ._pythons import Python
from ._tables import BuildSystem, UvSettings


@dataclass(frozen=True)
class Project:
    """What a Python project's files say about it, in one form for every packaging tool. `_layouts` reads it."""

    files: Files
    # Empty for an application that gives none.
    name: str
    python: Python
    # None for an application, which runs from its folder and is not installed itself.
    build_system: BuildSystem | None
    listings: tuple[Listing, ...]
    # The file whose dependencies only the build backend can tell. Empty once `load_project` has asked it.
    dynamic: str
    # pyproject.toml's [tool].
    tool: dict[str, Any]
    uv: UvSettings
    overrides: Overrides
    # The name of its lock file, if it has one, and the locked versions as requirement lines.
    lock_file: str
    pins: tuple[str, ...]
    # The locked commit of each package that comes from git.
    commits: dict[str, str] = field(default_factory=dict)
    # The root of its uv workspace or, if it declares nothing itself, the project that it is a folder of.
    parent: Project | None = None

    @property
    def folder(self) -> Path:
        return self.files.folder

    @property
    def is_package(self) -> bool:
        return self.build_system is not None

    @property
    def declared(self) -> list[Declared]:
        """Every valid requirement of every list, whatever its markers say."""
        found = []
        for listing in self.listings:
            for file, line in listing.lines:
                with contextlib.suppress(InvalidRequirement):
                    found.append(Declared(Requirement(line), file, listing.kind, listing.name))
        return found

    @property
    def runtime(self) -> list[Declared]:
        return [declared for declared in self.declared if declared.kind == "runtime"]

    def named(self, kind: Kind, *names: str) -> list[Listing]:
        """The lists of this kind that have one of these names, or all of them if no name is given."""
        wanted = set(map(canonicalize_name, names))
        of_kind = (listing for listing in self.listings if listing.kind == kind)
        return [listing for listing in of_kind if not names or canonicalize_name(listing.name) in wanted]

    def requirements(self, listings: Iterable[Listing]) -> list[Requirement]:
        """The third-party packages that these lists need on the project's Python."""
        return list(self._third_party(listings, set()))

    def located_requirements(self, listings: Iterable[Listing]) -> list[Requirement]:
        """Like `requirements`, each with an address if it does not come from an index. This reads files."""
        requirements = self.requirements(listings)
        for requirement in requirements:
            if address := self.locator.address_of(requirement):
                requirement.url = address
                requirement.specifier = SpecifierSet()
        return requirements

    def rebased_listing(self, owner: Project, listing: Listing) -> Listing:
        """A list of another project in the repository, as this one would write it."""
        file = os.path.relpath(owner.folder / listing.file, self.folder)
        lines = []
        for requirement in owner.located_requirements([listing]):
            if requirement.url:
                requirement.url = _origins.rebased(requirement.url, owner.folder, self.folder)
            lines.append((file, str(requirement)))
        if listing.has_project:
            lines.append((file, self.line_for(owner.folder)))
        indexes = listing.indexes | owner.uv.indexes()
        return replace(listing, file=file, lines=lines, extras=[], has_project=False, indexes=indexes)

    def line_for(self, folder: Path) -> str:
        """The requirement for the project in another folder."""
        path = os.path.relpath(folder, self.folder)
        return f"{_origins.name_at(self.files, path)} @ {_origins.folder_address(path)}"

    def package_request(
        self, listings: Sequence[Listing], found: Sequence[Requirement] | None = None
    ) -> PackageRequest:
        """The packages of these lists, with the versions and indexes that the project asks for.

        `found` is what `find_needs` left to fetch. Without it, a package from a folder or from git is refused.
        """
        requirements = self.located_requirements(listings) if found is None else found
        limits = [*self.uv.constraint_dependencies, *(line for x in listings for line in x.constraints)]
        constraints = [parse_requirement(line, "A list of constraints") for line in limits]
        overrides = [parse_requirement(line, "[tool.uv]") for line in self.uv.override_dependencies]
        for override in overrides:
            override.url = self.locator.address_of(override)
        # A package of the repository is installed as it is, whatever version is asked for.
        overrides = [x for x in overrides if found is None or not x.url or _origins.path_in(x.url) is None]
        unnamed = [address for listing in listings for address in listing.addresses]
        named = [(x.name, x.url) for x in (*requirements, *constraints, *overrides) if x.url]
        for name, address in (*named, *(("a requirement", address) for address in unnamed)):
            if not address.startswith(("http://", "https://")):
                if found is None or _origins.path_in(address) is not None:
                    raise unsupported(f"{name} comes from a local path or a repository")
                _origins.check_fetchable(address, name)
        return PackageRequest(
            python=self.python,
            requirements=requirement_lines([*requirements, *unnamed]),
            constraints=requirement_lines(constraints),
            overrides=requirement_lines(overrides),
            pins=self.pins or tuple(sorted({pin for listing in listings for pin in listing.pins})),
            indexes={k: v for x in (*self.named("runtime"), *listings) for k, v in x.indexes.items()}
            | self.uv.indexes(),
        )

    def may_have_private_packages(self) -> bool:
        """Whether it, its lock file or the user takes packages from elsewhere than PyPI. This reads files."""
        try:
            locked = self.files.toml("uv.lock").get("package", [])
            places = [
                *(place for listing in self.listings for place in listing.places),
                *_index.places_in(table(self.tool, "uv")),
                *_index.places_in(self.files.toml("uv.toml")),
                *(place for x in locked for place in strings(table(x, "source").get("registry"))),
                *_index.users_places(),
            ]
        except SkillError:  # Settings that cannot be read may name any index.
            return True
        return not all(map(_index.is_public, places))

    @functools.cached_property
    def locator(self) -> Locator:
        return Locator(self)

    def _third_party(self, listings: Iterable[Listing], opened: set[int]) -> Iterator[Requirement]:
        for listing in listings:
            if id(listing) in opened:
                continue
            opened.add(id(listing))
            if listing.faults:
                raise listing.faults[0]
            extras = list(listing.extras)
            markers = {**self.python.markers, "extra": listing.name if listing.kind == "extra" else ""}
            for file, line in listing.lines:
                requirement = parse_requirement(line, file)
                if requirement.marker and not requirement.marker.evaluate(markers):
                    continue
                requirement.marker = None
                if canonicalize_name(requirement.name) == canonicalize_name(self.name) and (
                    self.is_package or requirement.extras
                ):
                    extras += requirement.extras
                else:
                    yield requirement
            yield from self._third_party(self.named("extra", *extras) if extras else [], opened)


def parse_requirement(line: str, place: str) -> Requirement:
    """`place` is what the error calls the list that holds the line."""
    try:
        return Requirement(line)
    except InvalidRequirement as error:
        raise broken(f"{place} has a requirement that is not valid: {error}") from error


def requirement_lines(requirements: Iterable[Requirement | str]) -> tuple[str, ...]:
    lines = tuple(sorted(set(map(str, requirements))))
    for line in lines:
        # In a requirements file, a new line could be an option and ${NAME} is a variable's value.
        if not line.isprintable() or "$" in line:
            raise broken(f"The requirement {line!r} has a $ or a control character.")
    return lines
