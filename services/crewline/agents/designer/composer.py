"""Turns a request's wishes into entities, and reports what it had to decide."""

from __future__ import annotations

from crewline.agents.designer.fields import describe, find_field, make_field
from crewline.agents.designer.nouns import are_comments, title
from crewline.agents.designer.wishes import LinkWish, LooseField, Report, TableWish, Wishes
from crewline.agents.shared.spec import Entity, FieldSpec, Spec, catalogue, names, value_checks

Fields = dict[str, FieldSpec]

_PLAIN = {"name": FieldSpec(type="string", required=True), "notes": FieldSpec(type="text")}
# What can be booked, besides things that the catalogue does not know.
_BOOKABLE = ("room", "service", "doctor", "teacher", "event", "book", "vehicle", "property", "stylist")


def compose(wishes: Wishes, *, is_new_app: bool = True) -> dict[str, Entity]:
    subjects = _subjects(wishes)
    keys = _choose(wishes, subjects)
    tables = {key: _fields(key, keys, wishes) for key in keys}
    for child, subject in subjects:
        if child in tables and subject in tables and not _linked(tables, child, subject):
            tables[child] = {subject: FieldSpec(type="reference", to=subject), **tables[child]}
    for link in wishes.links:
        _link(link, tables, wishes.report)
    if is_new_app:
        _attach_comments(wishes, tables)
    for loose in wishes.loose_fields:
        _settle(loose, tables, wishes.report)
    _note_limits(wishes, tables)
    entities = {key: _entity(key, x, wishes) for key, x in tables.items()}
    _drop_lost_sources(entities, wishes.report)
    return entities


def _subjects(wishes: Wishes) -> list[tuple[str, str]]:
    """For "a booking system for boats", the pair (booking, boat)."""
    named = [key for key in wishes.tables if key in _BOOKABLE or key not in catalogue.entries()]
    kinds = [catalogue.kinds()[key] for key in wishes.kinds]
    return [(kind.core[0], key) for kind in kinds if kind.subject for key in named[:1]]


def _choose(wishes: Wishes, subjects: list[tuple[str, str]]) -> list[str]:
    """The app's entities: those named, those usual for its kind, and those that they need."""
    report, entries = wishes.report, catalogue.entries(wishes.kinds)
    named = [key for key in wishes.tables if key not in wishes.excluded]
    usual: list[str] = []
    for kind in (catalogue.kinds()[key] for key in wishes.kinds):
        core = [] if set(kind.instead_of_core) & set(named) else kind.core
        offered = [] if wishes.only and named else core if len(named) > 1 else kind.entities
        offered = [*offered, kind.subject] if kind.subject else offered
        usual += [key for key in offered if not (subjects and key == kind.subject)]
    excluded = set(wishes.excluded)
    for key in catalogue.complete([*usual, *named], in_kinds=wishes.kinds):
        lost = [x for x in entries[key].part_of if x in excluded] if key in entries else []
        if lost and key not in named and key not in excluded:
            excluded.add(key)
            report.assumed.append(f"{title(key)}: left out too, because they need {title(lost[0])}")
    first = [*usual, *named] if len(named) < 2 else [*named, *usual]
    keys = catalogue.complete((key for key in first if key not in excluded), excluded, wishes.kinds)
    for key in dict.fromkeys(wishes.excluded):
        report.built.append(f"{title(key)}: left out, as asked")
        if key in wishes.tables:
            report.assumed.append(f"{title(key)}: both asked for and refused, so left out")
    if added := [title(key) for key in keys if key in usual and key not in named]:
        report.assumed.append(f"{', '.join(added)}: usual in this kind of app")
    for key in (key for key in keys if key not in usual and key not in named):
        report.assumed.append(f"{title(key)}: added {_why(key, keys, entries)}")
    return keys


def _why(key: str, keys: list[str], entries: dict[str, catalogue.Entry]) -> str:
    if entries[key].automatic:
        return f"to link {' and '.join(map(title, entries[key].part_of))}"
    return f"because {title(next(x for x in keys if x in entries and key in entries[x].needs))} refer to them"


def _fields(key: str, keys: list[str], wishes: Wishes) -> Fields:
    wish, report = wishes.tables.get(key, TableWish()), wishes.report
    entry = catalogue.entries(wishes.kinds).get(key)
    usual = dict(entry.entity(keys).fields) if entry else {}
    if entry and (lost := [title(x) for x in entry.needs if x not in keys]):
        report.assumed.append(f"{title(key)} do not refer to {' or '.join(lost)}, which are left out")
    if not entry and not wish.listed and not wish.extra:
        report.assumed.append(
            f"{title(key)}: a name and notes; for other fields write {title(key)} (name, ...)"
        )
        return dict(_PLAIN)
    fields = {} if wish.listed else dict(usual or {"name": _PLAIN["name"]})
    guessed = []
    for item in (*wish.listed, *wish.extra):
        if names.identifier(item.name) == "id":
            report.built.append(f"{title(key)}: id, as in every table")
            continue
        name, field, is_guess = make_field(item, key, usual | fields, keys, report)
        fields[name] = field
        guessed += [f"{name} ({describe(field)})"] if is_guess else []
    if guessed:
        report.assumed.append(f"{title(key)}: types guessed for {', '.join(guessed)}")
    targets = {field.to for field in fields.values()}
    kept = {name: field for name, field in usual.items() if field.to and field.to not in targets}
    if kept := {name: field for name, field in kept.items() if name not in fields}:
        report.assumed.append(
            f"{title(key)} also refer to {', '.join(title(x.to or '') for x in kept.values())}"
        )
    return fields | kept or dict(_PLAIN)


def _linked(tables: dict[str, Fields], one: str, other: str) -> bool:
    """Whether one refers to the other, or a table that exists to join them refers to both."""
    targets = {key: {field.to for field in fields.values()} for key, fields in tables.items()}
    joining = (key for key in tables if key in catalogue.entries() and catalogue.entries()[key].part_of)
    return other in targets[one] or one in targets[other] or any({one, other} <= targets[x] for x in joining)


def _link(link: LinkWish, tables: dict[str, Fields], report: Report) -> None:
    if link.child not in tables or link.parent not in tables or _linked(tables, link.child, link.parent):
        return
    if are_comments(link.child):
        parent = FieldSpec(type="reference", to=link.parent, on_delete="cascade")
        tables[link.child] = {link.parent: parent, **tables[link.child]}
        report.assumed.append(f"{title(link.child)}: a conversation on each of the {title(link.parent)}")
        return
    tables[link.child][link.parent] = FieldSpec(type="reference", to=link.parent)
    report.assumed.append(f"each of the {title(link.child)} may refer to one of the {title(link.parent)}")


def _attach_comments(wishes: Wishes, tables: dict[str, Fields]) -> None:
    """Comments that refer to nothing are on the table that was named before them, or on the app's main one."""
    named = list(wishes.tables)
    core = [x for kind in wishes.kinds for x in catalogue.kinds()[kind].core]
    for key in (x for x in named if x in tables and are_comments(x)):
        others = [
            x for x in (*reversed(named[: named.index(key)]), *core, *tables) if x in tables and x != key
        ]
        if others and not any(field.to for field in tables[key].values()):
            _link(LinkWish(key, others[0]), tables, wishes.report)


def _settle(loose: LooseField, tables: dict[str, Fields], report: Report) -> None:
    """Find or remove a field such as "due dates" in whichever tables have it."""
    searched = {key: fields for key, fields in tables.items() if loose.table in (None, key)}
    if not any(find_field(loose.said, fields) for fields in searched.values()):
        searched = tables
    found = {key: name for key, fields in searched.items() if (name := find_field(loose.said, fields))}
    where = ", ".join(map(title, found))
    if loose.wanted and found:
        report.built.append(f"{loose.said}: a field of {where}")
    elif loose.wanted:
        report.not_built.append(
            f"{loose.said}: no table has this field; list it as in table ({loose.said}, ...)"
        )
    elif any(len(tables[key]) == 1 for key in found):
        report.not_built.append(f"leaving out {loose.said}: a table would have no field left")
    else:
        for key, name in found.items():
            del tables[key][name]
        report.built.append(f"{loose.said}: left out{f' of {where}' if found else ''}, as asked")


def _note_limits(wishes: Wishes, tables: dict[str, Fields]) -> None:
    entries, assumed = catalogue.entries(wishes.kinds), wishes.report.assumed
    if any(key in entries and not wishes.tables.get(key, TableWish()).listed for key in tables):
        assumed.append("fields that the request does not name come from the catalogue")
    assumed += [note for key in wishes.kinds if (note := catalogue.kinds()[key].note)]
    assumed += [entries[key].note for key in tables if key in entries and entries[key].note]
    referred = {field.to for fields in tables.values() for field in fields.values()}
    alone = [
        key
        for key, fields in tables.items()
        if key not in referred and not any(x.to for x in fields.values())
    ]
    if alone and len(tables) > 1:
        assumed.append(f"{', '.join(map(title, alone))}: not linked to any other table")


def _entity(key: str, fields: Fields, wishes: Wishes) -> Entity:
    entry, wish = catalogue.entries(wishes.kinds).get(key), wishes.tables.get(key, TableWish())
    return entry.with_fields(fields, wish.label) if entry else Entity(label=wish.label, fields=fields)


def _drop_lost_sources(entities: dict[str, Entity], report: Report) -> None:
    """A copied or computed field whose source the request took away is typed in."""
    while entities and (
        lost := list(value_checks.problems(Spec.model_construct(name="", entities=entities)))
    ):
        for key, name in ((str(at[1]), str(at[3])) for at, _ in lost):
            fields = entities[key].fields
            fields[name] = fields[name].model_copy(update={"compute": None, "copy_from": None})
            report.assumed.append(f"{title(key)}: {name} is typed in, since what it comes from is left out")
