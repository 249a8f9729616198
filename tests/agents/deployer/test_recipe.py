import re

import pytest

from crewline.agents.deployer import agent
from crewline.sdk.testing import run_skill
from pyenv.wheelhouse import write_files

pytestmark = pytest.mark.usefixtures("home")

FACTORY = "def create_app():\n    return Flask(__name__)"
DJANGO = {
    "manage.py": "",
    "site/wsgi.py": "application = get_wsgi_application()",
    "site/settings.py": "STATIC_ROOT = 'static'",
}


def attempt(folder, **parameters):
    """No call has an answer, so one that got as far as the tests would fail with SKILL_NOT_FOUND."""
    return run_skill(agent, "deploy", {"source": "/src/shop", **parameters}, workspace=folder, approve=False)


@pytest.mark.parametrize(
    ("files", "line"),
    [
        ({"web.py": "site = Flask(__name__)"}, 'start = "gunicorn --bind $HOST:$PORT web:site"'),
        ({"web.py": "site = Flask(__name__)"}, "Add gunicorn to the project's dependencies"),
        ({"web.py": FACTORY}, """--start 'gunicorn --bind $HOST:$PORT "web:create_app()"'"""),
        ({"web.py": FACTORY, "requirements.txt": "Waitress"}, "--listen $HOST:$PORT --call web:create_app"),
        ({"a.py": FACTORY, "wsgi.py": "app = create_app('live')"}, "$PORT wsgi:app"),
        (
            {"web.py": FACTORY, "requirements.txt": "Flask-Migrate", "migrations/env.py": ""},
            'release = "flask --app web:create_app db upgrade"',
        ),
        ({"api/main.py": "app: FastAPI = FastAPI()"}, "uvicorn --host $HOST --port $PORT api.main:app"),
        (DJANGO, 'start = "gunicorn --bind $HOST:$PORT site.wsgi:application"'),
        (
            DJANGO,
            "--release 'python manage.py migrate --noinput && python manage.py collectstatic --noinput'",
        ),
        ({"tool.py": ""}, "with your own command"),
    ],
)
async def test_a_project_with_no_start_is_told_what_to_write(tmp_path, failure, files, line):
    error = await failure(attempt(write_files(tmp_path / "shop", {"requirements.txt": "", **files})))
    assert error.code == "START_MISSING"
    assert "[tool.crewline.deploy]" in error.suggested_fix
    assert line in error.suggested_fix
    assert not re.search("runserver|flask .* run ", error.suggested_fix)


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ("strat = 'x'", "tool.crewline.deploy.strat: unknown key; did you mean 'start'?"),
        ("start = 'x'\nname = '../up'", "name: use up to 63 of"),
        ("start = 'x'\nhealth = '@other.example/'", "health: write a path"),
        ("start = 'x'\nenv = {PORT = 1}", "env.PORT: is set by Crewline"),
        ("target = 'command'", "command: is needed"),
        ("command = 'x'\nhealth = '/health'", "health: write a whole address"),
        ("command = 'x'\nenv = {LD_PRELOAD = 'x.so'}", "env: is for the local target"),
        ('command = "rm x \\r ls"', "command: has a control or invisible character"),
        ("command = 'echo a://b:$(hidden)@c'", "cannot be shown in full"),
        (f"command = '{'x' * 2001}'", "at most 2000 characters"),
    ],
    ids=lambda text: text[:30],
)
async def test_a_wrong_table_is_refused_before_the_tests(project, failure, table, problem):
    assert problem in (await failure(attempt(project(table=table)))).message


async def test_a_files_commands_are_shown_in_full_before_anything_runs(project, failure):
    folder = project(table="command = '''one\ntwo'''\nundo = 'three'\nhealth = 'http://127.0.0.1:9/up'")
    error = await failure(attempt(folder))
    assert error.code == "APPROVAL_REJECTED"
    assert error.message.splitlines()[1:] == [
        "  To deploy:",
        "    $ one",
        "    $ two",
        "  To undo:",
        "    $ three",
        "  To verify: http://127.0.0.1:9/up",
    ]


async def test_a_typed_command_takes_no_command_from_the_file(project, failure):
    folder = project(table="command = 'one'\nundo = 'two'\nhealth = 'http://127.0.0.1:9/up'")
    error = await failure(attempt(folder, command="mine"))
    assert error.message.splitlines()[1:] == ["  To deploy:", "    $ mine"]


@pytest.mark.parametrize("table", ["start = 'x'", "command = 'x'"])
async def test_a_shared_deployment_runs_neither_target(project, failure, monkeypatch, table):
    monkeypatch.setenv("CREWLINE_PERSONAL", "false")
    assert (await failure(attempt(project(table=table)))).code == "PERMISSION_DENIED"


async def test_an_operator_can_allow_commands(project, failure, monkeypatch):
    monkeypatch.setenv("CREWLINE_PERSONAL", "false")
    monkeypatch.setenv("CREWLINE_DEPLOY_COMMANDS", "true")
    assert (await failure(attempt(project(table="command = 'x'")))).code == "APPROVAL_REJECTED"


async def test_a_start_command_that_cannot_be_confined_is_shown_first(project, failure, monkeypatch):
    monkeypatch.setattr("crewline.sdk.sandbox.confinement", lambda: None)
    error = await failure(attempt(project(table="start = 'serve'\nenv = {A = 'b'}")))
    assert error.message.splitlines()[1:] == ["  A='b'", "  $ serve"]
