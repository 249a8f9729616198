"""A pytest plugin for A2A's conformance kit, which knows nothing of tokens or of choosing a skill.

It changes requests only, and none of the kit's checks:

- Each call gets the bearer token.
- The kit names a scenario in its message id. The message gets that scenario's skill in its metadata.
- The kit uses one message id for many messages, and expects a new task for each. Each gets an id of its own.
"""

import json
import os
import uuid
from functools import partialmethod

import grpc
import httpx
from tck.webhook.server import WebhookReceiver

AUTHORIZATION = f"Bearer {os.environ['KIT_TOKEN']}"
# The first that is in a message id wins.
SCENARIOS = (
    "stream",
    "artifact-file-url",
    "artifact-file",
    "artifact-text",
    "artifact-data",
    "input-required",
    "reject-task",
)


def skill_for(message_id):
    return "kit/" + next((x for x in SCENARIOS if x in message_id), "complete")


def send(client, request, *, original=httpx.Client.send, **options):
    # The card is read with no token, as a stranger reads it.
    if not request.url.path.startswith("/.well-known/"):
        request.headers["authorization"] = AUTHORIZATION
    if b'"messageId"' in request.read():
        body = json.loads(request.content)
        message = body.get("params", body)["message"]
        message.setdefault("metadata", {})["skill"] = skill_for(message["messageId"])
        message["messageId"] += uuid.uuid4().hex
        del request.headers["content-length"]
        request = httpx.Request(
            request.method,
            request.url,
            headers=request.headers,
            content=json.dumps(body),
            extensions=request.extensions,
        )
    return original(client, request, **options)


class Interceptor(grpc.UnaryUnaryClientInterceptor, grpc.UnaryStreamClientInterceptor):
    def intercept_unary_unary(self, continuation, details, request):
        if message_id := getattr(getattr(request, "message", None), "message_id", ""):
            request.message.metadata["skill"] = skill_for(message_id)
            request.message.message_id += uuid.uuid4().hex
        return continuation(
            details._replace(metadata=[*(details.metadata or ()), ("authorization", AUTHORIZATION)]), request
        )

    intercept_unary_stream = intercept_unary_unary


def open_channel(*arguments, original=grpc.insecure_channel, **options):
    return grpc.intercept_channel(original(*arguments, **options), Interceptor())


httpx.Client.send = send
grpc.insecure_channel = open_channel
# It would listen on every address.
WebhookReceiver.__init__ = partialmethod(WebhookReceiver.__init__, host="127.0.0.1")
