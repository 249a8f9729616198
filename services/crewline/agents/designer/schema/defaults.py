"""A column's DEFAULT as a field's."""

import datetime as dt
import re

from crewline.agents.designer.schema import expressions
from crewline.protocol.sqldump import Token

_NOW = re.compile(
    r"(pg_catalog \. )?(timezone 'utc' , )?"
    r"(current_timestamp|current_date|curdate|localtimestamp|utc_timestamp|now|'now'|sysdate|getdate"
    r"|(clock|statement|transaction)_timestamp|date(time)? 'now'( , 'localtime')?|datetime current_timestamp"
    r"|strftime '%y-%m-%d[ t]%h:%m:%[fs]z?' , 'now')( \d)?( at time zone 'utc')?"
)
_RANDOM = re.compile(r"(\w+ \. )?(gen_random_uuid|uuid_generate_v[14]|uuidv[47]|uuid)")
_TRUTH = dict.fromkeys(("true", "t", "1", "yes", "y", "on"), True)
_TRUTH |= dict.fromkeys(("false", "f", "0", "no", "n", "off"), False)


def normalised(tokens: list[Token]) -> str:
    """In lower case, without brackets, and with one space between tokens."""
    return " ".join(
        f"'{x.value}'" if x.kind == "string" else x.value for x in expressions.unbracketed(tokens)
    ).lower()


def is_sequence(tokens: list[Token]) -> bool:
    return bool(re.match(r"(pg_catalog \. )?nextval |next value for ", normalised(tokens)))


def is_now(tokens: list[Token]) -> bool:
    return bool(_NOW.fullmatch(normalised(tokens)))


def value(tokens: list[Token], kind: str) -> bool | int | float | str | None:
    """Of a default without casts, for a field of this type. None if a spec cannot express it."""
    if kind in ("date", "datetime") and is_now(tokens):
        return "today" if kind == "date" else "now"
    if kind == "uuid":
        return "random" if _RANDOM.fullmatch(normalised(tokens)) else None
    if kind == "json" and normalised(tokens) in ("json_object", "json_array"):
        return "{}" if normalised(tokens) == "json_object" else "[]"
    bare = expressions.unbracketed(tokens)
    if len(bare) == 2 and bare[0].key in ("B", "DATE", "TIME", "TIMESTAMP"):
        bare = bare[1:]
    if len(bare) != 1 or (bare[0].kind == "word" and bare[0].key not in ("TRUE", "FALSE")):
        return None
    return _constant(bare[0], kind)


def _constant(token: Token, kind: str) -> bool | int | float | str | None:
    if kind == "boolean":
        return _TRUTH.get(token.value.lower())
    if kind in ("integer", "float", "decimal"):
        found = expressions.number({"TRUE": "1", "FALSE": "0"}.get(token.key, token.value))
        return None if found is None else expressions.plain(found)
    if kind in ("date", "time", "datetime"):
        try:
            moment = getattr(dt, kind).fromisoformat(token.value)
        except ValueError:
            return None
        if kind == "datetime" and moment.utcoffset() == dt.timedelta(0):
            moment = moment.replace(tzinfo=None)
        return str(moment.isoformat())
    return None if kind == "binary" else token.value
