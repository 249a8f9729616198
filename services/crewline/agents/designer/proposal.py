"""The form in which a model proposes a design: the part of the spec that a new app needs, and an account."""

import json
from typing import Literal

from pydantic import BaseModel, ConfigDict

from crewline.agents.shared.spec import Spec, parse_spec
from crewline.agents.shared.spec.fields import OnDelete


class _Draft(BaseModel):
    model_config = ConfigDict(extra="forbid")


class FieldDraft(_Draft):
    type: Literal[
        "string", "text", "email", "integer", "float", "decimal", "boolean",
        "date", "datetime", "time", "choice", "reference", "many",
    ]  # fmt: skip
    label: str | None = None
    required: bool | None = None
    unique: bool | None = None
    default: bool | int | float | str | None = None
    min: int | float | None = None
    max: int | float | None = None
    places: int | None = None
    choices: list[str] | None = None
    transitions: dict[str, list[str]] | None = None
    to: str | None = None
    on_delete: OnDelete | None = None
    many: str | None = None
    copy_from: str | None = None
    compute: str | None = None


class RuleDraft(_Draft):
    unique: list[str] | None = None
    ordered: list[str] | None = None


class EntityDraft(_Draft):
    label: str | None = None
    plural: str | None = None
    part_of: str | None = None
    fields: dict[str, FieldDraft]
    rules: list[RuleDraft] = []


class Proposal(_Draft):
    name: str
    description: str
    entities: dict[str, EntityDraft]
    assumed: list[str]
    not_built: list[str]

    def spec(self, name: str = "") -> Spec:
        """Raises FileInvalid with each fault: it is read as a user's spec file is."""
        data = self.model_dump(exclude_none=True, exclude={"assumed", "not_built"})
        return parse_spec(json.dumps(data | {"name": name or self.name}, ensure_ascii=False), "the design")
