import pytest

from crewline import pyenv
from crewline.agents.developer.feature._installation import build_inputs
from pyenv.wheelhouse import write_files

TEST = "import calc\n\ndef test_double():\n    assert calc.double(2) == 4\n    assert calc.double(0) == 0\n"


@pytest.mark.parametrize(
    "path",
    [
        *("conftest.py", "tests/unit/conftest.py", "Conftest.py", "pytest.ini", "tox.ini", ".coveragerc"),
        *("setup.py", "setup.cfg", "hatch_build.py", "uv.toml", "uv.lock", "Pipfile", ".python-version"),
        *("requirements.txt", "requirements/test.txt", "tests/requirements.txt", "sub/pyproject.toml"),
        *("pytest.py", "src/pluggy/__init__.py", "json.py", "sitecustomize.py", "a.pth", "manage.py"),
        *("x-1.dist-info/entry_points.txt", ".gitignore", ".github/workflows/ci.yml", "Makefile"),
    ],
)
def test_no_file_can_be_added_that_steers_the_install_or_the_runner(open_tools, project, path):
    assert open_tools().write_file(path, "x = 1").startswith("Refused")
    assert not (project / path).exists()


@pytest.mark.parametrize(
    "path",
    ["tests/test_calc.py", "tests/golden.json", "app/tests.py", "check_calc.py", "fixtures.py", "pins.txt"],
)
def test_existing_tests_their_data_and_plugins_and_included_lists_stay(open_tools, path):
    settings = {
        "pytest.ini": "[pytest]\npython_files = check_*.py test_*.py",
        "conftest.py": "pytest_plugins = ['fixtures']",
        "requirements.txt": "-r pins.txt",
        "pins.txt": "",
    }
    tools = open_tools({**settings, path: "calc2"})
    answers = [tools.write_file(path, "y"), tools.edit_file(path, "calc2", "y"), tools.delete_file(path)]
    assert all(x.startswith("Refused") for x in answers)
    assert tools.draft.changed == []


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ('dependencies = ["anything"]', False),
        ('dependencies = []\n[build-system]\nrequires = ["anything"]', False),
        ('dependencies = []\n[[tool.uv.index]]\nurl = "http://127.0.0.1:1"', False),
        ('dependencies = []\n[tool.pytest.ini_options]\naddopts = "-k nothing"', False),
        ('dependencies = []\n[tool.coverage.run]\nomit = ["*"]', False),
        ('dependencies = []\n[tool.crewline.test]\ncommand = "pytest none"', False),
        ('dependencies = []\n[project.entry-points.pytest11]\nx = "calc"', False),
        ("dependencies = [", False),
        ('dependencies = []\n[project.scripts]\ncalc = "calc:main"', True),
        ('dependencies = []\n[tool.setuptools]\npy-modules = ["calc"]', True),
    ],
)
def test_only_harmless_keys_of_pyproject_change(open_tools, text, allowed):
    assert (open_tools().edit_file("pyproject.toml", "dependencies = []", text) == "Done.") is allowed


@pytest.mark.parametrize(
    ("source", "allowed"),
    [
        ("def test_a(): calc.add(1, 2)", False),
        ("def test_a(): assert True", False),
        ("def test_a(): assert 1 + 1 == 2", False),
        ("def test_a(): assert calc.add(1, 1) == 3 or True", False),
        ("class TestA:\n def test_a(self): self.assertTrue(True)", False),
        (f"{TEST}@pytest.mark.xfail\ndef test_a(): assert f()", False),
        (f"{TEST}pytestmark = pytest.mark.skipif(1, reason='')", False),
        (f"{TEST}pytest.importorskip('openpyxl')", False),
        ("from unittest import skip\n@skip('')\ndef test_a(): assert f()", False),
        (f"{TEST}pytest_plugins = ['mine']", False),
        (f"{TEST}import _pytest.runner", False),
        ("def test_a():\n with pytest.raises(ValueError): f()", True),
        ("def same(a): assert a == f()\ndef test_a(): same(1)", True),
        ("class TestA:\n def test_a(self): self.assertEqual(f(), 1)", True),
        ("def test_a():\n f(mock)\n mock.assert_called_once()", True),
        ("@pytest.fixture\ndef test_data(): return 1\ndef test_a(): assert page(skip=1).skip == 1", True),
    ],
)
def test_a_new_test_asserts_something_and_has_no_way_out(open_tools, source, allowed):
    assert (open_tools().write_file("tests/test_new.py", source) == "Done.") is allowed


@pytest.mark.parametrize(
    "source", ["import pytest", "from unittest import mock", "x = 'pytest' in sys.modules"]
)
def test_code_cannot_reach_for_the_runner(open_tools, source):
    assert "only tests may use" in open_tools().write_file("calc.py", source)


def test_doctests_that_are_run_stay_as_they_are(open_tools):
    source = 'def f():\n    """\n    >>> f()\n    1\n    """\n    return 1\n'
    tools = open_tools({"pytest.ini": "[pytest]\naddopts = --doctest-modules", "one.py": source})
    assert "doctests" in tools.edit_file("one.py", "f()\n    1", "f()\n    2")
    assert tools.edit_file("one.py", "return 1", "return 2 - 1") == "Done."


def test_a_test_of_the_models_that_has_run_can_be_corrected_on_record_and_never_thinned(open_tools):
    tools, path = open_tools(), "tests/test_new.py"
    assert [tools.write_file(path, TEST), tools.delete_file(path), tools.write_file(path, TEST)] == [
        "Done."
    ] * 3
    tools.guard.note_trial()
    answers = [
        tools.delete_file(path),
        tools.edit_file(path, "test_double", "off_double"),
        tools.edit_file(path, "assert calc.double(2) == 4", "calc.double(2)"),
        tools.edit_file(path, "== 4", "== 4 or 1"),
        tools.edit_file(path, "== 4", "== ("),
    ]
    assert all("test_double has been run" in x for x in answers)
    assert tools.write_file(path, f"# Doubling.\n{TEST}def test_more(): assert calc.double(1)") == "Done."
    tools.guard.note_trial()
    assert tools.guard.revised == set()
    assert tools.edit_file(path, "== 4", "== 5") == "Done."
    tools.guard.note_trial()
    assert tools.guard.revised == {"tests/test_new.py::test_double"}


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("tests/test_new.py", f"{TEST}calc.double = lambda a: a * 2"),
        ("tests/test_new.py", f"{TEST}__test__ = False"),
        ("tests/cases.json", "[]"),
    ],
)
def test_a_change_around_a_test_that_has_run_is_on_record_too(open_tools, path, content):
    tools = open_tools()
    tools.write_file("tests/test_new.py", TEST)
    tools.write_file("tests/cases.json", "[1, 2]")
    tools.guard.note_trial()
    tools.write_file(path, content)
    tools.guard.note_trial()
    assert [name.partition("::")[0] for name in tools.guard.revised] == [path]


VERSIONED = """
    [build-system]
    requires = ["setuptools"]
    [project]
    name = "calc"
    dynamic = ["version"]
    [tool.setuptools.dynamic]
    version = {attr = "calc.__version__"}
"""


@pytest.mark.parametrize(
    ("files", "inputs"),
    [
        ({}, set()),
        (
            {"setup.py": "open('README.md'); open('deps.list')", "deps.list": "", "README.md": ""},
            {"deps.list"},
        ),
        ({"setup.py": "import tools", "tools/__init__.py": "import calc"}, {"tools/__init__.py", "calc.py"}),
        ({"pyproject.toml": VERSIONED, "calc.py": "__version__ = '1'"}, set()),
        ({"pyproject.toml": VERSIONED, "calc.py": "__version__ = str(1)"}, {"calc.py"}),
    ],
)
def test_what_a_build_runs_or_reads_is_known(project, files, inputs):
    assert build_inputs(pyenv.read_project(write_files(project, files))) - {"setup.py"} == inputs
