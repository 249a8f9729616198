"""Wherever a private index is named, its packages' names are not taken for public ones."""

import pytest

from crewline import pyenv
from crewline.sdk import SkillError

OWN = "http://127.0.0.1:1/simple"
PUBLIC = "https://pypi.org/simple"
IN_THE_PROJECT = [
    ("requirements.txt", "-i {}"),
    ("requirements.txt", "--extra-index-url {}"),
    ("requirements.txt", "--find-links {}"),
    ("pyproject.toml", "[[tool.uv.index]]\nname = 'own'\nurl = '{}'\nexplicit = true"),
    ("pyproject.toml", "[[tool.poetry.source]]\nname = 'own'\nurl = '{}'"),
    ("pyproject.toml", "[[tool.pdm.source]]\nname = 'own'\nurl = '{}'"),
    ("Pipfile", "[[source]]\nname = 'own'\nurl = '{}'"),
    ("uv.toml", "find-links = ['{}']"),
    ("uv.lock", "[[package]]\nname = 'a'\nversion = '1'\nsource.registry = '{}'"),
]
VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_FIND_LINKS", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL")


@pytest.fixture(autouse=True)
def no_index(wheels, monkeypatch):
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    monkeypatch.delenv("UV_FIND_LINKS")


def is_private(folder):
    return pyenv.read_project(folder).may_have_private_packages()


@pytest.mark.parametrize(("file", "text"), IN_THE_PROJECT)
def test_an_index_in_the_project_counts_unless_it_is_pypi(tmp_path, file, text):
    for address in (OWN, PUBLIC):
        (tmp_path / file).write_text(text.format(address))
        assert is_private(tmp_path) == (address == OWN)


@pytest.mark.parametrize("variable", VARIABLES)
def test_an_index_in_a_variable_counts_unless_it_is_pypi(tmp_path, monkeypatch, variable):
    for address in (OWN, PUBLIC):
        monkeypatch.setenv(variable, address)
        assert is_private(tmp_path) == (address == OWN)


@pytest.mark.parametrize(
    ("variable", "text"),
    [
        ("UV_CONFIG_FILE", f"[[index]]\nurl = '{OWN}'"),
        ("UV_CONFIG_FILE", "[broken"),
        ("PIP_CONFIG_FILE", f"[global]\nextra-index-url =\n  {PUBLIC}\n  {OWN}"),
    ],
)
def test_the_users_settings_files_count(tmp_path, monkeypatch, variable, text):
    assert not is_private(tmp_path)
    (tmp_path / "settings").write_text(text)
    monkeypatch.setenv(variable, str(tmp_path / "settings"))
    assert is_private(tmp_path)


@pytest.mark.parametrize(("file", "text"), [x for x in IN_THE_PROJECT if "source]]" in x[1]])
def test_a_source_is_installed_from_or_refused_and_never_passed_over(tmp_path, file, text):
    def indexes(address):
        (tmp_path / file).write_text(text.format(address))
        project = pyenv.read_project(tmp_path)
        return project.package_request(project.named("runtime")).indexes

    assert indexes(OWN) == {"UV_INDEX": OWN}
    assert indexes(PUBLIC) == {}
    with pytest.raises(SkillError, match="holds a variable"):
        indexes("http://${TOKEN}@127.0.0.1:1/simple")
