"""How each kind of sender proves who it is, and where it names its event."""

from __future__ import annotations

import base64
import hashlib
import hmac
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from crewline.protocol.errors import Unauthenticated

MAX_CLOCK_SECONDS = 300


def _base64_key(secret: str) -> bytes:
    text = secret.removeprefix("whsec_").rstrip("=")
    return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)


@dataclass(frozen=True)
class Sender:
    """One value of a hook's `verify`. Every signature is an HMAC-SHA256, in hex or base64."""

    header: str
    """Holds the signature, or the secret itself. A hook can name another."""
    signature: str = ""
    """The pattern of each signature in the header: there are several while a secret is being replaced.

    It is empty if the header holds the secret itself.
    """
    signed_before_body: str = ""
    """What the signed text begins with. It can use {timestamp} and {delivery}."""
    timestamp: tuple[str, str] | None = None
    """The timestamp's header, and its pattern there."""
    key: Callable[[str], bytes] = str.encode
    delivery_header: str = ""
    """The sender's own id of the delivery."""
    id: str = ""
    """An expression for what repeats have in common. It reads only what is signed."""
    event: str = ""
    """An expression for the event's type."""
    has_unsigned_event: bool = False

    def check_header(self, value: str, secret: str) -> None:
        """What can be checked before the body is read."""
        if not value:
            raise Unauthenticated("the header with the signature or secret is missing")
        # Digests are compared, so that the time does not tell the secret's length.
        given = re.sub(r"(?i)^bearer +", "", value).encode("latin-1")
        digests = (hashlib.sha256(x).digest() for x in (given, secret.encode()))
        if not (self.signature or hmac.compare_digest(*digests)):
            raise Unauthenticated("the secret is wrong")

    def check_signature(
        self, value: str, secret: str, headers: Mapping[str, str], body: bytes, now: float
    ) -> None:
        if not self.signature:
            return
        found = self.timestamp and re.search(self.timestamp[1], headers.get(self.timestamp[0], ""))
        if self.timestamp and not found:
            raise Unauthenticated("the signature's timestamp is missing")
        start = self.signed_before_body.format(
            timestamp=found and found[1], delivery=headers.get(self.delivery_header, "")
        )
        digest = hmac.digest(self.key(secret), start.encode("latin-1") + body, "sha256")
        expected = digest.hex().encode(), digest.hex().upper().encode(), base64.b64encode(digest)
        given = [x.encode("latin-1") for x in re.findall(self.signature, value)]
        if not any(hmac.compare_digest(x, y) for x in given for y in expected):
            raise Unauthenticated("the signature is wrong")
        if found and abs(now - int(found[1])) > MAX_CLOCK_SECONDS:
            raise Unauthenticated("the signature's timestamp is more than 5 minutes from the gateway's clock")


_WHOLE_NUMBER = r"^([0-9]{1,12})$"

SENDERS = {
    "github": Sender(
        "x-hub-signature-256",
        r"^sha256=(\S+)$",
        delivery_header="x-github-delivery",
        event="${{ headers.x_github_event }}",
        has_unsigned_event=True,
    ),
    "shopify": Sender(
        "x-shopify-hmac-sha256",
        r"^\S+$",
        delivery_header="x-shopify-event-id",
        event="${{ headers.x_shopify_topic }}",
        has_unsigned_event=True,
    ),
    "stripe": Sender(
        "stripe-signature",
        r"(?:^|,) *v1=([^,\s]+)",
        "{timestamp}.",
        ("stripe-signature", r"(?:^|,) *t=([0-9]{1,12})(?:,|$)"),
        id="${{ body.id }}",
        event="${{ body.type }}",
    ),
    "slack": Sender(
        "x-slack-signature",
        r"^v0=(\S+)$",
        "v0:{timestamp}:",
        ("x-slack-request-timestamp", _WHOLE_NUMBER),
        id="${{ body.event_id }}",
        event="${{ body.event.type || body.command || body.type }}",
    ),
    "standard": Sender(
        "webhook-signature",
        r"(?:^| )v1,(\S+)",
        "{delivery}.{timestamp}.",
        ("webhook-timestamp", _WHOLE_NUMBER),
        _base64_key,
        delivery_header="webhook-id",
        id="${{ headers.webhook_id }}",
        event="${{ body.type }}",
    ),
    "hmac": Sender("x-signature", r"^(?:sha256=)?(\S+)$", delivery_header="idempotency-key"),
    # Whoever can repeat such a delivery has the secret, so its headers are as trusted as its body.
    "secret": Sender("authorization", delivery_header="idempotency-key", id="${{ headers.idempotency_key }}"),
}
