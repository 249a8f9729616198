"""The kinds of field in a form. Each shows a JSON value as texts, and reads texts back as a value."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from starlette.datastructures import FormData

from crewline.gateway.console import typed_values
from crewline.gateway.console.schema_shapes import Shape
from crewline.protocol import spellings
from crewline.protocol.spellings import Location

NOTHING: Any = type("Nothing", (), {"__repr__": lambda _: "NOTHING"})()
"""No value at all, as against null."""

_HINTS = {"lines": "One on each line.", "moment": "A date and a time, and their time zone."}
_BOUNDS = {
    "minimum": "at least",
    "exclusiveMinimum": "more than",
    "maximum": "at most",
    "exclusiveMaximum": "less than",
}


@dataclass(kw_only=True, eq=False)
class Field:
    """A text box. `widget` tells the template which: line, text, lines, json, date or time."""

    name: str
    location: Location
    label: str
    shape: Shape
    required: bool
    """Whether its object must have it."""
    may_be_skipped: bool
    """Whether it, or an object around it, may be left empty."""
    is_secret: bool
    start: Any
    """The value that it first shows, or NOTHING."""
    widget: str = "line"
    parse: Callable[[str], Any] = str
    sent: list[str] | None = None
    errors: list[str] = field(default_factory=list)

    @property
    def texts(self) -> list[str]:
        """What to show: what was typed, or else the starting value. A secret is never shown."""
        return self._start_texts if self.sent is None or self.is_secret else self.sent

    @property
    def text(self) -> str:
        return self.texts[0] if self.texts else ""

    @property
    def is_untouched(self) -> bool:
        return self.sent is None or self.sent == self._start_texts

    @property
    def may_be_left_empty(self) -> bool:
        """Whether that is a choice of its own, as against another way to choose the default."""
        has_default = self.shape.keywords.get("default") not in (None, "", []) and self.start is not NOTHING
        return self.may_be_skipped and (self.shape.nullable or not has_default)

    @property
    def hint(self) -> str:
        """What to type, where the description may not say."""
        keywords = self.shape.keywords
        hints = [_HINTS.get(self.widget, "")]
        if self.shape.type in ("integer", "number") and not self.shape.choices:
            bounds = [f"{words} {keywords[key]}" for key, words in _BOUNDS.items() if key in keywords]
            hints = [
                ", ".join(["A whole number" if self.shape.type == "integer" else "A number", *bounds]) + "."
            ]
        if self.is_secret and self.widget != "group":
            hints.append("This is a secret, and is not shown.")
        elif self.start is NOTHING and keywords.get("default") not in (None, "", []):
            hints.append(f"The default is {spellings.dump(keywords['default'])[:200]}.")
        return " ".join(filter(None, hints))

    def walk(self) -> Iterator[Field]:
        yield self

    def take(self, form: FormData) -> None:
        if self.name in form:
            self.sent = [_with_plain_line_ends(x) for x in form.getlist(self.name) if isinstance(x, str)]

    def read(self) -> Any:
        """The value, or NOTHING. Text that cannot be read adds to `errors`."""
        # Showing a value can change it, as a browser does its line ends.
        if self.is_untouched and self.start is not NOTHING and not self.is_secret:
            return self.start
        if self.is_blank():
            return self._empty()
        try:
            return self._read(self.sent or [])
        except ValueError as error:
            # A parser's message may quote what it was given.
            self.errors.append(
                "is not valid JSON" if self.is_secret and self.widget == "json" else str(error)
            )
            return NOTHING

    def can_show(self, value: Any) -> bool:
        """Whether the value survives being shown in this kind of field, and read again."""
        if self.widget == "text":
            return isinstance(value, str) and "\0" not in value
        try:
            return bool(self._read(self._write(value)) == value)
        except (ValueError, TypeError):
            return False

    @cached_property
    def _start_texts(self) -> list[str]:
        is_empty = self.start is NOTHING or self.start is None or self.is_secret
        return [""] if is_empty else [_with_plain_line_ends(x) for x in self._write(self.start)]

    def is_blank(self) -> bool:
        return not "".join(self.sent or ()).strip("\n" if self.widget == "text" or self.is_secret else None)

    def _empty(self) -> Any:
        """An empty field is left out, unless that would bring back a default that the person has deleted."""
        default = self.shape.keywords.get("default", NOTHING)
        was_cleared = self.start is not NOTHING and default is not NOTHING and not self.is_secret
        if self.shape.nullable and (self.required or was_cleared):
            return None
        if self.shape.type == "array" and (was_cleared or (self.required and not self.is_secret)):
            return []
        return "" if was_cleared and self.widget == "text" else NOTHING

    def _write(self, value: Any) -> list[str]:
        text = value if isinstance(value, str) else spellings.dump(value)
        # A browser would drop a line break from a line, and all of a time that has a zone or microseconds.
        if (self.widget == "line" and not text.isprintable()) or (self.widget == "time" and len(text) > 8):
            raise ValueError(text)
        return [text]

    def _read(self, texts: list[str]) -> Any:
        return self.parse(texts[0])


@dataclass(kw_only=True, eq=False)
class JsonField(Field):
    widget: str = "json"

    @property
    def takes_text(self) -> bool:
        return not self.shape.types or "string" in self.shape.types

    @property
    def hint(self) -> str:
        examples = {"object": 'JSON, such as {"name": "value"}.', "array": 'JSON, such as ["a", "b"].'}
        loose = "Text, a number or JSON. Digits in double quotes are text."
        return (
            f"{loose if self.takes_text else examples.get(self.shape.type, 'JSON.')} {super().hint}".strip()
        )

    def _write(self, value: Any) -> list[str]:
        return [json.dumps(value, ensure_ascii=False, indent=2)]

    def _read(self, texts: list[str]) -> Any:
        return (typed_values.json_or_text if self.takes_text else typed_values.json_value)(texts[0])


@dataclass(kw_only=True, eq=False)
class LinesField(Field):
    """A list of simple values, one on each line."""

    widget: str = "lines"

    def _write(self, value: Any) -> list[str]:
        return ["\n".join(x if isinstance(x, str) else spellings.dump(x) for x in value)]

    def _read(self, texts: list[str]) -> Any:
        values = []
        for number, line in enumerate(_with_plain_line_ends(texts[0]).split("\n"), 1):
            try:
                values += [self.parse(line.strip())] if line.strip() else []
            except ValueError as error:
                raise ValueError(f"line {number} {error}") from None
        return values


@dataclass(kw_only=True, eq=False)
class MomentField(Field):
    """A date with a time, and then its time zone."""

    widget: str = "moment"

    def can_show(self, value: Any) -> bool:
        try:
            return datetime.fromisoformat(value).tzinfo is not None
        except (ValueError, TypeError):
            return False

    def is_blank(self) -> bool:
        return not (self.sent and self.sent[0].strip())

    def _write(self, value: Any) -> list[str]:
        moment = datetime.fromisoformat(value)
        local = moment.replace(tzinfo=None).isoformat(timespec="seconds" if moment.second else "minutes")
        return [local, moment.isoformat()[-6:] if moment.utcoffset() else "UTC"]

    def _read(self, texts: list[str]) -> Any:
        return typed_values.moment(texts[0], "".join(texts[1:2]))


@dataclass(kw_only=True, eq=False)
class ChoiceField(Field):
    """One of some values or, with the widget `checkboxes`, a list of them."""

    choices: list[tuple[Any, str]]

    @cached_property
    def options(self) -> dict[str, tuple[Any, str]]:
        """Each value and its name, by the text that the browser sends for it."""
        are_plain = all(isinstance(x, str) and x.strip() and x.isprintable() for x, _ in self.choices)
        return {x if are_plain else json.dumps(x): (x, name) for x, name in self.choices}

    def _write(self, value: Any) -> list[str]:
        is_list = self.widget == "checkboxes"
        wanted = {json.dumps(x) for x in (value if is_list else [value])}
        texts = [text for text, (x, _) in self.options.items() if json.dumps(x) in wanted]
        # A browser sends nothing for boxes that are not ticked, so a hidden field comes before them.
        return ["", *texts] if is_list else texts

    def can_show(self, value: Any) -> bool:
        if self.widget == "checkboxes":
            return isinstance(value, list) and len(self._write(value)) == len(value) + 1
        return bool(self._write(value))

    def _read(self, texts: list[str]) -> Any:
        if any(text and text not in self.options for text in texts):
            raise ValueError("must be one of the choices")
        values = [self.options[text][0] for text in texts if text]
        return values if self.widget == "checkboxes" else values[0]


@dataclass(kw_only=True, eq=False)
class Group(Field):
    """An object, with a field for each property."""

    widget: str = "group"
    members: dict[str, Field] = field(default_factory=dict)

    @property
    def is_untouched(self) -> bool:
        return all(member.is_untouched for member in self.members.values())

    def walk(self) -> Iterator[Field]:
        yield self
        for member in self.members.values():
            yield from member.walk()

    def read(self) -> Any:
        if self.location and self.is_blank() and not (self.is_untouched and isinstance(self.start, dict)):
            if self.shape.nullable and (self.required or self.start is not NOTHING):
                return None
            if not self.required:
                return NOTHING
        # Keys that the schema does not list have no field, and stay as they were.
        values = dict(self.start) if isinstance(self.start, dict) else {}
        values.update({key: member.read() for key, member in self.members.items()})
        return {key: value for key, value in values.items() if value is not NOTHING}

    def is_blank(self) -> bool:
        return all(x.is_blank() and (x.sent is not None or not x.text) for x in self.members.values())


def _with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
