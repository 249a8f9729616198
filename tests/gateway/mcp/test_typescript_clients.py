import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.assistants import NEWEST, OLDER
from harness.stacks import CREWLINE

PACKAGES = ["@modelcontextprotocol/client@2.6.0", "@modelcontextprotocol/sdk@1.32.3"]


@pytest.mark.wide
def test_the_official_typescript_clients_work_on_both_transports(gateway, tmp_path):
    options = ["--prefix", tmp_path, "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"]
    subprocess.run(["npm", "install", *options, *PACKAGES], check=True, capture_output=True)
    program = shutil.copy(Path(__file__).with_name("client.mjs"), tmp_path)
    done = subprocess.run(
        ["node", program, f"{gateway.url}/mcp", CREWLINE],
        env=gateway.stack.variables(TOKEN=gateway.token()),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    common = {"required": ["file"], "result": "Ада", "progress": True, "error": "BROKEN", "read": "Ада"}
    assert json.loads(done.stdout) == {
        # An older revision can ask for input only within a session, and /mcp keeps none.
        f"{client} {transport}": common
        | {"revision": revision, "approval": "link" if (revision, transport) == (OLDER, "http") else "form"}
        for client, revision in [("v2", NEWEST), ("v2 legacy", OLDER), ("v1", OLDER)]
        for transport in ("http", "stdio")
    }
