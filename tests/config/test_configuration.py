import pytest

from crewline.config.configuration import load_agents, read_table
from crewline.protocol.errors import ConfigurationError


def entry(home, keys):
    (home / "crewline.toml").write_text(f"[agents.x]\n{keys}")
    return load_agents(home)["x"]


def test_paths_start_at_the_home_and_a_link_to_python_is_kept(tmp_path):
    (tmp_path / "python").symlink_to("/usr/bin/env")
    assert entry(tmp_path, 'module = "x:agent"\npython = "./python"').python == str(tmp_path / "python")
    assert entry(tmp_path, 'command = ["bin/x", "a/b"]').command == [str(tmp_path / "bin/x"), "a/b"]
    assert entry(tmp_path, 'skills = "office"').skills == str(tmp_path / "office")


def test_the_programs_paths_start_at_its_directory(tmp_path):
    found = entry(tmp_path, 'directory = "billing"\nmodule = "x.py:agent"\npython = ".venv/bin/python"')
    assert found.module == f"{tmp_path}/billing/x.py:agent"
    assert found.python == f"{tmp_path}/billing/.venv/bin/python"
    assert entry(tmp_path, 'directory = "billing"\ncommand = ["./x"]').command == [f"{tmp_path}/billing/x"]


def test_a_program_with_no_slash_is_left_for_the_path(tmp_path):
    assert entry(tmp_path, 'command = ["node", "x.js"]').command == ["node", "x.js"]


@pytest.mark.parametrize(
    ("keys", "model"),
    [
        ('instructions = "Help."', "default"),
        ('skills = "office"', "default"),
        ('skills = "office"\nmodel = "off"', "off"),
        ('module = "x.py:agent"', "off"),
    ],
)
def test_an_agent_with_no_code_has_the_default_model(tmp_path, keys, model):
    assert entry(tmp_path, keys).model == model


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('module = "x.py:agent"\ncommand = ["./x"]', "give one of"),
        ('instructions = "Help."\nskills = "office"', "give one of"),
        ("command = []", "give one of"),
        ('command = [""]', "its first item is the program"),
        ('command = ["./x"]\npython = "python3"', "`python` is only for an agent with `module`"),
    ],
)
def test_an_agent_is_of_one_kind(tmp_path, keys, words):
    with pytest.raises(ConfigurationError, match=words):
        entry(tmp_path, keys)


def test_other_parts_read_their_own_tables(tmp_path):
    assert read_table(tmp_path, "notify") == {}
    entry(tmp_path, 'command = ["./x"]\n[hooks.paid]\nsignal = "payment"\n[notify]\nskill = "x/send"')
    assert read_table(tmp_path, "hooks") == {"paid": {"signal": "payment"}}
    assert read_table(tmp_path, "notify") == {"skill": "x/send"}


@pytest.mark.parametrize(
    ("text", "words"),
    [('notify = "x/send"', "notify is a table"), ("[notfy]", "unknown key 'notfy'; did you mean 'notify'")],
)
def test_a_wrong_table_is_named(tmp_path, text, words):
    (tmp_path / "crewline.toml").write_text(text)
    with pytest.raises(ConfigurationError, match=words):
        read_table(tmp_path, "notify")
