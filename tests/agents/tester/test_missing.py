import pytest

from crewline import pyenv
from crewline.agents.tester._missing import missing_modules
from crewline.agents.tester._variables import missing_variables
from pyenv.wheelhouse import write_files

FILES = {
    "src/shop/__init__.py": "import shop.cache.redis",
    "src/shop/cache/redis.py": "import redis",
    "src/shop/export.py": "import pandas",
    "tests/fakes.py": "",
    "tests/test_shop.py": "import fakes, freezegun, shop",
}


def raised(name, frame="tests/test_shop.py"):
    return f"{frame}:1: in <module>\n    go()\nE   ModuleNotFoundError: No module named '{name}'"


@pytest.mark.parametrize(
    ("traceback", "expected"),
    [
        (raised("freezegun"), (["freezegun"], True)),
        (raised("redis"), (["redis"], False)),
        (raised("openpyxl", "src/shop/export.py"), (["openpyxl"], False)),
        (f"{raised('ujson')}\n\nDuring handling...\n\n{raised('orjson')}", (["orjson"], True)),
        ("E   assert not [Exception(message=\"No module named 'redis'\")]", (["redis"], False)),
        ("E   assert \"No module named 'made_up'\" in message", None),
        *((raised(name), None) for name in ("shop", "fakes", "pandas", "pandas.gone", "tkinter")),
    ],
)
def test_only_a_module_that_nothing_supplies_is_missing(tmp_path, traceback, expected):
    project = pyenv.read_project(write_files(tmp_path, FILES))
    found = missing_modules([traceback], project, installed={"pandas"})
    assert (found and (found.names, found.test_only)) == expected


SETTINGS = (
    "site-packages/pydantic_settings/main.py:1: in __init__\nE   ValidationError: 2 validation errors\n"
)
REQUIRED = "E   oven_url\nE     Field required [type=missing]\nE   TOKEN\nE     Field required [type=missing]"


@pytest.mark.parametrize(
    ("traceback", "expected"),
    [
        (SETTINGS + REQUIRED, ["OVEN_URL", "TOKEN"]),
        (f"site-packages/pydantic/main.py:1: in __init__\n{REQUIRED}", []),
        ("E   RuntimeError: OVEN_URL is not set", ["OVEN_URL"]),
        (
            "E   openai.OpenAIError: Pass api_key, or set the OPENAI_API_KEY environment variable",
            ["OPENAI_API_KEY"],
        ),
        ("E   AssertionError: OVEN_URL is not set", []),
        ("E   KeyError: 'OVEN_URL'", []),
    ],
)
def test_a_setting_that_the_environment_lacks_is_told_from_other_errors(traceback, expected):
    assert missing_variables([traceback]) == expected


def test_django_without_settings_needs_its_module_and_not_the_first_setting():
    message = "Requested setting INSTALLED_APPS, but settings are not configured. You must either define the "
    traceback = f"E   ImproperlyConfigured: {message}environment variable DJANGO_SETTINGS_MODULE or call"
    assert missing_variables([traceback]) == ["DJANGO_SETTINGS_MODULE"]
