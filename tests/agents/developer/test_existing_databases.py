"""Generated apps on databases that they did not make."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from crewline.agents.developer.project import write_project
from crewline.agents.shared.spec import parse_spec
from harness import schemas
from harness.apps import api_of, run, succeed

pytestmark = pytest.mark.wide

SCHEMAS = Path(__file__).parents[4] / "shared/schemas"
SPEC = """
name: Old
entities:
  person:
    table: People
    primary_key: [code]
    fields:
      code: string
      name: {required: true, max_length: 5}
      born: date
      fee: {type: money, min: 0}
      active: boolean
      password: {secret: true}
      boss: {to: person}
  pet: {fields: {owner: {to: person}}}
"""
ROWS = """
CREATE TABLE people (code TEXT PRIMARY KEY, name, born, fee, active, password, boss_id, extra);
CREATE TABLE alembic_version (version_num TEXT);
INSERT INTO alembic_version VALUES ('theirs');
INSERT INTO people VALUES
  ('a/b c', 'Far too long', '2001-02-03 00:00:00.000', -0.125, 'f', 'hunter2', 'gone', 1),
  ('export.csv', NULL, 946684800, 'free', 'true', NULL, 'a/b c', 2),
  ('..', CAST(x'4ce9' AS TEXT), 'last spring', 0.1 + 0.2, 1, NULL, NULL, 3);
"""


def dump(file):
    with closing(sqlite3.connect(file)) as connection:
        connection.text_factory = lambda data: data.decode(errors="replace")
        return list(connection.iterdump())


def make(file, script):
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(script)


def test_rows_that_break_the_rules_list_and_survive_a_downgrade(app_python, tmp_path):
    write_project(parse_spec(SPEC, "spec.yaml"), tmp_path)
    make(tmp_path / "app.db", ROWS)
    before = dump(tmp_path / "app.db")
    with api_of(app_python, tmp_path) as api:
        people = api.get("/people?sort=born").json()["items"]
        assert [(x["name"], x["born"], x["fee"], x["active"]) for x in people] == [
            (None, "2000-01-01", "free", True),
            ("Far too long", "2001-02-03", "-0.125", False),
            ("L\ufffd", "last spring", "0.30", True),
        ]
        assert [api.get(f"/people/{x['_key']}").json() for x in people] == people
        assert api.get("/people?born=2001-02-03").json()["total"] == 1
        assert api.get("/people?q=hunter2").json()["total"] == 0
        assert "hunter2" not in api.get("/people/export.csv").text
        for suffix in ("csv", "xlsx"):
            exported = api.get(f"/people/export.{suffix}").raise_for_status().content
            shown = api.post("/people/import/preview", content=exported).json()
            assert (shown["problems"], shown["additions"], shown["changes"]) == ([], [], [])
        assert api.delete(f"/people/{people[1]['_key']}").status_code == 409
        assert api.post("/pets", json={"owner_id": "a/b c"}).json()["owner"]["_key"] == people[1]["_key"]
        for active in (False, True):
            assert (
                api.patch(f"/people/{people[2]['_key']}", json={"active": active}).json()["active"] is active
            )
    succeed(app_python, tmp_path, "-m", "alembic", "downgrade", "base")
    assert [
        x for x in dump(tmp_path / "app.db") if "_crewline_version" not in x and "sqlite_seq" not in x
    ] == before


def test_a_table_that_lacks_a_column_stops_the_start_and_nothing_is_made(app_python, tmp_path):
    write_project(parse_spec(SPEC, "spec.yaml"), tmp_path)
    make(tmp_path / "app.db", ROWS.replace("born", "birthday"))
    before = dump(tmp_path / "app.db")
    assert (
        "People exists, and lacks: born"
        in run(app_python, tmp_path, "start.py", "--reset-password=admin").stderr
    )
    assert dump(tmp_path / "app.db") == before


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_chinook_runs_on_the_database_of_its_own_dump(app_python, tmp_path, database, request):
    sql = (SCHEMAS / f"chinook_{database}.sql").read_text("utf-8-sig")
    write_project(schemas.read(sql)[0], tmp_path)
    if database == "sqlite":
        make(tmp_path / "app.db", sql)
        url = f"sqlite:///{tmp_path}/app.db"
    else:
        import psycopg

        with psycopg.connect(url := request.getfixturevalue("postgres_url")) as connection:
            connection.execute(sql.partition("\\c chinook;")[2])
        url = url.replace("postgresql:", "postgresql+psycopg:")
    before = schemas.shape_of_database(url)
    succeed(
        app_python, tmp_path, "-c", "import start; start.migrate(); start.add_demo_data()", DATABASE_URL=url
    )
    with api_of(app_python, tmp_path, DATABASE_URL=url) as api:
        tables = api.get("/overview").json()["tables"]
        assert len(tables) == 11
        for table in tables:
            record = api.get(table["path"]).json()["items"][0]
            for typed in (record["display_name"], record["_key"].split("/")[0]):
                assert record in api.get(table["path"], params={"q": typed, "limit": 1000}).json()["items"]
        track = next(x for x in api.get("/tracks?sort=album").json()["items"] if x["album"])
        assert (
            api.patch(f"/tracks/{track['_key']}", json={"unit_price": "0.99"}).json()["unit_price"] == "0.99"
        )
        assert api.delete(f"/albums/{track['album']['_key']}").status_code == 409
    succeed(app_python, tmp_path, "-m", "alembic", "downgrade", "base", DATABASE_URL=url)
    after = schemas.shape_of_database(url)
    del after["_crewline_version"]
    assert after == before


READ_AS_MYSQL = """
import sqlalchemy as sa
from pymysql.converters import convert_timedelta
from backend.column_types import LenientTime

dialect = sa.create_engine("mysql+pymysql://").dialect
read = LenientTime().dialect_impl(dialect).result_processor(dialect, None)
for stored in ("09:05:00", "24:00:00", "838:59:59", "-00:30:00.500000"):
    print(repr(read(convert_timedelta(stored))))
"""


def test_a_mysql_time_that_is_no_time_of_day_is_read_as_stored(app_python, tmp_path):
    write_project(parse_spec(SPEC, "spec.yaml"), tmp_path)
    shown = succeed(app_python, tmp_path, "-c", READ_AS_MYSQL).splitlines()
    assert shown == ["datetime.time(9, 5)", "'24:00:00'", "'838:59:59'", "'-00:30:00.500000'"]
