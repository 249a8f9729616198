"""`crewline serve gateway`."""

import json
import re
import socket
import ssl

import httpx
import pytest
import trustme

from crewline.config.settings import Settings
from crewline.deployment import probe
from crewline.deployment.secrets import provide
from crewline.gateway.server import run_gateway
from crewline.protocol.errors import ConfigurationError
from harness.certificates import Volume, issue, trusting
from harness.collector import attributes, collecting
from harness.stacks import free_port

PUBLIC = "https://crewline.example"


def addresses(process):
    """The gateway's, and that of its metrics."""
    found = re.findall(r"https?://[^\s,]+", process.stdout.readline())
    assert found, process.stderr.read()
    return found


@pytest.mark.wide
def test_behind_a_proxy_it_signs_in_reports_by_route_and_stops_with_a_request_open(stack):
    token, health = stack.cli("token").stdout.strip(), free_port()
    stack.cli("runs", "list")
    first_stack = stack.info["pid"]
    serve = ["serve", "gateway", "--listen", "127.0.0.1:0", "--health-port", health]
    with (
        collecting() as (collector, otel),
        stack.command(*serve, CREWLINE_CONSOLE_URL=PUBLIC, **otel) as process,
    ):
        url, metrics_url = addresses(process)
        assert probe.fault(f"127.0.0.1:{health}") is None
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
            trace = {"authorization": f"Bearer {token}", "traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}
            link = http.post("/sign-in/links", headers=trace).json()["path"]
            cookie = http.get(link, headers={"host": "crewline.example"}).headers["set-cookie"]
            assert cookie.startswith("__Host-crewline=") and "Secure" in cookie

            forged = {"x-forwarded-proto": "https", "x-forwarded-host": "crewline.example"}
            plain = http.post("/sign-in", data={"token": token}, headers=forged).headers["set-cookie"]
            assert "Secure" not in plain
            assert http.get("/", headers=forged | {"host": "other.example"}).status_code == 403
            metrics = http.get(metrics_url).text

        with socket.create_connection(("127.0.0.1", httpx.URL(url).port), 60) as waiting:
            waiting.sendall(b"GET /healthz HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\n")
            assert waiting.recv(1000).startswith(b"HTTP/1.1 200")
            process.terminate()
            log = process.communicate(timeout=60)[1]
    assert process.returncode == 0
    assert [json.loads(line)["level"] for line in log.splitlines()] == ["info"]
    # Its settings are not the stack's, which a command would have replaced.
    assert stack.info["pid"] == first_stack

    assert 'crewline_http_requests_total{method="GET",route="/sign-in/{key}",status="303"} 1.0' in metrics
    assert 'crewline_http_requests_total{method="GET",route="none",status="403"} 1.0' in metrics
    assert 'crewline_http_response_seconds_count{method="POST",route="/sign-in/links"} 1.0' in metrics
    (span,) = collector.named("POST /sign-in/links")
    assert (span.trace_id.hex(), collector.services[span.span_id]) == ("ab" * 16, "crewline-gateway")
    assert attributes(span)["http.response.status_code"] == 200
    for secret in (token, link.rpartition("/")[2], re.split("[=;]", cookie)[1]):
        assert secret not in f"{log} {metrics} {collector.spans}"


async def test_an_address_or_a_certificate_that_cannot_be_served_is_named(tmp_path):
    provide(tmp_path)
    for_a_client = {"tls_cert": tmp_path / "client/tls.crt", "tls_key": tmp_path / "client/tls.key"}
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for listen, metrics_port, settings, words in [
            ("0.0.0.0:0", None, {}, "beyond loopback, so it needs TLS"),
            (f"127.0.0.1:{port}", None, {}, f"127.0.0.1:{port}: the port is taken"),
            ("127.0.0.1:0", port, {}, f"cannot serve metrics on port {port}"),
            ("192.0.2.1:0", None, {"mesh_tls": True}, "the host is not this machine"),
            ("7422", None, {}, "write host:port"),
            ("127.0.0.1:0", None, for_a_client, "names no host"),
            ("127.0.0.1:0", None, {"address": "orchestrator"}, "'orchestrator' is not an address"),
            ("127.0.0.1:0", None, {"address": "localhost:1", "tls_ca": __file__}, "whole PEM certificates"),
        ]:
            with pytest.raises(ConfigurationError, match=words):
                async with run_gateway(Settings(home=tmp_path, **settings), listen, metrics_port):
                    pass


@pytest.mark.wide
def test_browsers_and_the_orchestrator_are_shown_different_certificates(new_stack, tmp_path):
    inner, public, later = trustme.CA(), trustme.CA(), trustme.CA()
    identity = Volume(tmp_path, issue(inner) | trusting(inner))
    site = Volume(tmp_path, issue(public, "console.example", server_only=True))
    stack, address = new_stack(""), f"127.0.0.1:{free_port()}"
    token = stack.cli("token").stdout.strip()
    variables = site.variables() | {
        "CREWLINE_ADDRESS": address,
        "CREWLINE_TLS_CA": str(identity.folder / "ca"),
        "CREWLINE_TLS_CLIENT_CERT": str(identity.folder / "cert"),
        "CREWLINE_TLS_CLIENT_KEY": str(identity.folder / "key"),
    }
    serve = ["serve", "gateway", "--listen", "127.0.0.1:0"]

    def sign_in(url, authority, host="console.example", shown=None):
        context = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
        if shown:
            shown.issue_cert("person.example").configure_cert(context)
        with httpx.Client(verify=context, trust_env=False, timeout=60, headers={"host": host}) as http:
            name = {"sni_hostname": "console.example"}
            return http.post(f"{url}/sign-in", data={"token": token}, extensions=name)

    with (
        stack.command(
            "serve", "orchestrator", "--listen", address, **identity.variables(mutual=True)
        ) as server,
        stack.command(*serve, **variables) as gateway,
        stack.command(*serve, **variables, CREWLINE_TLS_CLIENT_CA=str(identity.folder / "ca")) as strict,
    ):
        assert "listening" in server.stdout.readline()
        url, strict_url = addresses(gateway)[0], addresses(strict)[0]
        assert "Secure" in sign_in(url, public).headers["set-cookie"]
        assert sign_in(url, public, "other.example").status_code == 403

        assert sign_in(strict_url, public, shown=inner).status_code == 303
        for shown in (None, public):
            with pytest.raises(httpx.TransportError):
                sign_in(strict_url, public, shown=shown)

        site.swap(issue(later, "console.example"))
        assert sign_in(url, later).status_code == 303
        site.swap({"key": b"cut short"})
        assert sign_in(url, later).status_code == 303

        # The local gateway has no TLS of its own, and shows the operator's certificate to the orchestrator.
        remote = identity.variables() | {"CREWLINE_ADDRESS": address, "CREWLINE_TOKEN": token}
        link = stack.json("console", **remote)["login_url"]
        with httpx.Client(trust_env=False, follow_redirects=True, timeout=60) as http:
            assert "sign-in" not in http.get(link).raise_for_status().url.path
        refused = stack.json("console", code=2, **remote | {"CREWLINE_TOKEN": "wrong"})
        assert refused["error"]["code"] == "UNAUTHENTICATED"
