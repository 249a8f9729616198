"""A shell's OTEL_* variables are often meant for other programs. None of them may stop a command."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from harness.collector import Collector, collecting
from harness.stacks import free_port


@pytest.fixture
def over_http():
    collector = Collector()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if self.path == "/v1/traces":
                collector.Export(ExportTraceServiceRequest.FromString(body), None)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield collector, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.wide
def test_a_run_is_one_trace_over_http_whatever_propagators_the_shell_names(new_stack, over_http):
    collector, endpoint = over_http
    stack = new_stack(
        OTEL_EXPORTER_OTLP_ENDPOINT=endpoint,
        OTEL_EXPORTER_OTLP_PROTOCOL="http/protobuf",
        OTEL_PROPAGATORS="b3,xray",
    )
    assert stack.json("call", "monitor/health-check")["state"] == "COMPLETED"
    stack.cli("down")
    (skill,) = collector.named("skill monitor/health-check")
    assert collector.lineage(skill)[0] == "crewline call"


@pytest.mark.wide
@pytest.mark.parametrize(
    "setting", [{"OTEL_EXPORTER_OTLP_PROTOCOL": "thrift"}, {"OTEL_EXPORTER_OTLP_COMPRESSION": "zstd"}]
)
def test_a_value_that_cannot_be_used_costs_only_the_spans(new_stack, setting):
    stack = new_stack()
    with collecting() as (collector, variables):
        done = stack.cli("runs", "list", **variables, **setting)
    assert "No spans are exported" in done.stderr and next(iter(setting.values())) in done.stderr
    assert "Traceback" not in done.stderr and not collector.spans


@pytest.mark.wide
def test_a_command_says_nothing_of_an_http_collector_that_is_away(new_stack):
    stack = new_stack()
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
    done = stack.cli("runs", "list", "--json", OTEL_EXPORTER_OTLP_PROTOCOL="http/protobuf", **variables)
    assert done.stderr == ""


@pytest.mark.wide
def test_providers_that_another_program_has_installed_stop_no_command(new_stack):
    stack = new_stack(OTEL_PYTHON_TRACER_PROVIDER="absent", OTEL_PYTHON_METER_PROVIDER="absent")
    assert stack.json("call", "a/do", "-p", "value=1")["result"] == 1
