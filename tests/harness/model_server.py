"""A scripted model on loopback, which replies in the format of the API that it is called by.

    model_server.call("read_file", path="a.py")         # replies are served in the order of these calls
    model_server.answer({"summary": "done"}, usage=(120, 30))
    model_server.fail(429, headers={"Retry-After": "1"})
    ...
    assert "a.py" in model_server.requests[0].text

Each takes `usage` (None sends none), `cache`, `finish`, `thinking`, `headers`, `delay` in seconds, `trickle`, the
seconds between the body's bytes, and `gate`, a threading.Event to wait for. `usage` may be a function of the
request. A request for a stream gets one, unless `streams=False`. There `trickle` is between events, and `halfway` is an
event to wait for in the middle, or what to send in place of the rest. A request that finds no reply gets status 400.
`environment_for` gives the variables for another provider.
The `model_server` fixture points `run_skill` and `new_stack` at it; for a stack that outlives a test, give
it `environment` and call `reset` between tests.
"""

import json
import os
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.model_formats import Message, format_of, obeying
from harness.model_streams import encoded, events_of

KEY = "sk-scripted-4f9a1c7e2b8d"
NAME = "openai-chat:scripted"


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        """All that was said: instructions, prompts, earlier answers and tools' results."""
        return "\n".join(str(message.get("content") or "") for message in self.body["messages"])

    @property
    def last(self):
        return self.body["messages"][-1]["content"]

    @property
    def results(self):
        """What the model has been told of each call of a tool, in order."""
        return format_of(self.path).results(self.body)

    @property
    def tools(self):
        return list(self.schemas)

    @property
    def schemas(self):
        return format_of(self.path).tools(self.body)

    @property
    def answer_schema(self):
        return self.schemas.get("final_result") or format_of(self.path).output_schema(self.body)

    @property
    def forces_tool(self):
        return format_of(self.path).forces_tool(self.body)

    @property
    def cap(self):
        return format_of(self.path).cap(self.body)


@dataclass
class _Reply:
    make: object
    status: int = 200
    usage: tuple | None = (100, 20)
    cache: tuple = (0, 0)
    finish: str | None = None
    thinking: str = ""
    trickle: float = 0
    headers: dict = field(default_factory=dict)
    delay: float = 0
    gate: threading.Event | None = None
    raw: bool = False
    streams: bool = True
    halfway: threading.Event | bytes | dict | None = None


class ModelServer:
    def __init__(self):
        self.requests, self.replies, self._closed = [], deque(), threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.script = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        self.environment = {"CREWLINE_MODEL": NAME, "OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": KEY}

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._http.shutdown()
        self._http.server_close()

    def environment_for(self, model):
        """Made-up credentials and this server's address, for a model such as "anthropic:NAME"."""
        root, provider = self.url.removesuffix("/v1"), model.partition(":")[0]
        if provider == "bedrock":
            variables = {
                "AWS_ENDPOINT_URL": root,
                "AWS_ACCESS_KEY_ID": "made-up",
                "AWS_SECRET_ACCESS_KEY": KEY,
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_EC2_METADATA_DISABLED": "true",
                "AWS_CONFIG_FILE": os.devnull,
                "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            }
        else:
            prefix = provider.partition("-")[0].upper()
            url = root if provider == "anthropic" else self.url
            variables = {f"{prefix}_BASE_URL": url, f"{prefix}_API_KEY": KEY}
        return variables | {"CREWLINE_MODEL": model}

    def reset(self):
        self.requests.clear()
        self.replies.clear()

    def say(self, text, **options):
        self.replies.append(_Reply(lambda _: Message(text), **options))

    def answer(self, value, obey=False, **options):
        """A structured answer, in the way that the request asks for. `value` may be a function of the request.

        With `obey=True` it loses the keys that the request's schema forbids, as a real model's answer would.
        """

        def make(request):
            given = value(request) if callable(value) else value
            if obey and request.answer_schema:
                given = obeying(request.answer_schema, given)
            if "final_result" in request.tools:
                return self._calling([("final_result", given)])
            return Message(json.dumps(given))

        self.replies.append(_Reply(make, **options))

    def call(self, tool, /, **arguments):
        self.calls((tool, arguments))

    def calls(self, *calls, text=None, **options):
        """One response with these (tool, arguments) pairs. Arguments that are text are sent as they are."""
        self.replies.append(_Reply(lambda _: replace(self._calling(calls), text=text), **options))

    def fail(self, status, message="scripted failure", code=None, **options):
        self.raw({"error": {"message": message, "type": code, "code": code}}, status=status, **options)

    def raw(self, body, **options):
        """A whole body, as JSON or as bytes."""
        self.replies.append(_Reply(lambda _: body, raw=True, **options))

    def _calling(self, calls):
        return Message(
            calls=[
                (f"call_{len(self.requests)}_{index}", name, x if isinstance(x, str) else json.dumps(x))
                for index, (name, x) in enumerate(calls)
            ]
        )

    def _wait_for(self, gate):
        while gate and not gate.wait(0.02) and not self._closed.is_set():
            pass

    def _serve(self, request):
        self.requests.append(request)
        if not self.replies:
            self.fail(400, "the test's script has no reply left")
        reply = self.replies.popleft()
        self._closed.wait(reply.delay)
        self._wait_for(reply.gate)
        made = reply.make(request)
        if reply.raw:
            return reply, made
        usage = reply.usage(request) if callable(reply.usage) else reply.usage
        made = replace(made, thinking=reply.thinking, finish=reply.finish, usage=usage, cache=reply.cache)
        return reply, format_of(request.path).reply(request.body, made)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply, body = self.server.script._serve(Request(self.path, headers, sent))
        if sent.get("stream") and reply.streams and not reply.raw:
            with suppress(ConnectionError):
                self._stream(reply, events_of(self.path, body))
            return
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        # The client may have given up.
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(data),
                **reply.headers,
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            while reply.trickle and data and not self.server.script._closed.wait(reply.trickle):
                self.wfile.write(data[:1])
                data = data[1:]
            self.wfile.write(data)

    def _stream(self, reply, events):
        script = self.server.script
        self.send_response(reply.status)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for number, event in enumerate(events):
            if number == len(events) // 2 and isinstance(reply.halfway, bytes | dict):
                self.wfile.write(encoded(reply.halfway))
                return
            script._wait_for(reply.halfway if number == len(events) // 2 else None)
            script._closed.wait(reply.trickle)
            self.wfile.write(encoded(event))

    def log_message(self, *_):
        pass
