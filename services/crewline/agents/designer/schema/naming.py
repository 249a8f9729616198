"""Names for the spec that stay close to those in SQL, and do not clash in code."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

from crewline.agents.designer.schema.database import SqlColumn
from crewline.agents.designer.schema.drafts import TableDraft
from crewline.agents.shared.spec import FieldSpec, names
from crewline.agents.shared.spec.layout import code_names

_CLASHES = "renamed in code, where the name is taken"
# Leaves room for a number within the length at which code cuts a name.
_STEM = 40
_PLAIN = FieldSpec(type="string")
_REFERENCE = FieldSpec(type="reference", to="any")


def entity_keys(drafts: list[TableDraft]) -> dict[TableDraft, str]:
    taken: set[str] = set()
    keys = {}
    for draft in sorted(drafts, key=lambda x: x.internal):
        wanted = _readable(draft.table.name, "table")
        keys[draft] = _claim(_numbered(wanted), names.entity_names, taken)
        if keys[draft] != wanted:
            draft.notes.assume(_CLASHES, f"{draft.table.name} is {names.table_name(keys[draft])}")
    return keys


def field_keys(draft: TableDraft) -> dict[SqlColumn, str]:
    """A reference takes two names in code, so it gives way to a plain field."""
    taken: set[str] = set()
    keys = {}
    for column in sorted([*draft.fields, *draft.computed], key=lambda x: x in draft.references):
        rule, wanted = draft.references.get(column), _readable(column.name, "column")
        if rule and rule.to and wanted == "id":
            wanted = _readable(names.singular(rule.to.table.name), "table")
        kind = _REFERENCE if rule else _PLAIN
        keys[column] = _claim(_numbered(wanted), partial(code_names, field=kind), taken)
        if keys[column] != wanted:
            draft.notes.assume(
                _CLASHES, f"{draft.subject(column.name)} is {code_names(keys[column], kind)[0]}"
            )
    return keys


def label(name: str) -> str:
    return names.label(_readable(name, "column"))


def _readable(name: str, stand_in: str) -> str:
    """`FirstName` becomes `first_name`. A name in another script, or with other signs, stays as it is."""
    if not names.identifier(name):
        return stand_in
    if re.fullmatch(r"_*[A-Za-z][A-Za-z0-9_ ]{0,39}", name):
        return names.identifier(name)
    return name.strip()


def _numbered(wanted: str) -> Iterator[str]:
    yield wanted
    stem = (
        wanted
        if len(wanted) <= _STEM and len(names.identifier(wanted)) <= _STEM
        else names.identifier(wanted)
    )
    for number in count(2):
        yield f"{stem[:_STEM].removesuffix('_id')}_{number}"


def _claim(candidates: Iterator[str], in_code: Callable[[str], list[str]], taken: set[str]) -> str:
    key = next(x for x in candidates if taken.isdisjoint(in_code(x)))
    taken.update(in_code(key))
    return key
