"""Reads what follows "add": tables, fields, links and choices."""

import re
from contextlib import suppress
from dataclasses import replace

from crewline.agents.designer import inline
from crewline.agents.designer.change import choices, naming, tables, wording
from crewline.agents.designer.change.draft import AlreadyDone, SpecDraft, Unclear
from crewline.agents.designer.fields import describe, make_field
from crewline.agents.designer.lexicon import is_russian, roles_of
from crewline.agents.designer.nouns import are_comments, title
from crewline.agents.designer.wishes import FieldWish
from crewline.agents.shared.spec import FieldSpec, catalogue, names
from crewline.agents.shared.spec.fields import OnDelete

# These ask for behaviour, which takes code. A field of that name would only seem to meet the request.
_NOT_A_FIELD = re.compile(
    r"(?i)\b(?:button|function|endpoint|route|page|rule|validation|tests?|index|filter|search|sorting|chart|export"
    r"|import|dashboard|view|screen|tab|кнопк\w|проверк\w|фильтр|поиск)$"
)
_PLACE = re.compile(r"(?i)\s(?:to|into|в|к)\s(?![^()]*\))(.+)")
_TO_THE_APP = re.compile(r"(?i)\s(?:(?:to|into|in) (?:the|my|our) (?:app|system|database)|в приложение)$")
# Joins a new table to one that the app has: "inspections, each linked to a lease".
_PARENT_LINK = re.compile(
    r"(?i),?\s(?:and\s)?(?P<verb>(?:(?:each(?: one)?|that|which|is|are)\s)*(?:linked|belongs?|belonging|assigned)\s)?"
    r"(?:to|for|per|on)\s(?![^()]*\))"
)
_DESCRIBED = re.compile(
    r"(?i)(?P<name>[^:()]+?)(?:\s?\((?P<listed>.*)\)"
    r"|(?:,?\s(?:(?:each\s)?with|having|(?:that|which)\shave|со?)\b:?|:)\s(?:(?:the\s)?(?:fields|columns|полями):?\s)?"
    r"(?P<extra>.+))"
)
# Other ways to give a field's type, and the bracket form of each.
_TYPED = {
    r"(.+)\s(?:flag|checkbox|tick ?box|toggle)": r"\1: boolean",
    r"(?:флаг|галочку)\s(.+)": r"\1: boolean",
    r"(text|date|number|integer|money|boolean|yes/no)\s(?:called|named|for)\s(.+)": r"\2: \1",
    r"(.+)\sas\s(?:an?\s)?(text|date|number|integer|money|boolean|yes/no)": r"\1: \2",
    r"(.+)\sdrop-?down(\s?\(.+\))": r"\1\2",
}


def add(draft: SpecDraft, said: str, *, as_tables: bool = False) -> None:
    said = _TO_THE_APP.sub("", said)
    if _add_described_table(draft, said):
        return
    for part in naming.placed_parts(draft, choices.bracketed(draft, said)):
        with draft.unless_already_done():
            _add_part(draft, part, as_tables=as_tables)


def add_fields(draft: SpecDraft, entity: str, said: str) -> None:
    said = choices.bracketed(draft, said.strip())
    for item in naming.LIST.split(said.removeprefix("(").removesuffix(")") if said[:1] == "(" else said):
        with draft.unless_already_done():
            _add_item(draft, entity, item)


def link(draft: SpecDraft, child: str, parent: str) -> None:
    if any(field.to == parent for field in draft.fields(child).values()):
        raise AlreadyDone(f"{title(child)} refer to {title(parent)} already")
    on_delete: OnDelete | None = "cascade" if are_comments(naming.meaning(child) or "") else None
    tables.put(
        draft, child, names.singular(parent), FieldSpec(type="reference", to=parent, on_delete=on_delete)
    )


def _add_part(draft: SpecDraft, said: str, *, as_tables: bool) -> None:
    if not (naming.find_entity(draft, said) or tables.key_for(draft, naming.bare(said))):
        if choice := choices.find(draft, said):
            choices.add(draft, *choice)
            return
        for entity, rest in naming.splits(draft, said):
            if _is_about_fields(said, rest):
                add_fields(draft, entity, rest)
                return
    if place := _PLACE.search(said):
        raise Unclear(naming.no_table(draft, place[1]))
    for item in naming.LIST.split(said):
        kind = roles_of(naming.bare(item)).get("kind")
        with draft.unless_already_done():
            if kind and not tables.key_for(draft, naming.bare(item)):
                tables.add_usual(draft, catalogue.kinds()[kind].entities)
            elif not _add_described_table(draft, item):
                _add_plain_table(draft, item, is_surely_a_table=as_tables and names.is_plural(item))


def _is_about_fields(said: str, rest: str) -> bool:
    """Tell "a birthday to customers", "клиентам телефон" and "product reviews" from "shop customers"."""
    others = said.replace(rest, "", 1).strip().split()
    joined = bool(re.fullmatch(r"(?i)to|into|in|on|for|в|к|для|у", others[0])) or "'" in said or "." in said
    if joined or others[-1].endswith(("ам", "ям", "у")):
        return True
    is_known = inline.guess_type(naming.bare(rest)) or naming.meaning(naming.bare(rest))
    return not naming.LIST.search(said) and bool(is_known) and (said.endswith(rest) or is_russian(said))


def _add_described_table(draft: SpecDraft, said: str) -> bool:
    """Read "boats (name, length)" and "inspections with a date and a fee, linked to a lease"."""
    said, parent, has_link_verb = _split_off_parent(draft, said)
    found = _DESCRIBED.fullmatch(said)
    if not (found or has_link_verb) or (
        found and found["listed"] and ")" in found["listed"].partition("(")[0]
    ):
        return False
    name, owner, _ = _split_off_parent(draft, found["name"] if found else said)
    is_many = names.is_plural(name) or naming.says_table(name) or is_russian(name)
    is_field = (
        (parent or owner) and found and (found["listed"] or inline.guess_type(name)) and not has_link_verb
    )
    if not is_many or is_field or naming.LIST.search(name) or _PLACE.search(f" {name}"):
        return False
    key = tables.find(draft, name)
    if found and key is None:
        key = tables.add(draft, name, is_surely_a_table=True)
        if found["listed"]:
            tables.keep_only_references(draft, key)
    key = key or _add_plain_table(draft, name, is_surely_a_table=True)
    if found:
        fields = found["listed"] or found["extra"] or ""
        if found["extra"] and is_russian(fields):
            # After "с" the names are inflected, so only those that are known can be used.
            fields = ", ".join(_known_field(x) for x in naming.LIST.split(fields))
        add_fields(draft, key, fields)
    for other in filter(None, (parent, owner)):
        with suppress(AlreadyDone):
            link(draft, key, other)
    return True


def _split_off_parent(draft: SpecDraft, said: str) -> tuple[str, str | None, bool]:
    """The words before "for leases", that table, and whether a verb such as "linked" joins them to it."""
    for found in _PARENT_LINK.finditer(said):
        if entity := naming.find_entity(draft, said[found.end() :]):
            return said[: found.start()], entity, bool(found["verb"])
    return said, None, False


def _known_field(said: str) -> str:
    if not (field := roles_of(said).get("field")):
        raise Unclear(f"{said!r} is not understood; list the fields in brackets")
    return field


def _add_plain_table(draft: SpecDraft, said: str, *, is_surely_a_table: bool = False) -> str:
    key = tables.add(draft, said, is_surely_a_table=is_surely_a_table)
    if not draft.entities[key]["fields"]:
        draft.entities[key]["fields"] = {
            "name": {"type": "string", "required": True},
            "notes": {"type": "text"},
        }
        draft.report.assumed.append(
            f"{title(key)}: a name and notes; for other fields write {title(key)} (name, ...)"
        )
    return key


def _add_item(draft: SpecDraft, entity: str, said: str) -> None:
    item, many = re.subn(r"(?i)^(?:many|several|multiple|много|несколько)\s", "", said)
    name = naming.bare(item)
    for pattern, typed in _TYPED.items():
        name = re.sub(f"(?i)^{pattern}$", typed, name)
    wishes, _ = inline.read_fields(name)
    table = naming.find_entity(draft, name) or tables.key_for(draft, name)
    is_typed = wishes and (wishes[0].rules or wishes[0].target)
    if existing := naming.find_field(draft, entity, wishes[0].name if wishes else name):
        message = f"{title(entity)} have {existing} already"
        raise Unclear(message) if many or is_typed else AlreadyDone(message)
    is_plural = names.is_plural(name) or name.endswith(("ы", "и"))
    is_guessed = bool(name and inline.guess_type(name))
    if many or naming.says_table(item) or (table and is_plural and (not is_guessed or are_comments(table))):
        _add_children(draft, entity, item)
    elif table and not is_guessed and (table in draft.entities or table in catalogue.entries([draft.kind])):
        link(draft, entity, naming.find_entity(draft, name) or _table_for(draft, name))
    elif len(wishes) == 1 and not _NOT_A_FIELD.search(wishes[0].name):
        wording.check(wishes[0].name, said)
        _add_field(draft, entity, wishes[0])
    else:
        raise Unclear(f"{name!r} is not read as a field")


def _add_field(draft: SpecDraft, entity: str, wish: FieldWish) -> None:
    entry = catalogue.entries([draft.kind]).get(tables.key_for(draft, entity) or "")
    usual = (
        {key: x for key, x in entry.fields.items() if not (x.to or x.compute or x.copy_from)} if entry else {}
    )
    wish = replace(wish, name=_nominative(wish.name))
    for value in wish.rules.get("choices", ()):
        wording.check(value)
    name, field, is_guess = make_field(wish, entity, usual, list(draft.entities), draft.report)
    has_rows = entity in draft.applied.entities or "was" in draft.entities[entity]
    if has_rows and field.required and field.default is None and not wish.rules.get("required"):
        field = field.model_copy(update={"required": False})
    if is_guess:
        draft.report.assumed.append(f"{title(entity)}: type guessed for {name} ({describe(field)})")
    tables.put(draft, entity, name, field)
    draft.added.append((entity, name))


def _nominative(name: str) -> str:
    """After "добавь", "дата рождения" is said as "дату рождения"."""
    found = re.fullmatch(r"((?:\w+[ую]ю )*)(\w{2,}[ую])\b(.*)", name)
    if not found or found[2].lower() in ("меню", "интервью", "ревью", "превью"):
        return name
    adjectives = found[1].replace("ую ", "ая ").replace("юю ", "яя ")
    return f"{adjectives}{found[2][:-1]}{'а' if found[2][-1] == 'у' else 'я'}{found[3]}"


def _table_for(draft: SpecDraft, said: str) -> str:
    return tables.find(draft, said) or _add_plain_table(draft, said)


def _add_children(draft: SpecDraft, parent: str, said: str) -> None:
    """Read "tags to products" as many-to-many, and "contacts to customers" as records of one customer each."""
    had = {key: set(draft.fields(key)) for key in draft.entities}
    if not (tables.key_for(draft, naming.bare(said)) or tables.find(draft, said) or naming.says_table(said)):
        raise Unclear(
            f'that takes a table; write "add {naming.bare(said)} (name, {parent.replace("_", " ")})"'
        )
    child = _table_for(draft, said)
    references = [
        (a, name)
        for a, b in ((child, parent), (parent, child))
        for name, x in draft.fields(a).items()
        if b in (x.to, x.many)
    ]
    if any(name not in had.get(owner, ()) and owner == child for owner, name in references):
        return
    if naming.meaning(child) in ("tag", "category", "genre") and not references:
        tables.put(draft, parent, names.plural(child), FieldSpec(type="many", many=child))
    elif any(owner == parent for owner, _ in references):
        raise Unclear(
            f"each of the {title(parent)} refers to one of the {title(child)}; for several, edit the spec"
        )
    else:
        link(draft, child, parent)
