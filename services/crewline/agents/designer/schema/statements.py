"""Replays a dump's statements, in order, to find the database that they would leave."""

import copy

from crewline.agents.designer.schema import alterations, definitions
from crewline.agents.designer.schema.cursor import Cursor, refusal
from crewline.agents.designer.schema.database import Constraint, Database, SqlColumn, SqlTable
from crewline.protocol.sqldump import Dump

_OTHERS = {
    "VIEW": "views",
    "TRIGGER": "triggers",
    "PROCEDURE": "procedures",
    "FUNCTION": "functions",
    "AGGREGATE": "functions",
    "EVENT": "scheduled events",
    "RULE": "rewrite rules",
    "POLICY": "row security policies",
    "VIRTUAL TABLE": "virtual tables",
    "FOREIGN TABLE": "foreign tables",
}
_KINDS = {"TABLE", "TABLES", "INDEX", "TYPE", "DOMAIN"}


def replay(dump: Dump) -> Database:
    database = Database(dump)
    for tokens in dump.statements:
        cursor = Cursor(tokens, dump)
        verb = cursor.next().key
        if verb in ("DO", "SOURCE"):
            what = "code that is not run" if verb == "DO" else "other files, which are not read"
            database.notes.lose(f"whatever is made by {what}", f"line {tokens[0].line}")
        elif verb in ("USE", "SET"):
            _choose_schema(verb, cursor, database)
        elif kind := cursor.take(*_OTHERS):
            names, name = database.others[_OTHERS[kind]], cursor.next().value
            names[name] = None
            if verb == "DROP":
                del names[name]
        else:
            modifiers = {x.key for x in cursor.until(_KINDS).tokens}
            _define(verb, modifiers, cursor.next().key, cursor, database)
    return database


def _choose_schema(verb: str, cursor: Cursor, database: Database) -> None:
    if verb == "USE" and database.dump.dialect == "MySQL":
        database.schema = cursor.name()
    elif verb == "SET" and any(x.key == "SEARCH_PATH" for x in cursor.until({"=", "TO"}).tokens):
        cursor.next()
        first = "" if cursor.sees("DEFAULT") else cursor.name().split(",")[0]
        database.schema = "public" if first in ("", "$user") else first


def _define(verb: str, modifiers: set[str], kind: str, cursor: Cursor, database: Database) -> None:
    cursor.take("CONCURRENTLY")
    optional = bool(cursor.take("IF NOT EXISTS", "IF EXISTS"))
    match verb, kind:
        case "CREATE", "TABLE":
            _create_table(modifiers, optional, cursor, database)
        case "CREATE", "INDEX":
            _create_index(modifiers, cursor, database)
        case "CREATE", "TYPE" | "DOMAIN":
            _create_type(kind, cursor, database)
        case "ALTER", "TABLE":
            alterations.alter_table(optional, cursor, database)
        case "ALTER", "TYPE" | "DOMAIN" | "INDEX":
            alterations.alter_other(kind, cursor, database)
        case "DROP", _:
            alterations.drop(kind, cursor, database)
        case "RENAME", _:
            for item in cursor.items():
                table = database.find(item.path())
                item.need("TO")
                if table:
                    database.rename(table, *database.qualified(item.path()))
        case "COMMENT", "TABLE":
            if table := database.find(cursor.path()):
                table.comment = cursor.peek(1).value if cursor.peek(1).kind == "string" else ""


def _create_table(modifiers: set[str], optional: bool, cursor: Cursor, database: Database) -> None:
    line, path = cursor.line, cursor.path()
    schema, name = database.qualified(path)
    table = SqlTable(name, schema, line, unread=bool(modifiers & {"TEMP", "TEMPORARY"}))
    same = database.find(path)
    if same and same.schema == schema and (same.name == name or database.dump.dialect == "SQLite"):
        if optional or table.unread:
            return
        if "REPLACE" not in modifiers:
            raise refusal(
                database.dump,
                line,
                f"the table {name!r} was already created at line {same.line}",
                "Give the dump of one database, with each table once.",
            )
        database.remove(same)
    if cursor.take("PARTITION OF"):
        table.partition_of = _existing(cursor, database)
        table.columns = copy.deepcopy(table.partition_of.columns)
    elif cursor.tokens[-1].key in ("AS", "SELECT", "VALUES") or cursor.sees("OF"):
        table.unread = True
        database.notes.lose("tables that take their columns from a query or a type", name)
    else:
        _read_body(table, cursor, database)
    database.add(table)


def _read_body(table: SqlTable, cursor: Cursor, database: Database) -> None:
    for item in [cursor.until()] if cursor.sees("LIKE") else cursor.group().items():
        if database.dump.dialect != "SQLite" and item.take("LIKE"):
            other = _existing(item, database)
            table.columns += copy.deepcopy(other.columns)
            if database.dump.dialect == "MySQL" or {x.key for x in item.tokens} & {"ALL", "INDEXES"}:
                table.constraints += copy.deepcopy(other.of_kind("primary", "unique", "index", "check"))
        elif not item.sees("PERIOD FOR"):
            definitions.read_item(item, table)
    while cursor:
        if cursor.take("INHERITS"):
            _inherit(table, [_existing(x, database) for x in cursor.group().items()], database)
        elif cursor.take("COMMENT =", "COMMENT"):
            table.comment = cursor.next().value
        elif cursor.take("WITHOUT ROWID"):
            table.has_rowid = False
        elif cursor.sees(")", "PRIMARY", "FOREIGN", "CONSTRAINT", "UNIQUE", "REFERENCES", "NOT NULL"):
            raise cursor.unexpected(f"the end of the table {table.name!r}, whose bracket has closed")
        else:
            cursor.skip()


def _inherit(table: SqlTable, parents: list[SqlTable], database: Database) -> None:
    if len(parents) == 1 and not table.columns:
        table.partition_of = parents[0]
    else:
        database.notes.lose("inheritance, so each is a table of its own", table.name)
    for parent in reversed(parents):
        table.columns[:0] = copy.deepcopy([x for x in parent.columns if not table.column(x.name)])
        table.constraints += copy.deepcopy(parent.of_kind("check"))


def _existing(cursor: Cursor, database: Database) -> SqlTable:
    line, path = cursor.line, cursor.path()
    if table := database.find(path):
        return table
    raise refusal(database.dump, line, f"no table {path[-1]!r} has been created before this line")


def _create_index(modifiers: set[str], cursor: Cursor, database: Database) -> None:
    index = Constraint("unique" if "UNIQUE" in modifiers else "index", cursor.line)
    index.name = "" if cursor.sees("ON") else cursor.path()[-1]
    cursor.until({"ON"})
    cursor.need("ON ONLY", "ON")
    table = alterations.altered(cursor, database)
    method = cursor.next().value.upper() if cursor.take("USING") else "BTREE"
    definitions.read_key_columns(cursor, index)
    cursor.until({"WHERE"})
    condition = [x for x in cursor.tokens[cursor.at + 1 :] if x.key not in ("(", ")")]
    # Empty values never clash, so this condition changes nothing.
    harmless = [x.key for x in condition[1:]] == ["IS", "NOT", "NULL"] and condition[0].value in index.columns
    special = method not in ("BTREE", "HASH") or bool(modifiers & {"FULLTEXT", "SPATIAL"})
    index.partial |= special or (bool(condition) and not harmless)
    if table:
        table.constraints.append(index)


def _create_type(kind: str, cursor: Cursor, database: Database) -> None:
    line, path = cursor.line, cursor.path()
    if kind == "DOMAIN":
        cursor.take("AS")
        domain = database.domains[path[-1]] = SqlTable(path[-1], "", line)
        domain.columns.append(SqlColumn("value", line, definitions.read_type(cursor)))
        definitions.read_rules(cursor, domain.columns[0], domain)
    elif cursor.take("AS ENUM"):
        database.enums[database.qualified(path)] = [x.next().value for x in cursor.group().items()]
