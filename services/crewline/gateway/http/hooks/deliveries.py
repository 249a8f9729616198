"""Turns a delivery that has proved its sender into the command that its hook asks for. There is no I/O here."""

from __future__ import annotations

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from crewline.client.connection import id_or_random
from crewline.evaluation import expressions
from crewline.gateway.http.hooks.entries import HookEntry, header_key
from crewline.protocol import payloads
from crewline.protocol.errors import ParameterInvalid, Violation
from crewline.protocol.masking import MASK
from crewline.protocol.states import RunView
from crewline.v1 import orchestrator_pb2 as pb

_FORM = "application/x-www-form-urlencoded"
_MAX_FORM_FIELDS = 10_000
_MAX_DELIVERY_ID_CHARACTERS = 200


@dataclass(frozen=True)
class Delivery:
    """A request to a hook, with nothing secret left in it."""

    body: Any
    headers: dict[str, str]
    digest: str
    """Of the body as it was signed."""
    is_form: bool

    @classmethod
    def read(
        cls, hook: HookEntry, secret: str, headers: Mapping[str, str], media_type: str, data: bytes
    ) -> Delivery:
        # A second `webhook-id`, or a `webhook_id`, must not take the place of the one that was verified.
        texts = {name: headers[name] for name in headers if "_" not in name and hook.may_read(name)}
        readable = {header_key(name): text for name, text in texts.items() if secret not in text}
        try:
            # Some senders repeat the secret in the body.
            body, is_form = _parse(
                data.decode(json.detect_encoding(data)).replace(secret, MASK), media_type, secret
            )
        except ValueError as error:
            problem = "it is not UTF-8" if isinstance(error, UnicodeError) else error
            raise ParameterInvalid(f"the body cannot be read: {problem}") from None
        if hook.verify == "slack" and isinstance(body, dict):
            # Slack's older way of proving itself, which it still sends.
            body.pop("token", None)
        return cls(body, readable, hashlib.sha256(data).hexdigest(), is_form)

    def fill(self, value: Any) -> Any:
        return expressions.evaluate(value, self._scope)

    def meets(self, condition: str | bool) -> bool:
        return expressions.holds(condition, self._scope)

    @property
    def _scope(self) -> dict[str, Any]:
        return {"body": self.body, "headers": self.headers}


def _parse(text: str, media_type: str, secret: str) -> tuple[Any, bool]:
    """The body's value, and whether that is a form's fields."""
    # `curl -d` calls everything a form.
    is_unlabelled_json = media_type in (_FORM, "") and text.lstrip().startswith(("{", "["))
    if not text:
        return {}, False
    if media_type.endswith(("/json", "+json")) or is_unlabelled_json:
        return payloads.parse(text, "the body"), False
    if media_type.startswith("multipart/"):
        raise ValueError("a hook takes JSON, a URL-encoded form or text")
    if media_type != _FORM:
        return text, False
    fields = defaultdict(list)
    for name, value in parse_qsl(
        text, keep_blank_values=True, errors="strict", max_num_fields=_MAX_FORM_FIELDS
    ):
        fields[name].append(value.replace(secret, MASK))
    # GitHub and Slack put JSON into a form's only field.
    if list(fields) == ["payload"] and fields["payload"][0].startswith("{"):
        return payloads.parse(fields["payload"][0], "the body"), False
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}, True


def reason_to_ignore(hook: HookEntry, delivery: Delivery) -> str:
    if hook.events and delivery.fill(hook.sender.event) not in hook.events:
        return "its type is not among the hook's `events`"
    return "" if delivery.meets(hook.condition) else "the hook's `if` is false"


def command(name: str, hook: HookEntry, delivery: Delivery) -> pb.StartRunRequest | pb.SignalRunRequest:
    options: dict[str, Any] = {"request_id": _request_id(name, hook, delivery), "view": RunView.BASIC.wire}
    labels = delivery.fill(hook.labels)
    if hook.signal:
        # A label that was left out would widen the search to other runs.
        return pb.SignalRunRequest(
            run_id=_text(delivery.fill(hook.run), "run") if hook.run else "",
            labels={key: _text(value, f"labels.{key}") for key, value in labels.items()},
            name=hook.signal,
            value=payloads.encode(delivery.fill(hook.value), "value"),
            **options,
        )
    labels |= {"hook": name, "delivery": _sent_id(hook, delivery)[:_MAX_DELIVERY_ID_CHARACTERS]}
    # An input that is left out takes its default.
    inputs = {key: value for key, value in delivery.fill(hook.inputs).items() if value is not None}
    # A form has only text, which the workflow's input types convert as they do the command line's.
    texts = {key: x for key, x in inputs.items() if delivery.is_form and isinstance(x, str)}
    job = pb.Job(
        workflow=hook.workflow,
        parameters=payloads.encode({key: x for key, x in inputs.items() if key not in texts}, "with"),
        text_parameters=texts,
        labels={key: _text(x, f"labels.{key}") for key, x in labels.items() if x not in (None, "")},
    )
    return pb.StartRunRequest(job=job, **options)


def _request_id(name: str, hook: HookEntry, delivery: Delivery) -> str:
    """The same for a delivery and its repeats, so the orchestrator applies it once, whichever gateway sends it.

    Two events can have equal bodies, so the sender's delivery id counts beside the body, even if it is not signed.
    """
    sender = hook.sender
    known_as = _text(delivery.fill(hook.id), "id") if hook.id else delivery.fill(sender.id)
    if not known_as:
        # With a plain secret and no id, equal bodies are more likely a timer or a button than a repeat.
        known_as = [delivery.digest, _sent_id(hook, delivery)] if sender.signature else id_or_random("")
    event = delivery.fill(sender.event) if sender.has_unsigned_event else None
    return f"hook:{name}:{hashlib.sha256(payloads.canonical([known_as, event])).hexdigest()}"


def _sent_id(hook: HookEntry, delivery: Delivery) -> str:
    return delivery.headers.get(header_key(hook.sender.delivery_header), "")


def _text(value: Any, key: str) -> str:
    if value is None or value == "":
        raise ParameterInvalid.of([Violation(key, "the delivery has no value for it")])
    return value if isinstance(value, str) else payloads.dump(value)
