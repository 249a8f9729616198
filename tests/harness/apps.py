"""Runs generated apps. All have the same dependencies, so one Python environment serves them all."""

import os
import re
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
import pytest
import uv

from crewline.agents.shared.spec import catalogue, parse_spec
from harness.stacks import free_port

# Without bytecode, each start would compile Streamlit and pandas again.
UNSET = (
    "DATABASE_URL",
    "TEST_DATABASE_URL",
    "VIRTUAL_ENV",
    "PYTHONDONTWRITEBYTECODE",
    "HOST",
    "PYTEST_ADDOPTS",
)
# An app takes seconds to run, so most kinds are only rendered. Set TEST_ALL_KINDS after changing the catalogue.
KINDS_TO_RUN = (
    list(catalogue.kinds())
    if os.environ.get("TEST_ALL_KINDS")
    else ["crm", "shop", "inventory", "helpdesk", "library", "blog", "booking", "task_tracker", "analytics"]
)
AWKWARD = parse_spec(
    (Path(__file__).parents[1] / "agents/developer/awkward.yaml").read_text("utf-8"), "awkward.yaml"
)
# One process does both, so the app's libraries load once. Its standard output ends after the password.
SERVE_API = """
import os, sys, uvicorn, start

start.main(["--reset-password", "admin"])
sys.stdout.flush()
os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
uvicorn.run("backend.main:app", fd=int(sys.argv[1]), log_level="warning")
"""


def environment(**values):
    return {name: value for name, value in os.environ.items() if name not in UNSET} | values


def run(python, folder, *arguments, **settings):
    command = [python, *arguments]
    return subprocess.run(command, cwd=folder, env=environment(**settings), capture_output=True, text=True)


def succeed(python, folder, *arguments, **settings):
    done = run(python, folder, *arguments, **settings)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-3000:]
    return done.stdout


def sign_in(client, password):
    token = client.post("/auth/login", data={"username": "admin", "password": password}).json()
    client.headers["Authorization"] = f"Bearer {token['access_token']}"


@contextmanager
def api_of(python, folder, **settings):
    """Migrate and serve the API alone, and give a client that is signed in as admin."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = subprocess.Popen(
            [python, "-c", SERVE_API, str(listener.fileno())],
            cwd=folder,
            env=environment(**settings),
            pass_fds=[listener.fileno()],
            stdout=subprocess.PIPE,
            text=True,
        )
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        with process.stdout:
            (password,) = re.findall(r"with the password (\w+)", process.stdout.read())
        with httpx.Client(base_url=address, trust_env=False, timeout=120) as client:
            sign_in(client, password)
            yield client
    finally:
        process.terminate()
        process.wait()


@contextmanager
def running(crm, log, *options, pages_port=0, **settings):
    """Start the app with its own start command, and give a client of its API once the pages answer too."""
    folder, build = crm
    api_port, pages_port = free_port(), pages_port or free_port()
    env = environment(API_PORT=str(api_port), PAGES_PORT=str(pages_port), **settings)
    command = [uv.find_uv_bin(), *build["start_command"].split()[1:], *options]
    with log.open("a") as output:
        process = psutil.Popen(command, cwd=folder, env=env, stdout=output)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{api_port}", trust_env=False) as client:
            for url in ("/health", f"http://127.0.0.1:{pages_port}/_stcore/health"):
                wait_for(client, url, process)
            listening = {
                tuple(connection.laddr)
                for child in (process, *process.children(recursive=True))
                for connection in child.net_connections()
                if connection.status == psutil.CONN_LISTEN
            }
            assert listening == {("127.0.0.1", api_port), ("127.0.0.1", pages_port)}
            (password,) = re.findall(r"with the password (\w+)", log.read_text())
            sign_in(client, password)
            yield client
    finally:
        family = [process, *process.children(recursive=True)]
        process.terminate()
        _, alive = psutil.wait_procs(family, timeout=30)
        for straggler in alive:
            straggler.kill()
    assert alive == []


def wait_for(client, url, process):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        try:
            client.get(url).raise_for_status()
            return
        except httpx.TransportError:
            time.sleep(0.1)
    pytest.fail(f"{url} never answered")
