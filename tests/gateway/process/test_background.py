"""`crewline console`, and the gateway that it leaves running."""

import asyncio
import json
import os
import pty
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from types import SimpleNamespace

import grpc
import httpx
import psutil
import pytest

from crewline.local import find_stack
from harness.stacks import CREWLINE, PUPPETS, eventually, free_port, is_gone

HOOK = """
[hooks.paid]
verify = "secret"
secret_env = "PAID_SECRET"
token_file = "token"
workflow = "ship"
"""


def published(stack):
    return json.loads((stack.home / "gateway.json").read_text())


def browser():
    return httpx.Client(trust_env=False, follow_redirects=True, timeout=60)


def is_signed_in(response):
    return response.status_code == 200 and "sign-in" not in response.url.path


@contextmanager
def another_server(address):
    """Gives the methods that it is called with."""
    methods = []
    server = grpc.server(ThreadPoolExecutor(1), [SimpleNamespace(service=lambda x: methods.append(x.method))])
    server.add_insecure_port(address)
    server.start()
    try:
        yield methods
    finally:
        server.stop(None).wait()


@pytest.mark.wide
async def test_commands_at_once_share_a_gateway_that_outlives_the_stack_until_down(new_stack):
    stack = new_stack(
        "", CREWLINE_TOKEN="the owner's own choice", http_proxy=f"http://127.0.0.1:{free_port()}"
    )
    first, second = await asyncio.gather(*(asyncio.to_thread(stack.json, "console") for _ in range(2)))
    info = published(stack)
    assert first["url"] == second["url"] == info["url"] and first["login_url"] != second["login_url"]
    assert "CREWLINE_TOKEN" not in psutil.Process(info["pid"]).environ()
    with browser() as tab, browser() as other:
        assert is_signed_in(tab.get(first["login_url"]))
        assert other.get(first["login_url"]).status_code == 401

        # The gateway starts a stack with the owner's token, and sends nothing to whoever has the old port.
        address = stack.info["address"]
        stack.kill()
        await eventually(lambda: not find_stack(stack.home))
        with another_server(address) as methods:
            assert is_signed_in(tab.get(info["url"]))
        assert [name for name in methods if "crewline" in name] == []
        status = stack.json("status")
        assert (status["gateway_url"], status["gateway_pid"]) == (info["url"], info["pid"])
        assert not status["out_of_date"] and not status["gateway_out_of_date"]

        assert stack.json("down") == {"stopped": True}
        with pytest.raises(httpx.ConnectError):
            tab.get(info["url"])
    assert not find_stack(stack.home) and published(stack) == info | {"pid": None}
    assert len((stack.home / "logs/gateway.log").read_text().splitlines()) == 1


@pytest.mark.wide
async def test_it_is_replaced_for_other_settings_or_after_a_crash_and_keeps_its_port_if_it_can(new_stack):
    stack = new_stack(HOOK)
    assert "does not have PAID_SECRET" in stack.cli("console").stderr
    url, first = published(stack)["url"], published(stack)["pid"]
    assert stack.json("status", CREWLINE_DRAIN_SECONDS="1")["gateway_out_of_date"] is True
    assert stack.cli("console", PAID_SECRET="a secret that is long enough").stderr == ""
    second = published(stack)["pid"]
    assert first != second and published(stack)["url"] == url
    await eventually(lambda: is_gone(first))
    # Neither an edit nor a shell without the secret is a reason to sign everyone out.
    (stack.home / "crewline.toml").write_text(f"{HOOK}labels.edited = 'yes'")
    assert stack.json("status")["gateway_out_of_date"] is False
    (stack.home / "crewline.toml").write_text(HOOK)

    os.kill(second, signal.SIGKILL)
    await eventually(lambda: is_gone(second))
    assert stack.json("status")["gateway_pid"] is None
    port = httpx.URL(url).port
    with socket.create_server(("127.0.0.1", port)):
        assert "the port is taken" in stack.cli("console", "--port", port, code=2).stderr
        assert stack.json("console")["url"] == published(stack)["url"] != url


@pytest.mark.wide
async def test_an_unused_gateway_lets_the_stack_leave_and_goes_too_unless_it_may_be_called(new_stack):
    notify = f'{PUPPETS}\n[notify]\nskill = "a/do"\nwith.value = 1\n'
    stack = new_stack(notify, CREWLINE_IDLE_SECONDS="1.5", CREWLINE_GATEWAY_IDLE_SECONDS="0.3")
    url = stack.json("console")["url"]
    pid = published(stack)["pid"]
    await eventually(lambda: not find_stack(stack.home))
    with closing(socket.create_connection(("127.0.0.1", httpx.URL(url).port), 60)) as request:
        request.sendall(
            b"POST /sign-in HTTP/1.1\r\nhost: localhost\r\nexpect: 100-continue\r\ncontent-length: 9\r\n"
            b"content-type: application/x-www-form-urlencoded\r\n\r\n"
        )
        assert request.recv(1000).startswith(b"HTTP/1.1 100")
        (stack.home / "crewline.toml").write_text("")
        await asyncio.sleep(1)
        assert published(stack)["pid"] == pid
    await eventually(lambda: is_gone(pid))


@pytest.mark.wide
def test_on_a_terminal_it_opens_the_browser(new_stack):
    stack = new_stack("")
    opener = stack.folder / "browser"
    opener.write_text(f'#!{sys.executable}\nimport sys\nopen("opened", "w").write(sys.argv[1])\n')
    opener.chmod(0o755)
    ours, theirs = pty.openpty()
    with open(ours, "rb"), open(theirs, "rb") as terminal:  # noqa: PTH123
        said = subprocess.check_output(
            [CREWLINE, "console"],
            cwd=stack.folder,
            env=stack.variables(BROWSER=str(opener)),
            stdin=terminal,
            stderr=terminal,
            text=True,
        )
    link = (stack.folder / "opened").read_text()
    with browser() as tab:
        assert link in said and is_signed_in(tab.get(link))
