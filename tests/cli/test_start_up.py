"""What a command loads. Imports are most of a quick command's time."""

import json
import subprocess
import sys

import pytest
from typer.main import get_command

from crewline.cli._app import build_app

PROGRAM = """
import atexit, sys
from crewline.cli import main
atexit.register(lambda: print(*sys.modules))
main()
"""
NOT_FOR_A_CLIENT = {
    *("filelock", "opentelemetry", "pathspec", "rich", "ruamel.yaml", "urllib.request", "yaml"),
    *("crewline.client._files", "crewline.config.configuration", "crewline.sdk"),
}


def modules_of(program, *arguments):
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def test_help_imports_nothing_heavy():
    loaded = modules_of(PROGRAM, "--help")
    assert "crewline.cli.crew.create" in loaded
    assert not loaded & {"grpc", "google.protobuf", "pydantic", "rich", "asyncio"}


@pytest.mark.parametrize("arguments", [("runs", "list"), ("call", "a/do", "-p", "value=1")])
def test_an_everyday_command_on_a_running_stack_imports_only_what_it_uses(stack, arguments):
    stack.cli("runs", "list")
    loaded = modules_of(PROGRAM, *arguments)
    assert "grpc" in loaded
    assert not loaded & {*NOT_FOR_A_CLIENT, "crewline.cli.crew", "crewline.cli.platform.stack"}


def test_a_program_that_calls_a_skill_imports_only_what_it_uses(stack):
    stack.cli("runs", "list")
    program = "import sys, crewline.client as c; c.SyncClient().call('a/do'); print(*sys.modules)"
    loaded = modules_of(program)
    assert "grpc" in loaded and not loaded & {*NOT_FOR_A_CLIENT, "typer"}


def test_each_command_is_found_without_loading_the_rest():
    names = set(get_command(build_app()).commands)
    for name in names:
        assert {name} <= set(get_command(build_app(name)).commands) < names


def test_a_mistyped_command_is_compared_with_all_of_them(stack):
    assert "Did you mean 'schedules'?" in stack.cli("shedules", code=2).stderr


def test_skills_do_not_inherit_the_variable_that_turns_pydantics_plugins_off(stack):
    names = stack.json("call", "a/do", "-p", f"script={json.dumps([['environment']])}")["result"]
    assert "PATH" in names and "PYDANTIC_DISABLE_PLUGINS" not in names
