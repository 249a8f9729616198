"""Entries for the MCP server of mcp_by_hand.py, and what it has done."""

import json
import sys
from pathlib import Path

from crewline.adapters import make_agent
from crewline.config.configuration import load_entry
from crewline.sdk.testing import run_skill, run_workflow

OLDEST, OLD, NEW = "2024-11-05", "2025-06-18", "2026-07-28"


def command(revision=OLD, *more):
    return json.dumps(
        [sys.executable, "-S", str(Path(__file__).with_name("mcp_by_hand.py")), revision, *more]
    )


def step(*script, tool="do", on="t", **keys):
    return {"skill": f"{on}/{tool}", "with": {"script": list(script)}, **keys}


def effects(folder):
    file = folder / "effects"
    return file.read_text().splitlines() if file.exists() else []


class Project:
    """A folder whose crewline.toml has the one agent `t`."""

    def __init__(self, folder, revision=OLD, keys="", server=""):
        self.folder = folder
        server = server or f"command = {command(revision)}"
        (folder / "crewline.toml").write_text(f"[agents.t.mcp]\n{server}\n{keys}\n")

    @property
    def effects(self):
        return effects(self.folder)

    def agent(self):
        return make_agent("t", load_entry("t", self.folder))

    async def call(self, *script, tool="do", **options):
        return await run_skill(self.agent(), tool, {"script": list(script)}, **options)

    async def run(self, steps, *answers, **options):
        """`answers` are for the questions of the step `a`, in order. Any further question is an error."""
        by_step = {"a/question" + (f"#{n}" if n > 1 else ""): x for n, x in enumerate(answers, 1)}
        workflow = f"name: w\nsteps: {json.dumps(steps)}\n"
        return await run_workflow(
            workflow, home=self.folder, answers=by_step | options.pop("answers", {}), **options
        )


def questions(outcome):
    return [x.parameters["ask"] for name, x in outcome.steps.items() if "/question" in name]
