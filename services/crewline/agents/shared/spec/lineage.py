"""Which entities and fields of a spec are those of its last version, under the same name or another."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from crewline.agents.shared.spec import names
from crewline.agents.shared.spec.fields import FieldSpec
from crewline.agents.shared.spec.layout import code_names
from crewline.agents.shared.spec.model import Entity, Problem, Spec
from crewline.protocol.errors import suggest

_Part = TypeVar("_Part", Entity, FieldSpec)


@dataclass(frozen=True)
class Lineage:
    """How a spec descends from its last version. Each mapping gives the earlier name for a present one."""

    entities: dict[str, str]
    fields: dict[str, dict[str, str]]
    # Each `was` that names nothing, with its place in the spec.
    problems: list[Problem] = field(default_factory=list)


def trace(old: Spec, new: Spec) -> Lineage:
    entities = _match(old.entities, new.entities, lambda key, x: x.table or names.table_name(key))
    problems = list(_unmatched_was(("entities",), old.entities, new.entities, entities))
    fields = {}
    for key, before in entities.items():
        had, has = old.entities[before].fields, new.entities[key].fields
        fields[key] = _match(had, has, lambda name, x: x.column or code_names(name, x)[0])
        problems += _unmatched_was(("entities", key, "fields"), had, has, fields[key])
    return Lineage(entities, fields, problems)


def likely_renames(old: Spec, new: Spec, lineage: Lineage) -> Iterator[str]:
    """Advice for each thing that vanished while a like one appeared."""
    added = {key: x for key, x in new.entities.items() if key not in lineage.entities}
    for before, entity in old.entities.items():
        for key, other in added.items() if before not in lineage.entities.values() else ():
            if 2 * len(entity.fields.keys() & other.fields.keys()) > len(entity.fields):
                yield f"If {key} is {before} renamed, give it `was: {before}` to keep the rows."
                break
    for key, kept in lineage.fields.items():
        fields = {name: x for name, x in new.entities[key].fields.items() if name not in kept}
        for before, gone in old.entities[lineage.entities[key]].fields.items():
            like = [name for name, x in fields.items() if _family(x) == _family(gone)]
            if like and before not in kept.values() and not gone.compute:
                name = like[0] if len(like) == 1 else f"one of {', '.join(like[:5])}"
                yield f"If {name} in {key} is {before} renamed, give it `was: {before}` to keep the values."


def _family(spec: FieldSpec) -> str:
    families = {"text": "string", "email": "string", "float": "decimal", "datetime": "date"}
    return families.get(spec.type, spec.type)


def _match(
    old: Mapping[str, _Part], new: Mapping[str, _Part], in_sql: Callable[[str, _Part], str]
) -> dict[str, str]:
    """Maps each new name to its old one: by `was` first, then by the same name, then by the name in the database."""
    # A `was` stays in the spec after its rename, and must not then claim a newcomer of that name.
    fresh = {key: x.was for key, x in new.items() if x.was and not (key in old and old[key].was == x.was)}
    once = {x.was: key for key, x in old.items() if x.was}
    stored = {in_sql(key, x): key for key, x in old.items()}
    guesses = (
        {key: once[was] for key, was in fresh.items() if was in once and once[was] not in new},
        fresh,
        {key: key for key in new},
        {key: stored.get(in_sql(key, x), "") for key, x in new.items()},
    )
    found: dict[str, str] = {}
    free = set(old)
    for guess in guesses:
        for key, before in guess.items():
            if key not in found and before in free:
                found[key] = before
                free.remove(before)
    return {key: found[key] for key in new if key in found}


def _unmatched_was(
    at: tuple[str, ...], old: Mapping[str, _Part], new: Mapping[str, _Part], found: Mapping[str, str]
) -> Iterator[Problem]:
    for key, part in new.items():
        if part.was and key not in found:
            fault = "which another has claimed" if part.was in old else "which the app does not have"
            hint = "" if part.was in old else suggest(part.was, old)
            yield (*at, key, "was"), f"{key} was {part.was!r}, {fault}{hint}"
