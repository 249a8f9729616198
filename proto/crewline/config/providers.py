"""Models' names, and the variables that belong to their providers."""

from __future__ import annotations

import re
from collections.abc import Iterable

_MODEL = re.compile(r"[a-z][a-z\d/-]*:\S+")
# How a provider's variables begin, where that is not the first word of its name.
_PREFIXES = {
    "alibaba": "ALIBABA|DASHSCOPE",
    "azure": "AZURE_OPENAI|OPENAI_API_VERSION",
    "bedrock": "AWS",
    "claude": "ANTHROPIC|CLAUDE_CODE",
    "cohere": "CO",
    "gateway": "PYDANTIC_AI_GATEWAY|PAIG",
    "github": "GITHUB_API_KEY|GITHUB_COPILOT|COPILOT|COPILOT_GITHUB",
    "google": "GOOGLE|GEMINI",
    "heroku": "HEROKU_INFERENCE",
    "huggingface": "HF",
    "system": "SYSTEM_ONE",
    "vercel": "VERCEL_AI_GATEWAY|VERCEL_OIDC",
}
# An address may hold a password, and headers a key.
_CREDENTIAL = (
    r"(_((API_|ADMIN_)?KEY|(API_|AUTH_|OAUTH_|IDENTITY_)?TOKEN"
    r"|BEARER_TOKEN_BEDROCK|CUSTOM_HEADERS|BASE_URL))?"
)


def checked(model: str) -> str:
    # The text is not quoted back: a key may have been pasted in its place.
    if not _MODEL.fullmatch(model.strip()):
        raise ValueError('write it as "provider:name", such as "ollama:qwen3", or as "off"')
    return model.strip()


def variables(models: Iterable[str], names: Iterable[str]) -> set[str]:
    """The variables among `names` that configure these models' providers."""
    return _matching(models, names, "(_.*)?")


def credentials(models: Iterable[str], names: Iterable[str]) -> set[str]:
    """The variables among `names` that are credentials of these models' providers.

    A cloud's general credentials are not among them.
    """
    return _matching(models, names, _CREDENTIAL)


def _matching(models: Iterable[str], names: Iterable[str], ending: str) -> set[str]:
    words = {re.split("[:/-]", model)[0] for model in models}
    prefixes = "|".join(_PREFIXES.get(word, word.upper()) for word in words)
    return {name for name in names if prefixes and re.fullmatch(f"({prefixes}){ending}", name)}
