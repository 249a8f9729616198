"""Migrations on real databases, where the right values are known."""

import pytest

pytestmark = pytest.mark.wide

SPEC = """\
name: Marina
entities:
  boat:
    fields:
      name: {required: true}
      built: string
      fee: float
      state: {choices: [free, out, sunk], required: true, default: free, sql_enum: state}
  rental:
    fields:
      boat: {to: boat, required: true, on_delete: cascade}
"""
ROWS = (
    "INSERT INTO boats (name, built, fee, state) VALUES ('Ромашка', '2020-02-03', 1.005, 'sunk'),"
    " ('Ромашка', 'long ago', 1e20, 'out'), ('Gone', NULL, NULL, 'free')",
    "DELETE FROM boats WHERE name = 'Gone'",
    "INSERT INTO rentals (boat_id) VALUES (1), (2)",
)


@pytest.fixture
def app(project, database):
    app = project(SPEC)
    assert database.alembic(app, "upgrade head") is None
    database.run(*ROWS)
    return app


def texts(database, query):
    return [tuple(None if x is None else str(x) for x in row) for row in database.run(query)]


def test_values_are_converted_copied_and_filled_and_children_are_not_cascaded_away(app, database):
    spec = SPEC.replace("{required: true}", "{required: true, max_length: 3}").replace("string", "date")
    spec = spec.replace("float", "money").replace("sunk]", "sold]")
    spec += "      title: {required: true, copy_from: boat.name}\n"
    spec += "      code: {type: uuid, required: true, unique: true, default: random}\n"
    assert len(app.change(spec).losses) == 4
    assert database.alembic(app, "upgrade head", "check") is None
    database.run("INSERT INTO boats (name, state) VALUES ('New', 'sold')")
    assert texts(database, "SELECT id, name, built, fee, state FROM boats ORDER BY id") == [
        ("1", "Ром", "2020-02-03", "1.01", "free"),
        ("2", "Ром", None, None, "out"),
        ("4", "New", None, None, "sold"),
    ]
    assert database.run("SELECT boat_id, title FROM rentals ORDER BY id") == [(1, "Ром"), (2, "Ром")]


def test_a_migration_that_stops_leaves_the_database_as_it_was_and_can_be_run_again(app, database):
    first = SPEC.replace("      built: string\n", "")
    app.change(first)
    app.change(first.replace("{required: true}", "{required: true, unique: true}"))
    before = database.run("SELECT * FROM boats ORDER BY id")
    assert "name of boats must now be unique, and 1 of the values repeat" in database.alembic(
        app, "upgrade head"
    )
    assert database.run("SELECT * FROM boats ORDER BY id") == before
    database.run("UPDATE boats SET name = 'Other' WHERE id = 2")
    assert database.alembic(app, "upgrade head", "check") is None


OLDER = """\
name: Marina
entities:
  boat:
    table: Boat
    fields:
      name: {column: Name, max_length: 20}
      state: {choices: [free, out], required: true}
      size: string
  rental:
    fields:
      boat: {to: boat, on_delete: cascade}
      days: integer
"""


def test_a_database_older_than_the_app_keeps_what_the_spec_does_not_describe(project, database):
    on_sqlite = database.engine.dialect.name == "sqlite"
    database.run(
        f"""CREATE TABLE "Boat" (id INTEGER PRIMARY KEY, "Name" VARCHAR(20) {"COLLATE NOCASE" * on_sqlite},
            state VARCHAR(4) NOT NULL CHECK (state IN ('free', 'out')), size VARCHAR(200),
            extra NUMERIC(5, 2) DEFAULT 3 UNIQUE CHECK (extra > 0))""",
        'CREATE TABLE rentals (id INTEGER PRIMARY KEY, days BIGINT, boat_id INTEGER REFERENCES "Boat" (id)'
        " ON UPDATE CASCADE ON DELETE CASCADE)",
        'CREATE INDEX lower_name ON "Boat" (lower("Name")) WHERE extra > 1',
        'CREATE VIEW extras AS SELECT extra FROM "Boat"',
        """INSERT INTO "Boat" VALUES (1, 'Anna', 'out', '12', 2)""",
        "INSERT INTO rentals VALUES (1, 5, 1)",
        'CREATE TRIGGER stamp AFTER UPDATE OF size ON "Boat" BEGIN UPDATE rentals SET days = 0; END'
        if on_sqlite
        else "SELECT 1",
    )
    app = project(OLDER)
    spec = OLDER.replace("out]", "out, repaired]").replace("size: string", "size: integer")
    app.change(spec.replace("cascade", "set_null").replace("max_length: 20", "required: true"))
    assert database.alembic(app, "upgrade head") is None

    assert database.run('SELECT size, days FROM "Boat", rentals, extras') == [(12, 5)]
    database.run(
        """INSERT INTO "Boat" (id, "Name", state) VALUES (2, 'Bea', 'repaired')""", "DROP INDEX lower_name"
    )
    for extra in (0, 3):
        with pytest.raises(Exception, match=r"(?i)(check|unique) constraint"):
            database.run(f"""INSERT INTO "Boat" VALUES (3, 'Cy', 'out', 1, {extra})""")
    enforce = "PRAGMA foreign_keys = ON" if on_sqlite else "SELECT 1"
    assert database.run(enforce, 'UPDATE "Boat" SET id = 7 WHERE id = 1', "SELECT boat_id FROM rentals") == [
        (7,)
    ]
    assert database.run(enforce, 'DELETE FROM "Boat" WHERE id = 7', "SELECT boat_id FROM rentals") == [
        (None,)
    ]
    if on_sqlite:
        query = """SELECT days FROM rentals, "Boat" WHERE "Name" = 'BEA'"""
        assert database.run('UPDATE "Boat" SET size = 1', query) == [(0,)]


def test_linking_a_column_without_a_foreign_key_needs_no_migration(project):
    app = project(SPEC + "      spare_boat_id: integer\n")
    app.change(SPEC + "      spare_boat_id: {to: boat, foreign_key: false}\n")
    assert 'Reference("spare_boat"' in (app.app / "pages/rentals.py").read_text()
    assert len(list((app.app / "migrations/versions").glob("*.py"))) == 1
