"""The plaintext health port, for probes that speak no TLS."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_health.v1.health_pb2 import HealthCheckResponse

from crewline.config.addresses import split_address
from crewline.protocol.errors import ConfigurationError

_checks: ContextVar[health.HealthServicer | None] = ContextVar("checks", default=None)


@contextmanager
def answer_probes(listen: str, port: int | None) -> Iterator[None]:
    """Report "liveness" as SERVING for the whole block, and "" while a `serve` inside it takes calls.

    This server has its own threads, so a long migration or a blocked event loop does not fail the liveness
    probe.
    """
    if port is None:
        yield
        return
    split_address(listen)
    address = f"{listen.rpartition(':')[0]}:{port}"
    checks = health.HealthServicer()
    checks.set("", HealthCheckResponse.NOT_SERVING)
    checks.set("liveness", HealthCheckResponse.SERVING)
    server = grpc.server(
        ThreadPoolExecutor(4, "health"),
        options=[("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", 1024)],
    )
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    try:
        server.add_insecure_port(address)
    except RuntimeError:
        raise ConfigurationError(
            f"cannot serve health on {address}: the port is taken, or the host is not this machine"
        ) from None
    server.start()
    before = _checks.set(checks)
    try:
        yield
    finally:
        _checks.reset(before)
        server.stop(None).wait()


def report_ready(ready: bool) -> None:
    if checks := _checks.get():
        checks.set("", HealthCheckResponse.SERVING if ready else HealthCheckResponse.NOT_SERVING)
