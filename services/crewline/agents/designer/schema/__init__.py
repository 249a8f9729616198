"""From a SQL dump to a checked spec. Nothing in the dump is run.

`statements` replays the dump into a `Database`, in SQL's own terms. Each table that the app should have then
becomes a `TableDraft`, which `columns`, `keys` and `roles` fill in. `Entities` names the drafts and ends the work.
"""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePath

from pydantic import ValidationError

from crewline.agents.designer.schema import (
    columns,
    conventions,
    generated,
    keys,
    named_relations,
    notes,
    roles,
    selection,
    statements,
)
from crewline.agents.designer.schema.credentials import Credentials
from crewline.agents.designer.schema.cursor import refusal
from crewline.agents.designer.schema.database import Database, SqlTable
from crewline.agents.designer.schema.drafts import TableDraft
from crewline.agents.designer.schema.entities import Entities
from crewline.agents.shared.spec import Entity, Spec, names
from crewline.agents.shared.spec.checks import problems
from crewline.agents.shared.spec.model import MAX_ENTITIES
from crewline.agents.shared.spec.words import first_fault, paragraph
from crewline.protocol import sqldump
from crewline.protocol.errors import FileInvalid

_FILE_WORDS = {
    "sql",
    "schema",
    "dump",
    "structure",
    "backup",
    "sqlite",
    "postgres",
    "postgresql",
    "pg",
    "pgsql",
    "mysql",
}


@dataclass(frozen=True)
class Translation:
    spec: Spec
    # What holds for the whole dump.
    remarks: list[str]
    notes: notes.Notes
    # The relations by name that were not linked: for each `table.column`, the table that it seems to point at.
    offers: dict[str, str]


def translate(text: str, source: str, name: str = "", links: Collection[str] = ()) -> Translation:
    """`links` are the offers that the user has agreed to. Raises FileInvalid, which names `source` and the line."""
    database = statements.replay(sqldump.parse(text, source))
    by_table = _drafts(database)
    drafts = list(by_table.values())
    offers = {x.name: x.target.table.name for x in named_relations.link(drafts, links)}
    _relate(by_table, database)
    entities = Entities(drafts)
    built = {}
    for draft in drafts:
        try:
            built[entities.keys[draft]] = Entity.model_validate(entities.entity(draft))
        except ValidationError as error:
            raise _unbuildable(draft, f"a name in it {first_fault(error)}", database) from None
    spec = Spec(name=name or _project_name(source), entities=built)
    for at, fault in problems(spec):
        raise _unbuildable(next(x for x in drafts if entities.keys[x] == at[1]), fault, database)
    remarks = [] if name else [f"the project is called {spec.name}"]
    return Translation(spec, remarks + _remarks(database, drafts), database.notes, offers)


def _drafts(database: Database) -> dict[SqlTable, TableDraft]:
    tables = selection.app_tables(database)
    if len(tables) > MAX_ENTITIES:
        raise FileInvalid(
            f"{database.dump.source} has {len(tables):,} tables, which is over the limit of {MAX_ENTITIES}",
            suggested_fix="Dump only the tables that the app needs.",
        )
    drafts, credentials = {}, Credentials(tables)
    for table in tables:
        owner = conventions.framework(table)
        draft = TableDraft(table, database.notes, owner, internal=bool(owner))
        columns.add_fields(draft, database)
        keys.add_own_keys(draft, database)
        credentials.mark(draft)
        if not draft.fields:
            draft.lose("tables with no column that the app can hold")
            continue
        if owner:
            database.notes.assume(f"no pages for the tables of {owner}", table.name)
        drafts[table] = draft
    return drafts


def _relate(drafts: dict[SqlTable, TableDraft], database: Database) -> None:
    for draft in drafts.values():
        keys.add_missing_key(draft, database)
    for draft in drafts.values():
        keys.add_foreign_keys(draft, drafts, database)
    for draft in drafts.values():
        keys.finish(draft)
        generated.drop_inexpressible(draft)
    if all(x.internal for x in drafts.values()):
        reasons = [*notes.lines(database.notes.assumed), *notes.lines(database.notes.lost)]
        raise FileInvalid(
            "\n  ".join([f"{database.dump.source} has no table that can have a page", *reasons]),
            suggested_fix="Give a dump with the CREATE TABLE statements of your own tables.",
        )
    roles.assign(list(drafts.values()))


def _unbuildable(draft: TableDraft, reason: str, database: Database) -> FileInvalid:
    fault = f"the table {draft.table.name[:100]!r} cannot be built: {reason}"
    return refusal(database.dump, draft.table.line, fault)


def _project_name(source: str) -> str:
    words = paragraph(PurePath(source).stem).replace("_", " ").replace("-", " ").replace(".", " ").split()
    return names.label(" ".join(x for x in words if x.lower() not in _FILE_WORDS)[:60].strip() or "Database")


def _remarks(database: Database, drafts: list[TableDraft]) -> list[str]:
    dialect = database.dump.dialect
    remarks = [
        f"the file is read as {dialect}",
        "rows are not copied; DATABASE_URL points the app at the existing database",
    ]
    schemas = dict.fromkeys(x.table.schema for x in drafts)
    if dialect == "PostgreSQL" and list(schemas) != ["public"]:
        path = ",".join(schemas)
        remarks.append(paragraph(f"tables are named without their schema, so its search_path must be {path}"))
    return remarks
