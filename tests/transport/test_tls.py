"""TLS on both ends of a link: what is refused and why, and renewal without a restart."""

import asyncio
import socket
import ssl
from contextlib import aclosing, asynccontextmanager

import pytest
import trustme

from crewline.client import Client, errors
from crewline.config.configuration import AgentEntry
from crewline.config.settings import Settings
from crewline.orchestrator.attempts.registry import AgentRegistry
from crewline.sdk import Agent
from crewline.sdk._service import agent_service
from crewline.server import serve
from harness.certificates import EXPIRED, Volume, issue, trusting
from harness.scripted import Scripted

OURS, THEIRS = trustme.CA(), trustme.CA()


@asynccontextmanager
async def serving(service, **settings):
    async with serve(
        [service], Settings(drain_seconds=0, **settings), token="t", metrics_port=None
    ) as server:
        yield server.address


@pytest.fixture
def connect(monkeypatch):
    def connect(address, variables, patience=0):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            return Client(address, token="t", patience=patience)

    return connect


def shown_certificate(address):
    with (
        socket.create_connection(address.split(":")) as plain,
        _unchecked().wrap_socket(plain) as secure,
    ):
        return ssl.DER_cert_to_PEM_cert(secure.getpeercert(binary_form=True)).encode()


def _unchecked():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    return context


@pytest.mark.parametrize(
    ("server", "client", "words"),
    [
        (issue(THEIRS), issue(OURS), "not from an authority in CREWLINE_TLS_CA"),
        (issue(OURS, "other.test"), issue(OURS), "does not name 127.0.0.1"),
        (issue(OURS, **EXPIRED), issue(OURS), "its certificate has expired"),
        (issue(OURS), {}, "demands a client certificate, set CREWLINE_TLS_CERT"),
        (issue(OURS), issue(THEIRS), "refused the client certificate"),
        (issue(OURS), issue(OURS, **EXPIRED), "refused the client certificate"),
        (issue(OURS), issue(OURS, server_only=True), "refused the client certificate"),
        (issue(OURS), None, "if it speaks TLS, set CREWLINE_TLS_CA"),
        (None, issue(OURS), "it speaks no TLS"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_failed_handshake_names_its_likely_cause_on_both_links(
    tmp_path, connect, server, client, words
):
    served = {} if server is None else Volume(tmp_path, server | trusting(OURS)).settings(mutual=True)
    files = Volume(tmp_path, {} if client is None else client | trusting(OURS))
    async with serving(agent_service(Agent("edge")), **served) as address:
        async with connect(address, files.variables()) as caller:
            with pytest.raises(errors.Unreachable, match=words):
                await caller.get("run")
        settings = Settings(token="t", **files.settings())
        directory = AgentRegistry({"edge": AgentEntry(address=address)}, settings, None)
        with pytest.raises(errors.AgentUnavailable, match=words):
            await directory.describe("edge")
        await directory.close()


async def test_a_local_stack_shows_its_certificate_to_an_agent_elsewhere(tmp_path):
    files = Volume(tmp_path, issue(OURS) | trusting(OURS))
    (tmp_path / "token").write_text("t")
    async with serving(agent_service(Agent("edge")), **files.settings(mutual=True)) as address:
        entry = AgentEntry(address=address, token_file=str(tmp_path / "token"))
        directory = AgentRegistry({"edge": entry}, Settings(**files.settings()).for_local_stack(), None)
        assert (await directory.describe("edge")).name == "edge"
        await directory.close()


async def test_a_server_takes_up_a_whole_new_pair_and_no_other(tmp_path, caplog):
    old, new = issue(OURS), issue(OURS.create_child_ca())
    volume = Volume(tmp_path, old)
    async with serving(Scripted().service, **volume.settings()) as address:
        for unfinished in [
            {"cert": new["cert"], "key": old["key"]},
            {"cert": new["cert"][:-200], "key": new["key"]},
            {"cert": new["cert"], "key": new["key"][:100]},
            {"cert": b"", "key": b""},
        ]:
            volume.swap(unfinished)
            assert await asyncio.to_thread(shown_certificate, address) == old["cert"]
        (volume.folder / "..data").unlink()
        assert await asyncio.to_thread(shown_certificate, address) == old["cert"]
        volume.swap({name: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") for name, text in new.items()})
        assert new["cert"].startswith(await asyncio.to_thread(shown_certificate, address))
    assert "is not the key of the first certificate" in caplog.text


async def test_both_ends_move_to_a_new_authority_under_an_open_stream(tmp_path, connect):
    server, client, left_behind = (Volume(tmp_path, issue(OURS) | trusting(OURS)) for _ in range(3))
    orchestrator = Scripted()
    fast = {"CREWLINE_KEEPALIVE_SECONDS": "0.2"}
    async with (
        serving(orchestrator.service, **server.settings(mutual=True)) as address,
        connect(address, client.variables() | fast, patience=10) as caller,
        aclosing(caller.events("run")) as events,
    ):
        orchestrator.emit(1)
        assert (await anext(events)).sequence == 1
        await caller.get("run")
        assert orchestrator.certificates[-1] == client.files["cert"]

        for volume in (server, client):
            volume.swap(issue(THEIRS) | trusting(THEIRS))
        async with asyncio.timeout(20):
            while orchestrator.certificates[-1] != client.files["cert"]:
                await caller.get("run")
        orchestrator.emit(2)
        assert ((await anext(events)).sequence, orchestrator.calls.count("WatchRun")) == (2, 1)

        left_behind.swap(trusting(THEIRS))
        async with connect(address, left_behind.variables()) as stale:
            with pytest.raises(errors.Unreachable, match="refused the client certificate"):
                await stale.get("run")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (issue(OURS) | {"key": issue(OURS)["key"]} | trusting(OURS), "is not the key of"),
        (
            issue(OURS) | {"key": issue(OURS, key_type=trustme.KeyType.RSA)["key"]} | trusting(OURS),
            "not the key",
        ),
        (issue(OURS) | {"ca": b"\n"}, "ca must hold whole PEM certificates"),
        (issue(OURS) | {"key": b"secret"} | trusting(OURS), "key must hold a whole PEM private key"),
        ({"cert": issue(OURS)["cert"]} | trusting(OURS), "go together"),
        (trusting(OURS), "CREWLINE_TLS_CLIENT_CA needs CREWLINE_TLS_CERT"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_faulty_files_stop_a_server_from_starting(tmp_path, files, words):
    with pytest.raises(errors.ConfigurationError, match=words):
        async with serving(Scripted().service, **Volume(tmp_path, files).settings(mutual=True)):
            pass
