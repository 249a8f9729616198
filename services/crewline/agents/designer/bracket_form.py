"""The form in which a request is shown to have been understood. Reading it gives the same spec again.

gym called "Iron" with exactly:
  members (name, plan: plans),
  plans (name, price: money)
"""

from __future__ import annotations

import re
from contextlib import suppress

from pydantic import ValidationError

from crewline.agents.designer import inline, nouns
from crewline.agents.designer.composer import entries_for, usual_fields
from crewline.agents.designer.fields import make_field
from crewline.agents.designer.lexicon import is_russian, roles_of, terms_of
from crewline.agents.designer.wishes import Report, TableWish, Wishes
from crewline.agents.shared.spec import FieldSpec, Spec, catalogue, names

_HEAD = re.compile(r'(?is)(?P<kinds>[^"«()]*?)(?:\bcalled "(?P<name>[^\n]*)")?\s*\bwith exactly:')
_TYPES = {"decimal": "money", "boolean": "yes/no"}


def write(spec: Spec, wishes: Wishes) -> str:
    keys, lines = list(spec.entities), []
    entries = entries_for(keys, wishes)
    for key, entity in spec.entities.items():
        usual = usual_fields(key, entries.get(key), keys)
        fields = ", ".join(_written(name, field, key, usual, keys) for name, field in entity.fields.items())
        said = nouns.title(key) if nouns.key_for(nouns.title(key)) == key else key
        lines.append(f"  {entity.label.lower() if entity.label else said} ({fields})")
    kinds = " for ".join(catalogue.kinds()[key].words[0] for key in dict.fromkeys(wishes.vocabulary_kinds))
    return f'{kinds or "app"} called "{spec.name}" with exactly:\n' + ",\n".join(lines)


def read(request: str) -> Wishes | None:
    """None if the request is not in this form. Each name is taken as it is written."""
    if not (head := _HEAD.match(request)):
        return None
    wishes, start = Wishes(name=head["name"] or "", exact=True), head.end()
    for term in terms_of(head["kinds"]):
        if term.has("kind"):
            wishes.vocabulary_kinds += (term.roles["kind"],)
        elif not term.has("filler", "generic", "connector"):
            wishes.report.not_built.append(f"{term.text}: not a kind of app that Crewline knows")
    ends = [x for x in terms_of(request[start:], start) if x.has("brackets") or x.text[0] in ",;\n"]
    for end in (*ends, None):
        said = re.sub(r"^\W*(?:and\s)?|[\s.]+$", "", request[start : end.start if end else None])
        fields, rejected = inline.read_fields(end.roles.get("brackets", "") if end else "")
        start = end.end if end else start
        known = roles_of(said, wishes.vocabulary_kinds).get("entity") or roles_of(said).get("thing")
        key = known if known and (is_russian(said) or not fields) else nouns.key_for(said)
        if said and (fields or known):
            label = names.label(said) if is_russian(said) and known else None
            wishes.tables.setdefault(key, TableWish(label, said=said)).listed.extend(fields)
        elif said or fields:
            rejected = [said or end.text if end else said]
        wishes.report.not_built += [
            f"{item}: not read as a field, or as a table with its fields" for item in rejected
        ]
    return wishes


def _written(key: str, field: FieldSpec, table: str, usual: dict[str, FieldSpec], keys: list[str]) -> str:
    """The shortest item that shows the field's type and reads back as this field."""
    detail = "|".join(field.choices or ()) or _TYPES.get(field.type, field.type)
    if target := field.to or field.many:
        detail = f"{'many ' if field.many else ''}{nouns.title(target)}"
    cascade = " cascade" if field.on_delete == "cascade" else ""
    required = " required" if field.required else " optional"
    unique = " unique" if field.unique else ""
    items = [
        f"{name}{typed}{rules}"
        for name in (key.replace("_", " "), key, (field.label or key).lower())
        for typed in ([""] if field.type == "string" else []) + [f": {detail}", f" ({detail})", ""]
        for rules in ("", cascade, unique, required, required + unique + cascade)
    ]
    for item in items:
        with suppress(ValidationError):
            wishes, _ = inline.read_fields(item)
            if len(wishes) == 1 and make_field(wishes[0], table, usual, keys, Report())[:2] == (key, field):
                return item
    return f"{key}: {detail}"
