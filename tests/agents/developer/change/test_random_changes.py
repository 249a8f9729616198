"""Whatever the edit, the old database with its rows migrates to the new models and keeps what it should."""

import json
import os
from random import Random

import pytest
import sqlalchemy as sa

from crewline.agents.shared.spec import tables_of
from crewline.protocol.errors import FileInvalid
from harness import spec_edits

pytestmark = pytest.mark.wide

MORE = int(os.environ.get("MORE_SEEDS", 0))
CASES = [("sqlite", n) for n in range(10 + MORE)] + [("postgresql", -n - 1) for n in range(4 + MORE)]


def fill(database, data):
    """Three rows in each table. Row n refers to row n."""
    with database.engine.begin() as connection:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("SET session_replication_role = replica")
        for table in tables_of(spec_edits.parsed(data)):
            stored = sa.Table(table.sql_name, sa.MetaData(), autoload_with=connection, resolve_fks=False)
            for n in (1, 2, 3):
                row = {x.sql_name: spec_edits.value(x.value, n) for x in table.stored}
                connection.execute(stored.insert().values(row))


def contents(database, data):
    """Each column's name, type and values, by the labels of its table and itself."""
    found = {}
    with database.engine.connect() as connection:
        for table in (x for x in tables_of(spec_edits.parsed(data)) if not x.is_link):
            stored = sa.Table(table.sql_name, sa.MetaData(), autoload_with=connection, resolve_fks=False)
            for x in table.stored:
                values = connection.scalars(sa.select(stored.c[x.sql_name]).order_by(stored.c.id)).all()
                kind = (x.value.type, x.value.scale, x.value.timezone)
                found[table.label, x.label] = (table.sql_name, x.sql_name, kind, values)
            for x in (x for x in table.many if x.label[1:].isdigit()):
                links = sa.select(sa.func.count()).select_from(sa.table(x.table))
                found[table.label, x.label] = (x.table, "", "many", [connection.scalar(links)])
    return found


def everything(database):
    metadata = sa.MetaData()
    with database.engine.connect() as connection:
        metadata.reflect(connection)
        return {
            name: (x.c.keys(), sorted(map(repr, connection.execute(x.select()))))
            for name, x in metadata.tables.items()
        }


@pytest.mark.parametrize(("database", "seed"), CASES, indirect=["database"])
def test_a_database_with_rows_follows_random_edits(project, database, seed):
    random = Random(seed)
    old = spec_edits.random_spec(random)
    app = project(json.dumps(old))
    assert database.alembic(app, "upgrade head") is None
    fill(database, old)
    before, whole = contents(database, old), everything(database)
    while True:
        new = spec_edits.edited(random, old, 6)
        if spec_edits.reuses_a_name(old, new):
            continue
        try:
            build = app.change(json.dumps(new))
            break
        except FileInvalid as refusal:
            assert "the rows that exist" in refusal.message

    error = database.alembic(app, "upgrade head", "check")
    if error and error.startswith("Stopped"):
        # A converted value broke a rule. Nothing has changed, and with no rows the migration works.
        assert any("type" in x or "choices" in x or "unique" in x for x in build.database)
        assert everything(database) == whole
        _empty(database, old)
        assert database.alembic(app, "upgrade head", "check") is None
    else:
        assert error is None
        _assert_kept(before, contents(database, new), build.losses)
        _empty(database, new)
    assert database.alembic(app, "downgrade 0001") is None
    assert {name: sorted(x[0]) for name, x in everything(database).items()} == {
        name: sorted(x[0]) for name, x in whole.items()
    }
    assert database.alembic(app, "upgrade head", "downgrade base") is None


def _empty(database, data):
    tables = [f'"{x.sql_name}"' for x in tables_of(spec_edits.parsed(data))]
    on_sqlite = database.engine.dialect.name == "sqlite"
    database.run(*([f"DELETE FROM {x}" for x in tables] if on_sqlite else [f"TRUNCATE {', '.join(tables)}"]))


def _assert_kept(before, after, losses):
    """Values are the same, or as distinct in their new type, unless their loss was named."""
    named = " ".join(losses)
    now = {key[0]: table for key, (table, *_) in after.items() if key[1] == "Id"}
    for key, (table, column, kind, values) in before.items():
        if key in after:
            table, column, new_kind, new_values = after[key]
            assert len(new_values) == len(values)
            if f"in {table}.{column}," not in named:
                assert None not in new_values and len(set(map(repr, new_values))) == len(
                    set(map(repr, values))
                )
                assert new_values == values or kind != new_kind
        elif key[0] in now and kind != "many":
            assert f"the column {now[key[0]]}.{column}, with all its values" in losses
        else:
            assert f"the table {table}, with all its rows" in losses
