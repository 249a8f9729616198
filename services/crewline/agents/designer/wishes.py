"""What a request asks for, and the account of how each part of it was taken."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Report:
    built: list[str] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)
    not_built: list[str] = field(default_factory=list)
    # For a SQL file, whose long lists are cut: the same account with nothing cut.
    whole: Report | None = None
    # For a SQL file: the relations by name that the user could still agree to.
    link_offers: dict[str, str] = field(default_factory=dict)
    # The model that made the design, if one did.
    model: str = ""


@dataclass(frozen=True)
class FieldWish:
    """A field by its name. `rules` are keys of a spec's field; `target` is a word that may name an entity."""

    name: str
    rules: dict[str, Any] = field(default_factory=dict)
    target: str = ""


@dataclass
class TableWish:
    """`listed` fields replace the catalogue's, and `extra` ones are added to them."""

    label: str | None = None
    listed: list[FieldWish] = field(default_factory=list)
    extra: list[FieldWish] = field(default_factory=list)


@dataclass(frozen=True)
class LinkWish:
    """Each `child` refers to one `parent`."""

    child: str
    parent: str


@dataclass(frozen=True)
class LooseField:
    """A field that is asked for, or refused, with no table or with `table`."""

    said: str
    wanted: bool
    table: str | None = None


@dataclass
class Wishes:
    name: str = ""
    setting: str = ""
    kinds: list[str] = field(default_factory=list)
    only: bool = False
    tables: dict[str, TableWish] = field(default_factory=dict)
    excluded: list[str] = field(default_factory=list)
    links: list[LinkWish] = field(default_factory=list)
    loose_fields: list[LooseField] = field(default_factory=list)
    report: Report = field(default_factory=Report)
