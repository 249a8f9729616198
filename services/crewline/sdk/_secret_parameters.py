"""Finds the secrets among a skill's parameters, so that its log lines and errors can be masked."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator, Mapping

from pydantic import BaseModel, Secret, SecretBytes, SecretStr
from pydantic.fields import FieldInfo


def secrets_in(value: object, *, is_secret: bool = False) -> Iterator[str]:
    """The texts and numbers in pydantic's secret types, and in fields that are marked `writeOnly` or as passwords."""
    if isinstance(value, Secret | SecretStr | SecretBytes):
        yield from secrets_in(value.get_secret_value(), is_secret=True)
    elif isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        fields = getattr(type(value), "__pydantic_fields__", {})
        names = fields if isinstance(value, BaseModel) else [x.name for x in dataclasses.fields(value)]
        for name in names:
            is_marked = name in fields and _is_marked(fields[name])
            yield from secrets_in(getattr(value, name, None), is_secret=is_secret or is_marked)
    elif isinstance(value, Collection) and not isinstance(value, str | bytes):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from secrets_in(item, is_secret=is_secret)
    elif is_secret and not isinstance(value, bool | None):
        yield value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _is_marked(field: FieldInfo) -> bool:
    extra = field.json_schema_extra
    return isinstance(extra, dict) and (extra.get("writeOnly") is True or extra.get("format") == "password")
