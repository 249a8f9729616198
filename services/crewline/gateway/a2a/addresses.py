"""Where a caller reaches the gateway, for the card and for links."""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.requests import Request

from crewline.config.settings import Settings
from crewline.transport.channels import is_loopback

PATH = "/a2a"
"""Of both JSON-RPC and REST."""


@dataclass(frozen=True)
class Listening:
    """The gateway's own ports. `origin` has a host that clients can use, even if it listens on every address."""

    origin: str
    grpc_port: int


@dataclass(frozen=True)
class Addresses:
    origin: str
    console: str
    """The origin for a person's browser."""
    grpc: str
    """HOST:PORT. Empty if there is none that this caller is known to reach."""


def of_http_caller(request: Request) -> Addresses:
    settings: Settings = request.app.state.settings
    host = request.url.netloc.lower()
    origin = f"{request.url.scheme}://{host}"
    console = settings.console_url
    # A proxy on this machine may put the address that it forwards to in Host.
    if console and (urlsplit(console).netloc == host or is_loopback(_with_port(origin))):
        origin = console
    listening: Listening | None = getattr(request.app.state, "a2a_listening", None)
    grpc = ""
    if listening:
        # Through a proxy or a mapped port, nothing shows whether the gRPC port is passed on too.
        used, own = urlsplit(origin), urlsplit(listening.origin)
        is_direct = (used.scheme, _port(origin)) == (own.scheme, own.port)
        grpc = settings.a2a_grpc_address or (_with_port(origin, listening.grpc_port) if is_direct else "")
    return Addresses(origin, console or origin, grpc)


def of_grpc_caller(settings: Settings, listening: Listening) -> Addresses:
    """gRPC does not tell a Python server which address its client used."""
    origin = settings.console_url or listening.origin
    return Addresses(
        origin, origin, settings.a2a_grpc_address or _with_port(listening.origin, listening.grpc_port)
    )


def _port(origin: str) -> int:
    try:
        return urlsplit(origin).port or (443 if origin.startswith("https:") else 80)
    except ValueError:
        return 0


def _with_port(origin: str, port: int = 0) -> str:
    host = urlsplit(origin).hostname or ""
    return f"{f'[{host}]' if ':' in host else host}:{port or _port(origin)}"
