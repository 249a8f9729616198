import json
import subprocess
from functools import cache

import pytest

from harness.gateways import Gateway, running_browser
from harness.stacks import PUPPETS, Stack, unique, without_the_crew

AXE = "axe-core@4.14.1"


@pytest.fixture(scope="session")
def shared_gateway(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("gateway"), without_the_crew(PUPPETS))
    (stack.home / "workflows").mkdir()
    try:
        # MCP lists only the agents that are described within 5 s, which a first start may miss.
        stack.cli("agents", "list")
        with Gateway(stack) as gateway:
            yield gateway
    finally:
        stack.close()


@pytest.fixture
def gateway(shared_gateway, monkeypatch):
    """One gateway and its stack, for all the tests that leave both running."""
    for name, value in shared_gateway.stack.environment.items():
        monkeypatch.setenv(name, value)
    return shared_gateway


@pytest.fixture
def stack(gateway):
    return gateway.stack


@pytest.fixture
async def client(stack):
    async with stack.client() as client:
        yield client


@pytest.fixture
def add_workflow(stack):
    """Writes a workflow that can be started by name until the test ends, and returns that name."""
    files = []

    def add(steps, **keys):
        files.append(stack.home / "workflows" / f"{unique('flow')}.yaml")
        files[-1].write_text(json.dumps({"name": files[-1].stem, "steps": steps, **keys}))
        return files[-1].stem

    yield add
    for file in files:
        file.unlink()


@pytest.fixture
async def http(gateway):
    async with gateway.http() as http:
        yield http


@pytest.fixture(scope="session")
def axe_source(tmp_path_factory):
    @cache
    def install():
        folder = tmp_path_factory.mktemp("axe")
        options = ["--prefix", folder, "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"]
        subprocess.run(["npm", "install", *options, AXE], check=True, capture_output=True)
        return (folder / "node_modules/axe-core/axe.min.js").read_text()

    return install


@pytest.fixture
async def browser(axe_source):
    async with running_browser(axe_source) as browser:
        yield browser
