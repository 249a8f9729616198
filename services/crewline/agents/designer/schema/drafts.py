"""Tables part of the way to becoming a spec's entities."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from crewline.agents.designer.schema.database import SqlColumn, SqlTable
from crewline.agents.designer.schema.notes import Notes

# The keys of a FieldSpec.
Settings = dict[str, Any]


@dataclass(eq=False)
class DraftRule:
    """A spec's `Rule`, over SQL columns that have no name in the spec yet."""

    kind: Literal["unique", "index", "ordered", "reference"]
    columns: list[SqlColumn]
    to: TableDraft | None = None
    to_columns: list[SqlColumn] = field(default_factory=list)
    on_delete: str | None = None
    # The SQL declares no such key: the column's name suggested it, and the user agreed.
    by_name: bool = False


@dataclass(eq=False)
class TableDraft:
    """An entity being built from a SQL table. It refers to columns and other drafts, since names are chosen last."""

    table: SqlTable
    notes: Notes
    framework: str = ""
    internal: bool = False
    fields: dict[SqlColumn, Settings] = field(default_factory=dict)
    # Generated columns. They take no part in keys or rules.
    computed: dict[SqlColumn, Settings] = field(default_factory=dict)
    # Those whose settings a CHECK has narrowed.
    checked: set[SqlColumn] = field(default_factory=set)
    # Those that a CHECK keeps from holding empty text, or may.
    never_empty: set[SqlColumn] = field(default_factory=set)
    primary_key: list[SqlColumn] = field(default_factory=list)
    rules: list[DraftRule] = field(default_factory=list)
    # The foreign keys that become reference fields. The others are among the rules.
    references: dict[SqlColumn, DraftRule] = field(default_factory=dict)
    link: bool = False
    part_of: SqlColumn | None = None

    def subject(self, *columns: str) -> str:
        """How the report names this table, or some of its columns."""
        if len(columns) > 1:
            return f"{self.table.name} ({', '.join(columns)})"
        return ".".join([self.table.name, *columns])

    def assume(self, heading: str, *columns: str) -> None:
        """Report a decision under `heading`. Those about a framework's tables are of no interest."""
        if not self.framework:
            self.notes.assume(heading, self.subject(*columns))

    def lose(self, heading: str, *columns: str, detail: str = "") -> None:
        """Report, under `heading`, something that the database has and the app will lack."""
        subject = self.subject(*columns) + (f" ({detail})" if detail else "")
        if self.framework:
            self.notes.assume("in a framework's tables, the app needs no exact copy of", subject)
        else:
            self.notes.lose(heading, subject)

    @property
    def unique_keys(self) -> list[list[SqlColumn]]:
        """The primary key, and the columns of each unique rule."""
        return [self.primary_key, *(x.columns for x in self.rules if x.kind == "unique")]

    def is_required(self, column: SqlColumn) -> bool:
        return column.not_null or column in self.primary_key
