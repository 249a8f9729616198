"""A table's columns as fields, with their CHECKs and defaults."""

import dataclasses

from crewline.agents.designer.schema import column_types, conditions, conventions, defaults, expressions
from crewline.agents.designer.schema.database import Constraint, Database, SqlColumn
from crewline.agents.designer.schema.drafts import TableDraft
from crewline.agents.shared.spec import FieldSpec

LOST_CHECKS = "CHECKs that the app does not enforce in full"
LOST_DEFAULTS = "defaults that the app cannot give"


def add_fields(draft: TableDraft, database: Database) -> None:
    table = draft.table
    for column in table.columns:
        _inherit_domains(column, draft, database)
        column.default = expressions.uncast(column.default, database.dump)
        _add_field(column, draft, database)
    for check in table.of_kind("check", "exclude"):
        if not conditions.apply(expressions.uncast(check.condition, database.dump), draft):
            draft.lose(LOST_CHECKS, detail=f"line {check.line}")
            draft.never_empty.update(filter(None, (table.column(x.value) for x in check.condition)))
    for column in draft.fields:
        _add_default(column, draft)


def _inherit_domains(column: SqlColumn, draft: TableDraft, database: Database) -> None:
    seen = set()
    while column.type.path and not column.type.array:
        domain = database.domains.get(column.type.path[-1])
        if domain is None or domain in seen:
            return
        seen.add(domain)
        value = domain.columns[0]
        column.type, column.default = value.type, column.default or value.default
        column.not_null |= value.not_null
        for check in domain.of_kind("check"):
            condition = [
                x._replace(kind="name", value=column.name, key="") if x.key == "VALUE" else x
                for x in check.condition
            ]
            draft.table.constraints.append(dataclasses.replace(check, condition=condition))


def _add_field(column: SqlColumn, draft: TableDraft, database: Database) -> None:
    if any(x.name.lower() == column.name.lower() for x in (*draft.fields, *draft.computed)):
        return draft.lose("columns whose name differs from another only in case", column.name)
    settings = column_types.field_type(column, draft, database)
    if column.generated is not None:
        column.generated = expressions.uncast(column.generated, database.dump)
        found = settings or {"type": "binary"}
        draft.computed[column] = {x: found[x] for x in ("type", "digits", "places") if x in found}
        return None
    written = column.type.name + "[]" * column.type.array
    if settings is None:
        if not any(column in map(draft.table.column, x.columns) for x in draft.table.of_kind("primary")):
            detail = written + (", required" if column.not_null and not column.default else "")
            return draft.lose("columns of a type that the app cannot hold", column.name, detail=detail)
        draft.lose("the types of these keys, which become text", column.name, detail=written)
        settings = {"type": "string", "max_length": column_types.UNSTATED_LENGTH}
    if database.dump.dialect == "SQLite" and column.type.name == "text" and defaults.is_now(column.default):
        draft.assume("text that starts as the current time is a date or a time", column.name)
        is_date = defaults.normalised(column.default).split()[0] in ("date", "current_date")
        settings = {"type": "date"} if is_date else {"type": "datetime", "timezone": False}
    if "serial" in column.type.name and database.dump.dialect != "SQLite":
        column.auto = column.not_null = True
        if database.dump.dialect == "MySQL":
            draft.table.constraints.append(Constraint("unique", column.line, columns=[column.name]))
    if defaults.is_sequence(column.default):
        column.auto, column.default = True, []
    if column.set_on_update:
        draft.lose("times that the database sets on each update", column.name)
    draft.fields[column] = settings
    return None


def _add_default(column: SqlColumn, draft: TableDraft) -> None:
    settings = draft.fields[column]
    if defaults.normalised(column.default) in ("", "null"):
        if column.not_null and settings["type"] == "datetime" and conventions.is_stamp(column.name):
            settings["default"] = "now"
            draft.assume("required timestamps that start as the current time", column.name)
        return
    value = defaults.value(column.default, settings["type"])
    if value is not None and FieldSpec.model_validate(settings).allows(value):
        settings["default"] = value
    else:
        draft.lose(LOST_DEFAULTS, column.name)
