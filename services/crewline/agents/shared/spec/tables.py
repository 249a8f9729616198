"""The tables that a spec becomes, with every name in code decided. `layout.py` builds them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from crewline.agents.shared.spec.fields import FieldSpec, OnDelete
from crewline.agents.shared.spec.formulas import Formula

DISPLAY_TYPES = ("string", "text", "email", "choice", "integer", "date", "uuid")


@dataclass(frozen=True)
class Link:
    """A foreign key from `columns` to `targets` of `table`, all by name. `attribute` holds the record."""

    attribute: str
    columns: tuple[str, ...]
    table: str
    targets: tuple[str, ...]
    class_name: str
    label: str
    on_delete: OnDelete
    required: bool
    # Required references form a cycle through it, so their first records can only be saved together.
    deferred: bool
    # Whether the database has a constraint for it. If not, the app alone checks it.
    foreign_key: bool = True


@dataclass(frozen=True)
class Column:
    """`key` is its name in the spec, `name` in code and JSON, and `sql_name` in the database."""

    key: str
    name: str
    sql_name: str
    label: str
    field: FieldSpec
    # What gives its type: `field`, or for a reference the field that it points at.
    value: FieldSpec
    nullable: bool
    # Set for a reference field. A key that a rule declares is only among the table's `links`.
    link: Link | None
    # With fields by their name in code, and entities by their table's `name`. Such a column is not stored.
    formula: Formula | None = None
    # The `attribute` of a link, and the name of the column to copy from that record.
    copied: tuple[str, str] | None = None
    # It holds a comment's author, and the API sets it to the user who is signed in.
    signed: bool = False

    @property
    def filled_in(self) -> bool:
        """Whether the API has a value for it when a request gives none."""
        return bool(self.copied or self.signed)

    @property
    def default(self) -> bool | int | float | str | None:
        field = self.field
        if field.type == "boolean" and field.default is None and not (field.required or field.nullable):
            return False
        return field.default

    @property
    def must_be_given(self) -> bool:
        supplied = self.field.auto or self.formula is not None or self.filled_in or self.default is not None
        return not (self.nullable or supplied)

    @property
    def takes_empty_text(self) -> bool:
        """Whether blank text is stored as "". In any other column it counts as no value."""
        return self.field.allow_empty and not (self.nullable or self.filled_in or self.field.secret)

    @property
    def served(self) -> bool:
        """Whether its value may ever leave the database."""
        return not self.value.secret and self.value.type != "binary"


@dataclass(frozen=True)
class Lines:
    """The records of `table` are saved with the one that their `link` points at, and are its `name`."""

    name: str
    label: str
    table: str
    link: Link


@dataclass(frozen=True)
class Many:
    """One side of a many-to-many link, kept in `table`: `own` points at this side, and `other` at the other."""

    name: str
    label: str
    table: str
    own: Link
    other: Link


@dataclass(frozen=True)
class Conversation:
    """A table's records are comments on those that `parents` point at. Columns are given by name."""

    parents: tuple[Link, ...]
    text: str
    time: str | None
    # A note may stand alone, and a comment may not.
    needs_parent: bool


@dataclass(frozen=True)
class Table:
    """`key` is its name in the spec, `name` in code and URLs, and `sql_name` in the database."""

    key: str
    name: str
    sql_name: str
    class_name: str
    label: str
    plural: str
    description: str
    # All of them in the spec's order, the key's and the computed ones too.
    columns: tuple[Column, ...]
    # Empty only for an internal table.
    primary_key: tuple[Column, ...]
    display: Column | None
    unique: tuple[tuple[Column, ...], ...]
    ordered: tuple[tuple[Column, ...], ...]
    indexes: tuple[tuple[Column, ...], ...]
    links: tuple[Link, ...]
    part_of: Link | None
    # It joins two tables, and is edited from their pages.
    is_link: bool
    # It is in the database, and has no routes and no page.
    internal: bool
    lines: tuple[Lines, ...] = ()
    many: tuple[Many, ...] = ()
    conversation: Conversation | None = None

    @property
    def path(self) -> str:
        return "/" + self.name.replace("_", "-")

    @property
    def stored(self) -> list[Column]:
        return [column for column in self.columns if column.formula is None]

    @property
    def entered(self) -> list[Column]:
        """The columns that a person can fill in."""
        return [column for column in self.stored if not column.field.auto]

    @property
    def foreign_keys(self) -> list[Link]:
        return [link for link in self.links if link.foreign_key]

    @property
    def references(self) -> list[Column]:
        return [column for column in self.columns if column.link]

    def column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)


def creation_order(tables: list[Table]) -> list[Table]:
    """Parents first. Where references form a cycle, only required ones that are not deferred point back."""
    by_name = {table.name: table for table in tables}
    try:
        order = list(TopologicalSorter(_parents(tables, every=True)).static_order())
    except CycleError:
        order = list(TopologicalSorter(_parents(tables, every=False)).static_order())
    return [by_name[name] for name in order]


def _parents(tables: list[Table], *, every: bool) -> Mapping[str, list[str]]:
    return {
        table.name: [
            link.table
            for link in table.links
            if link.table != table.name and (every or (link.required and not link.deferred))
        ]
        for table in tables
    }
