"""The remote agent: its card, and A2A's operations over whichever transport the card offers."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping
from contextlib import aclosing, contextmanager, suppress
from typing import cast

import grpc
import httpx
from a2a.client import Client, ClientCallContext, ClientConfig, ClientFactory
from a2a.client.card_resolver import parse_agent_card
from a2a.types import a2a_pb2 as a2a
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH, TransportProtocol

from crewline.config.a2a_agents import A2aAgent
from crewline.protocol import limits, payloads
from crewline.protocol.a2a import EXTENSION
from crewline.protocol.errors import AgentUnavailable, CrewlineError
from crewline.transport import telemetry

from . import _errors
from ._http import CONNECT_SECONDS, guarded_client
from ._origins import Origin, Origins

REPLY_SIZE = limits.Limit(
    "A2A message size", limits.MESSAGE_BYTES, "96 MiB", "Have the agent give large files by URL."
)
_TRANSPORTS: list[str] = [TransportProtocol.JSONRPC, TransportProtocol.HTTP_JSON, TransportProtocol.GRPC]
_CARD_SECONDS = 10
_READ_SECONDS = 60
_MAX_SEARCHED_PAGES = 20
_GRPC_OPTIONS = [
    ("grpc.max_receive_message_length", REPLY_SIZE.value),
    ("grpc.max_reconnect_backoff_ms", 1000),
]

Events = AsyncGenerator[a2a.StreamResponse, None]


class Remote:
    """Call `read_card` first. Every method raises only Crewline's errors."""

    def __init__(self, name: str, entry: A2aAgent, credentials: Callable[[], Mapping[str, str]]) -> None:
        self.name = name
        self.entry = entry
        self.card = a2a.AgentCard()
        self.origins = origins = Origins(entry)
        self.cancelled = deque[str](maxlen=10_000)
        """The tasks that this process has cancelled because their attempts were stopped."""
        self._card_text: str | None = None
        self._credentials = credentials
        self._http = guarded_client(name, origins, credentials, origins.may_get_messages, REPLY_SIZE)
        self._file_http: httpx.AsyncClient | None = None
        self._channels: dict[str, grpc.aio.Channel] = {}
        self._channel: grpc.aio.Channel | None = None
        self._client: Client

    @property
    def is_crewline(self) -> bool:
        """Whether its card makes the promises of Crewline's gateway."""
        return any(x.uri == EXTENSION for x in self.card.capabilities.extensions)

    @property
    def is_safe_to_repeat(self) -> bool:
        """Whether it ignores a message id that it has seen."""
        return self.entry.safe_to_repeat or self.is_crewline

    async def aclose(self) -> None:
        await self._http.aclose()
        if self._file_http:
            await self._file_http.aclose()
        for channel in self._channels.values():
            await channel.close()

    async def read_card(self) -> bool:
        """Returns whether it has changed. Any fault raises AgentUnavailable, since its owner may yet mend it."""
        url = httpx.URL(self.entry.url)
        if not url.path.endswith(".json"):
            url = url.copy_with(path=url.path.rstrip("/") + AGENT_CARD_WELL_KNOWN_PATH)
        try:
            with self._translating():
                response = await self._http.get(url, timeout=_CARD_SECONDS)
                response.raise_for_status()
                if response.text == self._card_text:
                    return False
                self._connect(parse_agent_card(payloads.parse(response.text, f"the card at {url}")))
                self._card_text = response.text
                return True
        except CrewlineError as error:
            fix = error.suggested_fix or f"Check `a2a` under [agents.{self.name}] in crewline.toml."
            raise AgentUnavailable(f"no usable A2A card: {error.message}", suggested_fix=fix) from None

    def _connect(self, card: a2a.AgentCard) -> None:
        known = [x for x in card.supported_interfaces if x.protocol_binding in _TRANSPORTS and x.url]
        if not known:
            raise AgentUnavailable(f"the card of {self.name} names no URL for JSON-RPC, REST or gRPC")
        for interface in known:
            interface.url = str(self.origins.resolve(interface.url))
        allowed = [x for x in known if self.origins.may_get_messages(httpx.URL(x.url))]
        if not allowed:
            raise AgentUnavailable(
                f"the card of {self.name} points to {Origin.of(known[0].url)}, which its entry does not name",
                suggested_fix=f"If you trust it, add it to `origins` in `a2a` under [agents.{self.name}].",
            )
        usable = a2a.AgentCard(capabilities=card.capabilities, supported_interfaces=allowed)
        config = ClientConfig(
            polling=True,
            httpx_client=self._http,
            grpc_channel_factory=self._open_channel,
            supported_protocol_bindings=_TRANSPORTS,
        )
        self._channel = None
        self._client, self.card = ClientFactory(config).create(usable), card

    def _open_channel(self, url: str) -> grpc.aio.Channel:
        if url not in self._channels:
            origin = Origin.of(url)
            target = f"dns:///{origin.address}"
            self._channels[url] = (
                grpc.aio.insecure_channel(target, _GRPC_OPTIONS)
                if origin.scheme == "http"
                else grpc.aio.secure_channel(target, grpc.ssl_channel_credentials(), _GRPC_OPTIONS)
            )
        self._channel = self._channels[url]
        return self._channel

    async def send(self, message: a2a.Message) -> Events:
        """The agent's events. One that does not stream gives a single one, without waiting for the task's end."""
        # gRPC has one status for a request that was never sent and for one that lost its reply.
        if self._channel:
            try:
                await asyncio.wait_for(self._channel.channel_ready(), CONNECT_SECONDS)
            except TimeoutError:
                raise _errors.unreachable(self.name, self.entry.url, "its gRPC port is not ready") from None
        no_history = a2a.SendMessageConfiguration(history_length=0)
        request = a2a.SendMessageRequest(message=message, configuration=no_history)
        with self._translating():
            async with _closing(self._client.send_message(request, context=self._call())) as events:
                async for event in events:
                    yield event

    async def subscribe(self, task_id: str) -> Events:
        request = a2a.SubscribeToTaskRequest(id=task_id)
        with self._translating():
            async with _closing(self._client.subscribe(request, context=self._call())) as events:
                async for event in events:
                    yield event

    async def get(self, task_id: str, *, history: bool = False) -> a2a.Task:
        request = a2a.GetTaskRequest(id=task_id, history_length=None if history else 0)
        with self._translating():
            return await self._client.get_task(request, context=self._call(_READ_SECONDS))

    async def cancel(self, task_id: str) -> a2a.Task:
        """The task as it is afterwards. It may have ended already, or refuse."""
        with suppress(_errors.Refusal), self._translating():
            request = a2a.CancelTaskRequest(id=task_id)
            return await self._client.cancel_task(request, context=self._call(_READ_SECONDS))
        return await self.get(task_id)

    async def find(self, message: a2a.Message) -> a2a.Task | None:
        """The task that this message started, if it is among the agent's newest. A2A 0.3 cannot list tasks."""
        request = a2a.ListTasksRequest(context_id=message.context_id, page_size=50, history_length=100)
        for _ in range(_MAX_SEARCHED_PAGES):
            with self._translating():
                page = await self._client.list_tasks(request, context=self._call(_READ_SECONDS))
            for task in page.tasks:
                if any(x.message_id == message.message_id for x in task.history):
                    return task
            if not page.next_page_token:
                break
            request.page_token = page.next_page_token
        return None

    async def download(self, url: httpx.URL) -> bytes:
        self._file_http = self._file_http or guarded_client(
            self.name, self.origins, self._credentials, self.origins.may_serve_files, limits.FILE_SIZE
        )
        with self._translating():
            response = await self._file_http.get(url, timeout=_READ_SECONDS)
            return response.raise_for_status().content

    def _call(self, seconds: float | None = None) -> ClientCallContext:
        metadata: dict[str, str] = {}
        # The HTTP client adds these by itself.
        if self._channel:
            metadata.update(self._credentials())
            telemetry.propagator.inject(metadata)
        return ClientCallContext(timeout=seconds, service_parameters=metadata)

    @contextmanager
    def _translating(self) -> Iterator[None]:
        # A malformed reply makes the SDK's parsers raise almost anything.
        try:
            yield
        except Exception as error:
            raise _errors.translate(error, self.name, self.entry.url) from None


def _closing(events: AsyncIterator[a2a.StreamResponse]) -> aclosing[Events]:
    return aclosing(cast(Events, events))
