"""From "provider:name" to a client."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast
from urllib.parse import urlsplit

import httpx2
import pydantic_ai
from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers import Provider, infer_provider, infer_provider_class
from pydantic_ai.settings import ModelSettings

from crewline.config import providers
from crewline.config.settings import Settings
from crewline.protocol import masking
from crewline.transport.channels import is_loopback

from . import _unstreamed
from ._errors import ModelError

# pydantic-ai's banner would also start a version check over the network.
pydantic_ai.BANNER_ENABLED = False


# Providers that may be a server of the user's own, which runs an open model.
_SELF_HOSTED = ("ollama", "vllm", "openai")
# Those that may be any server which imitates their API.
_IMITATED = (*_SELF_HOSTED, "openai-chat", "openai-responses", "anthropic")


@dataclass(frozen=True)
class Connection:
    """A model's client, and what decides how it is asked."""

    name: str
    model: Model
    host: str
    settings: Settings
    key_names: list[str]
    http_client: httpx2.AsyncClient | None = None

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        async with self.http_client or nullcontext(), self.model:
            yield

    @property
    def is_claude(self) -> bool:
        """Whether the model is Claude, through any provider or proxy."""
        return self.model.system == "anthropic" or "claude" in self.model.model_name.lower()

    @property
    def takes_answer_schema(self) -> bool:
        """Whether the server takes the answer's schema as it is. For Claude, any server makes the schema strict."""
        is_supported = self.model.profile.get("supports_json_schema_output", False)
        return isinstance(self.model, OpenAIChatModel) and is_supported and not self.is_claude

    @property
    def may_be_self_hosted(self) -> bool:
        return (
            isinstance(self.model, OpenAIChatModel)
            and self.model.system in _SELF_HOSTED
            and not self.is_claude
        )

    @property
    def client_settings(self) -> ModelSettings:
        """Turn off the SDK's own retries, and keep its time-out from ending a request before the deadline."""
        wanted = {"max_retries": 0, "timeout": self.settings.model_seconds}
        supported = {name: x for name, x in wanted.items() if name not in self.model.unsupported_settings}
        return cast(ModelSettings, supported)

    def for_tools(self) -> Connection:
        """OpenAI's current models take tools only through the Responses API, unless their reasoning is off."""
        model = self.model
        is_refused = model.profile.get("openai_chat_function_tools_require_reasoning_off")
        if isinstance(model, OpenAIChatModel) and model.provider and is_refused:
            return replace(self, model=OpenAIResponsesModel(model.model_name, provider=model.provider))
        return self


def connect(name: str, settings: Settings) -> Connection:
    key_names = sorted(x for x in providers.credentials([name], os.environ) if not x.endswith("_URL"))
    for key_name in key_names:
        _check_key(key_name)
    http_client = _unstreamed.http_client() if name.partition(":")[0] in _IMITATED else None
    model = _build(name, settings, http_client)
    host = urlsplit(model.base_url or "").hostname or ""
    if settings.model_loopback_only and not (
        host and is_loopback(f"[{host}]:1" if ":" in host else f"{host}:1")
    ):
        raise ModelError(
            "MODEL_NOT_CONFIGURED",
            f"{name} is at {host or 'an unknown address'}, which CREWLINE_MODEL_LOOPBACK_ONLY forbids.",
        )
    return Connection(name, model, host, settings, key_names, http_client)


def _check_key(key_name: str) -> None:
    key = os.environ[key_name]
    masking.remember(key.strip())
    # An HTTP library would refuse the header, and quote it.
    if not key_name.endswith("_HEADERS") and not (key.isascii() and key.isprintable() and key == key.strip()):
        raise ModelError(
            "MODEL_KEY_REFUSED",
            f"{key_name} has a line break, a space at one end or a character that is not ASCII.",
            suggested_fix="Set it to the key alone.",
        )


def _build(name: str, settings: Settings, http_client: httpx2.AsyncClient | None) -> Model:
    provider, _, model = name.partition(":")
    # Servers that imitate OpenAI all have Chat Completions, and few have its Responses API.
    if provider == "openai" and os.environ.get("OPENAI_BASE_URL"):
        provider = "openai-chat"
    try:
        built = infer_model(f"{provider}:{model}", partial(_provider, settings, http_client))
    except ImportError as error:
        raise ModelError(
            "MODEL_PACKAGE_MISSING",
            f"The package of the provider {provider} is not installed where Crewline is.",
            suggested_fix=str(error),
        ) from None
    except (UserError, ValueError) as error:
        # The rest of pydantic-ai's message is advice for a Python program, not for a user.
        reason = masking.mask(str(error)).split(" or pass ")[0]
        raise ModelError("MODEL_NOT_CONFIGURED", f"{name} cannot be used: {reason}") from None
    # The class is recognised by its name, since importing it needs boto3.
    if type(built).__name__ == "BedrockConverseModel":
        # botocore has no setting for one request. The first answer to this event decides, and False is "no retry".
        client: Any = built.provider and built.provider.client
        client.meta.events.register_first("needs-retry.bedrock-runtime", lambda **_: False)
    return built


def _provider(settings: Settings, http_client: httpx2.AsyncClient | None, name: str) -> Provider[Any]:
    if http_client:
        imitated: Any = infer_provider_class(name)
        return cast(Provider[Any], imitated(http_client=http_client))
    if name == "bedrock":
        bedrock: Any = infer_provider_class(name)
        return cast(Provider[Any], bedrock(aws_read_timeout=settings.model_seconds))
    return infer_provider(name)
