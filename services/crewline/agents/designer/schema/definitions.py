"""The columns and constraints inside CREATE TABLE and ALTER TABLE."""

from crewline.agents.designer.schema.cursor import Cursor, refusal
from crewline.agents.designer.schema.database import Constraint, SqlColumn, SqlTable, SqlType
from crewline.agents.shared.spec.model import MAX_FIELDS
from crewline.protocol.sqldump import Token

# What may follow a column's type, and has no bearing on the app.
_FLAGS = (
    *("NULL", "NOT DEFERRABLE", "DEFERRABLE", "NOT ENFORCED", "ENFORCED", "NOT VALID", "NO INHERIT"),
    *(
        "ASC",
        "DESC",
        "BINARY",
        "STORED",
        "VIRTUAL",
        "PERSISTENT",
        "VISIBLE",
        "INVISIBLE",
        "FIRST",
        "COMPRESSED",
    ),
)
_SETTINGS = (
    *("COLLATE", "CHARACTER SET", "CHARSET", "COMMENT", "ON CONFLICT", "INITIALLY", "AFTER", "SRID"),
    *("STORAGE", "COMPRESSION", "COLUMN_FORMAT", "USING INDEX TABLESPACE"),
)
_KEY_SETTINGS = ("USING", "INCLUDE", "WITH PARSER", "WITH", "KEY_BLOCK_SIZE")
_RULES = ("CONSTRAINT", "NOT", "DEFAULT", "PRIMARY", "UNIQUE", "KEY", "CHECK", "REFERENCES", "GENERATED")
_AFTER_TYPE = {
    x.split()[0] for x in (*_FLAGS, *_SETTINGS, *_RULES, "AS", "ON", "AUTO_INCREMENT", "AUTOINCREMENT")
}
_TYPE_WORDS = (
    *("PRECISION", "VARYING", "WITH", "WITHOUT", "TIME", "ZONE", "UNSIGNED", "SIGNED", "ZEROFILL", "ARRAY"),
    *("CHAR", "CHARACTER", "VARCHAR", "VARBINARY", "INT", "INTEGER", "BIG", "SUB_TYPE", "TEXT"),
    *("YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND", "TO"),
)
_ACTIONS = ("CASCADE", "RESTRICT", "NO ACTION", "SET NULL", "SET DEFAULT")
_CONSTRAINTS = ("CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE", "CHECK", "EXCLUDE USING", "EXCLUDE (")
_INDEXES = ("KEY", "INDEX", "FULLTEXT", "SPATIAL")


def read_item(cursor: Cursor, table: SqlTable) -> None:
    """One entry of a table's list."""
    if not _starts_constraint(cursor):
        add_column(table, read_column(cursor, table), cursor)
    # SQLite needs no commas between constraints.
    while cursor:
        table.constraints.append(_constraint(cursor))
        _skip_options(cursor)
        if cursor and not cursor.sees(*_CONSTRAINTS):
            raise cursor.unexpected("a comma")


def _skip_options(cursor: Cursor) -> None:
    while option := cursor.take(*_SETTINGS, *_KEY_SETTINGS, *_FLAGS):
        if option not in _FLAGS:
            cursor.take("=")
            cursor.skip()


def add_column(table: SqlTable, column: SqlColumn, cursor: Cursor) -> None:
    same = table.column(column.name)
    if same and (same.name == column.name or cursor.dump.dialect != "PostgreSQL"):
        raise refusal(cursor.dump, column.line, f"{table.name!r} has two columns named {column.name!r}")
    if len(table.columns) >= MAX_FIELDS:
        raise refusal(cursor.dump, table.line, f"{table.name!r} is over the limit of {MAX_FIELDS} columns")
    table.columns.append(column)


def _starts_constraint(cursor: Cursor) -> bool:
    if cursor.sees(*_CONSTRAINTS) or (cursor.dump.dialect == "PostgreSQL" and cursor.sees("NOT NULL")):
        return True
    if not cursor.sees(*_INDEXES):
        return False
    # Outside MySQL `key varchar(20)` is a column.
    bracket = next((n for n in (1, 2, 3, 4) if cursor.peek(n).key == "("), None)
    if bracket is None or cursor.peek(bracket + 1).kind in ("number", "string"):
        return False
    return cursor.dump.dialect == "MySQL" or bracket == 1


def read_type(cursor: Cursor) -> SqlType:
    untyped = not cursor or (cursor.peek().key in _AFTER_TYPE and not cursor.sees("CHARACTER", "BINARY"))
    if untyped and cursor.dump.dialect == "SQLite":
        return SqlType("")
    if untyped:
        raise cursor.unexpected("the column's type")
    path = cursor.path()
    words, array = [path[-1].lower()], False
    arguments: tuple[str, ...] = ()
    while True:
        if cursor.sees("["):
            cursor.skip()
            array = True
        elif cursor.sees("("):
            arguments = tuple("".join(y.value for y in x.tokens) for x in cursor.group().items())
        elif not cursor.sees("CHARACTER SET") and (word := cursor.take(*_TYPE_WORDS)):
            words.append(word.lower())
        else:
            break
    name = " ".join(x for x in words if x not in ("unsigned", "signed", "zerofill", "array"))
    unsigned = "unsigned" in words or "zerofill" in words
    return SqlType(name or "integer", arguments, unsigned, array or "array" in words, tuple(path))


def read_column(cursor: Cursor, table: SqlTable) -> SqlColumn:
    """Its keys and CHECKs are added to the table."""
    line, name = cursor.line, cursor.name()
    column = SqlColumn(name, line, read_type(cursor))
    read_rules(cursor, column, table)
    return column


def read_rules(cursor: Cursor, column: SqlColumn, table: SqlTable) -> None:
    name = ""
    while cursor:
        if cursor.take("CONSTRAINT"):
            name = cursor.name()
        elif constraint := _own_constraint(cursor):
            constraint.name, constraint.columns, name = name, [column.name], ""
            table.constraints.append(constraint)
        elif cursor.take(*_SETTINGS):
            cursor.next()
            while cursor.take("."):
                cursor.next()
        elif not cursor.take(*_FLAGS):
            _read_property(cursor, column)


def _read_property(cursor: Cursor, column: SqlColumn) -> None:
    if cursor.take("NOT NULL"):
        column.not_null = True
    elif cursor.take("DEFAULT"):
        column.default = _expression(cursor)
    elif cursor.take("AUTO_INCREMENT", "AUTOINCREMENT"):
        column.auto = True
    elif cursor.take("ON UPDATE"):
        column.set_on_update = bool(_expression(cursor))
    elif cursor.take("GENERATED ALWAYS AS IDENTITY", "GENERATED BY DEFAULT AS IDENTITY"):
        column.auto = column.not_null = True
        if cursor.sees("("):
            cursor.skip()
    elif cursor.take("GENERATED ALWAYS AS", "AS"):
        column.generated = cursor.group().tokens
    else:
        raise cursor.unexpected(f"a comma after the column {column.name!r}")


def _expression(cursor: Cursor) -> list[Token]:
    """Operands and the operators between them. A bare word after those belongs to something else."""
    start = cursor.at
    while cursor:
        while cursor.peek().kind == "symbol" and not cursor.sees("(", "["):
            cursor.next()
        cursor.take("NEXT VALUE FOR")
        if cursor.peek().kind == "word" and cursor.peek(1).kind == "string":
            cursor.next()
        if cursor.take("CASE"):
            cursor.until({"END"})
        cursor.skip()
        while cursor.sees("(", "[", "::"):
            if cursor.take("::"):
                read_type(cursor)
            else:
                cursor.skip()
        if not (cursor.take("AT TIME ZONE") or cursor.peek().kind == "symbol"):
            break
    return cursor.tokens[start : cursor.at]


def _own_constraint(cursor: Cursor) -> Constraint | None:
    line = cursor.line
    if cursor.take("PRIMARY KEY") or (cursor.dump.dialect == "MySQL" and cursor.take("KEY")):
        return Constraint("primary", line)
    if cursor.take("UNIQUE KEY", "UNIQUE NULLS NOT DISTINCT", "UNIQUE NULLS DISTINCT", "UNIQUE"):
        return Constraint("unique", line)
    if cursor.take("CHECK"):
        return Constraint("check", line, condition=cursor.group().tokens)
    return _reference(cursor, Constraint("foreign", line)) if cursor.sees("REFERENCES") else None


def _constraint(cursor: Cursor) -> Constraint:
    line, name = cursor.line, ""
    if cursor.take("CONSTRAINT") and not cursor.sees(*_CONSTRAINTS):
        name = cursor.name()
    start = cursor.need("PRIMARY KEY", "FOREIGN KEY", "UNIQUE", "CHECK", "EXCLUDE", "NOT NULL", *_INDEXES)
    if start == "CHECK":
        return Constraint("check", line, name, condition=cursor.group().tokens)
    if start == "NOT NULL":
        words = [Token("word", x, line, x, x) for x in ("IS", "NOT", "NULL")]
        return Constraint("check", line, name, condition=[cursor.next(), *words])
    if start == "EXCLUDE":
        cursor.until()
        return Constraint("exclude", line, name)
    cursor.take("KEY", "INDEX", "NULLS NOT DISTINCT", "NULLS DISTINCT")
    cursor.take("IF NOT EXISTS")
    if cursor.take("USING INDEX"):
        return Constraint("primary" if start == "PRIMARY KEY" else "unique", line, cursor.name())
    if not cursor.sees("(", "USING"):
        own = cursor.name()
        name = name or own
    if cursor.take("USING"):
        cursor.next()
    constraint = Constraint("index", line, name, partial=start in ("FULLTEXT", "SPATIAL"))
    read_key_columns(cursor, constraint)
    if start == "FOREIGN KEY":
        constraint.kind = "foreign"
        return _reference(cursor, constraint)
    constraint.kind = "primary" if start == "PRIMARY KEY" else "unique" if start == "UNIQUE" else "index"
    return constraint


def read_key_columns(cursor: Cursor, constraint: Constraint) -> None:
    items = cursor.group().items()
    if not items:
        raise refusal(cursor.dump, constraint.line, "this key names no column")
    for item in items:
        is_prefix = item.peek(1).key == "(" and item.peek(2).kind == "number" and item.peek(3).key == ")"
        after_name = item.tokens[4 if is_prefix else 1 :]
        has_signs = item.peek().kind == "symbol" or any(
            x.kind == "symbol" and x.key != "." for x in after_name
        )
        if has_signs or any(x.key in ("IS", "AND", "OR") for x in after_name):
            constraint.partial = True
        else:
            constraint.columns.append(item.name())


def _reference(cursor: Cursor, key: Constraint) -> Constraint:
    cursor.need("REFERENCES")
    key.target = tuple(cursor.path())
    if cursor.sees("("):
        key.target_columns = [x.name() for x in cursor.group().items()]
    while clause := cursor.take("ON DELETE", "ON UPDATE", "MATCH"):
        if clause == "MATCH":
            cursor.next()
        elif clause == "ON UPDATE":
            key.on_update = cursor.need(*_ACTIONS)
        else:
            key.on_delete = cursor.need(*_ACTIONS)
            if cursor.sees("("):
                key.on_delete += " of some columns"
                cursor.skip()
    return key
