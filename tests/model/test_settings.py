import pytest

from crewline.config import providers
from crewline.config.configuration import load_agents
from crewline.config.settings import Settings
from crewline.protocol.errors import ConfigurationError
from harness.model_skill import asking, attempt


def models(home):
    settings = Settings.load()
    return {name: model for name, x in load_agents(home).items() if (model := x.model_name(settings))}


def test_each_agent_has_the_default_model_its_own_or_none(tmp_path, monkeypatch):
    (tmp_path / "crewline.toml").write_text(
        '[agents]\nreviewer.model = "off"\ndeveloper.model = "ollama:qwen3:8b"\nmine.module = "mine.py:agent"'
    )
    assert models(tmp_path) == {"developer": "ollama:qwen3:8b"}
    monkeypatch.setenv("CREWLINE_MODEL", " openai:gpt\r")
    usual = dict.fromkeys(["designer", "documenter", "projector"], "openai:gpt")
    assert models(tmp_path) == usual | {"developer": "ollama:qwen3:8b"}


def test_a_name_without_a_provider_is_refused_and_not_quoted(tmp_path, monkeypatch):
    (tmp_path / "crewline.toml").write_text('agents.reviewer.model = "sk-pasted"')
    monkeypatch.setenv("CREWLINE_MODEL", "sk-pasted")
    for load, place in ((Settings.load, "CREWLINE_MODEL"), (lambda: load_agents(tmp_path), "reviewer.model")):
        with pytest.raises(ConfigurationError, match=f"{place}: write it as") as raised:
            load()
        assert "sk-pasted" not in raised.value.message


@pytest.mark.parametrize(
    ("model", "credentials", "others"),
    [
        ("openai-chat:x", "OPENAI_API_KEY OPENAI_BASE_URL", "OPENAI_ORG_ID OPENROUTER_API_KEY"),
        ("anthropic:x", "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"),
        ("google:x", "GOOGLE_API_KEY GEMINI_API_KEY", "GOOGLE_MAPS_API_KEY"),
        ("bedrock:x", "AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN"),
        ("github:x", "GITHUB_API_KEY", "GITHUB_TOKEN"),
        ("heroku:x", "HEROKU_INFERENCE_KEY", "HEROKU_API_KEY"),
    ],
)
def test_only_the_providers_own_credentials_are_withheld(model, credentials, others):
    assert providers.credentials([model], f"{credentials} {others}".split()) == set(credentials.split())


@pytest.mark.parametrize("name", ["openai:local", "openai-responses:local"])
async def test_the_temperature_is_sent_and_the_cap_cannot_be_set_beside_it(model_server, use, name):
    use(name)
    model_server.say("Hi")
    await attempt(asking(settings={"temperature": 0}))
    refused = await attempt(asking(settings={"max_tokens": 10**6}))
    assert [request.body["temperature"] for request in model_server.requests] == [0]
    assert "'max_tokens' is not one of the model's settings" in refused.result["message"]


async def test_claude_is_asked_without_the_temperature_that_its_api_rejects(model_server, use):
    use("anthropic:claude-sonnet-4-6")
    model_server.say("Hi")
    with pytest.warns(UserWarning, match="temperature"):
        await attempt(asking(settings={"temperature": 0, "stop_sequences": ["END"]}))
    [request] = model_server.requests
    assert (request.body["stop_sequences"], "temperature" in request.body) == (["END"], False)
