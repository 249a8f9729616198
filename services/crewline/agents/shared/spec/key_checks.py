"""What can be wrong with a spec's primary and foreign keys, once all its names are known."""

from collections.abc import Iterator

from crewline.agents.shared.spec import relations
from crewline.agents.shared.spec.fields import STORED_AS_TEXT
from crewline.agents.shared.spec.model import Entity, Problem, Spec
from crewline.agents.shared.spec.relations import Entities, Reference
from crewline.config.yamlfile import Location
from crewline.protocol.errors import suggest


def problems(spec: Spec) -> Iterator[Problem]:
    for key, entity in spec.entities.items():
        yield from _key_problems(("entities", key), entity)
    entities = relations.expanded(spec)
    found = [
        x for key in spec.entities for x in _target_problems(("entities", key), spec.entities[key], entities)
    ]
    yield from found or (
        x for key in spec.entities for x in _type_problems(("entities", key), entities[key], entities)
    )


def _key_problems(at: Location, entity: Entity) -> Iterator[Problem]:
    key = entity.primary_key
    if key == [] and not entity.internal:
        yield (*at, "primary_key"), "only an `internal` table can do without a key"
    if key and len(set(key)) < len(key):
        yield (*at, "primary_key"), "it names a field twice"
    for name, field in entity.fields.items():
        here = (*at, "fields", name)
        if field.auto and key != [name]:
            yield here, f"an `auto` field must be the whole key: add `primary_key: [{name}]`"
        hidden = (field.secret or field.type == "binary") and not entity.internal
        if name in (key or ()) and (
            hidden or field.compute or field.nullable or field.type in ("json", "many")
        ):
            yield here, "a key cannot be secret, computed or nullable, or of type binary, json or many"


def _place(at: Location, entity: Entity, reference: Reference) -> Location:
    if reference.field:
        return (*at, "fields", reference.field)
    return (*at, "rules", [x.reference for x in entity.rules].index(list(reference.fields)))


def _target_problems(at: Location, entity: Entity, entities: Entities) -> Iterator[Problem]:
    references = relations.references(entity, entities)
    for reference in references:
        here, target = _place(at, entity, reference), entities[reference.to]
        keys = [target.primary_key or [], *(x.unique or [] for x in target.rules)]
        keys += [[name] for name, field in target.fields.items() if field.unique]
        if unknown := next((x for x in reference.to_fields if x not in target.fields), None):
            yield here, f"{reference.to} has no field {unknown!r}{suggest(unknown, target.fields)}"
        elif len(reference.fields) != len(reference.to_fields):
            yield (
                here,
                f"the key of {reference.to} has {len(reference.to_fields)} fields; name as many in a rule",
            )
        elif sorted(reference.to_fields) not in map(sorted, keys):
            yield (
                here,
                f"it must point at the primary key of {reference.to}, or at fields that are unique there",
            )
        elif reference.on_delete == "set_null" and any(
            relations.is_required(entity, x) for x in reference.fields
        ):
            yield here, "a required reference cannot be emptied; use on_delete: restrict or cascade"
    for name, field in entity.fields.items():
        ends = [entities[str(at[1])], entities[field.many]] if field.many else []
        if any(end.internal or len(end.primary_key or ()) != 1 for end in ends):
            yield (*at, "fields", name), "both ends need a key of one field, and neither may be `internal`"
    yield from _role_problems(at, entity, references, entities)


def _role_problems(
    at: Location, entity: Entity, references: list[Reference], entities: Entities
) -> Iterator[Problem]:
    if entity.part_of:
        parent = entities.get(entity.fields[entity.part_of].to or "")
        if parent is None or not relations.is_required(entity, entity.part_of):
            yield (*at, "part_of"), "it must name a required reference field"
        elif parent.part_of or parent.link or parent.internal or entity.link or entity.internal:
            yield (*at, "part_of"), "lines cannot have lines, and neither table may be a `link` or `internal`"
    if entity.link:
        ends = sorted(x.field or "" for x in references)
        others = [x for name, x in entity.fields.items() if name not in ends]
        if len(ends) != 2 or ends != sorted(entity.primary_key or ()):
            yield (*at, "link"), "a link has two reference fields, which together are its `primary_key`"
        elif any(x.many or (x.required and x.default is None) for x in others):
            yield (*at, "link"), "a link's other fields must be optional or have a default"
        elif entity.internal or any(entities[x.to].internal or entities[x.to].link for x in references):
            yield (
                (*at, "link"),
                "neither a link nor its ends may be `internal`, and its ends may not be links",
            )


def _type_problems(at: Location, entity: Entity, entities: Entities) -> Iterator[Problem]:
    for reference in relations.references(entity, entities):
        here, target = _place(at, entity, reference), entities[reference.to]
        for name, other in zip(reference.fields, reference.to_fields, strict=True):
            field = entity.fields[name]
            ours, theirs = (relations.value_of(x, entities) for x in (field, target.fields[other]))
            if ours is None or theirs is None:
                yield here, "its references never reach a field with a type"
            elif ours.type != theirs.type and not {ours.type, theirs.type} <= STORED_AS_TEXT:
                yield here, f"{name} is of type {ours.type}, and {reference.to}.{other} of type {theirs.type}"
            elif field.none is not None and theirs.type == "integer":
                continue
            elif field.to and field.default is not None and not theirs.allows(field.default):
                yield here, f"the default {field.default!r} is not a value of {reference.to}.{other}"
