"""Fields listed in brackets, as in `boats (name, length: float, status: free|rented, owner)`."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from crewline.agents.designer.lexicon import roles_of, terms_of
from crewline.agents.designer.wishes import FieldWish
from crewline.agents.shared.spec import names
from crewline.agents.shared.spec.fields import FIELD_TYPES

_TYPES = {name: name for name in FIELD_TYPES if name not in ("choice", "reference", "many", "binary")} | {
    **dict.fromkeys(("str", "строка"), "string"),
    **dict.fromkeys(("int", "целое"), "integer"),
    **dict.fromkeys(("number", "real", "double", "число"), "float"),
    **dict.fromkeys(("money", "currency", "numeric", "деньги"), "decimal"),
    **dict.fromkeys(("bool", "yes/no", "флаг", "да/нет"), "boolean"),
    "timestamp": "datetime",
    "текст": "text",
    "дата": "date",
}
# After a name with no colon, these are part of the name: "start date", "phone number".
_ALSO_NOUNS = ("date", "number", "email", "text", "currency", "timestamp", "текст", "дата")
# The app would store and show them as plain text.
_SECRETS = ("password", "пароль")
_FLAGS: dict[str, dict[str, Any]] = {
    r"required|обязательн\w+": {"required": True},
    r"optional|необязательн\w+": {"required": False},
    r"unique|уникальн\w+": {"unique": True},
    "cascade": {"on_delete": "cascade"},
}
_SEPARATOR = re.compile(r"(?:[,;\n]|\s(?:and|и)\s)(?![^()]*\))")
_ITEM = re.compile(r"(?P<name>[^:(]*?)\s*(?:(?::|->|\()\s*(?P<detail>.*?)\)?)?", re.DOTALL)


def read_fields(text: str) -> tuple[list[FieldWish], list[str]]:
    """The fields in the text between brackets, and the items that are not fields."""
    fields, rejected = [], []
    for item in filter(None, (part.strip() for part in _SEPARATOR.split(text))):
        if wish := _read_field(item):
            fields.append(wish)
        else:
            rejected.append(item)
    return fields, rejected


def is_surely_a_field(wish: FieldWish) -> bool:
    return bool(wish.rules or guess_type(wish.name))


def guess_type(name: str) -> str | None:
    """The type that a field's name suggests, by the whole name or by its main word."""
    words = names.label(name).lower().replace("-", " ").split() or [name]
    if words[0] in ("is", "has") and len(words) > 1:
        return "boolean"
    if words[-1] in ("at", "on") and len(words) > 1:
        return "datetime" if words[-1] == "at" else "date"
    if words[:2] == ["number", "of"]:
        return "integer"
    if words[-2:] == ["in", "stock"]:
        return "integer"
    # The main word comes first in "date received", "time in" and "price per night".
    is_done = bool(re.fullmatch(r"\w{2,}[^e]ed|paid|sold|read|seen|sent|bought|due", words[-1]))
    is_first = is_done or not name.isascii() or {"of", "per", "in", "out"} & set(words[1:])
    if known := roles_of(name).get("type") or roles_of(words[0 if is_first else -1]).get("type"):
        return known
    if len(words) > 1 and words[0] in ("last", "next"):
        return "date" if is_done or roles_of(words[-1]).get("shape") == "event" else None
    if is_done:
        return roles_of(words[-1]).get("type") or ("integer" if names.is_plural(words[0]) else "boolean")
    return roles_of(words[-1]).get("type")


def _read_field(item: str) -> FieldWish | None:
    rules: dict[str, Any] = {}
    for pattern, flag in _FLAGS.items():
        # Among choices, as in "required|optional", it is no rule.
        item, found = re.subn(rf"(?i)(?<![|/])(?<!or )\b(?:{pattern})\b(?![|/]| or )", "", item)
        rules |= flag if found else {}
    parts = _ITEM.fullmatch(item.strip())
    name = " ".join(parts["name"].strip("\"'«»“” ").split()) if parts else ""
    if not parts or not names.identifier(name) or len(name) > 60:
        return None
    detail = (parts["detail"] or "").strip(" ,()")
    first, _, last = name.rpartition(" ")
    if not detail and first and last.lower() in _TYPES and last.lower() not in _ALSO_NOUNS:
        name, detail = first, last
    wish = FieldWish(name, rules)
    if any(word in _SECRETS for word in name.lower().replace("_", " ").split()):
        return None
    if detail:
        return _with_detail(wish, detail)
    return wish if _is_a_name(name) else None


def _with_detail(wish: FieldWish, detail: str) -> FieldWish:
    if detail.lower() in _TYPES:
        return replace(wish, rules=wish.rules | {"type": _TYPES[detail.lower()]})
    if re.fullmatch(r"(?i)yes(?:,|\||, ?| or )no", detail):
        return _with_detail(wish, "boolean")
    choices = [
        x.strip(" \"'")
        for x in re.split(r"\|" if "|" in detail else r"[/,]|\s(?:or|или)\s", detail)
        if x.strip(" \"'")
    ]
    if len(choices) > 1:
        return replace(wish, rules=wish.rules | {"type": "choice", "choices": list(dict.fromkeys(choices))})
    return replace(wish, target=detail)


def _is_a_name(name: str) -> bool:
    """Tell a field from a remark such as "exported to Excel", or from a feature such as "photo"."""
    terms = terms_of(name)
    if any(term.connector in ("no", "without", "with", "that") for term in terms):
        return False
    if len(name.split()) > 4 or any(term.has("only", "modal") for term in terms):
        return False
    return bool(guess_type(name)) or not any(term.has("feature") for term in terms)
