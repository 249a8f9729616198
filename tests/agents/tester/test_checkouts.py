"""Repositories as they stand: several projects, an application that is no package, settings from outside."""

import functools
import http.server
import subprocess
import threading

import pytest

from pyenv.wheelhouse import backend, build_system, write_files

pytestmark = pytest.mark.wide

PRICES = {
    "pyproject.toml": "[project]\nname = 'prices'\nversion = '1.0'\n" + build_system(),
    "backend.py": backend("    name, files = 'prices', {'prices.py': 'BUN = 3'}"),
}
TEST = {"test_a.py": "import prices\ndef test_bun(): assert prices.BUN == 3"}


async def test_a_sibling_is_installed_though_the_project_itself_has_nothing_to_package(run, workspace):
    write_files(workspace / "prices", PRICES)
    settings = f"dependencies = ['prices']\n[tool.uv.sources]\nprices.path = '../prices'\n{build_system()}"
    refusal = backend("    raise ValueError('Unable to determine which files to ship')")
    result = (await run(TEST | {"backend.py": refusal}, settings, folder="till", path="till")).result
    assert (result["tests_passed"], result["path"]) == (1, "till")
    assert "../prices" in result["installed"] and "ran from its folder" in result["notes"][0]


async def test_a_package_is_installed_from_git(run, tmp_path):
    folder = write_files(tmp_path / "served/prices", PRICES)
    for command in (
        "init -q",
        "add .",
        "-c user.name=a -c user.email=a@a commit -qm a",
        "update-server-info",
    ):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            address = f"git+http://127.0.0.1:{server.server_port}/prices/.git"
            outcome = await run(TEST, f"dependencies = ['prices @ {address}']")
        finally:
            server.shutdown()
    assert outcome.result["tests_passed"] == 1


async def test_example_variables_are_supplied_and_the_rest_are_not_the_tests_fault(fail):
    tests = """
        import os
        def test_oven(): assert os.environ["OVEN_URL"] == "${HOME} here"
        def test_key(): os.environ["API_KEY"]
    """
    error = await fail({"test_a.py": tests, ".env.example": 'export OVEN_URL="${HOME} here"'})
    assert (error.code, error.result["tests_passed"]) == ("ENVIRONMENT_BROKEN", 1)
    assert "variable API_KEY" in error.message and "env.API_KEY" in error.suggested_fix
    assert ".env.example" in error.result["notes"][0]
