"""ALTER and DROP."""

import dataclasses

from crewline.agents.designer.schema import definitions
from crewline.agents.designer.schema.cursor import Cursor
from crewline.agents.designer.schema.database import Constraint, Database, SqlColumn, SqlTable
from crewline.protocol.sqldump import Token

# Changes to storage, ownership and the like.
_HARMLESS = (
    *("OWNER", "ENABLE", "DISABLE", "FORCE", "NO", "CLUSTER", "REPLICA", "SET", "RESET", "VALIDATE", "LOCK"),
    *("AUTO_INCREMENT", "ENGINE", "DEFAULT", "CHARACTER", "CHARSET", "COLLATE", "CONVERT", "ROW_FORMAT"),
    *("ALGORITHM", "ORDER", "PARTITION", "COMMENT"),
)
_SUFFIXES = {"unique": "key", "foreign": "fkey", "check": "check", "index": "idx"}
_UNREAD = "changes that were not understood"


def altered(cursor: Cursor, database: Database, optional: bool = False) -> SqlTable | None:
    """The table that is named next, if changes to it count."""
    line, path = cursor.line, cursor.path()
    table = database.find(path)
    known = optional or any(path[-1] in names for names in database.others.values())
    if table is None and not known and not cursor.sees("OWNER TO", "DISABLE KEYS", "ENABLE KEYS"):
        database.notes.lose("changes to tables that the file has not created", f"{path[-1]} (line {line})")
    return None if table is None or table.unread else table


def alter_table(optional: bool, cursor: Cursor, database: Database) -> None:
    cursor.take("ONLY")
    # pg_dump --clean begins by taking apart the tables that it will create.
    optional |= not database.tables and any(x.key == "DROP" for x in cursor.tokens)
    if table := altered(cursor, database, optional):
        cursor.take("*")
        for action in cursor.items():
            _change_table(action, table, database)


def _change_table(cursor: Cursor, table: SqlTable, database: Database) -> None:
    if cursor.take("ADD COLUMN", "ADD"):
        if cursor.take("IF NOT EXISTS") and table.column(cursor.peek().value):
            return
        for item in cursor.group().items() if cursor.sees("(") else [cursor]:
            _add(item, table)
    elif cursor.take("DROP"):
        _drop_part(cursor, table, database)
    elif verb := cursor.take("MODIFY COLUMN", "MODIFY", "CHANGE COLUMN", "CHANGE"):
        cursor.take("IF EXISTS")
        old = database.named_column(table, cursor)
        cursor.at -= verb.startswith("MODIFY")
        new = definitions.read_column(cursor, table)
        _rename_column(old, new.name, table, database)
        table.columns[table.columns.index(old)] = new
    elif cursor.take("RENAME"):
        _rename(cursor, table, database)
    elif cursor.take("SET SCHEMA"):
        database.rename(table, cursor.name(), table.name)
    elif cursor.take("ATTACH PARTITION"):
        if partition := database.find(cursor.path()):
            partition.partition_of = table
    elif cursor.take("ALTER CONSTRAINT", "ALTER INDEX", *_HARMLESS):
        return
    elif cursor.take("ALTER COLUMN", "ALTER"):
        _change_column(cursor, database.named_column(table, cursor), database)
    else:
        database.notes.lose(_UNREAD, f"line {cursor.line}")


def _add(cursor: Cursor, table: SqlTable) -> None:
    if cursor.sees("PARTITION"):
        return
    definitions.read_item(cursor, table)
    # ADD PRIMARY KEY USING INDEX
    for key in table.constraints[-1:]:
        if key.kind in ("primary", "unique") and not key.columns and not key.partial:
            key.columns = next((list(x.columns) for x in table.constraints if x.name == key.name), [])


def _change_column(cursor: Cursor, column: SqlColumn, database: Database) -> None:
    if cursor.take("SET DEFAULT"):
        column.default = cursor.until().tokens
    elif cursor.take("DROP DEFAULT"):
        column.default = []
    elif found := cursor.take("SET NOT NULL", "DROP NOT NULL"):
        column.not_null = found.startswith("SET")
    elif found := cursor.take("ADD GENERATED", "DROP IDENTITY"):
        column.auto = found.startswith("ADD")
    elif cursor.take("SET DATA TYPE", "TYPE"):
        column.auto |= "serial" in column.type.name
        column.type = definitions.read_type(cursor)
    elif not cursor.take("SET", "RESET", "RESTART", "OWNER"):
        database.notes.lose(_UNREAD, f"line {cursor.line}")


def _postgres_name(table: SqlTable, key: Constraint) -> str:
    parts = ["pkey"] if key.kind == "primary" else [*key.columns, _SUFFIXES.get(key.kind, "")]
    return "_".join([table.name, *parts])


def _names(table: SqlTable, key: Constraint) -> set[str]:
    """Its name, or else those that PostgreSQL and MySQL would give it."""
    if key.name:
        return {key.name.lower()}
    found = {_postgres_name(table, key)}
    if key.kind == "foreign":
        found.add(f"{table.name}_ibfk_{[x for x in table.of_kind('foreign') if not x.name].index(key) + 1}")
    elif key.kind in ("unique", "index"):
        found.update(key.columns[:1])
    return {x.lower() for x in found}


def _named(table: SqlTable, name: str, *kinds: str) -> list[Constraint]:
    return [
        x for x in table.constraints if (not kinds or x.kind in kinds) and name.lower() in _names(table, x)
    ]


def _drop_part(cursor: Cursor, table: SqlTable, database: Database) -> None:
    line = cursor.line
    what = (
        cursor.take("PRIMARY KEY", "FOREIGN KEY", "CONSTRAINT", "CHECK", "INDEX", "KEY", "COLUMN") or "COLUMN"
    )
    optional = cursor.take("IF EXISTS")
    if what == "PRIMARY KEY":
        gone = table.of_kind("primary")
    elif what != "COLUMN":
        kinds = {"FOREIGN KEY": ["foreign"], "INDEX": ["index", "unique"], "KEY": ["index", "unique"]}
        gone = _named(table, cursor.name(), *kinds.get(what, ()))
        if not gone and not optional:
            database.notes.lose(_UNREAD, f"line {line}")
    elif optional and not table.column(cursor.peek().value):
        return
    else:
        column = database.named_column(table, cursor)
        used = {
            x: [*x.columns, *(y.value for y in x.condition if y.kind != "string")] for x in table.constraints
        }
        gone = [x for x, names in used.items() if column in map(table.column, names)]
        table.columns.remove(column)
    table.constraints = [x for x in table.constraints if x not in gone]


def _rename(cursor: Cursor, table: SqlTable, database: Database) -> None:
    if database.dump.dialect == "PostgreSQL":
        # Constraints keep the names that they were given at first.
        for key in table.constraints:
            key.name = key.name or _postgres_name(table, key)
    if cursor.take("CONSTRAINT", "INDEX", "KEY"):
        keys = _named(table, cursor.name())
        cursor.need("TO")
        name = cursor.name()
        for key in keys:
            key.name = name
    elif cursor.take("COLUMN") or cursor.peek(1).key == "TO":
        column = database.named_column(table, cursor)
        cursor.need("TO")
        _rename_column(column, cursor.name(), table, database)
    else:
        cursor.take("TO", "AS")
        path = cursor.path()
        database.rename(table, path[-2] if len(path) > 1 else table.schema, path[-1])


def _rename_column(column: SqlColumn, name: str, table: SqlTable, database: Database) -> None:
    if name == column.name:
        return

    def renamed(names: list[str]) -> list[str]:
        return [name if table.column(x) is column else x for x in names]

    def renamed_in(expression: list[Token]) -> list[Token]:
        return [
            x._replace(kind="name", value=name, key="")
            if x.kind != "string" and table.column(x.value) is column
            else x
            for x in expression
        ]

    for key in database.keys_to(table):
        key.target_columns = renamed(key.target_columns)
    for key in table.constraints:
        key.columns = renamed(key.columns)
        key.condition = renamed_in(key.condition)
    for other in table.columns:
        if other.generated:
            other.generated = renamed_in(other.generated)
    column.name = name


def alter_other(kind: str, cursor: Cursor, database: Database) -> None:
    path = cursor.path()
    values = database.enums.get(database.qualified(path)) if kind == "TYPE" else None
    if kind == "INDEX":
        name = cursor.name() if cursor.take("RENAME TO") else None
        for key in (x for table in database.tables if name for x in _named(table, path[-1])):
            key.name = name or ""
    elif kind == "DOMAIN" and (domain := database.domains.get(path[-1])):
        if cursor.sees("ADD", "DROP CONSTRAINT"):
            _change_table(cursor, domain, database)
        else:
            _change_column(cursor, domain.columns[0], database)
    elif values is not None:
        _change_enum(cursor, database.qualified(path), values, database)


def _change_enum(cursor: Cursor, path: tuple[str, str], values: list[str], database: Database) -> None:
    if cursor.take("ADD VALUE IF NOT EXISTS", "ADD VALUE"):
        value, side, other = cursor.next().value, cursor.next().key, cursor.next().value
        if value not in values:
            values.insert(
                values.index(other) + (side == "AFTER") if side and other in values else len(values), value
            )
    elif cursor.take("RENAME VALUE"):
        values[:] = [cursor.peek(2).value if x == cursor.peek().value else x for x in values]
    elif cursor.take("RENAME TO"):
        new = (path[0], cursor.name())
        database.enums[new] = database.enums.pop(path)
        for column in (x for table in database.tables for x in table.columns):
            if column.type.path and database.qualified(column.type.path) == path:
                column.type = dataclasses.replace(column.type, name=new[1].lower(), path=new)


def drop(kind: str, cursor: Cursor, database: Database) -> None:
    for item in cursor.items():
        path = item.path()
        if kind == "INDEX":
            tables = [database.find(item.path())] if item.take("ON") else database.tables
            for table in filter(None, tables):
                gone = _named(table, path[-1], "index", "unique")
                table.constraints = [x for x in table.constraints if x not in gone]
        elif kind.startswith("TABLE"):
            # Before each table of a second database, a dump drops any of that name there.
            found = database.find(database.qualified(path))
            if found and found.schema == database.qualified(path)[0]:
                database.remove(found)
                database.dropped.append(found.name)
