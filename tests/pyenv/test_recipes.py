"""Test commands that are written for a shell: in a task runner's table, a justfile or CI."""

import json
import shlex

import pytest

from crewline.pyenv._files import Files
from crewline.pyenv._python_hints import preferred_pythons
from pyenv.wheelhouse import write_files

HEAD = "[project]\nname = 'app'\nversion = '1'\ndependencies = ['base']\n"
PYTEST = "python -m pytest"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("py.test --basetemp=$(mktemp -d) -k 'a or b' {args:tests} $@", f"{PYTEST} -k 'a or b' tests"),
        ("python3 -bb -W error -Im pytest \\\n --junitxml `date`.xml -v 2>&1 | tee log", f"{PYTEST} -v"),
        ("coverage erase && coverage run -p --source app -m unittest discover", "python -m unittest discover"),
        ("${RUNNER:-pytest} $ARGS  # all of them", PYTEST),
        (".venv/bin/django-admin test --parallel 4 -v2", "python -m django test -v2"),
        ("coverage run --source=app --module pytest -v", "python -m pytest -v"),
        ("uv run --extra a --python 3.12 --frozen coverage run ./manage.py test", "python ./manage.py test"),
        ("if [ -d x ]; then poetry run pytest -m \"not slow\"; fi", f"{PYTEST} -m 'not slow'"),
        ("pytest --version; pytest a", f"{PYTEST} a"),
    ],
)  # fmt: skip
async def test_a_command_is_unwrapped(find, line, expected):
    suite, _ = await find({"pyproject.toml": f"{HEAD}[tool.pdm.scripts]\ntest.shell = {json.dumps(line)}"})
    assert (shlex.join(suite.command), suite.source) == (expected, "task test in pyproject.toml")


async def test_a_justfile_gives_the_folder_and_variables(find):
    files = {
        "justfile": "test *ARGS: lint\n  @cd src && MODE='a b' pytest {{ARGS}}\n",
        "src/a.py": "",
        "a.py": "",
    }
    suite, _ = await find(files)
    assert (suite.command[3:], suite.folder.name, suite.env) == ([], "src", {"MODE": "a b"})


CI = """
    env: {DEBUG: true, TOKEN: "${{ secrets.TOKEN }}"}
    jobs:
      web: {steps: [{run: pytest web, working-directory: web}]}
      api:
        defaults: {run: {working-directory: api}}
        steps:
          - run: |
              python -m pip install --upgrade pip flake8 httpx==0.1 django==${{ matrix.django }}
              if [ -f gone.txt ]; then pip install -r gone.txt; fi
              pip install -rci.txt -e '.[fast]'
              cp .env.example .env
              python serve.py &
          - run: pytest -m "not live"
            env: {MODE: test}
      on-postgres: {services: {db: {image: postgres}}, steps: [{run: cd api && pytest}]}
"""


async def test_ci_gives_the_command_of_this_folder_and_what_it_needs(find):
    files = {".github/workflows/ci.yml": CI, "api/ci.txt": "a", "web/a.py": ""}
    suite, installed = await find(
        files | {"api/pyproject.toml": HEAD + "optional-dependencies.fast = ['b']"}, "api"
    )
    assert (suite.command[3:], installed) == (["-m", "not live"], "a b base httpx")
    assert suite.env == {"DEBUG": "true", "MODE": "test"}
    assert [str(step) for step, _ in suite.before] == ["cp .env.example .env"]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".github/workflows/ci.yml", "jobs:\n a:\n  steps:\n  - run: pytest unit\n  - run: pytest live"),
        (".github/workflows/ci.yml", "jobs:\n a:\n  steps:\n  - run: pytest unit/${{ matrix.part }}"),
        ("tasks.py", "def test(c):\n    c.run('pytest unit')"),
        ("scripts/test.sh", "pip install pytest\npytest unit"),
    ],
)
async def test_what_is_not_followed_is_named(find, file, text):
    suite, _ = await find({"pyproject.toml": HEAD, file: text})
    assert (suite.command[3:], suite.source) == ([], "")
    assert suite.notes[0].startswith(f"{file} was not followed. It has: pytest unit")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({".python-version": "3.9.12", "runtime.txt": "python-3.8.1"}, ["3.9"]),
        ({"runtime.txt": "python-3.8.1"}, ["3.8"]),
        ({"Dockerfile": "FROM node:3.1\nFROM python:3.12-slim"}, ["3.12"]),
        ({".github/workflows/a.yml": "python-version:\n  - '3.9'\n  - 3.10\nother: 3.2"}, ["3.9", "3.10"]),
    ],
)
def test_the_python_that_a_project_is_run_on_is_preferred(tmp_path, files, expected):
    assert preferred_pythons(Files(write_files(tmp_path, files), tmp_path), declares_range=False) == expected


@pytest.mark.parametrize(
    ("versions", "expected"), [("['3.7', '3.8']", ["3.7", "3.8"]), ("['3.8', '3.99']", [])]
)
def test_beside_a_declared_range_only_a_ci_that_is_all_older_counts(tmp_path, versions, expected):
    folder = write_files(tmp_path, {".github/workflows/a.yml": f"python-version: {versions}"})
    assert preferred_pythons(Files(folder, tmp_path), declares_range=True) == expected


async def test_a_hatch_environment_named_for_tests_gives_the_command(find):
    scripts = (
        "[project]\nname = 'a'\n[tool.hatch.envs.test.scripts]\ntest = 'python -m unittest discover -s a'"
    )
    assert (await find({"pyproject.toml": scripts}))[0].command == [
        "python",
        "-m",
        "unittest",
        "discover",
        "-s",
        "a",
    ]
