"""How connections are opened, and what every call carries."""

from __future__ import annotations

import ipaddress
import os
import socket
import sys

import grpc

from crewline.config.addresses import split_address
from crewline.config.settings import Settings
from crewline.transport.tls import Certificates, PemTexts

# Go and Java servers hang up on a client that pings more than once in five minutes. Crewline's own servers
# do the pinging instead, which keeps a silent stream open through proxies.
_FOREIGN_KEEPALIVE_SECONDS = 310
_MIN_PING_TIMEOUT_SECONDS = 5


def is_loopback(address: str) -> bool:
    host, _ = split_address(address)
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _uses_tls(address: str, settings: Settings) -> bool:
    return not (settings.mesh_tls or (is_loopback(address) and not settings.tls_ca))


def certificates_for(address: str, settings: Settings) -> Certificates | None:
    """What a caller shows to this address and trusts from it, or None for a link with no TLS."""
    return Certificates(*settings.client_pair(), settings.tls_ca) if _uses_tls(address, settings) else None


def endpoints(address: str) -> list[str]:
    """Each `ip:port` that the name has now, or the address itself where a proxy looks names up. It blocks."""
    host, port = split_address(address)
    if _is_proxied(address):
        return [address]
    found = {str(x[4][0]) for x in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)}
    return [f"[{ip}]:{port}" if ":" in ip else f"{ip}:{port}" for ip in sorted(found)]


def open_channel(target: str, settings: Settings) -> grpc.aio.Channel:
    """Connect to one server at `host:port`. Beyond loopback the link is TLS."""
    certificates = certificates_for(target, settings)
    return dial(target, target, certificates.current() if certificates else None, settings)


def dial(
    address: str, endpoint: str, pems: PemTexts | None, settings: Settings, *, ping_rarely: bool = False
) -> grpc.aio.Channel:
    """Connect to one of an address's endpoints, whose certificate must name the address's host."""
    keepalive = _FOREIGN_KEEPALIVE_SECONDS if ping_rarely else settings.keepalive_seconds
    patience = int(max(settings.keepalive_seconds, _MIN_PING_TIMEOUT_SECONDS) * 1000)
    options: list[tuple[str, int | str]] = [
        ("grpc.default_authority", address),
        ("grpc.max_receive_message_length", -1),
        ("grpc.keepalive_time_ms", int(keepalive * 1000)),
        # This is also how long TCP waits for an acknowledgement, which is what notices a lost machine.
        ("grpc.keepalive_timeout_ms", patience),
        ("grpc.http2.max_pings_without_data", 0),
        # Hang up before a proxy drops the connection without a word.
        ("grpc.client_idle_timeout_ms", 30_000),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 500),
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.enable_http_proxy", int(_is_proxied(address))),
    ]
    if not ping_rarely:
        options.append(("grpc.http2.ping_timeout_ms", patience))
    target = f"dns:///{endpoint}"
    if pems is None:
        return grpc.aio.insecure_channel(target, options)
    credentials = grpc.ssl_channel_credentials(pems.authorities, pems.key, pems.chain)
    return grpc.aio.secure_channel(target, credentials, options)


def explain(fault: str, address: str, settings: Settings) -> str:
    """gRPC's message for a failed connection, preceded by the likely cause if that is a TLS setting."""
    if not _uses_tls(address, settings):
        hung_up = "it hung up; if it speaks TLS, set CREWLINE_TLS_CA"
    elif shown := settings.client_pair()[0]:
        hung_up = (
            f"it hung up, so it may have refused the client certificate {shown}: "
            "that must be in date, allow client authentication, and be signed by its CREWLINE_TLS_CLIENT_CA"
        )
    else:
        hung_up = "it hung up; if it demands a client certificate, set CREWLINE_TLS_CERT and CREWLINE_TLS_KEY"
    trusted = settings.tls_ca or "the public ones"
    causes = {
        "certificate has expired": "its certificate has expired",
        "certificate is not yet valid": "its certificate is not valid yet; compare the clocks",
        "certificate purpose": "its certificate is not one for a server",
        "CERTIFICATE_VERIFY_FAILED": f"its certificate is not from an authority in CREWLINE_TLS_CA ({trusted})",
        "Hostname Verification": f"its certificate does not name {split_address(address)[0]}",
        "WRONG_VERSION_NUMBER": "it speaks no TLS; give it CREWLINE_TLS_CERT and CREWLINE_TLS_KEY",
        **dict.fromkeys(("Socket closed", "reset by peer", "Broken pipe", "_ALERT_"), hung_up),
    }
    cause = next((cause for words, cause in causes.items() if words in fault), None)
    is_unconnected = fault.startswith("failed to connect to all addresses")
    return f"{cause} ({fault.rpartition('last error: ')[2]})" if cause and is_unconnected else fault


def _is_proxied(address: str) -> bool:
    named = any(os.environ.get(name) for name in ("grpc_proxy", "https_proxy", "http_proxy"))
    if not named or is_loopback(address):
        return False
    # Imported here because it brings a whole HTTP client, which would slow every command down.
    import urllib.request

    # gRPC reads these names in lower case only.
    exempt = {"no": next(filter(None, map(os.environ.get, ("no_grpc_proxy", "no_proxy"))), "")}
    return not urllib.request.proxy_bypass_environment(address, exempt)  # type: ignore[attr-defined]


def call_metadata(token: str) -> tuple[tuple[str, str], ...]:
    """The credential and the current trace context."""
    carrier = {"authorization": f"Bearer {token}"}
    # A process that has not loaded OpenTelemetry has no trace context, and need not spend the time to load it.
    if "opentelemetry.context" in sys.modules:
        from crewline.transport import telemetry

        telemetry.propagator.inject(carrier)
    return tuple(carrier.items())
