"""The one server bootstrap, used by every agent and by the orchestrator. The gateway uses its parts."""

from crewline.server._access import caller, callers_roles
from crewline.server._binding import bind, server_certificates
from crewline.server._metrics import metrics_from, serve_metrics
from crewline.server._observer import KeptStream, untimed
from crewline.server._probes import answer_probes, report_ready
from crewline.server._process import (
    limit_exit,
    mask_printing,
    observe_process,
    release_free_memory,
    settle_memory,
    share_one_heap,
    stop_signal,
)
from crewline.server._server import Listening, Service, serve

__all__ = [
    "KeptStream",
    "Listening",
    "Service",
    "answer_probes",
    "bind",
    "caller",
    "callers_roles",
    "limit_exit",
    "mask_printing",
    "metrics_from",
    "observe_process",
    "release_free_memory",
    "report_ready",
    "serve",
    "serve_metrics",
    "server_certificates",
    "settle_memory",
    "share_one_heap",
    "stop_signal",
    "untimed",
]
