"""Finished drafts as the entities of a spec."""

from collections.abc import Iterator
from typing import Any

from crewline.agents.designer.schema import generated, naming, roles
from crewline.agents.designer.schema.database import SqlColumn
from crewline.agents.designer.schema.drafts import DraftRule, Settings, TableDraft
from crewline.agents.shared.spec import FieldSpec, names
from crewline.agents.shared.spec.layout import code_names
from crewline.agents.shared.spec.words import MAX_PARAGRAPH


class Entities:
    """Chooses the spec's names for all drafts and their columns, and writes each draft as an entity's data."""

    def __init__(self, drafts: list[TableDraft]) -> None:
        self.keys = naming.entity_keys(drafts)
        self._fields = {column: key for draft in drafts for column, key in naming.field_keys(draft).items()}

    def entity(self, draft: TableDraft) -> dict[str, Any]:
        shown = None if draft.internal or draft.link else roles.display(draft)
        kept = [x for x in draft.table.columns if x in self._fields]
        fields = {self._fields[x]: self._field(x, draft) for x in kept}
        return {
            "table": draft.table.name,
            "label": None if names.identifier(draft.table.name) else draft.table.name,
            "description": draft.table.comment[:MAX_PARAGRAPH],
            "display": self._fields[shown] if shown else None,
            "primary_key": self._names(draft.primary_key),
            "part_of": self._fields[draft.part_of] if draft.part_of else None,
            "link": draft.link,
            "internal": draft.internal,
            "fields": fields,
            "rules": list(self._rules(draft, fields)),
        }

    def _names(self, columns: list[SqlColumn]) -> list[str]:
        return [self._fields[x] for x in columns]

    def _field(self, column: SqlColumn, draft: TableDraft) -> FieldSpec:
        if column in draft.computed:
            formula = generated.formula(column, draft, self._fields)
            return FieldSpec.model_validate(draft.computed[column] | {"compute": formula})
        key, settings = self._fields[column], dict(draft.fields[column])
        if rule := draft.references.get(column):
            settings = {"type": "reference", "default": settings.get("default"), **self._target(rule)}
            settings["to_field"] = settings.pop("to_fields", [None])[0]
            settings["foreign_key"] = not rule.by_name
        settings["required"] = draft.is_required(column)
        settings["allow_empty"] = settings["type"] in ("string", "text") and _takes_empty_text(column, draft)
        settings["nullable"] = settings["type"] == "boolean" and not settings["required"]
        settings["unique"] = [column] != draft.primary_key and any(
            x.kind == "unique" and x.columns == [column] for x in draft.rules
        )
        if not names.identifier(column.name):
            settings["label"] = column.name
        elif names.identifier(key) != names.identifier(column.name) and column.name.lower() != "id":
            settings["label"] = naming.label(column.name)
        field = FieldSpec.model_validate(settings)
        if column.name == key == code_names(key, field)[0]:
            return field
        return FieldSpec.model_validate(settings | {"column": column.name})

    def _target(self, rule: DraftRule) -> Settings:
        if rule.to is None:
            return {}
        other = {} if rule.to_columns == rule.to.primary_key else {"to_fields": self._names(rule.to_columns)}
        return {"to": self.keys[rule.to], "on_delete": rule.on_delete, **other}

    def _rules(self, draft: TableDraft, fields: dict[str, FieldSpec]) -> Iterator[Settings]:
        """Without those that a key, a field or an earlier rule implies."""
        indexed = [*draft.unique_keys, *(x.columns for x in draft.references.values() if not x.by_name)]
        seen = {("unique", code_names(key, x)[0]): [key] for key, x in fields.items() if x.unique}
        for rule in draft.rules:
            if rule.kind == "index" and rule.columns in indexed:
                continue
            if rule.kind == "unique" and (len(rule.columns) == 1 or rule.columns == draft.primary_key):
                continue
            keys = self._names(rule.columns)
            kind = rule.kind + (self.keys[rule.to] if rule.to else "")
            signature = (kind, "_".join(code_names(x, fields[x])[0] for x in keys))
            if signature not in seen:
                seen[signature] = keys
                yield {rule.kind: keys, **self._target(rule)}
            elif seen[signature] != keys:
                draft.lose("rules that would share a name with another", *(x.name for x in rule.columns))


def _takes_empty_text(column: SqlColumn, draft: TableDraft) -> bool:
    """NOT NULL allows ''. The app still wants a value in a key, a reference or a secret."""
    keys = [draft.primary_key, *(x.columns for x in draft.rules if x.kind == "reference")]
    is_excepted = any(column in x for x in keys) or draft.fields[column].get("secret")
    return column.not_null and column not in draft.never_empty and not is_excepted
