"""An app over a database with no foreign keys, a table with no key at all, and text that is never NULL."""

from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from crewline.agents.developer.project import write_project
from harness import schemas
from harness.apps import api_of

pytestmark = pytest.mark.wide

TABLES = """
CREATE TABLE keepers (id integer PRIMARY KEY, name text NOT NULL, motto text NOT NULL);
CREATE TABLE hives (
  id integer PRIMARY KEY, label text, keeper_id integer NOT NULL, parent_id integer NOT NULL DEFAULT 0
);
CREATE TABLE stings (place text NOT NULL, hive_id integer REFERENCES hives ON DELETE CASCADE)
"""
ROWS = """
INSERT INTO keepers VALUES (1, 'Ann', 'Bee kind');
INSERT INTO hives VALUES (1, 'Oak', 1, 0), (2, 'Elm', 99, 1), (3, 'Ash', 1, 0);
INSERT INTO stings VALUES ('Arm', 3), ('Arm', 3)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_project(
        schemas.read(TABLES, "PostgreSQL", links=["all"])[0], made := tmp_path_factory.mktemp("bees")
    )
    return made


@contextmanager
def adopted(python, folder, url):
    """The API on an existing database, whose tables must afterwards have the shape that they had."""
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in f"{TABLES};{ROWS}".split(";"):
            connection.exec_driver_sql(statement)
    before = schemas.shape_of_database(url)
    with api_of(python, folder, DATABASE_URL=url) as api:
        yield api
    assert {
        x: y for x, y in schemas.shape_of_database(url).items() if not x.startswith("_crewline")
    } == before


def check_references(api):
    assert api.get("/hives/1").json()["keeper"]["display_name"] == "Ann"
    assert api.post("/hives", json={"id": 4, "keeper_id": 99}).status_code == 422
    assert api.post("/hives", json={"id": 4, "keeper_id": 1}).json()["parent_id"] == 0
    assert api.delete("/keepers/1").status_code == 409
    lost = api.patch("/hives/2", json={"label": "Yew", "keeper_id": 99}).json()
    assert (lost["label"], lost["keeper_id"], lost["keeper"]) == ("Yew", 99, None)
    assert len(api.get("/hives?sort=keeper").json()["items"]) == 4
    shown = api.post("/hives/import/preview", content=api.get("/hives/export.csv").content).json()
    assert (shown["problems"], shown["additions"], shown["changes"]) == ([], [], [])


def test_on_sqlite(app_python, folder, tmp_path):
    with adopted(app_python, folder, f"sqlite:///{tmp_path}/app.db") as api:
        check_references(api)
        assert api.patch("/stings/2", json={"place": "Leg"}).status_code == 200
        assert api.post("/stings", json={"place": "Ear"}).json()["rowid"] == 3
        assert [x["place"] for x in api.get("/stings").json()["items"]] == ["Arm", "Leg", "Ear"]

        assert api.post("/keepers", json={"id": 2, "name": "Bob", "motto": ""}).json()["motto"] == ""
        assert api.patch("/keepers/1", json={"motto": " "}).json()["motto"] == ""
        assert api.patch("/keepers/1", json={"motto": None}).status_code == 422
        assert api.post("/keepers/import", content="id,name,motto\n3,Cy,\n").json() == {"imported": 1}
        assert api.get("/keepers/3").json()["motto"] == ""


def test_on_postgresql_where_a_table_with_no_key_is_read_only(app_python, folder, postgres_url):
    with adopted(app_python, folder, postgres_url.replace("postgresql:", "postgresql+psycopg:")) as api:
        check_references(api)
        stings = api.get("/stings?q=ash&sort=hive").json()["items"]
        assert [(x["rowid"], x["place"]) for x in stings] == [(1, "Arm"), (2, "Arm")]
        assert api.get("/stings/2").json() == stings[1]
        for refused in (
            api.post("/stings", json={"place": "Ear"}),
            api.patch("/stings/1", json={"place": "Leg"}),
            api.delete("/stings/1"),
            api.post("/stings/import/preview", content=api.get("/stings/export.csv").content),
        ):
            assert refused.status_code == 409 and "can only be read" in refused.text
        assert api.delete("/hives/3").status_code == 204
        assert api.get("/stings").json()["total"] == 0
