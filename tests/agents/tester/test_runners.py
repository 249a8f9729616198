"""Projects whose tests are not started by a plain `pytest`."""

import pytest

from crewline.agents.tester import agent
from crewline.sdk.testing import run_skill
from pyenv.wheelhouse import write_files

UNITTEST = "[tool.crewline.test]\ncommand = 'python -m unittest --failfast'\n"
NEEDS_SERVER = """
import socket
with socket.socket() as closed:
    closed.bind(("127.0.0.1", 0))
    socket.create_connection(closed.getsockname())
"""
SUMS = "import unittest, calc\nclass Sums(unittest.TestCase):\n    def test_add(self): assert calc.add(1, 2) == 3\n"


async def test_unittest_s_outcomes_are_counted_as_pytest_s_are(fail):
    mixed = """
        import unittest
        class Mixed(unittest.TestCase):
            def test_each(self):
                for n in range(3):
                    with self.subTest(n):
                        self.assertEqual(n, 0)
            @unittest.skip("later")
            def test_later(self): ...
            @unittest.expectedFailure
            def test_known(self): self.fail()
        class Unready(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise OSError("no disk")
            def test_never(self): ...
    """
    error = await fail({"test_a.py": "1 / 0", "test_mixed.py": mixed, "test_sums.py": SUMS}, UNITTEST)
    result = error.result
    assert (error.code, result["tests_passed"], result["collection_errors"]) == ("TESTS_FAILED", 1, 1)
    assert [(failure["test"], failure["message"]) for failure in result["failures"]] == [
        ("test_a", "ZeroDivisionError: division by zero"),
        ("test_mixed.Mixed::test_each", "AssertionError: 1 != 0"),
        ("test_mixed.Unready::setUpClass", "OSError: no disk"),
    ]
    assert (result["skip_reasons"], result["coverage"]) == ({"later": 1, "expected to fail": 1}, 75.0)


@pytest.mark.wide
@pytest.mark.parametrize(
    ("files", "code", "cause"),
    [
        ({}, "NO_TESTS", "found no tests"),
        (
            {"test_a.py": f"{SUMS}    def test_z(self): __import__('os')._exit(0)"},
            "TESTS_FAILED",
            "before the end",
        ),
        ({"test_a.py": "import not_there"}, "DEPENDENCY_ERROR", "not_there"),
        ({"test_a.py": "import os; os.environ['API_KEY']"}, "ENVIRONMENT_BROKEN", "variable API_KEY"),
        ({"test_a.py": NEEDS_SERVER}, "ENVIRONMENT_BROKEN", "need a server"),
        ({"test_a.py": "raise OSError(30, 'Read-only file system')"}, "ENVIRONMENT_BROKEN", "read-only"),
    ],
)
async def test_unittest_is_never_a_pass(fail, files, code, cause):
    error = await fail(files, UNITTEST)
    assert error.code == code and cause in error.message


async def test_tests_in_tests_py_and_test_py_are_found(run):
    outcome = await run({"tests.py": SUMS, "test.py": "def test_a(): ..."})
    assert outcome.result["tests_passed"] == 2


@pytest.mark.wide
async def test_overrides_take_effect(run):
    settings = """
        [tool.crewline.test]
        command = "pytest checks.py"
        before = ["python -c 'open(\\"made\\", \\"w\\")'"]
        env = {MODE = "test"}
    """
    checks = "import os\ndef test_ready(): assert os.path.exists('made') and os.environ['MODE'] == 'test'"
    assert (await run({"checks.py": checks, "test_not_chosen.py": "1 / 0"}, settings)).result[
        "tests_passed"
    ] == 1


SITE = {
    "requirements.txt": "Django>=4.2\ndj-database-url",
    "manage.py": """
        import os, sys
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
        from django.core.management import execute_from_command_line
        execute_from_command_line(sys.argv)
    """,
    "shop/__init__.py": "",
    "shop/static/shop.css": "",
    "shop/settings.py": """
        import os, dj_database_url
        SECRET_KEY, STATIC_URL, STATIC_ROOT = "x", "/static/", "collected"
        INSTALLED_APPS = ["django.contrib.staticfiles", "django.contrib.contenttypes", "shop"]
        DATABASES = {"default": dj_database_url.parse(os.environ["DATABASE_URL"])}
        STORAGES = {"staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.ManifestStaticFilesStorage"}}
    """,
    "shop/tests.py": """
        from django.contrib.contenttypes.models import ContentType
        from django.templatetags.static import static
        from django.test import TestCase
        class Pages(TestCase):
            def test_static(self): self.assertRegex(static("shop.css"), r"shop\\.\\w+\\.css")
            def test_database(self): self.assertEqual(ContentType.objects.count(), 1)
    """,
}


@pytest.mark.wide
@pytest.mark.parametrize(("runner", "command"), [("", "manage.py test"), ("pytest-django", "-m pytest")])
async def test_a_django_site_gets_static_files_and_never_the_user_s_database(
    tmp_path, monkeypatch, runner, command
):
    monkeypatch.setenv("DATABASE_URL", "postgres://user@127.0.0.1:1/production")
    write_files(tmp_path, SITE | {"requirements-dev.txt": runner})
    result = (await run_skill(agent, "test", {}, workspace=tmp_path)).result
    assert (result["tests_passed"], result["coverage"]) == (2, 100.0)
    assert command in result["command"] and "SQLite" in result["notes"][0]


@pytest.mark.wide
async def test_the_project_s_python_is_used_or_its_absence_is_named(tmp_path):
    pyproject = "[project]\nname = 'a'\nversion = '1'\nrequires-python = '==3.9.*'"
    test = "import sys\ndef test_version(): assert sys.version_info[:2] == (3, 9)"
    write_files(tmp_path, {"pyproject.toml": pyproject, "test_a.py": test})
    result = (await run_skill(agent, "test", {}, workspace=tmp_path)).result
    assert result["tests_passed"] == 1 and result["python"].startswith("3.9.")


@pytest.mark.wide
@pytest.mark.parametrize(
    "settings",
    [
        "[dependency-groups]\ntest = ['pytest<8', 'pytest-cov==2.12.1']",
        "[tool.coverage.run]\nsource = ['calc']\n[tool.coverage.report]\ninclude = ['*/site-packages/calc*']",
        "[project.entry-points.pytest11]\ncalc = 'calc'\n[build-system]\nrequires = ['flit-core']\n"
        "build-backend = 'flit_core.buildapi'",
    ],
    ids=["an old pytest-cov", "settings for an installed copy", "a plugin of pytest"],
)
async def test_coverage_is_whole(tmp_path, settings):
    pyproject = f"[project]\nname = 'calc'\nversion = '1'\ndescription = 'Sums'\n{settings}"
    calc = "def add(a, b):\n    return a + b"
    write_files(tmp_path, {"pyproject.toml": pyproject, "calc.py": calc, "test_sums.py": SUMS})
    assert (await run_skill(agent, "test", {}, workspace=tmp_path)).result["coverage"] == 100.0
