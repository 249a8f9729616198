"""The format of design/spec.yaml, which docs/crew/spec.md explains. It accepts only what the app enforces."""

from __future__ import annotations

from typing import Annotated, Self

from pydantic import Field, model_validator

from crewline.agents.shared.spec.fields import FieldSpec, OnDelete
from crewline.agents.shared.spec.words import Name, Paragraph, Part, SqlName
from crewline.config.yamlfile import Location

MAX_ENTITIES = 500
MAX_FIELDS = 500
# In one key, index or rule.
MAX_KEY_FIELDS = 16

# A fault in a spec: its place in the file, and what is wrong there.
Problem = tuple[Location, str]

_Names = Annotated[list[Name], Field(min_length=1, max_length=MAX_KEY_FIELDS)]


class Rule(Part):
    """A rule over several fields of one entity."""

    unique: Annotated[list[Name], Field(min_length=2, max_length=MAX_KEY_FIELDS)] | None = None
    ordered: Annotated[list[Name], Field(min_length=2, max_length=2)] | None = None
    index: _Names | None = None
    reference: _Names | None = None
    to: Name | None = None
    to_fields: _Names | None = None
    on_delete: OnDelete | None = None

    @property
    def field_names(self) -> list[str]:
        return self.unique or self.ordered or self.index or self.reference or []

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(x is not None for x in (self.unique, self.ordered, self.index, self.reference)) != 1:
            raise ValueError(
                "a rule is one of `unique`, `ordered`, `index` and `reference`, as `unique: [a, b]`"
            )
        if len(set(self.field_names)) < len(self.field_names):
            raise ValueError("the rule names a field twice")
        if self.reference and self.to is None:
            raise ValueError("a reference needs `to`, the entity that it points at")
        if not self.reference and (self.to or self.to_fields or self.on_delete):
            raise ValueError("`to`, `to_fields` and `on_delete` go with `reference`")
        return self


class Entity(Part):
    """A kind of record. It becomes a table, its routes and a page."""

    label: Name | None = None
    plural: Name | None = None
    table: SqlName | None = None
    was: Name | None = None
    description: Paragraph = ""
    display: Name | None = None
    primary_key: Annotated[list[Name], Field(max_length=MAX_KEY_FIELDS)] | None = None
    part_of: Name | None = None
    link: bool = False
    internal: bool = False
    conversation: bool | None = None
    fields: Annotated[dict[Name, FieldSpec], Field(min_length=1, max_length=MAX_FIELDS)]
    rules: list[Rule] = Field(default=[])


class Spec(Part):
    """A whole app. `parse_spec` also checks what spans its parts, such as where references point."""

    name: Name
    type: Name = "custom"
    description: Paragraph = ""
    entities: Annotated[dict[Name, Entity], Field(min_length=1, max_length=MAX_ENTITIES)]
