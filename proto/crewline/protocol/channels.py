"""How connections are opened, and what every call carries."""

from __future__ import annotations

import ipaddress
from urllib.parse import urlsplit

import grpc
from opentelemetry import propagate

from crewline.protocol.errors import ConfigurationError
from crewline.protocol.settings import Settings
from crewline.protocol.tls import Certificates

# Go and Java servers hang up on a client that pings more than once in five minutes. Crewline's own servers
# do the pinging instead, which keeps a silent stream open through proxies.
_FOREIGN_KEEPALIVE_SECONDS = 310


def split_address(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port is not None and parts.netloc == address:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise ConfigurationError(f"{address!r} is not an address; write host:port, such as 127.0.0.1:7420")


def is_loopback(address: str) -> bool:
    host, _ = split_address(address)
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def open_channel(target: str, settings: Settings, *, any_language: bool = False) -> grpc.aio.Channel:
    """Connect to `host:port`, spreading calls over the host's addresses. Beyond loopback the link is TLS."""
    local = is_loopback(target)
    keepalive = _FOREIGN_KEEPALIVE_SECONDS if any_language else settings.keepalive_seconds
    options: list[tuple[str, int | str]] = [
        ("grpc.max_receive_message_length", -1),
        ("grpc.keepalive_time_ms", int(keepalive * 1000)),
        ("grpc.http2.max_pings_without_data", 0),
        # Hang up before a proxy drops the connection without a word.
        ("grpc.client_idle_timeout_ms", 30_000),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 500),
        ("grpc.lb_policy_name", "round_robin"),
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.enable_http_proxy", int(not local)),
    ]
    if settings.mesh_tls or (local and not settings.tls_ca):
        return grpc.aio.insecure_channel(target, options)
    material = Certificates(settings, settings.tls_ca).current()
    credentials = grpc.ssl_channel_credentials(material.authorities, material.key, material.chain)
    return grpc.aio.secure_channel(target, credentials, options)


def call_metadata(token: str) -> tuple[tuple[str, str], ...]:
    """The credential and the current trace context."""
    carrier = {"authorization": f"Bearer {token}"}
    propagate.inject(carrier)
    return tuple(carrier.items())
