import pytest

from crewline.agents.designer import agent
from crewline.protocol.errors import FileInvalid
from crewline.sdk.testing import run_skill
from harness.schemas import read, settings, shape_of_spec

A = "CREATE TABLE a (id integer PRIMARY KEY, code text, name text);\n"


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        (
            "CREATE TABLE b (id int PRIMARY KEY, x int REFERENCES gone);",
            "table that is not there: b.x (to gone)",
        ),
        ("CREATE TABLE b (id int PRIMARY KEY REFERENCES login.a);", "not there: b.id (to login.a)"),
        ("CREATE TABLE b (id int PRIMARY KEY, x int REFERENCES a (no));", "column that is not there: b.x"),
        ("CREATE TABLE b (id int PRIMARY KEY, x text REFERENCES a (code));", "not unique: b.x"),
        (
            "CREATE TABLE b (id int PRIMARY KEY, x int REFERENCES a ON DELETE SET DEFAULT);",
            "b.x (SET DEFAULT)",
        ),
        ("CREATE TABLE b (rowid int);", "no primary key: b"),
        ("CREATE TABLE b (token text PRIMARY KEY);", "secret or binary: b"),
        ("CREATE TABLE b (x point);", "no column that the app can hold: b"),
        ("CREATE TABLE b AS SELECT 1;", "from a query or a type: b"),
        ("CREATE TABLE other.a (id int PRIMARY KEY);", "another table has: other.a"),
        ("CREATE TABLE b (x int PRIMARY KEY) INHERITS (a);", "a table of its own: b"),
        ("CREATE FOREIGN TABLE b (x int) SERVER s;", "foreign tables: b"),
        ("CREATE UNIQUE INDEX ON a (lower(code));", "the app lacks: a (line 3)"),
        ("CREATE UNIQUE INDEX ON a (code) WHERE id > 3;", "the app lacks: a (line 3)"),
        ("ALTER TABLE a ADD EXCLUDE USING gist (id WITH =);", "in full: a (line 3)"),
        ("ALTER TABLE b ADD FOREIGN KEY (x) REFERENCES a;", "has not created: b (line 3)"),
        ("ALTER TABLE a INHERIT b;", "not understood: line 3"),
        ("DO $$ BEGIN CREATE TABLE b (x int); END $$;", "not run: line 3"),
        ("SELECT * INTO b FROM a;", "not run: line 3"),
        ("\\i more.sql", "not read: line 3"),
    ],
)
def test_nothing_vanishes_silently(sql, said):
    spec, report = read(A + sql, "PostgreSQL")
    assert said in "\n".join(report.not_built)
    assert not settings(spec, "a", "code").get("unique")


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("CREATE TABLE b (x int\n y int);", "my.sql:3: expected a comma after the column 'x'"),
        ("CREATE TABLE b (x int, PRIMARY KEY (x)\n y int);", "my.sql:3: expected a comma"),
        ("CREATE TABLE b (x int),\n y int);", "my.sql:3: expected the end of the table 'b'"),
        ("CREATE TABLE b (x int;", "my.sql:2: this bracket is never closed"),
        ("CREATE TABLE b (x int, X int);", "my.sql:2: 'b' has two columns named 'X'"),
        (
            "CREATE TABLE b (name int, UNIQUE (nmae));",
            "my.sql:2: 'b' has no column 'nmae'; did you mean 'name'",
        ),
        (A, "my.sql:2: the table 'a' was already created at line 1"),
        ('CREATE TABLE b ("x\ty" int PRIMARY KEY);', "my.sql:2: the table 'b' cannot be built: a name in it"),
        ("DROP TABLE a;", "drops them again: a"),
        pytest.param("".join(f"CREATE TABLE t{n} (x);" for n in range(500)), "limit of 500", id="501 tables"),
    ],
)
def test_a_fault_is_refused_with_its_place(sql, message):
    with pytest.raises(FileInvalid, match=message):
        read(A + sql)


def test_a_series_of_migrations_gives_its_last_state():
    series = """
        CREATE TYPE state AS ENUM ('on');
        CREATE TABLE old (n serial PRIMARY KEY, gone text UNIQUE, code text UNIQUE, s state, size int CHECK (size > 0));
        CREATE TABLE b (id int, x int, y int REFERENCES old);
        DO $$ BEGIN ALTER TABLE b ADD FOREIGN KEY (x) REFERENCES old (n);
        EXCEPTION WHEN duplicate_object THEN null; END $$;
        CREATE TABLE IF NOT EXISTS b (other int);
        CREATE UNIQUE INDEX b_id ON b (id);
        CREATE UNIQUE INDEX b_x ON b (x);
        ALTER TABLE b ADD PRIMARY KEY USING INDEX b_id, DROP CONSTRAINT b_y_fkey, ALTER x SET NOT NULL;
        DROP INDEX b_x;
        ALTER TABLE old RENAME TO a;
        ALTER TABLE a RENAME n TO id;
        ALTER TABLE a RENAME COLUMN size TO weight;
        ALTER TABLE a DROP COLUMN gone, DROP CONSTRAINT old_code_key, ALTER COLUMN code TYPE varchar(5) USING code;
        ALTER TYPE state ADD VALUE 'off' BEFORE 'on';
        ALTER TYPE state RENAME TO switch;
    """
    last = """
        CREATE TYPE switch AS ENUM ('off', 'on');
        CREATE TABLE a (id serial PRIMARY KEY, code varchar(5), s switch, weight int CHECK (weight > 0));
        CREATE TABLE b (id int PRIMARY KEY, x int NOT NULL REFERENCES a, y int);
    """
    assert read(series) == read(last)


def test_a_generated_column_follows_a_column_that_is_renamed():
    series = """
        CREATE TABLE a (id serial PRIMARY KEY, amount int NOT NULL, price int NOT NULL,
            total int GENERATED ALWAYS AS (amount * price) STORED);
        ALTER TABLE a RENAME COLUMN amount TO quantity;
        ALTER TABLE a ADD COLUMN amount int NOT NULL;
    """
    spec, report = read(series)
    assert settings(spec, "a", "total")["compute"] == "quantity * price"
    assert report.not_built == []


def test_names_that_would_clash_in_code_keep_their_sql_names():
    long = "x" * 55
    tables = ["user", "users", "User Read", "Пользователь", "polzovatel", f"{long}1", f"{long}2", "?", "!"]
    columns = ["id", "a b", "a_b", "aB", "owner", "owner_id", "?", "!", f"{long}1", f"{long}2"]
    body = (
        ", ".join(f'"{x}" int' for x in columns)
        + ", PRIMARY KEY (id), FOREIGN KEY (owner_id) REFERENCES user"
    )
    spec, report = read("".join(f'CREATE TABLE "{x}" ({body});' for x in tables))
    assert {name: list(x["columns"]) for name, x in shape_of_spec(spec).items()} == dict.fromkeys(
        tables, columns
    )
    assert report.not_built == []


def test_keys_that_only_refer_to_each_other_are_kept():
    spec, report = read(
        "CREATE TABLE a (id int PRIMARY KEY REFERENCES b); CREATE TABLE b (id int PRIMARY KEY REFERENCES a);"
    )
    assert [x["foreign_keys"] for x in shape_of_spec(spec).values()] == [
        {(("id",), x, ("id",))} for x in "ba"
    ]
    assert report.not_built == []


def test_a_table_with_no_key_is_served_by_its_row_numbers():
    spec, report = read("CREATE TABLE vets (name varchar(40) NOT NULL, fee int NOT NULL);", "MySQL")
    vets = spec.entities["vets"]
    assert (vets.internal, vets.primary_key, vets.fields["rowid"].auto) == (False, ["rowid"], True)
    assert "with no primary key, read-only in the existing MySQL database: vets" in report.assumed
    assert report.not_built == []


def test_tables_get_their_roles():
    spec, report = read("""
        CREATE TABLE django_session (session_key varchar(40) PRIMARY KEY);
        CREATE TABLE auth_user (id integer PRIMARY KEY, is_superuser bool, password text);
        CREATE TABLE schema_migrations (version text);
        CREATE TABLE _crewline_accounts (id integer PRIMARY KEY);
        CREATE TABLE alembic_version (version_num text PRIMARY KEY);
        CREATE TABLE migrations (id integer PRIMARY KEY, migration text, batch int);
        CREATE TABLE jobs (id integer PRIMARY KEY, notes text NOT NULL, title text);
        CREATE TABLE people (id integer PRIMARY KEY, title text, last_name text, login int REFERENCES auth_user);
        CREATE TABLE jobs_people (job int REFERENCES jobs, person int REFERENCES people);
        CREATE TABLE grades (job int REFERENCES jobs, person int REFERENCES people, n int, PRIMARY KEY (job, person));
        CREATE TABLE job_items (id integer PRIMARY KEY, job_id int NOT NULL REFERENCES jobs);
        CREATE TABLE person_details (person_id integer PRIMARY KEY REFERENCES people);
    """)

    def having(role):
        return {key: getattr(x, role) for key, x in spec.entities.items() if getattr(x, role)}

    assert list(having("internal")) == ["django_session", "auth_user", "schema_migrations", "migrations"]
    assert not {"alembic_version", "_crewline_accounts"} & shape_of_spec(spec).keys()
    assert (having("link"), having("part_of")) == ({"jobs_people": True}, {"job_items": "job_id"})
    assert having("display") == {"jobs": "title", "people": "last_name"}
    assert report.not_built == [] and "lines, saved with their record: job_items of jobs" in report.assumed


async def test_a_long_list_is_one_short_gap_and_is_whole_in_the_project(tmp_path):
    views = "".join(f"CREATE VIEW v{n} AS SELECT 1;" for n in range(30))
    done = await run_skill(
        agent, "design", {"sql": A + views, "sql_name": "shop_dump.sql"}, workspace=tmp_path
    )
    assert done.gaps == ["views: v0, v1, v10, v11, v12, v13, v14, v15 and 22 more (see design/SCHEMA.md)"]
    assert done.result["name"] == "Shop"
    assert "v29" in (tmp_path / "design/SCHEMA.md").read_text()
