"""What real tox, nox and make say of a project. tox and nox come from the machine's package index."""

import pytest

pytestmark = pytest.mark.wide

HEAD = "[project]\nname = 'app'\nversion = '1'\ndependencies = ['base']\n"
EXTRAS = HEAD + "optional-dependencies = {checks = ['pytest'], test = ['stale']}\n"


@pytest.fixture
def wheels():
    """Leaves the machine's index settings as they are."""


async def test_of_a_tox_matrix_the_newest_release_is_tested(find):
    tox = """
        [tox]
        requires = tox-not-there
        envlist = lint, py3{11,12,13,14}-dj{42,52,main}{,-slow}
        [base]
        deps = -r{toxinidir}/more.txt
        [testenv]
        changedir = tests
        extras = checks
        set_env =
            PYTHONPATH = {toxinidir}
            COVERAGE_FILE = {envtmpdir}/x
            dj52: MODE = {env:MODE:new}
        deps =
            {[base]deps}
            dj42: Django<5
            dj{52,60}: Django<6
            djmain: Django
            !dj42-!slow: quick
        commands_pre = {envpython} prepare.py
        commands =
            - {envbindir}/pytest --basetemp {envtmpdir} {posargs:unit}
            pytest integration
    """
    files = {"pyproject.toml": EXTRAS + "[build-system]", "tox.ini": tox, "more.txt": "a", "tests/a.py": ""}
    suite, installed = await find(files)
    assert installed == "Django<6 a base pytest quick"
    assert (suite.folder.name, suite.env["MODE"], suite.installs_project) == ("tests", "new", True)
    assert suite.env["PYTHONPATH"] == str(suite.folder.parent) and "COVERAGE_FILE" not in suite.env
    assert [str(step) for step, _ in suite.before] == ["python prepare.py"]
    assert (suite.command[3:], [command[3:] for command in suite.left_out]) == (["unit"], [["integration"]])


async def test_tox_in_toml_with_uv_s_runner(find):
    tox = """
        [dependency-groups]
        x = ["a"]
        dev = ["pytest"]
        [tool.tox.env_run_base]
        runner = "uv-venv-lock-runner"
        dependency_groups = ["x"]
        commands = [["pytest", "-k", "a b", {replace = "posargs", default = ["tests"], extend = true}]]
    """
    suite, installed = await find({"pyproject.toml": HEAD + tox})
    assert (installed, suite.command[3:]) == ("a base pytest", ["-k", "a b", "tests"])


async def test_tox_s_skipsdist_leaves_the_project_uninstalled(find):
    tox = "[tox]\nskipsdist = true\n[testenv]\ncommands =\n  pip install -r ci.txt\n  python -m pytest"
    suite, installed = await find(
        {"pyproject.toml": HEAD + "[build-system]", "tox.ini": tox, "ci.txt": "pytest"}
    )
    assert (installed, suite.installs_project) == ("base pytest", False)


NOXFILE = """
    import pathlib, nox

    @nox.session
    def lint(session): session.run("pytest", "--flakes")

    @nox.session(python=["3.7", "3.99"])
    @nox.parametrize("django", ["4", "5"])
    def tests(session, django):
        pathlib.Path("pyproject.toml").unlink()
        session.install("-e", ".[checks]", f"django=={django}")
        session.env["A"] = session.virtualenv.location
        session.run("pytest", *(session.posargs or ["-m", "not overnight"]), env={"MODE": "test"})
"""


async def test_a_nox_session_gives_its_packages_command_and_variables(find):
    suite, installed = await find({"pyproject.toml": EXTRAS, "noxfile.py": NOXFILE})
    assert (installed, suite.command[3:]) == ("base django==5 pytest", ["-m", "not overnight"])
    assert (suite.env, suite.source) == ({"MODE": "test"}, "session tests in noxfile.py")


async def test_a_noxfile_that_cannot_be_loaded_is_named(find):
    suite, _ = await find({"pyproject.toml": HEAD, "noxfile.py": "import in_house"})
    assert suite.notes == ["noxfile.py was not read: ModuleNotFoundError: No module named 'in_house'"]


MAKEFILE = """
export STAGE = ci
PYTHON ?= .venv/bin/python
test: export LEVEL = 2
test: lint unit
lint:
\truff check
unit:
\t@MODE=test $(PYTHON) -m pytest \\
\t  -m "not overnight" $(ARGS)
"""


async def test_a_make_target_gives_its_command_and_variables(find):
    suite, _ = await find({"pyproject.toml": HEAD, "Makefile": MAKEFILE})
    assert (suite.command[3:], suite.source) == (["-m", "not overnight"], "target test in Makefile")
    assert suite.env == {"STAGE": "ci", "LEVEL": "2", "MODE": "test"}


@pytest.mark.parametrize(
    ("makefile", "note"),
    [
        ("test:\n\tdocker compose run web pytest", "no test command was recognised in `docker compose run"),
        ("include .env\ntest:\n\tpytest a", "Makefile was not read: make: *** No rule to make target '.env'"),
    ],
)
async def test_a_makefile_that_is_not_followed_is_named(find, makefile, note):
    suite, _ = await find({"pyproject.toml": HEAD, "Makefile": makefile})
    assert suite.command[3:] == [] and note in suite.notes[0]
