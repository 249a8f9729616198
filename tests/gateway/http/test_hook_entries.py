import pytest
import tomlkit

from crewline.config.settings import Settings
from crewline.gateway.app import create_app
from crewline.gateway.http.hooks.senders import SENDERS
from crewline.protocol.errors import ConfigurationError, Unauthenticated

GOOD = {"verify": "stripe", "secret_env": "PAID_SECRET", "token_file": "token", "workflow": "order"}
SIGNAL = {"workflow": None, "signal": "paid"}


def start(folder, **changes):
    table = {key: value for key, value in (GOOD | changes).items() if value is not None}
    (folder / "crewline.toml").write_text(tomlkit.dumps({"hooks": {"paid": table}}))
    create_app(Settings(home=folder))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"verify": None}, "hooks.paid.verify: required"),
        ({"verify": "none"}, "hooks.paid.verify: must be one of github"),
        ({"secret_env": None}, "hooks.paid: give one of `secret_env` and `secret_file`"),
        ({"token_file": None}, "give one of `token_env` and `token_file`"),
        ({"secret": "whsec_hunter2"}, "keep the secret out of this file"),
        ({"secret_env": "whsec_hunter2"}, "hooks.paid.secret_env: must be the name of a variable"),
        ({"workflwo": "a"}, "hooks.paid.workflwo: unknown key; did you mean 'workflow'?"),
        ({"signal": "paid"}, "give one of `workflow` and `signal`"),
        (SIGNAL, "give one of `run` and `labels`"),
        (SIGNAL | {"run": "${{ body.run }}", "with": {}}, "`with` needs `workflow`"),
        ({"verify": "github"}, "list the types of event"),
        ({"verify": "hmac", "events": ["a"]}, "use `if`"),
        ({"header": "x-other"}, "`header` is only for"),
        ({"if": "body.paid"}, "hooks.paid.if: must be an expression"),
        ({"if": "${{ body.a }} == 1"}, "`if` must be one expression"),
        ({"id": "body.id"}, "hooks.paid.id: must be an expression"),
        ({"with": {"a": "${{ bdy.a }}"}}, "hooks.paid.with: unknown name 'bdy'; did you mean 'body'?"),
        ({"with": {"a": ["${{ body. }}"]}}, "is not JMESPath"),
        ({"with": {"a": '${{ headers."X-Shop" }}'}}, "headers.x_shop"),
        ({"labels": {"a": "${{ headers.stripe_signature }}"}}, "may hold a credential"),
        ({"labels": {"hook": "a"}}, "set by the gateway"),
    ],
)
def test_a_mistake_stops_the_start_and_is_named(tmp_path, changes, words):
    with pytest.raises(ConfigurationError) as refusal:
        start(tmp_path, **changes)
    assert words in refusal.value.message
    assert "hunter2" not in refusal.value.message


@pytest.mark.parametrize(
    ("verify", "secret", "words"),
    [
        ("stripe", "", "PAID_SECRET is not set"),
        ("stripe", "short", "its secret must have at least 16 characters"),
        ("standard", "not base64, though long", "its secret is not written as its sender gives it"),
        (
            "stripe",
            "a secret that is long enough",
            "its token_file cannot be read: No such file or directory",
        ),
    ],
)
def test_an_unusable_secret_is_logged_at_the_start(tmp_path, monkeypatch, caplog, verify, secret, words):
    monkeypatch.setenv("PAID_SECRET", secret)
    start(tmp_path, verify=verify)
    assert caplog.messages == [f"hooks.paid refuses every delivery: {words}"]


SECRET = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"
BODY, TIME = b'{"id": "evt_1"}', 1_700_000_000
# GitHub's is the example in its documentation. The next three were made by the senders' own Python libraries.
EXAMPLES = {
    "github": (
        "It's a Secret to Everybody",
        b"Hello, World!",
        {"x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"},
    ),
    "stripe": (
        SECRET,
        BODY,
        {
            "stripe-signature": "t=1700000000,v1=a900221e074e8c6c42865b31dc81f54223749c3bf11b6d4ef240543c85c67b97,v1=00"
        },
    ),
    "slack": (
        SECRET,
        BODY,
        {
            "x-slack-signature": "v0=ac3f635484162682f21dd0b1e21e7249730374708e103ff98e70183c648b43ee",
            "x-slack-request-timestamp": str(TIME),
        },
    ),
    "standard": (
        SECRET,
        BODY,
        {
            "webhook-signature": "v1,AAAA v1,ESv4WzB4y1tUXGzJgGtx8lmWRmMB3pouek3trYf7nog=",
            "webhook-id": "msg_1",
            "webhook-timestamp": str(TIME),
        },
    ),
    "shopify": (SECRET, BODY, {"x-shopify-hmac-sha256": "O1QlWGw9tLT/E9NyCgAP9VeihInrWnH5ni3/pyVFlkM="}),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_signature_holds_for_what_was_signed_and_nothing_else(name):
    sender, (secret, body, headers) = SENDERS[name], EXAMPLES[name]

    def holds(secret=secret, headers=headers, body=body, now=TIME + 299):
        try:
            sender.check_signature(headers[sender.header], secret, headers, body, now)
        except Unauthenticated:
            return False
        return True

    assert holds()
    assert not holds(body=body + b" ")
    assert not holds(secret=SECRET[:-4])
    assert holds(now=TIME + 301) == holds(now=TIME - 301) == (name in ("github", "shopify"))
    for header, value in headers.items():
        for other in ("", "é", value.replace("1", "2").swapcase()):
            assert not holds(headers=headers | {header: other})
