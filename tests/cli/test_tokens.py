"""`crewline token add`, `list` and `remove`."""

import json

import pytest
from typer.testing import CliRunner

from crewline.cli._app import build_app
from crewline.config.settings import Settings
from crewline.transport import credentials


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("CREWLINE_HOME", str(tmp_path / "home"))
    return tmp_path / "home/tokens.toml"


def token(*arguments, code=0):
    done = CliRunner().invoke(build_app(), ["token", *arguments])
    assert done.exit_code == code, done.output
    return done.stderr if code else done.stdout.strip()


def test_a_token_is_shown_once_and_kept_as_a_digest_among_the_files_comments(file):
    value = token("add", "ada@example.com", "--role", "approve", "--role", "run", "--role", "run")
    assert value not in file.read_text() and credentials.digest(value) in file.read_text()
    assert file.stat().st_mode & 0o777 == 0o600
    file.write_text(f"\ufeff# Ask before you edit.\n{file.read_text()}")
    assert json.loads(token("add", "ci", "--role", "read", "--json"))["token"] != value
    assert json.loads(token("list", "--json"))["tokens"] == [
        {"name": "ada@example.com", "roles": ["run", "approve"]},
        {"name": "ci", "roles": ["read"]},
    ]
    token("remove", "ada@example.com")
    assert token("list").split() == ["ci", "read"]
    assert "# Ask before you edit." in file.read_text()
    assert not file.with_name("token").exists()


def test_a_bad_request_leaves_the_file_as_it_was(file):
    token("add", "ci", "--role", "read")
    before = file.read_text()
    for arguments, words in [
        (["add", "ci", "--role", "admin"], "already has a token named ci"),
        (["add", "Admin", "--role", "read"], "own token"),
        (["add", 'x"]\n', "--role", "read"], "ASCII letters"),
        (["add", "x", "--role", "aprove"], "did you mean 'approve'"),
        (["add", "x"], "--role"),
        (["remove", "cii"], "did you mean 'ci'"),
        (["--agent", "tester", "list"], "cannot come before"),
    ]:
        assert words in token(*arguments, code=2)
    assert file.read_text() == before


def test_a_token_may_come_from_a_mounted_file_and_then_none_is_made(file, tmp_path, monkeypatch):
    (tmp_path / "mounted").write_text("from a file\n")
    monkeypatch.setenv("CREWLINE_TOKEN_FILE", str(tmp_path / "mounted"))
    assert (token(), file.parent.exists()) == ("from a file", False)
    monkeypatch.setenv("CREWLINE_TOKEN", "from a variable")
    assert Settings.load().client_token() == "from a variable"
    monkeypatch.setenv("CREWLINE_TOKEN_FILE", str(tmp_path / "missing"))
    assert "CREWLINE_TOKEN_FILE" in token(code=2)
