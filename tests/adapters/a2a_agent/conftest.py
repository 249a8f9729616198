import pytest

from crewline.adapters import make_agent
from crewline.config.configuration import AgentEntry
from crewline.sdk.testing import run_skill
from harness.a2a_partner import Partner
from harness.stacks import unique


@pytest.fixture(scope="package")
def served():
    with Partner() as partner:
        yield partner


@pytest.fixture
def partner(served):
    served.reset()
    return served


@pytest.fixture
def ask(partner):
    """Runs one attempt against the partner. `a2a` has more keys for its entry."""

    async def run(text, card="jsonrpc", *, skill="ask", a2a=None, more=None, **options):
        entry = AgentEntry.model_validate({"a2a": {"url": partner.url(card), **(a2a or {})}})
        parameters = {"text": text, **(more or {})}
        defaults = {"timeout": 60, "idempotency_key": unique("key")}
        return await run_skill(make_agent("partner", entry), skill, parameters, **defaults | options)

    return run
