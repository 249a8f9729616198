"""The part that a table plays on the pages: a link, the lines of another, or records with a name."""

import re

from crewline.agents.designer.schema.conventions import subject
from crewline.agents.designer.schema.database import SqlColumn
from crewline.agents.designer.schema.drafts import TableDraft
from crewline.agents.shared.spec import names

_LINES = r"(line_?item|line|item|detail|position|row)s?"
# Best first. OWN stands for the table's name.
_DISPLAY = (
    r"(OWN_?)?name|(display|full|company)_?name|OWN|nazvanie|naimenovanie|imya|fio|ming_cheng|xing_ming",
    r"last_?name|surname|familiya",
    r"(OWN_?)?title|subject|label|headline|(user_?)?(name|login)",
    r"(OWN_?)?(number|no|code|sku|slug|reference|email)",
    r"OWN_?(description|desc)",
)


def assign(drafts: list[TableDraft]) -> None:
    targets = {x.to for draft in drafts for x in (*draft.references.values(), *draft.rules)}
    for draft in drafts:
        draft.link = draft not in targets and _only_joins(draft)
        if draft.link:
            draft.assume("link tables, edited from the pages of the two that they join")
    parents = set()
    for draft in drafts:
        column = (
            None
            if draft.internal or draft.link or draft in parents or _is_keyless(draft)
            else _parent_column(draft)
        )
        if column and (parent := draft.references[column].to):
            draft.part_of = column
            parents.add(parent)
            draft.notes.assume("lines, saved with their record", f"{draft.table.name} of {parent.table.name}")


def _only_joins(draft: TableDraft) -> bool:
    ends = draft.references
    if draft.internal or len(ends) != 2 or set(ends) != set(draft.primary_key):
        return False
    if any(x.to for x in draft.rules) or any(x.to is None or x.to.internal for x in ends.values()):
        return False
    others = [(column, x) for column, x in draft.fields.items() if column not in ends]
    return all(x["type"] == "datetime" and ("default" in x or not column.not_null) for column, x in others)


def _is_keyless(draft: TableDraft) -> bool:
    """Such a table may be read-only, so it cannot be saved with another."""
    return [x.name for x in draft.primary_key] == [names.ROW_NUMBER]


def _parent_column(draft: TableDraft) -> SqlColumn | None:
    found = [
        column
        for column, rule in draft.references.items()
        if (parent := rule.to)
        and draft.is_required(column)
        and not (parent.internal or parent.link or parent.part_of)
        and re.fullmatch(rf"{subject(parent.table)}s?_?{_LINES}", names.identifier(draft.table.name))
    ]
    # With one row for each parent, as in user_details, it is not a list.
    return found[0] if len(found) == 1 and found not in draft.unique_keys else None


def display(draft: TableDraft) -> SqlColumn | None:
    texts = [
        column
        for column, x in draft.fields.items()
        if x["type"] in ("string", "text") and not x.get("secret") and column not in draft.references
    ]
    own = subject(draft.table)
    for pattern in _DISPLAY:
        pattern = pattern.replace("OWN", f"(?:{own}|{own.rpartition('_')[2]})")
        if found := [x for x in texts if re.fullmatch(pattern, names.identifier(x.name))]:
            return min(found, key=lambda x: not x.not_null)
    return next((x for x in texts if [x] in draft.unique_keys and draft.is_required(x)), None)
