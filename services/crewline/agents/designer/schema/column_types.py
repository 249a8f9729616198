"""The type of field that holds what a column can hold."""

import re

from crewline.agents.designer.schema import conventions, defaults
from crewline.agents.designer.schema.database import Database, SqlColumn, SqlType
from crewline.agents.designer.schema.drafts import Settings, TableDraft
from crewline.agents.shared.spec.fields import MAX_CHOICES, MAX_DIGITS, MAX_LENGTH, MAX_PLACES
from crewline.agents.shared.spec.words import one_line

UNSTATED_LENGTH = 100_000
_INTEGER_BITS = {
    8: "tinyint|int1",
    16: "smallint|int2|smallserial|serial2",
    24: "mediumint|int3",
    32: "int|integer|int4|serial|serial4",
    64: "bigint|int8|bigserial|serial8",
}
_PLAIN = {
    "boolean": "bool|boolean",
    "float": r"real|float[48]?|double( precision)?",
    "date": "date",
    "time": "time( without time zone)?",
    "json": "jsonb?",
    "binary": r"bytea|(tiny|medium|long)?blob|(var)?binary|long varbinary",
}
_TEXTS = (
    r"(national |n)?(char|character|varchar2?)( varying)?|bpchar|citext|name|(tiny|medium|long|n)?text|long.*"
)


def field_type(column: SqlColumn, draft: TableDraft, database: Database) -> Settings | None:
    """None for a type that the app cannot read and write."""
    kind, dialect = column.type, database.dump.dialect
    if kind.array:
        return None
    if kind.name == "enum" or (kind.path and database.enum(kind.path) is not None):
        return _enum(column, draft, database)
    if dialect == "MySQL" and (own := _of_mysql(column, draft)):
        return own
    for name, pattern in _PLAIN.items():
        if re.fullmatch(pattern, kind.name):
            return {"type": name} | ({"min": 0} if name == "float" and kind.unsigned else {})
    if re.fullmatch(r"datetime|timestamp(tz| with(out)? time zone)?", kind.name):
        return {"type": "datetime", "timezone": kind.name.endswith(("tz", "with time zone"))}
    if kind.name in ("numeric", "decimal", "dec", "fixed"):
        return _decimal(column, draft, dialect)
    if dialect == "SQLite":
        return _by_affinity(column, draft)
    if bits := next((n for n, pattern in _INTEGER_BITS.items() if re.fullmatch(pattern, kind.name)), None):
        return _integer(bits, kind.unsigned)
    return _textlike(column, draft)


def _textlike(column: SqlColumn, draft: TableDraft) -> Settings | None:
    kind = column.type
    if kind.name == "uuid":
        return {"type": "uuid"}
    if re.fullmatch("inet[46]?|cidr|macaddr8?", kind.name):
        draft.never_empty.add(column)
        draft.assume("network addresses are text", column.name)
        return {"type": "string", "max_length": 50}
    if kind.name in ("char", "character") and not kind.arguments:
        return {"type": "string", "max_length": 1}
    return textual(column) if re.fullmatch(_TEXTS, kind.name) else None


def textual(column: SqlColumn) -> Settings:
    length = next(iter(_numbers(column.type)), 0)
    if length:
        return {"type": "string" if length <= 1000 else "text", "max_length": min(length, MAX_LENGTH)}
    if column.type.name in ("mediumtext", "longtext"):
        return {"type": "text", "max_length": MAX_LENGTH}
    if conventions.is_prose(column.name):
        return {"type": "text"}
    return {"type": "string", "max_length": UNSTATED_LENGTH}


def are_choices(values: list[str]) -> bool:
    try:
        return 0 < len(values) <= MAX_CHOICES and all(one_line(x) == x for x in values)
    except ValueError:
        return False


def _numbers(kind: SqlType) -> list[int]:
    return [int(x) for x in kind.arguments if re.fullmatch(r"[0-9]{1,10}", x)]


def _integer(bits: int, unsigned: bool) -> Settings:
    low, high = (0, 2**bits - 1) if unsigned else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    if bits == 64:
        return {"type": "integer", "min": 0} if unsigned else {"type": "integer"}
    return {"type": "integer", "min": low, "max": high}


def _enum(column: SqlColumn, draft: TableDraft, database: Database) -> Settings:
    native = database.enum(column.type.path)
    values = list(dict.fromkeys(column.type.arguments if native is None else native))
    if not are_choices(values):
        draft.lose("enums with an empty, padded or very long value, which take any text", column.name)
        if "" not in values:
            draft.never_empty.add(column)
        return {"type": "string", "max_length": UNSTATED_LENGTH}
    return {"type": "choice", "choices": values} | (
        {} if native is None else {"sql_enum": column.type.path[-1]}
    )


def _of_mysql(column: SqlColumn, draft: TableDraft) -> Settings | None:
    match column.type.name, column.type.arguments:
        case ("tinyint" | "bit", ("1",)) | ("bit", ()):
            return {"type": "boolean"}
        case "timestamp", _:
            return {"type": "datetime", "timezone": True}
        case "char" | "varchar", ("36",) if defaults.normalised(column.default) == "uuid":
            return {"type": "uuid"}
        case "year", _:
            return {"type": "integer", "min": 1901, "max": 2155}
        case "serial", _:
            return _integer(64, unsigned=True)
        case "tinytext", _:
            return {"type": "string", "max_length": 255}
        case "set", values:
            draft.lose("the lists of SET columns, which take any text", column.name)
            return {"type": "string", "max_length": max(1, min(len(",".join(values)), MAX_LENGTH))}
    return None


def _decimal(column: SqlColumn, draft: TableDraft, dialect: str) -> Settings:
    stated = _numbers(column.type) or ([10] if dialect == "MySQL" else [])
    if not stated:
        stated = [15, 4] if dialect == "SQLite" else [28, 6]
        draft.assume(
            f"numbers of no stated size have {stated[0]} digits, {stated[1]} after the point", column.name
        )
    digits, places = max(1, *stated[:2]), [*stated, 0][1]
    if digits > MAX_DIGITS or places > MAX_PLACES:
        places = min(places, MAX_PLACES, MAX_DIGITS - min(digits - places, 20))
        digits = min(digits, MAX_DIGITS)
        draft.lose("decimals that are cut to fewer digits", column.name, detail=f"{digits}, {places} places")
    return {"type": "decimal", "digits": digits, "places": places} | (
        {"min": 0} if column.type.unsigned else {}
    )


def _by_affinity(column: SqlColumn, draft: TableDraft) -> Settings:
    """SQLite takes any word as a type, and goes by the letters in it."""
    name = column.type.name
    if (name, column.type.arguments) == ("tinyint", ("1",)):
        return {"type": "boolean"}
    if "int" in name and not re.search("point|interval", name):
        return _integer(64, column.type.unsigned)
    if name in ("money", "currency", "number"):
        return _decimal(column, draft, "SQLite")
    if not re.search("char|clob|text|string", name):
        draft.assume("columns of no known type hold text", column.name)
    return textual(column)
