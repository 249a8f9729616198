"""The form in which a person corrects a run's inputs or a step's parameters.

Only what the person changed is sent. So a secret is never replaced by its mask, and a parameter that comes from an
expression is not frozen at its last value. Each field carries a digest of what it first showed, which makes the
comparison independent of what has happened to the run since.
"""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from crewline.gateway.console.visit import Visit
from crewline.protocol import payloads
from crewline.protocol.errors import CrewlineError, ParameterInvalid, Violation
from crewline.protocol.masking import MASK
from crewline.v1.values_pb2 import Json

_MAX_FIELDS = 200
_NEW_FIELDS = 3
_MAX_CHARACTERS = 20_000
_MAX_INDENTED_CHARACTERS = 4000
# A browser would not send these back as they were, so a text that has one is shown as JSON.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f]")


@dataclass
class Field:
    """One input or parameter in the correction form."""

    name: str
    text: str
    form: str
    """How the text is read: text, json, or remove."""
    origin: str
    """What the value was: plain, secret, "partly secret", large, or new if there was none."""
    digest: str = ""
    """Of the text and its form as they were first shown."""
    errors: list[str] = field(default_factory=list)

    @property
    def is_changed(self) -> bool:
        if self.origin == "new":
            return bool(self.name or self.text)
        if self.origin in ("secret", "large"):
            return bool(self.text) or self.form == "remove"
        return self.digest != _digest(self.text, self.form)

    @property
    def memo(self) -> str:
        """What the page sends back in a hidden field."""
        return json.dumps([self.name if self.origin != "new" else "", self.origin, self.digest])


@dataclass(frozen=True)
class Corrections:
    values: Json
    """Written from what was typed, so that a number keeps its spelling."""
    removed: list[str]
    context: Json
    names: list[str]


@dataclass
class CorrectionForm:
    """Draw it with the macro `fields` of corrections.html."""

    fields: list[Field]
    context: str = ""
    context_error: str = ""

    @classmethod
    def showing(cls, values: dict[str, Any] | None) -> CorrectionForm:
        shown = [_field(name, value) for name, value in islice((values or {}).items(), _MAX_FIELDS)]
        return cls([*shown, *(Field("", "", "text", "new") for _ in range(_NEW_FIELDS))])

    @classmethod
    def posted(cls, visit: Visit) -> CorrectionForm:
        fields = []
        for number in range(_MAX_FIELDS + _NEW_FIELDS):
            if not (memo := visit.field(f"was.{number}")):
                break
            match payloads.parse(memo, "the form"):
                case [str(name), str(origin), str(digest)]:
                    name = visit.field(f"name.{number}").strip() if origin == "new" else name
                    text, form = visit.field(f"value.{number}"), visit.field(f"form.{number}")
                    fields.append(Field(name, text, form, origin, digest))
                case _:
                    raise ParameterInvalid("this is not a form of the console")
        return cls(fields, visit.field("context"))

    def read(self) -> Corrections:
        members, removed = dict[str, str](), []
        changed = [x for x in self.fields if x.is_changed]
        for x in changed:
            if x.origin == "new" and not x.name:
                x.errors.append("give it a name")
            elif x.name in members:
                x.errors.append("is given twice")
            elif x.form == "remove":
                removed.append(x.name)
            elif x.origin in ("secret", "partly secret") and MASK in x.text:
                x.errors.append(
                    f"{MASK} stands for a hidden secret. Type the secret in its place, or undo your change"
                )
            else:
                members[x.name] = _as_json(x)
        context = Json(json=self.context if self.context.strip() else "{}")
        try:
            payloads.decode_object(context, "context")
        except ParameterInvalid as error:
            self.context_error = error.violations[0].description
        found = [Violation(x.name, text) for x in self.fields for text in x.errors]
        if self.context_error:
            found.append(Violation("context", self.context_error))
        if found:
            raise ParameterInvalid.of(found)
        values = ",".join(f"{payloads.dump(name)}:{text}" for name, text in members.items())
        names = [x.name for x in changed] + ["the context"] * bool(self.context.strip())
        return Corrections(Json(json=f"{{{values}}}"), removed, context, names)

    def refuse(self, error: CrewlineError) -> None:
        """Put each violation beside the field that it is about, if there is one."""
        named = {x.name: x for x in self.fields if x.name and not x.errors}
        for violation in error.violations:
            name = violation.field if violation.field in named else re.split(r"[.\[]", violation.field)[0]
            if name in named:
                named[name].errors.append(
                    violation.description if name == violation.field else str(violation)
                )


def _field(name: str, value: Any) -> Field:
    is_text = isinstance(value, str) and not _CONTROL.search(value)
    text, form = (value, "text") if is_text else (json.dumps(value, ensure_ascii=False), "json")
    if value == MASK or len(text) > _MAX_CHARACTERS:
        return Field(name, "", form, "secret" if value == MASK else "large")
    if not is_text and len(text) <= _MAX_INDENTED_CHARACTERS and len(text) > 60:
        text = json.dumps(value, ensure_ascii=False, indent=2)
    return Field(name, text, form, "partly secret" if MASK in text else "plain", _digest(text, form))


def _as_json(typed: Field) -> str:
    if typed.form != "json":
        return payloads.dump(typed.text)
    try:
        payloads.parse(typed.text, typed.name)
    except ParameterInvalid as error:
        typed.errors += [violation.description for violation in error.violations]
    return typed.text


def _digest(text: str, form: str) -> str:
    return hashlib.sha256(f"{form}:{text}".encode(errors="replace")).hexdigest()[:32]
