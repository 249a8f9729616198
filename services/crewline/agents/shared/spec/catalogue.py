"""Common business entities and kinds of app, read from data/*.yaml."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cache
from importlib.resources import files
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict

from crewline.agents.shared.spec import formulas
from crewline.agents.shared.spec.fields import FieldSpec
from crewline.agents.shared.spec.model import Entity, Rule, Spec
from crewline.config import yamlfile


def split_words(text: str) -> list[str]:
    """The items of a comma-separated list, which is how the data files write vocabulary."""
    return [word.strip() for word in text.split(",") if word.strip()]


Words = Annotated[list[str], BeforeValidator(split_words)]


class Entry(BaseModel):
    """An entity of the catalogue. The head of data/entities.yaml explains the keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    words: Words = []
    note: str = ""
    part_of: list[str] = []
    automatic: bool = False
    lines_of: str | None = None
    link: bool = False
    comments: bool = False
    fields: dict[str, FieldSpec]
    fields_without: dict[str, dict[str, FieldSpec]] = {}
    rules: list[Rule] = []

    @property
    def needs(self) -> list[str]:
        return [x.to for x in self.fields.values() if x.to and x.required and not self.comments]

    def entity(self, present: Collection[str]) -> Entity:
        """The entity in an app that has only the `present` entities to refer to."""
        fields = {key: x for key, x in self.fields.items() if all(other in present for other in _named(x))}
        for other, substitutes in self.fields_without.items():
            if other not in present:
                fields |= substitutes
        return self.with_fields(fields or {"name": FieldSpec(type="string", required=True)})

    def with_fields(self, fields: dict[str, FieldSpec], label: str | None = None) -> Entity:
        """The entity with these fields, and those of its rules and roles that they still allow."""
        kept = {x for x, field in fields.items() if x in self.fields and self.fields[x].type == field.type}
        is_link = self.link and fields == self.fields
        has_parent = self.lines_of and fields.get(self.lines_of) == self.fields[self.lines_of]
        return Entity(
            label=label,
            primary_key=list(fields) if is_link else None,
            link=is_link,
            part_of=self.lines_of if has_parent else None,
            fields=fields,
            rules=[rule for rule in self.rules if kept >= set(rule.field_names)],
        )


class Kind(BaseModel):
    """A kind of app. The head of data/kinds.yaml explains the keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str
    words: Words
    ambiguous: Words = []
    entities: list[str]
    core: list[str] = []
    instead_of_core: list[str] = []
    subject: str | None = None
    note: str = ""


@cache
def entries() -> dict[str, Entry]:
    return {key: Entry.model_validate(entry) for key, entry in _read("entities.yaml").items()}


@cache
def kinds() -> dict[str, Kind]:
    return {key: Kind.model_validate(kind) for key, kind in _read("kinds.yaml").items()}


def complete(chosen: Iterable[str], excluded: Collection[str] = ()) -> list[str]:
    """`chosen`, then the entities that those need, then the ones that join them."""
    keys = list(dict.fromkeys(chosen))
    for key in keys:
        if entry := entries().get(key):
            keys.extend(x for x in dict.fromkeys(entry.needs) if x not in keys and x not in excluded)
    joining = [key for key, entry in entries().items() if entry.automatic and set(entry.part_of) <= set(keys)]
    return keys + [key for key in joining if key not in keys and key not in excluded]


def usual_spec(kind: str) -> Spec:
    """The app that a request naming only this kind gives."""
    keys = complete(kinds()[kind].entities)
    return Spec(name=kinds()[kind].title, type=kind, entities={x: entries()[x].entity(keys) for x in keys})


def _named(field: FieldSpec) -> list[str]:
    """The entities that a field refers to or adds up."""
    terms = formulas.terms(formulas.parse(field.compute)) if field.compute else ()
    return [*([field.to] if field.to else []), *(x.entity for x in terms if isinstance(x, formulas.Total))]


def _read(name: str) -> Any:
    return yamlfile.load(
        (files("crewline.agents.shared.spec") / "data" / name).read_text(encoding="utf-8"), name
    ).data
