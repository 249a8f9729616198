"""What can be wrong with a spec's computed and copied fields, once its keys are sound."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from crewline.agents.shared.spec import formulas, relations
from crewline.agents.shared.spec.fields import FieldSpec
from crewline.agents.shared.spec.formulas import Own, Total
from crewline.agents.shared.spec.model import Problem, Spec
from crewline.agents.shared.spec.relations import Entities
from crewline.protocol.errors import suggest

_Field = tuple[str, str]


def problems(spec: Spec) -> Iterator[Problem]:
    entities = relations.expanded(spec)
    uses: dict[_Field, list[_Field]] = {}
    for key, entity in entities.items():
        for name, field in entity.fields.items():
            try:
                if field.compute:
                    terms = formulas.terms(formulas.parse(field.compute))
                    uses[key, name] = [x for term in terms if (x := _operand(term, key, field, entities))]
                if field.copy_from:
                    _check_copy(field, key, entities)
            except ValueError as error:
                yield ("entities", key, "fields", name), str(error)
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        path = " -> ".join(map(".".join, cycle))
        yield ("entities", cycle[0][0], "fields", cycle[0][1]), f"it is computed from itself ({path})"


def _find(entity: str, name: str, entities: Entities) -> FieldSpec:
    fields = entities[entity].fields
    if name not in fields:
        raise ValueError(f"{entity} has no field {name!r}{suggest(name, fields)}")
    if fields[name].secret or entities[entity].internal:
        raise ValueError(f"{entity}.{name} is never served, and this would show it")
    return fields[name]


def _operand(term: Own | Total, key: str, result: FieldSpec, entities: Entities) -> _Field | None:
    entity = term.entity if isinstance(term, Total) else key
    if entity not in entities:
        raise ValueError(f"unknown entity {entity!r}{suggest(entity, entities)}")
    if isinstance(term, Total):
        other = entities[entity]
        back = [x for x in relations.references(other, entities) if x.to == key]
        if len(back) != 1 and not any(x.field and x.field == other.part_of for x in back):
            raise ValueError(f"{entity} must have exactly one reference to {key}, or be `part_of` it")
    if term.field is None:
        return None
    allowed = ("integer",) if result.type == "integer" else ("integer", "decimal")
    if (found := _find(entity, term.field, entities)).type not in allowed:
        raise ValueError(
            f"{term.field} is of type {found.type}, and this formula takes {' or '.join(allowed)}"
        )
    return entity, term.field


def _check_copy(field: FieldSpec, key: str, entities: Entities) -> None:
    reference, name = formulas.parse_path(field.copy_from or "")
    target = _find(key, reference, entities).to
    if target is None:
        raise ValueError(f"{reference} is not a reference")
    source = _find(target, name, entities)
    if source.type != field.type:
        raise ValueError(f"{target}.{name} is of type {source.type}; give this field the same type")
    if source.scale > field.scale:
        raise ValueError(f"{target}.{name} has {source.scale} decimal places; give this field as many")
