import json
import subprocess

import pytest
import sqlalchemy as sa

from crewline.agents.developer.change import project as changes
from crewline.agents.developer.project import write_project
from crewline.agents.shared.spec import SPEC_PATH, parse_spec
from crewline.agents.shared.spec.record import read_record
from crewline.agents.shared.spec.rendering import write_files
from harness.apps import environment
from harness.stacks import ROOT


class Project:
    """A generated app with its record, changed as developer/redevelop does but for the documents."""

    def __init__(self, folder, text):
        self.folder, self.app = folder, folder / changes.APP
        write_files(folder, {SPEC_PATH: text})
        spec = parse_spec(text, SPEC_PATH)
        changes.start_record(folder, spec, write_project(spec, self.app))

    def change(self, text, **prefer):
        write_files(self.folder, {SPEC_PATH: text})
        return changes.update(self.folder, read_record(self.folder), changes.draft(self.folder), prefer)


@pytest.fixture
def project(tmp_path):
    return lambda text: Project(tmp_path / "project", text)


@pytest.fixture(scope="session")
def alembic_server(app_python):
    command, pipe = [app_python, "-P", ROOT / "tests/harness/alembic_server.py"], subprocess.PIPE
    with subprocess.Popen(command, env=environment(), stdin=pipe, stdout=pipe, text=True) as server:
        yield server


class Database:
    def __init__(self, server, url):
        self.server, self.url = server, url
        self.engine = sa.create_engine(
            url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool
        )

    def alembic(self, project, *commands):
        """The error of the first command that fails."""
        print(json.dumps([str(project.app), self.url, commands]), file=self.server.stdin, flush=True)
        return json.loads(self.server.stdout.readline())

    def run(self, *statements):
        with self.engine.begin() as connection:
            for statement in statements:
                result = connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
            return [tuple(row) for row in result] if result.returns_rows else None


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, alembic_server, tmp_path):
    on_sqlite = request.param == "sqlite"
    return Database(
        alembic_server,
        f"sqlite:///{tmp_path}/test.db" if on_sqlite else request.getfixturevalue("postgres_url"),
    )
