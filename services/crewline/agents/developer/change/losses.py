"""What a change of type can cost, and which values can be given to rows that have none."""

import datetime as dt
from decimal import Decimal

from crewline.agents.shared.spec import Column, FieldSpec
from crewline.agents.shared.spec.fields import DECIMAL_DIGITS, NUMBERS, STORED_AS_TEXT

# The longest text that a value of any other plain type is written as.
_MAX_WRITTEN_LENGTH = 42
_ALWAYS_FIT = {("date", "datetime"), ("boolean", "integer"), ("boolean", "float"), ("integer", "float")}
_MAX_INTEGER = 2**63 - 1
_NOW = "dt.datetime.now(dt.UTC)"


def is_plain_widening(old: FieldSpec, new: FieldSpec) -> bool:
    """Whether the column can take its new type with every value left as it is."""
    are_text = (
        old.type in STORED_AS_TEXT and new.type in STORED_AS_TEXT and not (old.sql_enum or new.sql_enum)
    )
    return are_text and not loss(old, new, "")


def loss(old: FieldSpec, new: FieldSpec, fate: str) -> str | None:
    """What may be lost, in words. `fate` says what becomes of a value that does not fit."""
    if new.choices:
        if not old.choices:
            return f"any value but {', '.join(new.choices)}{fate}"
        gone = [x for x in old.choices if x not in new.choices]
        return f"the value {' and '.join(gone)}{fate}" if gone else None
    if new.type in STORED_AS_TEXT and old.type != "binary":
        fits = new.type == "text" or _longest(old) <= new.length
        return None if fits else f"whatever follows the first {new.length:,} characters of a value"
    if old.type in NUMBERS and new.type in NUMBERS:
        return _number_loss(old, new, fate)
    if old.type == new.type or (old.type, new.type) in _ALWAYS_FIT:
        return None
    if old.type == "datetime" and new.type in ("date", "time"):
        return f"the {'time of day' if new.type == 'date' else 'date'} of each value"
    if new.type == "json" and old.type != "binary":
        return None
    return f"any value that cannot be read as {new.type}{fate}"


def fill(column: Column) -> str | None:
    """Its default, as Python. That of a uuid is a function."""
    default, kind = column.default, column.value.type
    if default is None:
        return None
    if kind == "decimal":
        return f"Decimal({str(default)!r})"
    if kind == "json":
        return str(default)
    if kind == "uuid":
        return "lambda: str(uuid.uuid4())"
    if default in ("today", "now") and kind in ("date", "datetime"):
        return f"{_NOW}.date()" if kind == "date" else _NOW if column.value.timezone else "dt.datetime.now()"
    if kind == "datetime" and column.value.timezone:
        default = dt.datetime.fromisoformat(str(default)).replace(tzinfo=dt.UTC).isoformat()
    return f"dt.{kind}.fromisoformat({default!r})" if kind in ("date", "datetime", "time") else repr(default)


def _longest(field: FieldSpec) -> float:
    if field.choices:
        return max(map(len, field.choices))
    return (
        float("inf")
        if field.type in ("text", "json")
        else field.length
        if field.type in STORED_AS_TEXT
        else _MAX_WRITTEN_LENGTH
    )


def _number_loss(old: FieldSpec, new: FieldSpec, fate: str) -> str | None:
    if new.type == "float":
        is_long = old.type == "decimal" and old.precision > DECIMAL_DIGITS
        return f"the digits of a number after its first {DECIMAL_DIGITS}" if is_long else None
    parts = []
    if old.type == "float" or old.scale > new.scale:
        parts.append(
            f"decimal places after the first {new.scale}" if new.scale else "the fraction of each number"
        )
    largest = _largest(new) if new.type == "decimal" else _MAX_INTEGER
    if _largest(old) > largest:
        parts.append(f"any number beyond ±{largest:,}{fate}")
    return ", and ".join(parts) or None


def _largest(field: FieldSpec) -> Decimal:
    if field.type == "decimal":
        return Decimal(f"{10**field.precision - 1}e-{field.scale}")
    return max(map(abs, field.bounds))
