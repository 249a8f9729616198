"""What a spec leaves implied: keys, link tables, and the foreign keys that its fields and rules stand for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from crewline.agents.shared.spec import names
from crewline.agents.shared.spec.fields import FieldSpec, OnDelete
from crewline.agents.shared.spec.model import Entity, Spec

ID = "id"
_ID_FIELD = FieldSpec(type="integer", required=True, auto=True, min=1, max=2**31 - 1)

Entities = Mapping[str, Entity]


@dataclass(frozen=True)
class Reference:
    """A foreign key, in the spec's names. `field` is the reference field, or None if a rule declares it."""

    fields: tuple[str, ...]
    to: str
    to_fields: tuple[str, ...]
    on_delete: OnDelete
    field: str | None


def expanded(spec: Spec) -> dict[str, Entity]:
    """The entities, each with its `primary_key`, and with a link entity in place of each `many` field."""
    entities = {}
    for key, entity in spec.entities.items():
        fields = {name: field for name, field in entity.fields.items() if field.many is None}
        if entity.primary_key is None:
            fields = {ID: _ID_FIELD} | fields
        primary_key = [ID] if entity.primary_key is None else entity.primary_key
        entities[key] = entity.model_copy(update={"fields": fields, "primary_key": primary_key})
    for key, entity in spec.entities.items():
        entities |= {
            link_key(key, x): _link(key, field.many) for x, field in entity.fields.items() if field.many
        }
    return entities


def link_key(entity: str, field: str) -> str:
    return f"{names.singular(entity)} {field}"


def references(entity: Entity, entities: Entities) -> list[Reference]:
    """Of an expanded entity, whose references all name known entities."""

    def key_of(target: str) -> tuple[str, ...]:
        return tuple(entities[target].primary_key or ())

    single = [
        Reference(
            (name,), x.to, (x.to_field,) if x.to_field else key_of(x.to), x.on_delete or "restrict", name
        )
        for name, x in entity.fields.items()
        if x.to
    ]
    return single + [
        Reference(
            tuple(x.reference), x.to, tuple(x.to_fields or key_of(x.to)), x.on_delete or "restrict", None
        )
        for x in entity.rules
        if x.reference and x.to
    ]


def value_of(field: FieldSpec, entities: Entities) -> FieldSpec | None:
    """The field whose values this one holds: itself, or the end of its references. None if they have no end."""
    for _ in range(32):
        if field.to is None:
            return field
        target = entities[field.to]
        field = target.fields[field.to_field or (target.primary_key or [])[0]]
    return None


def is_required(entity: Entity, name: str) -> bool:
    field = entity.fields[name]
    never_empty = field.type == "boolean" and not field.nullable
    return field.required or never_empty or name in (entity.primary_key or ())


def _link(owner: str, other: str) -> Entity:
    first, second = names.singular(owner), names.singular(other)
    second = f"linked {second}" if names.identifier(first) == names.identifier(second) else second
    ends = {first: owner, second: other}
    fields = {
        x: FieldSpec(type="reference", to=to, required=True, on_delete="cascade") for x, to in ends.items()
    }
    return Entity.model_construct(primary_key=list(ends), link=True, fields=fields)
