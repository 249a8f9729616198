"""Turns a request's wishes into entities, and reports what it had to decide."""

from __future__ import annotations

from itertools import product

from crewline.agents.designer import hints, inline, links, nouns
from crewline.agents.designer.fields import describe, find_field, make_field
from crewline.agents.designer.lexicon import roles_of, vocabulary
from crewline.agents.designer.nouns import title
from crewline.agents.designer.wishes import LooseField, Report, TableWish, Wishes
from crewline.agents.shared.spec import Entity, FieldSpec, Spec, catalogue, names, value_checks

Fields = dict[str, FieldSpec]


def compose(wishes: Wishes) -> dict[str, Entity]:
    """The app's entities. What had to be decided on the way is added to `wishes.report`."""
    keys = list(wishes.tables) if wishes.exact else _choose_tables(wishes)
    entries = entries_for(keys, wishes)
    tables = {key: _fields(key, entries.get(key), keys, wishes) for key in keys}
    links.link_as_asked(tables, wishes)
    for loose in wishes.loose_fields:
        _place_loose_field(loose, tables, wishes)
    if not wishes.exact:
        links.link_by_shape(tables, wishes)
        _report_generic_tables(tables, [key for key in keys if key not in entries], wishes)
    assumed = wishes.report.assumed
    if any(not wishes.tables.get(key, TableWish()).listed for key in entries):
        assumed.append("fields that the request does not name come from the catalogue")
    notes = [catalogue.kinds()[key].note for key in wishes.kinds] + [x.note for x in entries.values()]
    assumed += filter(None, notes)
    entities = {}
    for key, fields in tables.items():
        label = wishes.tables.get(key, TableWish()).label
        entities[key] = (
            entries[key].with_fields(fields, label) if key in entries else Entity(label=label, fields=fields)
        )
    _drop_lost_sources(entities, wishes.report)
    return entities


def entries_for(keys: list[str], wishes: Wishes) -> dict[str, catalogue.Entry]:
    """The catalogue's entries for those tables that it means."""
    entries = catalogue.entries(wishes.vocabulary_kinds)
    found = {x: entries[x] for x in keys if x in entries and nouns.fits(x, entries[x], keys)}
    # Beside members and no customers, orders are the members'. A kind's own people, such as its staff, are not meant.
    kinds = [catalogue.kinds()[x] for x in wishes.vocabulary_kinds[:1]]
    own = {key for kind in kinds for key in (*kind.entities, *kind.tables)}
    people = [x for x in keys if nouns.shape_of(x) == "person" and x not in own]
    for (key, entry), absent in product(found.items(), {"customer", "member"} - set(keys)):
        if people and absent in entry.needs and not links.targets(entry.fields) & set(people):
            found[key] = entry.referring_to(people[0], instead_of=absent)
    return found


def _choose_tables(wishes: Wishes) -> list[str]:
    """The app's entities: those named, those usual for its kind, and those that they need."""
    report, entries, vocabulary_kinds = (
        wishes.report,
        catalogue.entries(wishes.vocabulary_kinds),
        wishes.vocabulary_kinds,
    )
    named = [key for key in wishes.tables if key not in wishes.excluded]
    usual = [key for kind in wishes.kinds for key in _usual_tables(catalogue.kinds()[kind], named, wishes)]
    excluded = set(wishes.excluded)
    for key in catalogue.complete([*usual, *named], (), vocabulary_kinds):
        lost = [x for x in entries[key].part_of if x in excluded] if key in entries else []
        if lost and key not in named and key not in excluded:
            excluded.add(key)
            report.assumed.append(f"{title(key)}: left out too, because they need {title(lost[0])}")
    first = [
        x
        for x in dict.fromkeys([*usual, *named] if len(named) < 2 else [*named, *usual])
        if x not in excluded
    ]
    keys = list(first)
    for key in keys:
        entry, listed = entries_for(keys, wishes).get(key), wishes.tables.get(key, TableWish()).listed
        # A table whose fields are listed brings in only the tables that the list names.
        said = {roles_of(x.target or x.name, vocabulary_kinds).get("entity") for x in listed}
        needs = [x for x in (entry.needs if entry else ()) if x in said or not listed or key in usual]
        if entry and not listed and len(first) == 1 and nouns.is_transaction(key):
            # An appointment with no one is of no use.
            whom = {"customer"}.union(*(catalogue.kinds()[kind].entities for kind in vocabulary_kinds))
            needs += [x.to for x in entry.fields.values() if x.to and x.to in whom][:1]
        keys += [x for x in dict.fromkeys(needs) if x not in keys and x not in excluded]
    joining = [x for x, entry in entries.items() if entry.automatic and set(entry.part_of) <= set(keys)]
    keys += [x for x in joining if x not in keys and x not in excluded]
    for key in dict.fromkeys(wishes.excluded):
        report.built.append(f"{title(key)}: left out, as asked")
        if key in wishes.tables:
            report.assumed.append(f"{title(key)}: both asked for and refused, so left out")
    if added := [title(key) for key in keys if key in usual and key not in named]:
        report.assumed.append(f"{', '.join(added)}: usual in this kind of app")
    if added := [title(key) for key in keys if key not in first]:
        report.assumed.append(f"{', '.join(added)}: added because the other tables need them")
    return keys


def _usual_tables(kind: catalogue.Kind, named: list[str], wishes: Wishes) -> list[str]:
    """A kind's tables: all of them, or beside a list its core and the fewest that join those listed."""
    entries, own = catalogue.entries(wishes.vocabulary_kinds), catalogue.own_words(wishes.vocabulary_kinds)
    has_subject = any(key not in kind.entities and not nouns.is_transaction(key) for key in named)
    offered = [x for x in kind.entities if not (has_subject and x == kind.subject)]
    if not named or (len(named) < 2 and not wishes.only_named):
        return offered
    core = (
        []
        if wishes.only_named or set(kind.instead_of_core) & set(named)
        else [own.get(x, x) for x in kind.core]
    )
    core += [x for x in offered if x == kind.subject]

    def count_groups(more: list[str]) -> int:
        """Into how many unconnected groups the named and core tables fall, if `more` are added."""
        keys = catalogue.complete([*named, *core, *more], wishes.excluded, wishes.vocabulary_kinds)
        groups = links.groups({x: entries[x].entity(keys).fields if x in entries else {} for x in keys})
        return sum(not group.isdisjoint([*named, *core]) for group in groups)

    joining = [] if wishes.only_named else [x for x in offered if x not in named]
    for key in joining[::-1]:
        if count_groups(fewer := [x for x in joining if x != key]) <= count_groups(joining):
            joining = fewer
    return core + joining


def _fields(key: str, entry: catalogue.Entry | None, keys: list[str], wishes: Wishes) -> Fields:
    """One table's fields: the usual ones, replaced or extended by those that the request lists."""
    wish, report = wishes.tables.get(key, TableWish()), wishes.report
    usual = usual_fields(key, entry, keys)
    if entry and (lost := [title(x) for x in entry.needs if x in wishes.excluded]):
        report.assumed.append(f"{title(key)} do not refer to {' or '.join(lost)}, which are left out")
    fields, guessed = {} if wish.listed else dict(usual), []
    for item in (*wish.listed, *wish.extra):
        if names.identifier(item.name) == "id":
            report.built.append(f"{title(key)}: id, as in every table")
            continue
        name, field, is_guess = make_field(item, key, usual | fields, keys, report)
        fields[name] = field
        guessed += [f"{name} ({describe(field)})"] if is_guess else []
        # "First name" and "date sold" take the place of a shape's "name" and "date".
        words = {*name.split("_"), "notes" if field.type == "text" else ""}
        replaced = words & ({"name", "date", "notes"} - {name})
        fields = {
            x: y
            for x, y in fields.items()
            if entry or x not in replaced or y is not usual.get(x) or wish.listed
        }
    if guessed:
        report.assumed.append(f"{title(key)}: types guessed for {', '.join(guessed)}")
    kept = {x: field for x, field in usual.items() if links.targets({x: field}) - links.targets(fields)}
    if kept := {name: field for name, field in kept.items() if name not in fields and not wishes.exact}:
        report.assumed.append(
            f"{title(key)} also refer to {', '.join(map(title, sorted(links.targets(kept))))}"
        )
    return fields | kept or usual


def usual_fields(key: str, entry: catalogue.Entry | None, keys: list[str]) -> Fields:
    """A table's fields in the catalogue, or else those of its shape."""
    if entry:
        return dict(entry.entity(keys).fields)
    shape = vocabulary()["shapes"][nouns.shape_of(key) or "item"]
    return {name: FieldSpec.model_validate(field) for name, field in shape["fields"].items()}


def _report_generic_tables(tables: dict[str, Fields], uncatalogued: list[str], wishes: Wishes) -> None:
    """Say which tables have only their shape's fields. It is a gap where that leaves nothing worth keeping."""
    referred = set().union(*map(links.targets, tables.values()))
    stated = {key for link in wishes.links if link.stated for key in (link.child, link.parent)}
    for key in uncatalogued:
        wish, shape = wishes.tables[key], nouns.shape_of(key)
        hint = "" if shape else hints.spelling(wish.said)
        if wish.listed or wish.extra or any(x.table == key for x in wishes.loose_fields):
            wishes.report.assumed += [f"{title(key)}: named as written{hint}"] if hint else []
            continue
        has_use = key in referred or shape in ("person", "money") or links.targets(tables[key])
        # A name is enough for a region or a team, but not for a thing such as a machine.
        is_enough = not hint and (key in stated or (shape not in ("", "item") and has_use))
        line = f"{title(key)}: only {', '.join(tables[key]).replace('_', ' ')}"
        advice = hint or f"; list their fields, as in {title(key)} (name, ...)"
        (wishes.report.assumed if is_enough else wishes.report.not_built).append(line + advice)


def _place_loose_field(loose: LooseField, tables: dict[str, Fields], wishes: Wishes) -> None:
    """Find or remove a field such as "due dates" in whichever tables have it, or add it to the nearest."""
    report = wishes.report
    searched = {key: fields for key, fields in tables.items() if loose.table in (None, key)}
    if not any(find_field(loose.said, fields) for fields in searched.values()):
        searched = tables
    found = {key: name for key, fields in searched.items() if (name := find_field(loose.said, fields))}
    where, (read, _) = ", ".join(map(title, found)), inline.read_fields(names.singular(loose.said))
    if loose.wanted and found:
        report.built.append(f"{loose.said}: a field of {where}")
    elif loose.wanted and loose.table in tables and len(read) == 1:
        name, field, _ = make_field(read[0], loose.table, tables[loose.table], list(tables), report)
        tables[loose.table][name] = field
        line = f"{loose.said}: a field of {title(loose.table)} ({describe(field)})"
        if len(wishes.tables) > 1 and names.is_plural(loose.said):
            report.not_built.append(
                f"{line}, by a guess; list it with its table, or as a table with its fields"
            )
        else:
            report.assumed.append(line)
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


def _drop_lost_sources(entities: dict[str, Entity], report: Report) -> None:
    """A copied or computed field whose source the request took away is typed in."""
    while entities and (
        lost := list(value_checks.problems(Spec.model_construct(name="", entities=entities)))
    ):
        for key, name in ((str(at[1]), str(at[3])) for at, _ in lost):
            fields = entities[key].fields
            fields[name] = fields[name].model_copy(update={"compute": None, "copy_from": None})
            report.assumed.append(f"{title(key)}: {name} is typed in, since what it comes from is left out")
