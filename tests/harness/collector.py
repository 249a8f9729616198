"""An OTLP receiver on loopback."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc


def attributes(span):
    return {x.key: getattr(x.value, x.value.WhichOneof("value")) for x in span.attributes}


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        self.spans = {}
        self.services = {}
        self._adding = threading.Lock()

    def Export(self, request, context):
        found = [span for x in request.resource_spans for scope in x.scope_spans for span in scope.spans]
        for x in request.resource_spans:
            name = attributes(x.resource)["service.name"]
            self.services.update({span.span_id: name for scope in x.scope_spans for span in scope.spans})
        with self._adding:
            self.spans = self.spans | {span.span_id: span for span in found}
        return trace_service_pb2.ExportTraceServiceResponse()

    def named(self, name):
        return [span for span in self.spans.values() if span.name.endswith(name)]

    def of_run(self, run_id, prefix=""):
        """The spans that name the run and whose names start so, oldest first."""
        found = [x for x in self.spans.values() if attributes(x).get("crewline.run.id") == run_id]
        return sorted((x for x in found if x.name.startswith(prefix)), key=lambda x: x.start_time_unix_nano)

    def parent(self, span):
        return self.spans.get(span.parent_span_id)

    def orphans(self):
        return [x for x in self.spans.values() if x.parent_span_id and not self.parent(x)]

    def lineage(self, span):
        parent = self.spans.get(span.parent_span_id)
        return [*(self.lineage(parent) if parent else []), span.name.rpartition(".")[2]]


@contextmanager
def collecting():
    """Gives the collector, and the variables that point a stack at it."""
    collector, server = Collector(), grpc.server(ThreadPoolExecutor(2))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(collector, server)
    endpoint = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    try:
        yield collector, {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_BSP_SCHEDULE_DELAY": "50"}
    finally:
        server.stop(None).wait()
