"""One field of a spec, and the rules that it can check by itself."""

from __future__ import annotations

import datetime as dt
from decimal import Context, Decimal
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from crewline.agents.shared.spec import formulas
from crewline.agents.shared.spec.words import MAX_NAME, Name, Part, SqlName
from crewline.protocol.errors import suggest

# Browsers hold whole numbers exactly up to here, and SQLite holds decimals exactly up to 15 digits.
MAX_INTEGER = 2**53 - 1
DECIMAL_DIGITS = 15

# The most that a spec may ask for in `max_length`, `digits`, `places` and `choices`.
MAX_LENGTH = 1_000_000
MAX_DIGITS, MAX_PLACES = 38, 30
MAX_CHOICES = 500

FieldType = Literal[
    "string",
    "text",
    "email",
    "integer",
    "float",
    "decimal",
    "boolean",
    "date",
    "datetime",
    "time",
    "uuid",
    "json",
    "binary",
    "choice",
    "reference",
    "many",
]
FIELD_TYPES: tuple[FieldType, ...] = get_args(FieldType)
NUMBERS = ("integer", "float", "decimal")
STORED_AS_TEXT = frozenset({"string", "text", "email", "choice"})
OnDelete = Literal["restrict", "cascade", "set_null"]

# Has enough digits that arithmetic on a field's bounds is never rounded.
EXACT = Context(prec=400)
_SPELLINGS = {"str": "string", "int": "integer", "bool": "boolean", "money": "decimal", "enum": "choice"}
_IMPLIED = {"to": "reference", "many": "many", "choices": "choice", "compute": "decimal"}
_LENGTHS = {"string": 200, "text": 100_000, "email": 254}
_COLUMNS = tuple(kind for kind in FIELD_TYPES if kind != "many")
_VALUES = tuple(kind for kind in _COLUMNS if kind not in ("reference", "binary"))
APPLIES_TO = {
    "min": NUMBERS,
    "max": NUMBERS,
    "digits": ("decimal",),
    "places": ("decimal",),
    "max_length": ("string", "text", "email"),
    "allow_empty": ("string", "text"),
    "choices": ("choice",),
    "transitions": ("choice",),
    "sql_enum": ("choice",),
    "to": ("reference",),
    "to_field": ("reference",),
    "on_delete": ("reference",),
    "foreign_key": ("reference",),
    "many": ("many",),
    "auto": ("integer",),
    "nullable": ("boolean",),
    "timezone": ("datetime",),
    "compute": ("integer", "decimal"),
    "copy_from": _VALUES,
    "secret": _VALUES,
    "default": (*_VALUES, "reference"),
    "unique": tuple(kind for kind in _COLUMNS if kind != "json"),
    "required": _COLUMNS,
    "column": _COLUMNS,
}
_EXCLUDES = {
    "compute": ("required", "unique", "default", "min", "max", "copy_from", "secret", "column", "auto"),
    "copy_from": ("default", "secret", "auto", "unique"),
    "auto": ("default", "secret"),
    "nullable": ("required",),
    "foreign_key": ("to_field",),
}


class FieldSpec(Part):
    """In a file, `title: text` is short for `title: {type: text}`. docs/crew/spec.md explains the keys."""

    type: FieldType
    label: Name | None = None
    column: SqlName | None = None
    was: Name | None = None
    to: Name | None = None
    to_field: Name | None = None
    many: Name | None = None
    required: bool = False
    allow_empty: bool = False
    nullable: bool = False
    unique: bool = False
    auto: bool = False
    secret: bool = False
    choices: Annotated[list[Name], Field(min_length=1, max_length=MAX_CHOICES)] | None = None
    transitions: dict[Name, list[Name]] | None = None
    sql_enum: SqlName | None = None
    min: int | float | None = None
    max: int | float | None = None
    digits: Annotated[int, Field(ge=1, le=MAX_DIGITS)] | None = None
    places: Annotated[int, Field(ge=0, le=MAX_PLACES)] | None = None
    max_length: Annotated[int, Field(ge=1, le=MAX_LENGTH)] | None = None
    timezone: bool = True
    default: bool | int | float | str | None = None
    copy_from: Annotated[str, Field(max_length=3 * MAX_NAME)] | None = None
    compute: Annotated[str, Field(max_length=1000)] | None = None
    on_delete: OnDelete | None = None
    foreign_key: bool = True

    @property
    def length(self) -> int:
        """The most characters that a textual value may have."""
        return self.max_length or _LENGTHS.get(self.type, MAX_NAME)

    @property
    def precision(self) -> int:
        """All the digits of a decimal."""
        return self.digits or DECIMAL_DIGITS

    @property
    def scale(self) -> int:
        """Digits after the point, for an integer or a decimal."""
        return 0 if self.type == "integer" else 2 if self.places is None else self.places

    @property
    def bounds(self) -> tuple[Decimal, Decimal]:
        """The least and greatest number allowed, by the field's rules or else by its type."""
        return (
            self._largest.copy_negate() if self.min is None else Decimal(str(self.min)),
            self._largest if self.max is None else Decimal(str(self.max)),
        )

    @property
    def none(self) -> int | None:
        """The number that stands for no record, in a reference that the database does not check."""
        default = self.default
        return default if not self.foreign_key and type(default) is int and default <= 0 else None

    @property
    def _largest(self) -> Decimal:
        if self.type == "decimal":
            return Decimal(10**self.precision - 1).scaleb(-self.scale, EXACT)
        return Decimal(MAX_INTEGER)

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, data: Any) -> Any:
        if data is None or isinstance(data, str):
            data = {} if data is None else {"type": data}
        if isinstance(data, dict) and "type" not in data:
            return {"type": next((kind for key, kind in _IMPLIED.items() if key in data), "string"), **data}
        return data

    @field_validator("type", mode="before")
    @classmethod
    def _spell(cls, value: Any) -> Any:
        kind = _SPELLINGS.get(str(value).lower(), str(value).lower())
        if kind not in FIELD_TYPES:
            raise ValueError(f"unknown type {value!r}{suggest(kind, FIELD_TYPES)}")
        return kind

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_keys()
        if self.on_delete == "set_null" and self.required:
            raise ValueError("a required reference cannot be emptied; use on_delete: restrict or cascade")
        if not self.foreign_key and self.on_delete not in (None, "restrict"):
            raise ValueError(f"on_delete: {self.on_delete} needs a foreign key in the database")
        if self.type == "choice":
            self._check_choices()
        if self.type in NUMBERS:
            self._check_bounds()
        if self.compute is not None:
            formulas.parse(self.compute)
        if self.copy_from is not None:
            formulas.parse_path(self.copy_from)
        if self.default is not None and self.type != "reference" and not self.allows(self.default):
            raise ValueError(
                f"the default {self.default!r} is not a value that this {self.type} field allows"
            )
        return self

    def _check_keys(self) -> None:
        given = {
            key for key, info in type(self).model_fields.items() if getattr(self, key) is not info.default
        }
        for key in given & APPLIES_TO.keys():
            if self.type not in APPLIES_TO[key]:
                raise ValueError(f"`{key}` does not apply to a field of type {self.type}")
        for key, others in _EXCLUDES.items():
            if key in given and (other := next((x for x in others if x in given), None)):
                raise ValueError(f"`{key}` does not go with `{other}`")
        if self.type == "reference" and self.to is None:
            raise ValueError("a reference needs `to`, the entity that it points at")
        if self.type == "many" and self.many is None:
            raise ValueError("write `many: ENTITY`, with the entity that it links to")

    def _check_choices(self) -> None:
        if not self.choices:
            raise ValueError("a choice needs `choices`, such as [new, done]")
        if len(set(self.choices)) < len(self.choices):
            raise ValueError("`choices` repeats a value")
        if self.unique and len(self.choices) == 1:
            raise ValueError("a unique field needs more than one possible value")
        for start, ends in (self.transitions or {}).items():
            if unknown := next((x for x in (start, *ends) if x not in self.choices), None):
                raise ValueError(
                    f"`transitions` names {unknown!r}, not a choice{suggest(unknown, self.choices)}"
                )
        if self.transitions is not None and (self.default is None or not self.required):
            raise ValueError(
                "`transitions` needs `required: true` and a `default`, where a new record starts"
            )

    def _check_bounds(self) -> None:
        if self.type == "decimal" and self.scale > self.precision:
            raise ValueError(f"`places` is more than the {self.precision} `digits` in all")
        for key, value in (("min", self.min), ("max", self.max)):
            if value is not None and not self._holds(Decimal(str(value))):
                raise ValueError(f"`{key}` is {value}, which this {self.type} field cannot hold")
        low, high = self.bounds
        if low >= high:
            raise ValueError("`min` must be less than `max`")

    def _holds(self, number: Decimal) -> bool:
        if number.copy_abs() > self._largest:
            return False
        return self.type == "float" or number == EXACT.quantize(number, Decimal(1).scaleb(-self.scale))

    def allows(self, value: bool | int | float | str) -> bool:
        """Whether it can be this field's default."""
        if self.type == "boolean" or isinstance(value, bool):
            return self.type == "boolean" and isinstance(value, bool)
        if not isinstance(value, str):
            number, (low, high) = Decimal(str(value)), self.bounds
            return self.type in NUMBERS and self._holds(number) and low <= number <= high
        if self.type in ("string", "text", "email"):
            return value.isprintable() and len(value) <= self.length
        named = {"date": ["today"], "datetime": ["now"], "uuid": ["random"], "json": ["{}", "[]"]}
        return value in named.get(self.type, self.choices or ()) or _is_iso(self.type, value)


def _is_iso(kind: str, text: str) -> bool:
    try:
        value: dt.date | dt.time = getattr(dt, kind).fromisoformat(text)
    except (AttributeError, ValueError):
        return False
    return value.isoformat() == text and getattr(value, "tzinfo", None) is None
