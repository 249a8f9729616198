import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.a2a_clients import TRANSPORTS

PACKAGES = ["@a2a-js/sdk@1.3.0", "@grpc/grpc-js@1.14.7", "@bufbuild/protobuf@2.17.0"]


@pytest.mark.wide
def test_the_official_javascript_client_works_on_every_transport(gateway, tmp_path):
    options = ["--prefix", tmp_path, "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"]
    subprocess.run(["npm", "install", *options, *PACKAGES], check=True, capture_output=True)
    program = shutil.copy(Path(__file__).with_name("client.mjs"), tmp_path)
    environment = os.environ | {"TOKEN": gateway.token()}
    done = subprocess.run(
        ["node", program, gateway.url], env=environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    expected = {
        "stream": "TASK_STATE_INPUT_REQUIRED",
        "result": [3],
        "file": "hello!",
        "repeated": True,
        "read": "TASK_STATE_COMPLETED",
        "listed": [True],
        "cancelled": True,
        "skills": True,
    }
    assert json.loads(done.stdout) == dict.fromkeys(TRANSPORTS, expected)
