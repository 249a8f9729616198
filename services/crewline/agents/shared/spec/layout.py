"""Turns a checked spec into tables."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter

from crewline.agents.shared.spec import formulas, names, relations
from crewline.agents.shared.spec.conversations import with_conversation
from crewline.agents.shared.spec.fields import FieldSpec
from crewline.agents.shared.spec.formulas import Formula, Operation, Own, Total
from crewline.agents.shared.spec.model import Entity, Spec
from crewline.agents.shared.spec.relations import Entities, Reference
from crewline.agents.shared.spec.tables import Column, Lines, Link, Many, Table


def tables_of(spec: Spec) -> list[Table]:
    """The tables of a checked spec, in the spec's order, and then the link tables of its `many` fields."""
    entities = relations.expanded(spec)
    cyclic = _required_cycles(entities)
    tables = [_table(key, entities, cyclic) for key in entities]
    by_name = {table.name: table for table in tables}
    tables = [with_conversation(x, entities[x.key].conversation, by_name) for x in tables]
    declared = {
        relations.link_key(key, name): (name, field)
        for key, entity in spec.entities.items()
        for name, field in entity.fields.items()
        if field.many
    }
    return _with_collections(tables, declared)


def code_names(key: str, field: FieldSpec) -> list[str]:
    """The names that a field takes in its class: its column, then for a reference the record's."""
    if field.type != "reference":
        return [names.attribute(key)]
    record = names.attribute(names.identifier(key).removesuffix("_id"))
    return [f"{record.rstrip('_')}_id", record]


def _required_cycles(entities: Entities) -> dict[str, str]:
    """Maps each entity to one that stands for all those in a cycle of required references with it."""
    parents = {
        key: {x.to for x in relations.references(entity, entities) if _is_required(entity, x)}
        for key, entity in entities.items()
    }
    group = {key: key for key in entities}
    while True:
        merged: dict[str, set[str]] = defaultdict(set)
        for key, targets in parents.items():
            merged[group[key]] |= {group[x] for x in targets} - {group[key]}
        try:
            TopologicalSorter(merged).prepare()
        except CycleError as error:
            cycle = set(error.args[1])
            group = {key: min(cycle) if x in cycle else x for key, x in group.items()}
        else:
            return group


def _is_required(entity: Entity, reference: Reference) -> bool:
    return all(relations.is_required(entity, name) for name in reference.fields)


def _label(key: str, entity: Entity) -> str:
    return entity.label or names.label(names.singular(key))


def _name(entity: Entity, field: str) -> str:
    return code_names(field, entity.fields[field])[0]


def _claim_name(candidates: Iterable[str], taken: set[str]) -> str:
    """The first candidate that is not `taken`, or else the last with a number. It is added to `taken`."""
    options = [names.attribute(candidate) for candidate in candidates]
    numbered = (f"{options[-1]}_{number}" for number in range(2, len(taken) + 3))
    name = next(x for group in (options, numbered) for x in group if x not in taken)
    taken.add(name)
    return name


def _links(key: str, entities: Entities, cyclic: dict[str, str]) -> Iterator[tuple[str | None, Link]]:
    entity = entities[key]
    taken = {name for field in entity.fields.items() for name in code_names(*field)}
    for reference in relations.references(entity, entities):
        target, required = entities[reference.to], _is_required(entity, reference)
        if reference.field is None:
            attribute = _claim_name([names.singular(reference.to)], taken)
        else:
            attribute = code_names(reference.field, entity.fields[reference.field])[1]
        yield (
            reference.field,
            Link(
                attribute=attribute,
                columns=tuple(_name(entity, x) for x in reference.fields),
                table=names.table_name(reference.to),
                targets=tuple(_name(target, x) for x in reference.to_fields),
                class_name=names.class_name(reference.to),
                label=_label(reference.to, target),
                on_delete=reference.on_delete,
                required=required,
                deferred=required and cyclic[key] == cyclic[reference.to],
                foreign_key=reference.field is None or entity.fields[reference.field].foreign_key,
            ),
        )


def _table(key: str, entities: Entities, cyclic: dict[str, str]) -> Table:
    entity = entities[key]
    links = list(_links(key, entities, cyclic))
    by_field = {field: link for field, link in links if field}
    columns = {name: _column(name, entity, entities, by_field) for name in entity.fields}
    first = next((x for x in columns.values() if not _is_number_key(x, entity)), None)
    strings = [x for x in columns.values() if x.field.type in ("string", "email") and x.served]
    # An optional string names a record only when it comes first: a late one is a remark, not a name.
    named = [x for x in strings if x.field.required or x is first]

    def groups(lists: Iterable[list[str] | None]) -> tuple[tuple[Column, ...], ...]:
        return tuple(tuple(columns[name] for name in group) for group in lists if group)

    return Table(
        key=key,
        name=names.table_name(key),
        sql_name=entity.table or names.table_name(key),
        class_name=names.class_name(key),
        label=_label(key, entity),
        plural=entity.plural or names.label(names.plural(entity.label or key)),
        description=entity.description,
        columns=tuple(columns.values()),
        primary_key=tuple(columns[name] for name in entity.primary_key or ()),
        display=columns[entity.display] if entity.display else next(iter(named), None),
        unique=groups(
            [*([x] for x in columns if columns[x].field.unique), *(x.unique for x in entity.rules)]
        ),
        ordered=groups(rule.ordered for rule in entity.rules),
        indexes=groups(rule.index for rule in entity.rules),
        links=tuple(link for _, link in links),
        part_of=by_field[entity.part_of] if entity.part_of else None,
        is_link=entity.link,
        internal=entity.internal,
    )


def _is_number_key(column: Column, entity: Entity) -> bool:
    return column.field.type == "integer" and entity.primary_key == [column.key]


def _column(key: str, entity: Entity, entities: Entities, links: dict[str, Link]) -> Column:
    field, name = entity.fields[key], _name(entity, key)
    copied = None
    if field.copy_from:
        reference, source = formulas.parse_path(field.copy_from)
        copied = links[reference].attribute, _name(entities[entity.fields[reference].to or ""], source)
    return Column(
        key=key,
        name=name,
        sql_name=field.column or name,
        label=field.label or names.label((key.removesuffix("_id") or key) if field.to else key),
        field=field,
        value=relations.value_of(field, entities) or field,
        nullable=not relations.is_required(entity, key),
        link=links.get(key),
        formula=_in_code(formulas.parse(field.compute), entity, entities) if field.compute else None,
        copied=copied,
    )


def _in_code(formula: Formula, entity: Entity, entities: Entities) -> Formula:
    match formula:
        case Own(field):
            return Own(_name(entity, field))
        case Total(other, summed):
            return Total(names.table_name(other), _name(entities[other], summed) if summed else None)
        case Operation(operator, left, right):
            return Operation(operator, _in_code(left, entity, entities), _in_code(right, entity, entities))
    return formula


def _with_collections(tables: list[Table], declared: dict[str, tuple[str, FieldSpec]]) -> list[Table]:
    by_name = {table.name: table for table in tables}
    taken = {x.name: {*(c.name for c in x.columns), *(link.attribute for link in x.links)} for x in tables}
    for table in tables:
        if table.key in declared:
            taken[table.links[0].table].add(names.attribute(declared[table.key][0]))
    lines: dict[str, list[Lines]] = defaultdict(list)
    many: dict[str, list[Many]] = defaultdict(list)
    for table in tables:
        if parent := table.part_of:
            name = _claim_name([table.name], taken[parent.table])
            lines[parent.table].append(Lines(name, table.plural, table.name, parent))
        for own, other in (table.links, table.links[::-1]) if table.is_link else ():
            if table.key in declared and own is table.links[0]:
                key, field = declared[table.key]
                name, label = names.attribute(key), field.label or names.label(key)
            else:
                name = _claim_name([other.table, table.name], taken[own.table])
                label = by_name[other.table].plural if name == other.table else table.plural
            many[own.table].append(Many(name, label, table.name, own, other))
    return [dataclasses.replace(x, lines=tuple(lines[x.name]), many=tuple(many[x.name])) for x in tables]
