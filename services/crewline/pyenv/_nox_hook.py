"""Has nox run a project's test session with every command recorded in place of run. It runs in the sandbox.

Arguments: the file for the answer, a folder for nox's environments, and the series of the chosen Python.
"""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any

import nox  # type: ignore[import-not-found]
import nox.__main__  # type: ignore[import-not-found]
import nox.tasks  # type: ignore[import-not-found]

_NAMES = ("tests", "test", "unit", "unit_tests", "unit-tests", "unittest", "unittests", "pytest", "run_tests")


def main(answer: str, work: str, series: str) -> None:
    found: dict[str, Any] = {"name": "", "steps": []}

    def record(session: Any, *words: object, env: dict[str, object] | None = None, **_: object) -> str:
        variables = {name: str(x) for name, x in {**session.env, **(env or {})}.items() if x is not None}
        changed = {name: x for name, x in variables.items() if os.environ.get(name) != x}
        found["steps"].append({"words": list(map(str, words)), "folder": str(Path.cwd()), "env": changed})
        return ""

    def run_one(manifest: Any, global_config: Any) -> int:
        """Of a matrix, the last session for the chosen Python, being the newest."""
        sessions = [runner for runner, _ in manifest.list_all_sessions()]
        named = next(filter(None, ([x for x in sessions if x.name == name] for name in _NAMES)), [])
        if not named:
            return 0
        runner = ([x for x in named if x.func.python == series] or named)[-1]
        found["name"] = runner.name
        runner.venv = nox.virtualenv.VirtualEnv(work)
        runner.func(nox.Session(runner))
        return 0

    nox.Session.run = nox.Session.run_install = nox.Session.run_always = record
    nox.Session.install = lambda session, *words, **_: record(session, "pip", "install", *words)
    nox.Session.notify = lambda *_, **__: None
    nox.tasks.run_manifest = run_one
    # nox-poetry's sessions differ only in keeping the lock's versions, which Crewline does anyway.
    sys.modules["nox_poetry"] = nox
    sys.argv[1:] = ["--envdir", work, "--script-mode", "none"]
    try:
        nox.__main__.main()
    except SystemExit as end:
        if end.code:
            raise
    Path(answer).write_text(json.dumps(found), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
