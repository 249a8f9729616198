"""What is installed and run for each way in which maintainers declare it."""

import pytest

from crewline.sdk import SkillError

HEAD = "[project]\nname = 'app'\nversion = '1'\ndependencies = ['base']\n"
EXTRAS = HEAD + "[project.optional-dependencies]\n"
MANAGE = "import os\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'site_.settings')\nimport django"


INSTALLED = {
    "an extra for tests": ({"pyproject.toml": EXTRAS + "testing = ['pytest']\ndev = ['lint']"}, "base pytest"),
    "a dev extra": ({"pyproject.toml": EXTRAS + "dev = ['pytest', 'x']\ndocs = ['sphinx']"}, "base pytest x"),
    "an extra of any name that tests import": (
        {
            "pyproject.toml": EXTRAS + "timezone = ['pytz']\nconfig = ['PyYAML']\ngpu = ['torch']",
            "test_app.py": "try:\n    import pytz\nexcept ImportError:\n    pytest.importorskip('yaml')",
        },
        "PyYAML base pytz",
    ),
    "a list kept for another purpose": (
        {"pyproject.toml": HEAD, "requirements-oldest.txt": "a==0.1\nb==0.1", "test_app.py": "import a"}, "a base"
    ),
    "no name": ({"pyproject.toml": "[project]\ndependencies = ['base']"}, "base"),
    "groups": (
        {"pyproject.toml": HEAD + "[dependency-groups]\ntest = ['a']\ndev = ['b']\ndocs = ['c']"}, "a b base"
    ),
    "a dev group that cannot be installed": (
        {"pyproject.toml": HEAD + "[dependency-groups]\ntest = ['a']\ndev = ['b @ git+https://a.invalid/b']"},
        "a base",
    ),
    "Poetry": (
        {
            "pyproject.toml": "[tool.poetry]\nname = 'app'\n[tool.poetry.dependencies]\npython = '^3.9'\n"
            "base = '~1.2'\n[tool.poetry.group.dev.dependencies]\npytest = '^7.2'"
        },
        "base<1.3,>=1.2 pytest<8,>=7.2",
    ),
    "Hatch": ({"pyproject.toml": HEAD + "[tool.hatch.envs.hatch-test]\nextra-dependencies = ['a']"}, "a base"),
    "requirements.txt alone": ({"requirements.txt": "flask==3.0  # web\n", "app.py": ""}, "flask==3.0"),
    "requirements files": (
        {
            "requirements/base.txt": "base",
            "requirements/local.txt": "-r base.txt\npytest",
            "requirements/production.txt": "gunicorn",
        },
        "base pytest",
    ),
    "requirements beside the tests": ({"pyproject.toml": HEAD, "tests/requirements.txt": "a"}, "a base"),
    "setup.cfg": (
        {"setup.cfg": "[metadata]\nname = app\n[options]\ninstall_requires = base\n[options.extras_require]\ntest = a"},
        "a base",
    ),
    "overrides": (
        {
            "pyproject.toml": EXTRAS + "test = ['no']\nfast = ['a']\n"
            "[tool.crewline.test]\nextras = ['fast']\nrequirements = ['ci.txt']\ndependencies = ['c']",
            "ci.txt": "b",
        },
        "a b base c",
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", INSTALLED)
async def test_what_is_installed(find, case):
    files, expected = INSTALLED[case]
    assert (await find(files))[1] == expected


async def test_a_django_site_uses_manage_py_unless_it_declares_pytest_django(find):
    files = {
        "requirements.txt": "django",
        "src/manage.py": MANAGE,
        "src/site_/settings.py": "BACKEND = 'whitenoise.storage.CompressedManifestStaticFilesStorage'",
    }
    suite, _ = await find(files)
    assert (suite.command, suite.folder.name) == (["python", "manage.py", "test"], "src")
    assert [str(step) for step, _ in suite.before] == ["python manage.py collectstatic --noinput"]
    suite, _ = await find(files | {"requirements-dev.txt": "pytest-django"})
    assert (suite.is_pytest, suite.env["DJANGO_SETTINGS_MODULE"]) == (True, "site_.settings")


async def test_a_product_module_named_test_is_not_taken_for_tests(find):
    suite, _ = await find({"pyproject.toml": HEAD, "app/test.py": "class Client:\n    def test(self): ..."})
    assert suite.command[3:] == []


OVERRIDE = "[tool.crewline.test]\n"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"pyproject.toml": f"{EXTRAS}tests = []\n{OVERRIDE}extras = ['test']"}, "did you mean 'tests'"),
        ({"pyproject.toml": f"{HEAD}{OVERRIDE}groups = ['x']"}, "no group 'x'"),
        ({"pyproject.toml": f"{HEAD}{OVERRIDE}requirements = ['../x.txt']"}, "no file '../x.txt'"),
        ({"pyproject.toml": f"{HEAD}{OVERRIDE}command = 'make test'"}, "pytest or python"),
        ({"pyproject.toml": f"{HEAD}{OVERRIDE}python = 3.10"}, "in quotes"),
        ({"requirements-test.txt": "-r gone.txt"}, "no file gone.txt"),
    ],
)
async def test_a_wrong_declaration_is_refused_with_its_cause(find, files, cause):
    with pytest.raises(SkillError, match=cause):
        await find(files)


async def test_a_plug_in_that_only_pytest_s_settings_show_is_added(find):
    suite, _ = await find(
        {"pyproject.toml": HEAD, "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = settings"}
    )
    assert [line for _, line in suite.listings[-1].lines] == ["pytest", "pytest-cov", "pytest-django"]
