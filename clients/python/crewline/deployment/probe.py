"""`python -m crewline.deployment.probe HOST:PORT` exits with 0 if the service at that health port is ready.

It runs every few seconds in every container, so it imports nothing else of Crewline's.
"""

import sys
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc


def fault(address: str, service: str = "") -> str | None:
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        health: Any = health_pb2_grpc.HealthStub(channel)
        try:
            status = health.Check(health_pb2.HealthCheckRequest(service=service), timeout=5).status
        except grpc.RpcError as error:
            return f"{address} did not answer: {error.details()}"
    name = health_pb2.HealthCheckResponse.ServingStatus.Name(status)
    return None if name == "SERVING" else f"{address} is {name}"


if __name__ == "__main__":
    sys.exit(fault(*sys.argv[1:]))
