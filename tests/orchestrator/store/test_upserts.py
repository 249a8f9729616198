import pytest
import sqlalchemy as sa

from crewline.orchestrator.store.opening import open_database
from crewline.orchestrator.store.tables import sessions
from crewline.orchestrator.store.upserts import put


@pytest.mark.parametrize("length", [1, 10_000])
def test_any_number_of_rows_is_inserted_kept_or_updated(settings, length):
    def rows(count, body):
        return [{"id": f"'%s?{n}", "body": body * length} for n in range(count)]

    with open_database(settings) as database, database.engine.begin() as connection:
        put(connection, sessions, rows(135, "a"))
        put(connection, sessions, rows(391, "b"))
        put(connection, sessions, rows(7, "c"), update=["body"])
        put(connection, sessions, [])
        stored = dict(connection.execute(sa.select(sessions)).all())
    assert stored == {x["id"]: x["body"] for x in rows(391, "b") + rows(135, "a") + rows(7, "c")}
