"""Asks tox for the settings of the environments that could test a project. It runs in the sandbox.

Arguments: the file for the answer, tox's working folder, and the series of the chosen Python.
"""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from typing import Any

from tox import provision  # type: ignore[import-not-found]
from tox.run import setup_state  # type: ignore[import-not-found]
from tox.tox_env.python.virtual_env.runner import VirtualEnvRunner  # type: ignore[import-not-found]
from tox.tox_env.register import REGISTER  # type: ignore[import-not-found]

_PYTHON = re.compile(r"py(3\.?\d*)?|3\.\d+")
_MAX_ENVIRONMENTS = 50
_LOCK_RUNNER = "uv-venv-lock-runner"


def register_runners() -> None:
    """tox-uv's runners take the same settings as tox's own. None of the three makes an environment here."""
    for name in ("uv-venv-runner", _LOCK_RUNNER):
        REGISTER.add_run_env(type(name, (VirtualEnvRunner,), {"id": staticmethod(lambda name=name: name)}))
    VirtualEnvRunner.env_python = lambda _: Path("python")
    VirtualEnvRunner.env_bin_dir = lambda self: self.env_dir / "bin"
    VirtualEnvRunner.env_site_package_dir = lambda self: self.env_dir / "site-packages"


def load(arguments: list[str]) -> Any:
    """tox's state for a command. The plugins that the project `requires` are taken to be there."""
    provision._get_missing = lambda _: []
    state = setup_state(arguments)
    provision.provision(state)
    return state


def fitting(listed: list[str], defined: list[str], series: str) -> list[str]:
    own = f"py{series.replace('.', '')}"
    spellings = {own, f"py{series}", series, "py", "py3"}
    names = [name for name in listed if spellings & set(name.split("-"))]
    # A project older than this Python is tested as it would be on the last one that it lists.
    older = [name.split("-") for name in listed if any(map(_PYTHON.fullmatch, name.split("-")))]
    names = names or ["-".join(own if _PYTHON.fullmatch(x) else x for x in name) for name in older] or [own]
    by_purpose = [name for name in ("unit", "pytest", "test", "tests") if name in defined]
    return list(dict.fromkeys([*names, *by_purpose]))[-_MAX_ENVIRONMENTS:]


def describe(environment: Any) -> dict[str, object]:
    settings = environment.conf
    variables = settings["set_env"]
    return {
        "name": environment.name,
        "deps": settings["deps"].lines(),
        "extras": sorted(settings["extras"]) if "extras" in settings else [],
        "groups": sorted(settings["dependency_groups"]),
        "installs_project": settings["package"] != "skip",
        "is_locked": settings["runner"] == _LOCK_RUNNER,
        "folder": str(settings["change_dir"]),
        "env": {name: variables.load(name) for name in variables},
        "commands": [x.args for x in (*settings["commands_pre"], *settings["commands"])],
    }


def main(answer: str, work: str, series: str) -> None:
    register_runners()
    state = load(["list", "--workdir", work])
    defined = list(state.envs.iter(only_active=False))
    names = fitting(list(state.conf.core["env_list"].envs), defined, series)
    state = load(["config", "--workdir", work, "--hashseed", "notset", "-e", ",".join(names)])
    Path(answer).write_text(json.dumps([describe(state.envs[name]) for name in names]), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
