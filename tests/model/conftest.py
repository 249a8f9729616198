import pytest


@pytest.fixture
def use(model_server, monkeypatch):
    """Makes a model, such as "anthropic:NAME", the agent's own, behind the scripted server."""

    monkeypatch.delenv("AWS_PROFILE", raising=False)
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK", raising=False)

    def use(model):
        for name, value in model_server.environment_for(model).items():
            monkeypatch.setenv(name, value)

    return use
