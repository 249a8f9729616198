"""The security/dependency-check skill."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Iterable, Iterator

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from pydantic import BaseModel, Field

from crewline import pyenv
from crewline.agents.shared.reports import Report
from crewline.findings import File, Finding, Scope, counted, unchecked
from crewline.sdk import SkillContext, SkillError

from ._advisories import Advisory, look_up
from ._undeclared import find_undeclared

_NOT_INSTALLED = ("ENVIRONMENT_BROKEN", "INDEX_UNREACHABLE", "UNSUPPORTED_PROJECT")
_FOR_MAINTAINERS = re.compile(
    r"(^|[-_.])(dev\w*|docs?|documentation|lint\w*|(py)?test\w*|typ(es|ing))($|[-_.])", re.I
)
_USER_INFO = re.compile(r"://[^\s/@]+@")


class DependencyParams(BaseModel):
    path: str = Field(default=".", description="The project's folder in the workspace.")


class Package(BaseModel):
    name: str
    version: str
    vulnerabilities: int | None = Field(description="How many are known; null if it was not checked.")


class Dependencies(Report):
    packages: list[Package] = Field(
        description="The runtime packages, with those that they need, and those that extras pin."
    )


async def check_dependencies(params: DependencyParams, ctx: SkillContext) -> Dependencies:
    await ctx.progress(5, "resolving the dependencies")
    folder = await asyncio.to_thread(pyenv.find_project, ctx.workspace, params.path)
    scope = await asyncio.to_thread(Scope.of, ctx.workspace, str(folder))
    project, installed, found, gaps = None, None, [], []
    try:
        project = await pyenv.load_project(ctx, params.path)
        async with pyenv.runtime_environment(ctx, project) as environment:
            installed = await asyncio.to_thread(environment.distributions)
    except SkillError as error:
        if error.code not in _NOT_INSTALLED:
            raise
        cause = _USER_INFO.sub("://***@", " ".join(error.message.split()))[:600]
        if project is None:
            gaps.append(f"The dependencies were not checked at all: {cause}")
        elif conflict := error.details.get("conflict"):
            found.append(_conflict(project, scope, _USER_INFO.sub("://***@", conflict)))
            gaps.append(
                "As the requirements conflict, only those pinned with == were checked for vulnerabilities."
            )
        else:
            gaps.append(
                f"Conflicts were not checked, nor vulnerabilities of packages not pinned with ==: {cause}"
            )
    packages: list[Package] = []
    if project:
        await ctx.progress(60, "reading the imports")
        undeclared, more_gaps = await asyncio.to_thread(find_undeclared, project, scope, installed)
        await ctx.progress(75, "looking up vulnerabilities")
        packages, vulnerable, last_gaps = await _audit(project, scope, installed)
        found += [*vulnerable, *undeclared]
        gaps += [*more_gaps, *last_gaps]
    for gap in gaps:
        ctx.report_gap(gap)
    return Dependencies.of(found, _describe(project, installed, packages), packages=packages)


async def _audit(
    project: pyenv.Project, scope: Scope, installed: list[pyenv.Distribution] | None
) -> tuple[list[Package], list[Finding], list[str]]:
    versions = dict(_pinned(project.runtime)) if installed is None else {x.name: x.version for x in installed}
    versions = _of_extras(project) | versions
    # The index may have another package of the same name and version.
    elsewhere = {str(canonicalize_name(x.requirement.name)) for x in project.runtime if x.requirement.url}
    answers = await look_up(
        {name: versions[name] for name in versions if name not in elsewhere},
        may_be_private=await asyncio.to_thread(project.may_have_private_packages),
    )
    causes = answers.causes | dict.fromkeys(sorted(elsewhere), "it comes from an address, not from an index")
    known = answers.advisories
    packages = [
        Package(name=name, version=version, vulnerabilities=len(known[name]) if name in known else None)
        for name, version in versions.items()
    ]
    found = [
        _vulnerable(name, versions[name], x, *_place(project, scope, name))
        for name in known
        for x in known[name]
    ]
    return packages, found, unchecked("known vulnerabilities", causes)


def _of_extras(project: pyenv.Project) -> dict[str, str]:
    """The versions pinned or locked in extras such as `postgres`, which are deployed but not installed here."""
    extras = (x for x in project.declared if x.kind == "extra" and not _FOR_MAINTAINERS.search(x.name))
    shipped = [x for x in extras if not x.requirement.url]
    names = {canonicalize_name(x.requirement.name) for x in shipped}
    pins = (line.split()[0].partition("==") for line in project.pins)
    locked = {str(canonicalize_name(name)): version for name, _, version in pins}
    return {name: version for name, version in locked.items() if name in names} | dict(_pinned(shipped))


def _pinned(requirements: Iterable[pyenv.Declared]) -> Iterator[tuple[str, str]]:
    for declared in requirements:
        for clause in declared.requirement.specifier:
            if clause.operator == "==" and "*" not in clause.version:
                yield canonicalize_name(declared.requirement.name), clause.version


def _describe(
    project: pyenv.Project | None, installed: list[pyenv.Distribution] | None, packages: list[Package]
) -> str:
    if project is None:
        return "Could not read the dependencies, and checked nothing"
    opening = "Checked the imports" + (
        "" if installed is None else f" and {counted(len(packages), 'runtime package')}"
    )
    missed = sum(package.vulnerabilities is None for package in packages)
    if installed is None:
        return f"{opening}, and {counted(len(packages) - missed, 'pinned package')} for vulnerabilities"
    return f"{opening} ({missed:,} not checked for vulnerabilities)" if missed else opening


def _conflict(project: pyenv.Project, scope: Scope, explanation: str) -> Finding:
    names = (x.requirement.name for x in project.runtime)
    blamed = next((name for name in names if re.search(rf"\b{re.escape(name)}\b", explanation, re.I)), "")
    file, line = _place(project, scope, canonicalize_name(blamed))
    reason = re.sub(r"(?s)^.*?(?=Because)", "", explanation)
    return Finding(
        file=file,
        line=line,
        rule="dependencies/conflict",
        severity="high",
        message=f"The requirements cannot be installed together. {reason}",
        fix="Loosen or update one of these requirements.",
    )


def _vulnerable(name: str, version: str, advisory: Advisory, file: str | None, line: int | None) -> Finding:
    title = next((x for x in advisory.aliases or () if x.startswith("CVE-")), advisory.id)
    fixed = _next_fixed(version, advisory.fixed_in or [])
    return Finding(
        file=file,
        line=line,
        rule="dependencies/vulnerability",
        severity="high",
        message=f"{name} {version} has {title}. {(advisory.summary or advisory.details or '')[:300]}",
        fix=f"Upgrade {name} to {fixed} or later." if fixed else "No later release is known to fix it.",
    )


def _next_fixed(version: str, fixed: list[str]) -> str:
    try:
        return min((x for x in fixed if Version(x) > Version(version)), key=Version, default="")
    except InvalidVersion:
        return fixed[-1]


def _place(project: pyenv.Project, scope: Scope, name: str) -> tuple[str | None, int | None]:
    """Where the package is declared; for one that another brings, where the project lists its own."""
    extras = (x for x in project.declared if x.kind == "extra")
    own = [x.file for x in (*project.runtime, *extras) if canonicalize_name(x.requirement.name) == name]
    if not (listing := next(filter(None, [*own, project.lock_file, *(x.file for x in project.runtime)]), "")):
        return None, None
    path = (project.folder / listing).resolve()
    file = File(path, path.relative_to(scope.workspace).as_posix(), "code")
    pattern = re.compile(rf"""(^\s*|["']){name.replace("-", "[-_.]+")}\s*($|["'\[=<>~!;@#(])""", re.I)
    lines = enumerate(file.text().split("\n") if own else [], 1)
    return file.name, next((number for number, line in lines if pattern.search(line)), None)
