"""Generated columns as computed fields, where a formula can express them."""

from collections.abc import Mapping

from crewline.agents.designer.schema.database import SqlColumn
from crewline.agents.designer.schema.drafts import TableDraft
from crewline.agents.shared.spec import formulas


def drop_inexpressible(draft: TableDraft) -> None:
    """Drop the generated columns that no formula can express. Call it once the other fields are final."""
    for column, settings in list(draft.computed.items()):
        allowed = ("integer",) if settings["type"] == "integer" else ("integer", "decimal")
        operands = {
            other: "x"
            for other, x in draft.fields.items()
            if x["type"] in allowed
            and not x.get("secret")
            and other not in draft.references
            # A formula counts an empty field as 0, where SQL gives NULL.
            and draft.is_required(other)
            and "]" not in other.name
        }
        if draft.internal or settings["type"] not in allowed or formula(column, draft, operands) is None:
            del draft.computed[column]
            draft.lose("generated columns", column.name)


def formula(column: SqlColumn, draft: TableDraft, keys: Mapping[SqlColumn, str]) -> str | None:
    """The column's expression as a spec's formula over the columns in `keys`, or None if it cannot be one."""
    words = []
    for token in column.generated or ():
        other = draft.table.column(token.value) if token.kind in ("word", "name") else None
        if other in keys and other:
            words.append(keys[other] if keys[other].isidentifier() else f"[{keys[other]}]")
        elif token.kind in ("number", "symbol"):
            words.append(token.value)
        else:
            return None
    text = " ".join(words)
    try:
        formulas.parse(text)
    except ValueError:
        return None
    return text
