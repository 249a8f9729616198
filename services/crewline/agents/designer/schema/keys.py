"""Primary keys, uniqueness, indexes and foreign keys."""

from crewline.agents.designer.schema.columns import LOST_CHECKS, LOST_DEFAULTS
from crewline.agents.designer.schema.database import Constraint, Database, SqlColumn, SqlTable, SqlType
from crewline.agents.designer.schema.drafts import DraftRule, Settings, TableDraft
from crewline.agents.shared.spec import FieldSpec
from crewline.agents.shared.spec.fields import STORED_AS_TEXT
from crewline.agents.shared.spec.model import MAX_KEY_FIELDS
from crewline.agents.shared.spec.names import ROW_NUMBER

_LOST_KEYS = "keys and unique rules that the app lacks"
_ASSUMED_KEY = "with no primary key, records are told apart by"
_MAX_REFERENCE_CHAIN = 30
_ON_DELETE = {"CASCADE": "cascade", "SET NULL": "set_null"}


def add_own_keys(draft: TableDraft, database: Database) -> None:
    for key in draft.table.of_kind("primary", "unique", "index"):
        columns = _columns(key.columns, key, draft, database)
        if key.partial or not columns or any(draft.fields[x]["type"] == "json" for x in columns):
            what = "indexes of a special kind" if key.kind == "index" else _LOST_KEYS
            draft.lose(what, detail=f"line {key.line}")
        elif key.kind == "primary":
            draft.primary_key = columns
        elif key.kind == "index":
            draft.rules.append(DraftRule("index", columns))
        elif any(len(draft.fields[x].get("choices", ())) != 1 for x in columns):
            draft.rules.append(DraftRule("unique", columns))
        else:
            draft.lose(_LOST_KEYS, detail=f"line {key.line}")
    if not draft.primary_key:
        draft.primary_key = _assumed_key(draft)
    if database.dump.dialect == "SQLite" and draft.table.has_rowid and len(draft.primary_key) == 1:
        key_column = draft.primary_key[0]
        is_declared = bool(draft.table.of_kind("primary"))
        key_column.auto |= is_declared and key_column.type.name == "integer" and not key_column.type.unsigned


def _columns(names: list[str], key: Constraint, draft: TableDraft, database: Database) -> list[SqlColumn]:
    """Empty unless all of them are fields."""
    columns = list(dict.fromkeys(database.column(draft.table, x, key.line) for x in names))
    return columns if len(columns) <= MAX_KEY_FIELDS and all(x in draft.fields for x in columns) else []


def _assumed_key(draft: TableDraft) -> list[SqlColumn]:
    """What tells the rows of a table apart when it declares no primary key."""
    candidates = [
        *(x.columns for x in draft.rules if x.kind == "unique" and all(y.not_null for y in x.columns)),
        *([x] for x in draft.fields if x.auto),
    ]
    if not candidates:
        return []
    draft.assume(_ASSUMED_KEY, *(x.name for x in candidates[0]))
    return candidates[0]


def add_missing_key(draft: TableDraft, database: Database) -> None:
    """For a table that has nothing unique: the two foreign keys that are all of it, or else a row number."""
    table = draft.table
    if draft.primary_key:
        return
    ends = {table.column(x.columns[0]) for x in table.of_kind("foreign") if len(x.columns) == 1}
    if len(table.columns) == len(ends) == 2 and ends == set(draft.fields):
        draft.primary_key = list(draft.fields)
        draft.assume(_ASSUMED_KEY, *(x.name for x in draft.primary_key))
    elif table.has_rowid and not (draft.framework or table.column(ROW_NUMBER)):
        number = SqlColumn(ROW_NUMBER, table.line, SqlType("bigint"), not_null=True, auto=True)
        table.columns.insert(0, number)
        draft.fields = {number: {"type": "integer", "label": "#"}} | draft.fields
        draft.primary_key = [number]
        draft.assume("with no primary key, rows are told apart by their number")
        if database.dump.dialect != "SQLite":
            draft.assume(f"with no primary key, read-only in the existing {database.dump.dialect} database")


def add_foreign_keys(draft: TableDraft, drafts: dict[SqlTable, TableDraft], database: Database) -> None:
    for key in draft.table.of_kind("foreign"):
        rule = _foreign_key(key, draft, drafts, database)
        if isinstance(rule, str):
            draft.lose(f"foreign keys {rule}", *key.columns, detail=f"to {'.'.join(key.target)}")
            continue
        known = [*draft.references.values(), *draft.rules]
        if any((x.columns, x.to) == (rule.columns, rule.to) for x in known):
            continue
        _add_actions(key, rule, draft)
        column = rule.columns[0]
        if len(rule.columns) == 1 and column not in draft.references and _reaches_a_type(rule):
            draft.references[column] = rule
        elif all(
            _comparable(draft, x, rule.to, y) for x, y in zip(rule.columns, rule.to_columns, strict=True)
        ):
            draft.rules.append(rule)
        else:
            draft.lose("foreign keys between columns of different types", *key.columns)


def _foreign_key(
    key: Constraint, draft: TableDraft, drafts: dict[SqlTable, TableDraft], database: Database
) -> DraftRule | str:
    """The rule, or why there is none."""
    table = database.find((draft.table.schema, *key.target)[-2:]) or database.find(key.target)
    target = drafts.get(table.partition_of or table) if table else None
    columns = _columns(key.columns, key, draft, database)
    if target is None:
        return "to a table that is not there"
    if not all(map(target.table.column, key.target_columns)):
        return "to a column that is not there"
    to_columns = (
        _columns(key.target_columns, key, target, database) if key.target_columns else target.primary_key
    )
    if not columns or not to_columns:
        return "on columns that are left out"
    if len(columns) != len(to_columns) or set(to_columns) not in map(set, target.unique_keys):
        return "to columns that are not unique"
    return DraftRule("reference", columns, target, to_columns, by_name=key.by_name)


def _add_actions(key: Constraint, rule: DraftRule, draft: TableDraft) -> None:
    rule.on_delete = _ON_DELETE.get(key.on_delete)
    if rule.on_delete == "set_null" and any(map(draft.is_required, rule.columns)):
        rule.on_delete = None
    if rule.on_delete is None and key.on_delete.startswith("SET"):
        draft.lose("actions on delete, so such a delete is refused", *key.columns, detail=key.on_delete)
    # The app never changes a primary key, so only other targets can be updated.
    can_change = rule.to and set(rule.to_columns) != set(rule.to.primary_key)
    if can_change and key.on_update.startswith(("SET", "CASCADE")):
        draft.lose("actions on update, so such a change is refused", *key.columns, detail=key.on_update)


def _reaches_a_type(rule: DraftRule) -> bool:
    """Whether a chain of references from here ends, and so gives the column a type."""
    step: DraftRule | None = rule
    for _ in range(_MAX_REFERENCE_CHAIN):
        if step is None or step.to is None:
            return True
        if step.to_columns == rule.columns:
            return False
        step = step.to.references.get(step.to_columns[0])
    return False


def value_settings(draft: TableDraft, column: SqlColumn) -> Settings:
    """Of the column whose values this one holds: itself, or the end of its references."""
    while (rule := draft.references.get(column)) and rule.to:
        draft, column = rule.to, rule.to_columns[0]
    return draft.fields[column]


def _comparable(draft: TableDraft, column: SqlColumn, target: TableDraft | None, other: SqlColumn) -> bool:
    types = {value_settings(draft, column)["type"], value_settings(target or draft, other)["type"]}
    return len(types) == 1 or types <= STORED_AS_TEXT


def finish(draft: TableDraft) -> None:
    """Decide numbering, rules and whether the table gets a page. Call it once every table has its references."""
    for column, settings in draft.fields.items():
        if column in draft.references:
            _finish_reference(column, draft)
        elif column.auto and draft.primary_key == [column] and settings["type"] == "integer":
            settings.pop("default", None)
            settings.pop("secret", None)
            settings["auto"] = True
        elif column.auto:
            draft.lose("the numbering of columns that are not a whole primary key", column.name)
    for rule in [x for x in draft.rules if x.kind in ("reference", "ordered")]:
        pairs = zip(rule.columns, rule.to_columns, strict=False)
        mixed = not all(_comparable(draft, x, rule.to, y) for x, y in pairs)
        if mixed or (rule.kind == "ordered" and draft.references.keys() & set(rule.columns)):
            draft.rules.remove(rule)
            draft.lose("rules between columns of different types", *(x.name for x in rule.columns))
    hidden = [x for x in draft.primary_key if _is_hidden(value_settings(draft, x))]
    if not draft.primary_key:
        draft.internal = True
        if not draft.framework:
            draft.lose("pages for tables with no primary key")
    elif hidden and not draft.framework:
        draft.internal = True
        draft.lose("pages for tables whose key is secret or binary")


def _is_hidden(settings: Settings) -> bool:
    return bool(settings.get("secret")) or settings["type"] == "binary"


def _finish_reference(column: SqlColumn, draft: TableDraft) -> None:
    settings = draft.fields[column]
    if column in draft.checked:
        draft.lose(LOST_CHECKS, column.name)
    target = FieldSpec.model_validate(value_settings(draft, column))
    if "default" in settings and not target.allows(settings["default"]):
        del settings["default"]
        draft.lose(LOST_DEFAULTS, column.name)
