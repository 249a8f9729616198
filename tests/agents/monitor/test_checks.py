import base64
import json

import pytest
import trustme

from crewline.agents.monitor import agent
from crewline.agents.monitor._models import Params
from crewline.orchestrator.workflow.schemas import Schema
from crewline.sdk import SkillError
from crewline.sdk.testing import run_skill


async def test_each_target_gets_its_own_verdict(check, site, grpc_site, closed_port):
    up, down, port = await site(204), await site(503), await grpc_site()
    outcome = await check(
        up.url,
        f" {down.url.upper()}/ready ",
        f"http://127.0.0.1:{closed_port}",
        "http://nowhere.test",
        f"grpc://localhost:{port}",
        f"grpc://127.0.0.1:{port}/shop.Till",
        f"grpc://127.0.0.1:{port}/shop.Nothing",
        f"grpc://127.0.0.1:{await grpc_site(has_health=False)}",
        f"grpc://127.0.0.1:{closed_port}",
    )
    checks = outcome.result["targets"]
    assert [(x["status"], x["answer"], x["cause"]) for x in checks] == [
        ("healthy", "HTTP 204", None),
        ("unhealthy", "HTTP 503", "it answered HTTP 503 Service Unavailable"),
        ("unreachable", None, "could not connect: connection refused"),
        ("unreachable", None, "the name nowhere.test could not be resolved"),
        ("healthy", "SERVING", None),
        ("unhealthy", "NOT_SERVING", "it answered NOT_SERVING"),
        ("unhealthy", "NOT_FOUND", "its health service does not know that service"),
        ("unhealthy", "UNIMPLEMENTED", "it does not serve the gRPC health protocol"),
        ("unreachable", None, "could not connect: connection refused"),
    ]
    assert all((x["latency_ms"] is None) == (x["answer"] is None) for x in checks)
    assert (outcome.result["healthy"], outcome.result["rounds"], outcome.gaps) == (False, 1, [])
    assert outcome.result["counts"]["critical"] == 7
    assert outcome.result["summary"].startswith("2 of 9 targets healthy")


async def test_silence_times_out(check, site):
    silent = await site(None)
    result = (await check(silent.url, f"grpc://127.0.0.1:{silent.port}", timeout=0.2)).result
    assert [x["cause"] for x in result["targets"]] == ["no answer within 0.2 s"] * 2


async def test_waits_until_all_are_healthy_at_once(check, site):
    late, flapping = await site(503, 200), await site(200, 500, 200)
    result = (await check(late.url, flapping.url, wait=60)).result
    assert (result["healthy"], result["rounds"]) == (True, 3)


async def test_waiting_ends(one, site):
    assert (await one((await site(503)).url, wait=0.2))["answer"] == "HTTP 503"


async def test_nothing_that_a_server_says_comes_back(check, site):
    replies = [
        500,
        b"PRIVATE banner\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nX: " + b"PRIVATE" * 100_000,
        # A body that never comes is not waited for.
        b"HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\nPRIVATE",
    ]
    result = (await check(*[(await site(reply)).url for reply in replies])).result
    assert [x["status"] for x in result["targets"]] == ["unhealthy"] * 3 + ["healthy"]
    assert "PRIVATE" not in json.dumps(result)


async def test_credentials_are_sent_to_their_own_port_and_never_shown(check, site):
    other = await site(401)
    first = await site("/next", f"{other.url}/?key=hunter2")
    outcome = await check(f"http://ada:hunter2@127.0.0.1:{first.port}/a?key=hunter2#hunter2", wait=0.01)
    header = f"Basic {base64.b64encode(b'ada:hunter2').decode()}"
    assert [header in request for request in first.requests[:2]] == [True, True]
    assert first.requests[0].startswith("GET /a?key=hunter2 ")
    assert "Basic" not in other.requests[0]
    assert outcome.result["targets"][0]["target"] == f"{first.url}/a?***"
    assert "hunter2" not in repr(outcome)
    assert "ada" not in repr(outcome)


@pytest.mark.parametrize("form", ["http://127.0.0.2:{}/", "//127.0.0.2:{}", "http://127.0.0.1@127.0.0.2:{}"])
async def test_no_redirect_leads_to_another_host(one, site, form):
    elsewhere = await site(200, host="127.0.0.2")
    found = await one((await site(form.format(elsewhere.port))).url)
    assert "another host, 127.0.0.2" in found["cause"]
    assert elsewhere.connections == 0


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("/again", "more than 10 times"),
        ("file:///x", "not an HTTP address"),
        ("http://[", "not an HTTP address"),
    ],
)
async def test_bad_redirects_are_unhealthy(one, site, location, cause):
    assert cause in (await one((await site(location)).url))["cause"]


async def test_only_outside_targets_use_the_proxy(check, site, grpc_site, names, monkeypatch):
    proxy, local = await site(200), await site(200)
    for name in ("http_proxy", "https_proxy", "grpc_proxy", "all_proxy"):
        monkeypatch.setenv(name, proxy.url)
    names["alias.test"] = ["127.0.0.1"]
    hosts = ("127.0.0.1", "localhost", "app.localhost", "alias.test")
    targets = [f"http://{host}:{local.port}" for host in hosts]
    assert (await check(*targets, f"grpc://localhost:{await grpc_site()}")).result["healthy"]
    assert (local.connections, proxy.connections) == (4, 0)
    assert (await check("http://outside.test/up")).result["healthy"]
    assert proxy.requests[0].startswith("GET http://outside.test/up ")


async def test_the_next_address_is_tried(check, site, grpc_site, names):
    names["two.test"] = ["127.0.0.2", "127.0.0.1"]
    web = await site(200)
    assert (await check(f"http://two.test:{web.port}", f"grpc://two.test:{await grpc_site()}")).result[
        "healthy"
    ]
    assert f"Host: two.test:{web.port}\r\n" in web.requests[0]


async def test_certificates_are_checked_against_the_name(check, site, grpc_site, names, authority):
    names["shop.test"] = ["127.0.0.1"]
    targets = []
    for issuer, name in ((authority, "shop.test"), (authority, "127.0.0.1"), (trustme.CA(), "shop.test")):
        certificate = issuer.issue_cert(name)
        targets.append(f"https://shop.test:{(await site(200, certificate=certificate)).port}")
        targets.append(f"grpcs://shop.test:{await grpc_site(certificate)}")
    checks = (await check(*targets)).result["targets"]
    assert [x["status"] for x in checks[:2]] == ["healthy"] * 2
    assert [x["cause"].partition(":")[0] for x in checks[2:]] == ["its TLS certificate was rejected"] * 4


async def test_every_bad_target_is_named_and_none_repeated(check):
    bad = [
        "hunter2.test:80",
        "ftp://hunter2.test",
        "grpc://hunter2.test",
        "grpc://a:hunter2@localhost:1",
        "http://ada:hunter2/x@localhost",
        "http://hunter2:12#x@localhost",
        "http://hunter2.test:99999",
        "http://hunter2 .test",
        "http://localhost/hunter2\r\nX: y",
    ]
    with pytest.raises(SkillError) as caught:
        await check(*bad)
    assert [x.field for x in caught.value.violations] == [f"targets[{n}]" for n in range(len(bad))]
    assert "hunter2" not in caught.value.message


@pytest.mark.parametrize("form", ["{0}/a,b,{0}/c", " {0}/a,b {0}/c", '["{0}/a,b", "{0}/c"]'])
async def test_targets_may_be_typed_as_text(site, form):
    url = (await site(200)).url
    schema = Schema(Params.model_json_schema())
    schema.check(parameters := schema.read_texts({"targets": form.format(url)}), "health-check")
    outcome = await run_skill(agent, "health-check", parameters)
    assert [x["target"] for x in outcome.result["targets"]] == [f"{url}/a,b", f"{url}/c"]
