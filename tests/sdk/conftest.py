import pytest

from harness.stacks import PUPPET, Stack

IMPATIENT = f"""
[agents.impatient]
module = "{PUPPET.with_name("impatient.py")}:agent"
may_call = ["impatient/*"]
"""


@pytest.fixture(scope="session")
def impatient_stack(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("impatient"), IMPATIENT)
    yield stack
    stack.close()


@pytest.fixture
async def impatient(impatient_stack):
    """A client of a stack with the agent in harness/impatient.py."""
    async with impatient_stack.client() as client:
        yield client
