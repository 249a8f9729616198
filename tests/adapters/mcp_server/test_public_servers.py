"""Four reference servers from npm and PyPI as the agents of one workflow. They work only on the test's own files."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from harness.stacks import ended, waiting

pytestmark = pytest.mark.wide

NPM = ["@modelcontextprotocol/server-filesystem@2026.8.31", "@modelcontextprotocol/server-memory@2026.8.31"]
PYPI = ["mcp-server-git==2026.10.19", "mcp-server-time==2026.10.19", "mcp==2.4.1"]
AGENTS = """
[agents.files]
mcp = {command = ["node_modules/.bin/mcp-server-filesystem", "notes"]}

[agents.memory]
mcp = {command = ["node_modules/.bin/mcp-server-memory"], env = {MEMORY_FILE_PATH = "HOME/memory.jsonl"}}

[agents.git]
mcp = {command = ["venv/bin/mcp-server-git", "--repository", "notes"]}

[agents.time]
mcp = {command = ["venv/bin/mcp-server-time"]}
"""
WORKFLOW = """
name: announce
inputs: {repo: {type: string}}
steps:
  when:
    skill: time/convert_time
    with: {source_timezone: UTC, time: "12:00", target_timezone: Asia/Tokyo}
  write:
    needs: [when]
    skill: files/write_file
    with: {path: "${{ inputs.repo }}/release.md", content: "Tokyo: ${{ steps.when.result.time_difference }}"}
    undo:
      skill: files/write_file
      with: {path: "${{ inputs.repo }}/release.md", content: none}
  remember:
    needs: [write]
    skill: memory/create_entities
    with: {entities: [{name: release, entityType: event, observations: ["${{ steps.write.result.content }}"]}]}
    undo:
      skill: memory/delete_entities
      with: {entityNames: ["${{ steps.remember.result.entities[0].name }}"]}
  add:
    needs: [remember]
    approval: Commit the announcement?
    skill: git/git_add
    with: {repo_path: "${{ inputs.repo }}", files: [release.md]}
  commit:
    needs: [add]
    skill: git/git_commit
    with: {repo_path: "${{ inputs.repo }}", message: Announce the release}
"""
run = partial(subprocess.run, check=True, capture_output=True, text=True)


def install(folder):
    uv = Path(sys.executable).with_name("uv")
    options = ["--prefix", folder, "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"]
    with ThreadPoolExecutor() as pool:
        from_npm = pool.submit(run, ["npm", "install", *options, *NPM])
        run([uv, "venv", "--python", sys.executable, folder / "venv"])
        run([uv, "pip", "install", "--python", folder / "venv", "--only-binary", ":all:", *PYPI])
        from_npm.result()


async def test_public_servers_share_a_workflow_with_an_approval_and_an_undo(new_stack, no_crew):
    stack = new_stack(no_crew)
    home, repo = stack.home, stack.home / "notes"
    (home / "crewline.toml").write_text(AGENTS.replace("HOME", str(home)) + no_crew)
    (workflow := stack.folder / "announce.yaml").write_text(WORKFLOW)
    install(home)
    run(["git", "init", repo])
    for key, value in {"user.name": "Test", "user.email": "test@example.com"}.items():
        run(["git", "config", key, value], cwd=repo)
    run(["git", "commit", "--allow-empty", "--message", "Begin"], cwd=repo)

    def state():
        entities = [json.loads(x)["name"] for x in (home / "memory.jsonl").read_text().splitlines()]
        commits = run(["git", "log", "--format=%s"], cwd=repo).stdout.splitlines()
        return (repo / "release.md").read_text(), entities, commits

    async def decide(verb):
        run_id = stack.json("run", workflow, "-p", f"repo={repo}", "--detach")["run_id"]
        async with stack.client() as client:
            await waiting(client, run_id, "approval")
            assert state() == ("Tokyo: +9.0h", ["release"], ["Begin"])
            await getattr(client, verb)(run_id, "add")
            return await ended(client, run_id)

    assert (await decide("reject")).error.code == "APPROVAL_REJECTED"
    assert state() == ("none", [], ["Begin"])
    assert (await decide("approve")).error is None
    assert state() == ("Tokyo: +9.0h", ["release"], ["Announce the release", "Begin"])
