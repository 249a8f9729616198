"""An app made from a dump whose tables are not in `public`."""

import psycopg
import pytest

from crewline.agents.developer.project import write_project
from harness import schemas
from harness.apps import api_of, run

pytestmark = pytest.mark.wide

DUMP = """-- dialect: PostgreSQL
CREATE SCHEMA sales;
CREATE TABLE sales.customers (id serial PRIMARY KEY, name text NOT NULL);
INSERT INTO sales.customers (name) VALUES ('Ada');
"""


def test_it_makes_no_empty_twins_of_tables_that_are_off_the_search_path(app_python, tmp_path, postgres_url):
    write_project(schemas.read(DUMP)[0], tmp_path)
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(DUMP)
        refusal = run(
            app_python, tmp_path, "start.py", "--reset-password=admin", DATABASE_URL=postgres_url
        ).stderr
        assert "customers is in the schema sales" in refusal
        assert not connection.execute("SELECT * FROM pg_tables WHERE schemaname = 'public'").fetchall()
    advice = "options=-csearch_path=sales,public"
    assert advice in refusal
    with api_of(app_python, tmp_path, DATABASE_URL=f"{postgres_url}?{advice}") as api:
        assert [x["name"] for x in api.get("/customers").json()["items"]] == ["Ada"]
