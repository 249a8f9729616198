import gc
import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from crewline.config.configuration import plugin_agents
from crewline.config.plugins import installed_plugins

pytest.register_assert_rewrite("harness")

from harness.model_server import ModelServer  # noqa: E402
from harness.postgres import new_database, running_postgres  # noqa: E402
from harness.stacks import Stack  # noqa: E402

# A developer's own stack and collector are not the tests' business.
for name in [
    name for name in os.environ if name.startswith(("CREWLINE_", "OTEL_")) and name != "CREWLINE_CACHE"
]:
    del os.environ[name]
# No test asks a public service about packages. One that needs advisories serves its own.
os.environ["CREWLINE_ADVISORY_URL"] = "off"
# Nor does any reach a real model, from this process or from a stack that it starts.
os.environ["CREWLINE_MODEL_LOOPBACK_ONLY"] = "true"
# The A2A SDK warns on import unless its deprecated tracing is off, as it is in Crewline's own processes.
os.environ["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"

# By default Hypothesis draws other examples each time, and fails an example that takes 200 ms.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


def pytest_configure(config):
    if "crew" not in [plugin.name for plugin in installed_plugins()]:
        raise pytest.UsageError("The crew's entry point is not installed. Run: python3 scripts/setup dev")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="add the tests that need more than Python")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("wide")])
        items[:] = [item for item in items if not item.get_closest_marker("wide")]


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Each worker imports every test module, so this keeps their bytecode, and collects no garbage meanwhile."""
    dont_write_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    gc.disable()
    try:
        return (yield)
    finally:
        sys.dont_write_bytecode = dont_write_bytecode
        # Otherwise each full garbage collection walks every module and test that was collected.
        gc.freeze()
        gc.enable()
        # Tests import large libraries later too, and the usual 700 would start a collection again and again.
        gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def shared_stack(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("shared"))
    yield stack
    stack.close()


@pytest.fixture
def stack(shared_stack, monkeypatch):
    """One stack for all the tests that leave it running as they found it."""
    for name, value in shared_stack.environment.items():
        monkeypatch.setenv(name, value)
    return shared_stack


@pytest.fixture
def new_stack(tmp_path, monkeypatch):
    """Makes a stack of the test's own, to configure or to kill."""
    stacks = []

    def make(*arguments, **environment):
        stacks.append(Stack(tmp_path / f"stack{len(stacks)}", *arguments, **environment))
        for name, value in stacks[-1].environment.items():
            monkeypatch.setenv(name, value)
        return stacks[-1]

    yield make
    for stack in stacks:
        stack.close()


@pytest.fixture
def model_server(monkeypatch):
    """A scripted model, which `run_skill` and the stacks from `new_stack` use."""
    with ModelServer() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
async def client(stack):
    async with stack.client() as client:
        yield client


@pytest.fixture(scope="session")
def postgres_server():
    with running_postgres() as server:
        yield server.url


@pytest.fixture
def postgres_url(postgres_server):
    """The URL of an empty database on a real PostgreSQL."""
    return new_database(postgres_server)


@pytest.fixture(scope="session")
def no_crew():
    """The part of a crewline.toml that turns every built-in agent off."""
    return "".join(f"[agents.{name}]\nenabled = false\n" for name in plugin_agents())
