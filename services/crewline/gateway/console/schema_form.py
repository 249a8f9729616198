"""A form made from a JSON Schema. It turns what was typed into a value, and the orchestrator validates that."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from starlette.datastructures import FormData

from crewline.gateway.console import typed_values
from crewline.gateway.console.form_fields import (
    NOTHING,
    ChoiceField,
    Field,
    Group,
    JsonField,
    LinesField,
    MomentField,
)
from crewline.gateway.console.schema_shapes import Shape, Shapes
from crewline.gateway.console.visit import Visit
from crewline.protocol import validation
from crewline.protocol.errors import CrewlineError, ParameterInvalid, Violation
from crewline.protocol.spellings import Location

__all__ = ["NOTHING", "SchemaForm"]

_MAX_FIELDS = 500
_MAX_RADIO_BUTTONS = 6
_MAX_LINE_CHARACTERS = 200
_ONE_LINE_FORMATS = ("email", "uri", "uuid", "hostname", "ipv4", "ipv6", "duration", "path")
# With one of these, an object's `properties` do not say all that it may hold.
_OPEN_ENDED = ("anyOf", "oneOf", "allOf", "$ref", "if", "patternProperties", "dependentSchemas")


class SchemaForm:
    """Draw it with the macro `fields` of schema_form.html. It keeps what was typed, so make one for each request.

    Fields are named `prefix`, `prefix.key`, `prefix.key.inner` and so on. `label` is for a value that is no object.
    """

    def __init__(self, schema: Any, initial: Any = NOTHING, prefix: str = "v", label: str = "Answer") -> None:
        self._shapes, self._prefix, self._fields_left = Shapes(schema), prefix, _MAX_FIELDS
        self.root = self._field(schema, (), label, initial, required=True, parent=None)
        self.problems: list[str] = []
        """The parts of a refusal that belong to no field."""

    @property
    def has_errors(self) -> bool:
        return any(field.errors for field in self.root.walk())

    @property
    def has_secrets(self) -> bool:
        return any(field.is_secret for field in self.root.walk())

    @property
    def typed(self) -> dict[str, str]:
        """What was sent in each field, by its label, for a page that no longer has the form."""
        sent = (x for x in self.root.walk() if x.sent and not (x.is_blank() or x.is_secret))
        return {x.label: " ".join(filter(None, x.texts)) for x in sent}

    def keep(self, form: FormData) -> None:
        """Show what was typed, without reading it."""
        for field in self.root.walk():
            field.take(form)

    def read(self, visit: Visit) -> Any:
        """The value that was posted. A field that was not touched gives its initial value, unless it is secret."""
        self.keep(visit.form)
        value = self.root.read()
        if value is NOTHING and not self.root.errors:
            self.root.errors.append(validation.REQUIRED)
        found = [Violation(_path(x) or x.label, text) for x in self.root.walk() for text in x.errors]
        if found:
            raise ParameterInvalid.of(found)
        return value

    def refuse(self, error: CrewlineError) -> None:
        """Put each violation beside its field, or beside the nearest field that holds its place."""
        if self.has_errors:
            return
        fields = {_path(field): field for field in self.root.walk()}
        for violation in error.violations:
            path = violation.field
            while path and path not in fields:
                path = path[: max(path.rfind("."), path.rfind("["), 0)]
            field, rest = fields[path], violation.field[len(path) :].removeprefix(".")
            if field is self.root and isinstance(field, Group):
                self.problems.append(str(violation))
                continue
            if field.widget in ("lines", "checkboxes") and (index := re.fullmatch(r"\[(\d+)]", rest)):
                field.errors.append(f"item {int(index[1]) + 1} {violation.description}")
            else:
                field.errors.append(str(Violation(rest, violation.description)))

    def _field(
        self, schema: Any, location: Location, label: str, start: Any, required: bool, parent: Group | None
    ) -> Field:
        self._fields_left -= 1
        shape = self._shapes.of(schema, parent.shape.references if parent else ())
        # A default within an object that is left out would make it look as if it had been filled in.
        is_within_absent = parent and parent.may_be_skipped and not isinstance(parent.start, dict)
        if start is NOTHING and not is_within_absent:
            start = shape.keywords.get("default", NOTHING)
        is_optional = not required or shape.nullable
        common: dict[str, Any] = {
            "name": ".".join([self._prefix, *map(_escaped, location)]),
            "location": location,
            "label": _label(shape, location, label),
            "shape": shape,
            "required": required,
            "may_be_skipped": is_optional or bool(parent and parent.may_be_skipped),
            "is_secret": shape.is_secret or bool(parent and parent.is_secret),
            "start": start,
        }
        has_value = start is not NOTHING and start is not None
        if self._has_field_for_each_key(shape) and (isinstance(start, dict) or not has_value):
            # The form as a whole cannot be left out.
            common["may_be_skipped"] &= bool(location)
            return self._group(Group(**common))
        common["is_secret"] |= self._shapes.has_secrets(schema)
        field = self._simple_field(shape, common)
        if field and (field.is_secret or not has_value or field.can_show(start)):
            return field
        return JsonField(**common)

    def _has_field_for_each_key(self, shape: Shape) -> bool:
        keywords = shape.keywords
        is_closed = keywords.get("additionalProperties") is False
        properties = keywords.get("properties", {})
        return (
            shape.type == "object"
            and not shape.choices
            and ("properties" in keywords or is_closed)
            and not (keywords.get("additionalProperties") or any(x in keywords for x in _OPEN_ENDED))
            and set(keywords.get("required", ())) <= properties.keys()
            and len(properties) <= self._fields_left
        )

    def _group(self, group: Group) -> Group:
        values = group.start if isinstance(group.start, dict) else {}
        required = set(group.shape.keywords.get("required", ()))
        for key, schema in group.shape.keywords.get("properties", {}).items():
            start, location = values.get(key, NOTHING), (*group.location, key)
            group.members[key] = self._field(schema, location, key, start, key in required, group)
        return group

    def _simple_field(self, shape: Shape, common: dict[str, Any]) -> Field | None:
        if shape.choices:
            widget = "radios" if len(shape.choices) <= _MAX_RADIO_BUTTONS else "select"
            return ChoiceField(**common, widget=widget, choices=shape.choices)
        if shape.type == "array" and "prefixItems" not in shape.keywords:
            item = self._shapes.of(shape.keywords.get("items"), shape.references)
            if item.choices and item.type != "boolean":
                return ChoiceField(**common, widget="checkboxes", choices=item.choices)
            parse = None if item.nullable else _parser(item)
            return LinesField(**common, parse=parse) if parse else None
        text_format = shape.keywords.get("format", "")
        if shape.type == "string" and not common["is_secret"]:
            if text_format == "date-time":
                return MomentField(**common)
            if text_format in ("date", "time"):
                return Field(**common, widget=text_format, parse=_parser(shape) or str)
            if text_format in _ONE_LINE_FORMATS:
                return Field(**common, parse=str.strip)
            if shape.keywords.get("maxLength", _MAX_LINE_CHARACTERS + 1) > _MAX_LINE_CHARACTERS:
                return Field(**common, widget="text", parse=typed_values.free_text)
        parse = _parser(shape)
        return Field(**common, parse=parse) if parse else None


def _parser(shape: Shape) -> Callable[[str], Any] | None:
    if shape.type == "string":
        return {"date": typed_values.day, "time": typed_values.time_of_day}.get(
            shape.keywords.get("format", ""), str
        )
    return {"integer": typed_values.integer, "number": typed_values.number}.get(shape.type)


def _label(shape: Shape, location: Location, name: str) -> str:
    words = name.replace("_", " ").strip()
    title = shape.keywords.get("title", "")
    # pydantic makes up a title from each name, with a capital on every word.
    if title and location and title != words.title():
        return str(title)
    return words[:1].upper() + words[1:] or repr(name)


def _escaped(key: str | int) -> str:
    return quote(str(key), safe="", errors="replace").replace(".", "%2E")


def _path(field: Field) -> str:
    return validation.field_name(field.location)
