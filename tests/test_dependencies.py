"""What Crewline declares and pins, against what it imports and the platforms that the README names."""

import ast
import importlib.metadata
import platform
import runpy
import subprocess
import sys
import tomllib

import pytest
import uv
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.stacks import ROOT

GLIBC_AND_MACOS = [
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "x86_64-apple-darwin",
    "aarch64-apple-darwin",
]
MUSL = ["x86_64-unknown-linux-musl", "aarch64-unknown-linux-musl"]


def declared():
    lines = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return [Requirement(line) for line in lines]


def imported():
    roots = ("proto", "services", "orchestrator", "clients/python")
    # Hooks run in the environment of the project under test.
    sources = (x for root in roots for x in (ROOT / root).rglob("*.py") if not x.stem.endswith("_hook"))
    for node in (node for source in sources for node in ast.walk(ast.parse(source.read_bytes()))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.wide
def test_every_package_that_is_imported_is_declared():
    names = {canonicalize_name(x.name) for x in declared()}
    providers = importlib.metadata.packages_distributions()
    # `compression` is in the standard library from Python 3.14.
    modules = set(imported()) - sys.stdlib_module_names - {"crewline", "compression"}
    assert {"psycopg", "grpc"} <= modules
    assert [x for x in modules if names.isdisjoint(map(canonicalize_name, providers.get(x, ())))] == []


def test_the_locks_pin_everything_that_is_declared():
    """scripts/setup installs the pins and nothing else."""
    lines = [
        x
        for name in ("run", "profiler")
        for x in (ROOT / f"requirements/{name}.txt").read_text().splitlines()
    ]
    pinned = {Requirement(line).name for line in lines}
    assert {canonicalize_name(x.name) for x in declared()} <= pinned


@pytest.mark.wide
@pytest.mark.parametrize("target", [*GLIBC_AND_MACOS, *MUSL])
def test_the_lock_installs_without_a_compiler(target, tmp_path):
    locks = ["run"] if target in MUSL else ["dev", "profiler"]
    command = [uv.find_uv_bin(), "pip", "install", "--dry-run", "--no-deps", "--only-binary=:all:"]
    command += [f"--target={tmp_path}", f"--python={sys.executable}", f"--python-platform={target}"]
    done = subprocess.run(
        [*command, *(f"--requirement={ROOT}/requirements/{name}.txt" for name in locks)],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert " + cryptography==" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has musl")
@pytest.mark.parametrize(("libc", "locks"), [("glibc", ["run.txt", "profiler.txt"]), ("", ["run.txt"])])
def test_setup_leaves_py_spy_out_where_it_has_no_wheel(libc, locks, monkeypatch):
    monkeypatch.setattr(platform, "libc_ver", lambda: (libc, ""))
    find_locks = runpy.run_path(str(ROOT / "scripts/setup"))["find_locks"]
    assert [lock.name for lock in find_locks("run")] == locks
