"""Poetry's dependency tables, put into the standard syntax."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from ._files import broken, strings, table, unsupported
from ._index import is_public
from ._listings import Kind, Listing
from ._origins import table_address
from ._tables import INDEX_ADDRESS

_FILE = "pyproject.toml"
_CLAUSE = re.compile(r"(\^|~=|~|[<>=!]=?=?)?\s*v?(\d[\w.*+!-]*)")


def alternatives(constraint: str) -> list[SpecifierSet]:
    """One set for each side of a `||`. Raises ValueError."""
    found = []
    for side in re.split(r"\|\|?", constraint):
        if _CLAUSE.sub("", side).strip(" ,*"):
            raise ValueError(f"{constraint!r} is not a version constraint")
        found.append(SpecifierSet(",".join(_clause(*match) for match in _CLAUSE.findall(side))))
    return found


def listings(poetry: dict[str, Any], *, runtime: bool) -> Iterator[Listing]:
    """`runtime` is false where [project] lists the dependencies, and Poetry's table only adds detail."""
    main = {name: value for name, value in table(poetry, "dependencies").items() if name != "python"}
    optional = {canonicalize_name(name): value for name, value in main.items() if _is_optional(value)}
    if runtime:
        listing = read_table("runtime", "", {name: x for name, x in main.items() if not _is_optional(x)})
    else:
        # Of that detail, only where a package comes from matters.
        listing = read_table("runtime", "", {name: x for name, x in main.items() if table_address(table(x))})
    add_sources(listing, poetry)
    if runtime or listing.lines or listing.faults or listing.places:
        yield listing
    for extra, names in table(poetry, "extras").items():
        keys = map(canonicalize_name, strings(names))
        yield read_table("extra", extra, {key: optional[key] for key in keys if key in optional})
    if legacy := table(poetry, "dev-dependencies"):
        yield read_table("group", "dev", legacy)
    for name, group in table(poetry, "group").items():
        yield read_table("group", name, table(group, "dependencies"))


def add_sources(listing: Listing, tables: dict[str, Any]) -> Listing:
    """Give it the indexes in `source`, which Pipenv and PDM write as Poetry does."""
    sources = tables.get("source")
    named = (strings(table(x).get("url")) for x in (sources if isinstance(sources, list) else []))
    listing.places = [address for found in named for address in found if not is_public(address)]
    if not all(re.fullmatch(INDEX_ADDRESS, address) for address in listing.places):
        # To go on would fetch its private names from a public index.
        listing.faults.append(unsupported(f"a source in {listing.file} is a path or holds a variable"))
    elif listing.places:
        listing.indexes = {"UV_INDEX": " ".join(listing.places)}
    return listing


def _is_optional(value: object) -> bool:
    return all(table(x).get("optional") for x in (value if isinstance(value, list) else [value]))


def read_table(kind: Kind, name: str, dependencies: dict[str, Any], file: str = _FILE) -> Listing:
    """A Pipfile's tables have the same shape."""
    listing = Listing(kind, name, file)
    for package, value in dependencies.items():
        for choice in value if isinstance(value, list) else [value]:
            detail = choice if isinstance(choice, dict) else {"version": choice}
            try:
                listing.lines.append((file, _line(package, detail)))
            except ValueError as error:
                listing.faults.append(broken(f"In {file}, {package} is not valid: {error}"))
    return listing


def _line(package: str, detail: dict[str, Any]) -> str:
    markers = strings(detail.get("markers"))
    if "platform" in detail:
        markers.append(f"sys_platform == {detail['platform']!r}")
    sides = alternatives(str(detail.get("python", "*")))
    if all(sides):
        clauses = (" and ".join(_python_marker(x.operator, x.version) for x in side) for side in sides)
        markers.append(" or ".join(f"({clause})" for clause in clauses))
    # The standard syntax has no "or", so the last alternative, which is usually the newest, stands for all.
    address = table_address(detail)
    versions = f" @ {address}" if address else alternatives(str(detail.get("version", "*")))[-1]
    extras = ",".join(strings(detail.get("extras")))
    marker = " and ".join(f"({marker})" for marker in markers)
    return f"{package}{extras and f'[{extras}]'}{versions}{marker and ' ; '}{marker}"


def _python_marker(operator: str, version: str) -> str:
    return f"python{'_full' if version.count('.') > 1 else ''}_version {operator} {version!r}"


def _clause(operator: str, version: str) -> str:
    if operator not in ("^", "~"):
        return f"{'==' if operator in ('', '=') else operator}{version}"
    version = version.removesuffix(".*")
    release = Version(version).release
    if operator == "~":
        place = min(1, len(release) - 1)
    else:
        place = next((index for index, number in enumerate(release) if number), len(release) - 1)
    return f">={version},<{'.'.join(map(str, (*release[:place], release[place] + 1)))}"
