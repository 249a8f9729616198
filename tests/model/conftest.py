import os

import pytest


@pytest.fixture
def use(model_server, monkeypatch):
    """Makes a model, such as "anthropic:NAME", the agent's own, behind the scripted server."""

    # boto3 would use a developer's own profile, role or container credentials.
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)

    def use(model):
        for name, value in model_server.environment_for(model).items():
            monkeypatch.setenv(name, value)

    return use
