"""Makes a spec's field from a field that a request names."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from crewline.agents.designer.inline import guess_type
from crewline.agents.designer.lexicon import roles_of, stems
from crewline.agents.designer.nouns import title
from crewline.agents.designer.wishes import FieldWish, Report
from crewline.agents.shared.spec import FieldSpec, names


def find_field(said: str, fields: Mapping[str, FieldSpec]) -> str | None:
    """The field that `said` names, in any form or by a synonym."""
    synonym = roles_of(said).get("field", "")
    return next(
        (name for name in fields if stems(name) == stems(said)), synonym if synonym in fields else None
    )


def describe(field: FieldSpec) -> str:
    return f"one of the {title(field.to)}" if field.to else field.type


def make_field(
    wish: FieldWish, table: str, usual: Mapping[str, FieldSpec], entities: list[str], report: Report
) -> tuple[str, FieldSpec, bool]:
    """The field's key, the field, and whether its type is a guess. A `usual` field of that name gives its rules."""
    key = "_".join(wish.name.lower().replace("-", " ").split()) if wish.name.isascii() else wish.name
    rules: dict[str, Any] = dict(wish.rules)
    if wish.target:
        if target := _entity(wish.target, entities):
            rules |= {"type": "reference", "to": target}
        elif target := _entity(wish.target.removeprefix("many "), entities):
            rules |= {"type": "many", "many": target}
        else:
            report.not_built.append(f"{wish.name}: {wish.target}: not a type, a list of choices or a table")
    if known := find_field(wish.name, usual):
        if stems(known) != stems(wish.name):
            rules["label"] = names.label(wish.name)
        key = known
        inherited = usual[known].model_dump(exclude_defaults=True)
        if all(rules[x] == inherited.get(x) for x in rules.keys() & {"type", "choices", "to", "many"}):
            # A field that is given rules of its own is meant to be typed in.
            for source in ("compute", "copy_from") if rules.keys() - {"type", "label"} else ():
                inherited.pop(source, None)
            return key, FieldSpec.model_validate(inherited | rules), False
    is_guess = "type" not in rules
    if is_guess:
        rules = _guess(wish.name, [x for x in entities if x != table]) | rules
    if roles_of(wish.name).get("field") in ("name", "title") and rules["type"] != "many":
        rules.setdefault("required", True)
    return key, FieldSpec.model_validate(rules), is_guess


def _guess(name: str, entities: list[str]) -> dict[str, str]:
    single = name.lower().removesuffix("_id").removesuffix(" id")
    if not names.is_plural(single) and (target := _entity(single, entities)):
        return {"type": "reference", "to": target}
    return {"type": guess_type(name) or "string"}


def _entity(said: str, entities: list[str]) -> str | None:
    roles = roles_of(said)
    meant = (roles.get("entity"), roles.get("thing"))
    found = [key for key in entities if stems(key) == stems(said)] or [
        key for key in entities if key in meant
    ]
    return next(iter(found), None)
