"""What a request asks for, and the report on how each part of it was read."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Report:
    """The lines that tell the user what was built, what was assumed, and what was asked for and not built."""

    built: list[str] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)
    not_built: list[str] = field(default_factory=list)
    # For a SQL file, whose long lists are cut: the same account with nothing cut.
    whole: Report | None = None
    # For a SQL file: the relations by name that the user could still agree to.
    link_offers: dict[str, str] = field(default_factory=dict)
    # The model that made the design, if one did.
    model: str = ""
    # A request in the bracket form that gives the same spec.
    understood: str = ""

    def without_repeats(self) -> Report:
        """Its three lists alone, each with every line once."""
        built, assumed, not_built = (
            list(dict.fromkeys(x)) for x in (self.built, self.assumed, self.not_built)
        )
        return Report(built, assumed, not_built)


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
    said: str = ""


@dataclass(frozen=True)
class LinkWish:
    """Each `child` refers to one `parent`, or to `many`. It is `stated` if the request says so outright."""

    child: str
    parent: str
    stated: bool = False
    many: bool = False
    # It is wanted only if no chain of other links joins the two.
    if_alone: bool = False


@dataclass(frozen=True)
class LooseField:
    """A field that is asked for, or refused, apart from any list. It may be meant for `table`."""

    said: str
    wanted: bool
    table: str | None = None


@dataclass
class Wishes:
    """Everything that was read from a request. The readers fill it in, and `composer` makes entities of it."""

    name: str = ""
    # Who or what the app is for, as "bakery" is in "an app for my bakery". It is a fallback for the name.
    audience: str = ""
    # The kinds of app whose usual tables are wanted.
    kinds: list[str] = field(default_factory=list)
    # The kinds that decide what the words mean. In "a CRM for my clinic", the clinic adds no tables.
    vocabulary_kinds: tuple[str, ...] = ()
    # The request wants the tables that it names, without the other usual ones of its kind.
    only_named: bool = False
    # The request is in the bracket form, so nothing is added to it.
    exact: bool = False
    tables: dict[str, TableWish] = field(default_factory=dict)
    excluded: list[str] = field(default_factory=list)
    links: list[LinkWish] = field(default_factory=list)
    loose_fields: list[LooseField] = field(default_factory=list)
    report: Report = field(default_factory=Report)
