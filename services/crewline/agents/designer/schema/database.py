"""The database that a dump would make, in SQL's own terms."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from crewline.agents.designer.schema.cursor import Cursor, refusal
from crewline.agents.designer.schema.notes import Notes
from crewline.protocol.errors import suggest
from crewline.protocol.sqldump import Dump, Token


@dataclass(frozen=True)
class SqlType:
    """`name` is in lower case, without a schema, its arguments or `unsigned`."""

    name: str
    arguments: tuple[str, ...] = ()
    unsigned: bool = False
    array: bool = False
    # As stored, since a type of the user's may have capitals.
    path: tuple[str, ...] = ()


@dataclass(eq=False)
class SqlColumn:
    name: str
    line: int
    type: SqlType
    not_null: bool = False
    default: list[Token] = field(default_factory=list)
    auto: bool = False
    generated: list[Token] | None = None
    set_on_update: bool = False


@dataclass(eq=False)
class Constraint:
    """A key, an index or a CHECK. A `partial` one has a condition or an expression."""

    kind: Literal["primary", "unique", "index", "foreign", "check", "exclude"]
    line: int
    name: str = ""
    columns: list[str] = field(default_factory=list)
    partial: bool = False
    target: tuple[str, ...] = ()
    target_columns: list[str] = field(default_factory=list)
    on_delete: str = ""
    on_update: str = ""
    # A foreign key that is not in the dump: the column's name suggested it, and the user agreed.
    by_name: bool = False
    condition: list[Token] = field(default_factory=list)


@dataclass(eq=False)
class SqlTable:
    name: str
    schema: str
    line: int
    columns: list[SqlColumn] = field(default_factory=list)
    constraints: list[Constraint] = field(default_factory=list)
    comment: str = ""
    has_rowid: bool = True
    partition_of: SqlTable | None = None
    # Temporary, or made by a query: later statements may name it, and it is not built.
    unread: bool = False

    def column(self, name: str) -> SqlColumn | None:
        exact = next((x for x in self.columns if x.name == name), None)
        return exact or next((x for x in self.columns if x.name.lower() == name.lower()), None)

    def foreign_key_columns(self) -> set[SqlColumn]:
        return {column for key in self.of_kind("foreign") for x in key.columns if (column := self.column(x))}

    def of_kind(self, *kinds: str) -> list[Constraint]:
        return [x for x in self.constraints if x.kind in kinds]


class Database:
    """The tables, types and domains that the statements so far have made."""

    def __init__(self, dump: Dump) -> None:
        self.dump = dump
        self.notes = Notes()
        self.schema = "public" if dump.dialect == "PostgreSQL" else ""
        self.tables: list[SqlTable] = []
        self.dropped: list[str] = []
        self.enums: dict[tuple[str, ...], list[str]] = {}
        # A domain is a table of one column, `value`.
        self.domains: dict[str, SqlTable] = {}
        # Views, routines and the like: the names of each kind.
        self.others: dict[str, dict[str, None]] = defaultdict(dict)
        self._by_name: dict[str, list[SqlTable]] = defaultdict(list)

    def qualified(self, path: list[str] | tuple[str, ...]) -> tuple[str, str]:
        return path[-2] if len(path) > 1 and self.dump.dialect != "SQLite" else self.schema, path[-1]

    def find(self, path: list[str] | tuple[str, ...]) -> SqlTable | None:
        """The closest table: a name with no schema may be anywhere on the search path."""
        schema, name = self.qualified(path)
        found = [x for x in self._by_name[name.lower()] if len(path) == 1 or x.schema in (schema, "")]
        return max(found, key=lambda x: (x.schema == schema, x.name == name), default=None)

    def enum(self, path: tuple[str, ...]) -> list[str] | None:
        anywhere = (values for (_, name), values in self.enums.items() if (name,) == path)
        return self.enums.get(self.qualified(path), next(anywhere, None))

    def add(self, table: SqlTable) -> None:
        self.tables.append(table)
        self._by_name[table.name.lower()].append(table)

    def remove(self, table: SqlTable) -> None:
        self.tables.remove(table)
        self._by_name[table.name.lower()].remove(table)

    def keys_to(self, table: SqlTable) -> list[Constraint]:
        return [x for other in self.tables for x in other.of_kind("foreign") if self.find(x.target) is table]

    def rename(self, table: SqlTable, schema: str, name: str) -> None:
        for key in self.keys_to(table):
            key.target = (schema, name)
        self._by_name[table.name.lower()].remove(table)
        self._by_name[name.lower()].append(table)
        table.schema, table.name = schema, name

    def named_column(self, table: SqlTable, cursor: Cursor) -> SqlColumn:
        line = cursor.line
        return self.column(table, cursor.name(), line)

    def column(self, table: SqlTable, name: str, line: int) -> SqlColumn:
        if column := table.column(name):
            return column
        known = [x.name for x in table.columns]
        raise refusal(self.dump, line, f"{table.name!r} has no column {name!r}{suggest(name, known)}")
