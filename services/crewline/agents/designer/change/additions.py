"""Adds tables, fields, links and choices to a draft, with the reader and the catalogue of `create`."""

import re
from dataclasses import replace
from typing import Any

from crewline.agents.designer import inline
from crewline.agents.designer.change import choices, naming
from crewline.agents.designer.change.draft import Draft, Unclear
from crewline.agents.designer.composer import compose
from crewline.agents.designer.fields import describe, make_field
from crewline.agents.designer.nouns import are_comments, title
from crewline.agents.designer.reader import read_request
from crewline.agents.designer.wishes import FieldWish, TableWish, Wishes
from crewline.agents.shared.spec import FieldSpec, catalogue, names
from crewline.agents.shared.spec.fields import OnDelete

# What is written, and not kept in a field.
_CODE = re.compile(
    r"(?i)\b(?:button|function|endpoint|route|page|rule|validation|tests?|index|кнопк\w|проверк\w)$"
)
_PLACE = re.compile(r"(?i)\s(?:to|into|в|к)\s(?![^()]*\))(.+)")


def add(draft: Draft, said: str) -> None:
    if not naming.find_entity(draft, said):
        if choice := choices.find(draft, said):
            choices.add(draft, *choice)
            return
        for entity, rest in naming.splits(draft, said):
            if _is_about_fields(draft, said, rest):
                add_fields(draft, entity, rest)
                return
    if (place := _PLACE.search(said)) and not re.search(r"(?i)app|project|track|прилож|проект", place[1]):
        raise Unclear(f"the app has no table {naming.bare(place[1])!r}; {naming.tables(draft)}")
    _add_tables(draft, said)


def add_fields(draft: Draft, entity: str, said: str) -> None:
    for item in naming.LIST.split(
        said.strip().removeprefix("(").removesuffix(")") if said[0] == "(" else said
    ):
        many, item = (
            (found[1], found[2])
            if (found := re.match(r"(?i)(many|several|много|несколько)\s+(.+)", item))
            else ("", item)
        )
        name = re.sub(r"(?i)\s(?:flag|checkbox)$|^флаг\s(.+)", r"\1: boolean", naming.bare(item))
        wishes, _ = inline.read_fields(name)
        is_table = naming.find_entity(draft, name) or naming.meaning(name)
        if existing := naming.find_field(draft, entity, wishes[0].name if wishes else name):
            draft.report.not_built.append(f"{name}: {title(entity)} have {existing} already")
        elif (
            is_table
            and (many or names.is_plural(name) or name.endswith(("ы", "и")))
            and not inline.guess_type(name)
        ):
            _add_children(draft, entity, name)
        elif is_table and not inline.guess_type(name):
            link(draft, entity, _table_for(draft, name))
        elif wishes and not _CODE.search(wishes[0].name):
            _add_field(draft, entity, wishes[0])
        else:
            draft.report.not_built.append(f"{name}: not read as a field")


def link(draft: Draft, child: str, parent: str) -> None:
    if any(field.to == parent for field in draft.fields(child).values()):
        raise Unclear(f"{title(child)} refer to {title(parent)} already")
    on_delete: OnDelete | None = "cascade" if are_comments(naming.meaning(child) or "") else None
    _put(draft, child, names.singular(parent), FieldSpec(type="reference", to=parent, on_delete=on_delete))


def _is_about_fields(draft: Draft, said: str, rest: str) -> bool:
    """Tell "a birthday to customers" and "клиентам телефон" from the new tables in "product reviews"."""
    others = said.replace(rest, "", 1).strip().split()
    joined = bool(re.fullmatch(r"(?i)to|into|in|on|for|в|к|для|у", others[0])) or "'" in said or "." in said
    if joined or others[-1].endswith(("ам", "ям", "у")):
        return not naming.says_table(rest)
    return not naming.LIST.search(said) and bool(inline.guess_type(naming.bare(rest)))


def _add_field(draft: Draft, entity: str, wish: FieldWish) -> None:
    entry = catalogue.entries().get(naming.meaning(entity) or "")
    usual = (
        {key: x for key, x in entry.fields.items() if not (x.to or x.compute or x.copy_from)} if entry else {}
    )
    wish = replace(wish, name=_nominative(wish.name))
    name, field, is_guess = make_field(wish, entity, usual, list(draft.entities), draft.report)
    if field.required and field.default is None and not wish.rules.get("required"):
        field = field.model_copy(update={"required": False})
    if is_guess:
        draft.report.assumed.append(f"{title(entity)}: type guessed for {name} ({describe(field)})")
    _put(draft, entity, name, field)


def _nominative(name: str) -> str:
    """After "добавь", "дата рождения" is said as "дату рождения"."""
    found = re.fullmatch(r"((?:\w+[ую]ю )*)(\w{2,}[ую])\b(.*)", name)
    if not found or found[2].lower() in ("меню", "интервью", "ревью", "превью"):
        return name
    adjectives = found[1].replace("ую ", "ая ").replace("юю ", "яя ")
    return f"{adjectives}{found[2][:-1]}{'а' if found[2][-1] == 'у' else 'я'}{found[3]}"


def _put(draft: Draft, entity: str, name: str, field: FieldSpec) -> None:
    if name in draft.entities[entity]["fields"]:
        raise Unclear(f"{title(entity)} have a field {name} already")
    draft.entities[entity]["fields"][name] = field.model_dump(exclude_defaults=True)
    kind = f"any number of {title(field.many)}" if field.many else describe(field)
    draft.report.built.append(f"{title(entity)}: a new field {name} ({kind})")


def _table_for(draft: Draft, said: str) -> str:
    if not naming.find_entity(draft, said):
        _add_tables(draft, said)
    if not (found := naming.find_entity(draft, said)):
        raise Unclear(f"{said} could not be added")
    return found


def _add_children(draft: Draft, parent: str, said: str) -> None:
    """Read "tags to products" as many-to-many, and "contacts to customers" as records of one customer each."""
    had = {key: set(draft.fields(key)) for key in draft.entities}
    child = _table_for(draft, said)
    ties = [
        (a, name)
        for a, b in ((child, parent), (parent, child))
        for name, x in draft.fields(a).items()
        if b in (x.to, x.many)
    ]
    if any(name not in had.get(owner, ()) for owner, name in ties):
        return
    if ties:
        raise Unclear(f"{title(child)} and {title(parent)} are linked already")
    if naming.meaning(child) in ("tag", "category", "genre"):
        _put(draft, parent, names.plural(child), FieldSpec(type="many", many=child))
    else:
        link(draft, child, parent)


def _add_tables(draft: Draft, said: str) -> None:
    items = [f"to track {naming.bare(x)}" if naming.says_table(x) else x for x in naming.LIST.split(said)]
    wishes = read_request(f"an app with {', '.join(items)}")
    # "Склады" names a table as well as a kind of app. A kind by itself stands for its usual tables.
    named = [key for x in naming.LIST.split(said) if (key := naming.meaning(naming.bare(x)))]
    usual_keys = [key for kind in wishes.kinds for key in catalogue.kinds()[kind].entities]
    if wishes.kinds:
        wishes.tables = {key: TableWish() for key in named or usual_keys} | wishes.tables
    wishes.kinds.clear()
    own = {naming.meaning(key) or key: key for key in reversed(draft.entities)}
    own |= {key: found for key in wishes.tables if (found := naming.find_entity(draft, key))}
    for key in (key for key in wishes.tables if key in own):
        if fields := wishes.tables[key].listed + wishes.tables[key].extra:
            for wish in fields:
                _add_field(draft, own[key], wish)
        elif len(wishes.tables) == 1:
            raise Unclear(f"the app has {title(own[key])} already")
    asked = {key: wish for key, wish in wishes.tables.items() if key not in own}
    # What the catalogue would add to the app as it is, its owner has chosen not to have.
    lacking = set(catalogue.complete(own)) - own.keys() - set(catalogue.complete(asked))
    before = Wishes(tables={key: TableWish() for key in own}, excluded=sorted(lacking))
    wishes.tables, wishes.excluded = asked | before.tables, before.excluded
    usual, entities = compose(before, is_new_app=False), compose(wishes, is_new_app=False)
    for key in (key for key in entities if key not in own):
        draft.entities[key] = data = entities[key].model_dump(exclude_defaults=True)
        _retarget(data["fields"], own, draft)
        draft.report.built.append(f"{title(key)}: a new table with {', '.join(data['fields'])}")
    for key in own.keys() & usual.keys():
        for name, field in entities[key].fields.items():
            target = field.to or field.many
            if target and name not in usual[key].fields and name not in draft.fields(own[key]):
                linked = {"to" if field.to else "many": own.get(target, target)}
                _put(draft, own[key], name, FieldSpec.model_validate(linked))
    draft.report.not_built += [x for x in wishes.report.not_built if x not in before.report.not_built]
    new = [title(key) for key in entities if key not in own]
    assumed = [x for x in wishes.report.assumed if x not in before.report.assumed]
    draft.report.assumed += [x for x in assumed if any(name in x for name in new) and "not linked" not in x]
    if asked.keys() & catalogue.entries().keys():
        draft.report.assumed.append("fields that the sentence does not name come from the catalogue")


def _retarget(fields: dict[str, Any], own: dict[str, str], draft: Draft) -> None:
    """Point the catalogue's references at the app's own entities, which may lack the field to copy."""
    for field in fields.values():
        field |= {key: own[field[key]] for key in ("to", "many") if field.get(key) in own}
    for field in (x for x in fields.values() if "copy_from" in x):
        reference, _, source = field["copy_from"].partition(".")
        other = draft.entities.get(fields[reference]["to"])
        if other and source not in other["fields"]:
            del field["copy_from"]
