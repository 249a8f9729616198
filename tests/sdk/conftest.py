import pytest

from harness.stacks import PUPPET, Stack

IMPATIENT = f"""
[agents.impatient]
module = "{PUPPET.with_name("impatient.py")}:agent"
may_call = ["impatient/*"]

[agents.patient]
module = "{PUPPET.with_name("patient.py")}:agent"
may_call = ["patient/*"]
"""


@pytest.fixture(scope="session")
def impatient_stack(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("impatient"), IMPATIENT)
    yield stack
    stack.close()


@pytest.fixture
async def impatient(impatient_stack):
    """A client of a stack with the agents in harness/impatient.py and harness/patient.py."""
    async with impatient_stack.client() as client:
        yield client
