"""Which edits replace an agent with a `command`."""

import os

import pytest

from crewline.orchestrator.launcher import sources

FILES = [
    *("home/crewline.toml", "home/other.py", "home/apps/shop/main.py", "home/ledger", "home/ledger.toml"),
    *("home/state.db", "repo/main.go", "repo/dist/agent.js", "repo/dist/lib/money.js", "repo/out.log"),
    *("repo/node_modules/x/index.js", "repo/package-lock.json", "repo/env/pyvenv.cfg", "repo/env/x.py"),
]


@pytest.mark.parametrize(
    ("command", "directory", "counting"),
    [
        ("./ledger --config=ledger.toml state.db", "home", {"home/ledger", "home/ledger.toml"}),
        ("node ../repo/dist/agent.js", "home", {"repo/dist/agent.js", "repo/dist/lib/money.js"}),
        ("npm start", "home", {"home/other.py"}),
        (
            "go run .",
            "repo",
            {"repo/main.go", "repo/dist/agent.js", "repo/dist/lib/money.js", "repo/package-lock.json"},
        ),
    ],
)
def test_the_edits_that_count(tmp_path, command, directory, counting):
    for name in FILES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    words, found = command.split(), set()
    program = str(tmp_path / directory / words[0]) if "/" in words[0] else "/bin/sh"
    for name in FILES:
        watched = sources.of_command(words, program, tmp_path / directory, tmp_path / "home")
        (tmp_path / name).write_text("edited")
        if watched.changed():
            found.add(name)
    assert found == counting


@pytest.mark.parametrize(("name", "counts"), [("skill.go", True), ("out.log", False), (".#main.go", False)])
def test_a_new_file_counts_if_it_is_a_source(tmp_path, name, counts):
    os.utime(tmp_path, (0, 0))
    watched = sources.of_command(
        ["go", "run", ".", "x" * 5000 + ".go"], "/bin/sh", tmp_path, tmp_path / "home"
    )
    (tmp_path / name).touch()
    assert watched.changed() is counts
