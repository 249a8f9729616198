"""dependency-check against an advisory service that misbehaves as real ones do."""

import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from crewline.agents.security import _advisories, agent
from crewline.sdk.testing import run_skill
from pyenv.wheelhouse import make_wheel, use_only, write_files

DROPPED = None


@pytest.fixture
def service(monkeypatch):
    """It gives each of `faults` once, as (status, Retry-After). Then every public release has one advisory."""
    state = SimpleNamespace(faults=[], asked=Counter())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked[self.path] += 1
            fault = state.faults.pop(0) if state.faults else (404 if "%2B" in self.path else 200, "")
            if fault is not DROPPED:
                self.send_response(fault[0])
                self.send_header("Retry-After", fault[1])
                self.end_headers()
                self.wfile.write(
                    json.dumps({"vulnerabilities": [{"id": "A-1", "fixed_in": ["2.2"]}]}).encode()
                )

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("CREWLINE_ADVISORY_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(_advisories, "_PAUSES", (0.01,) * 4)
        yield state
        server.shutdown()


@pytest.fixture
def check(tmp_path_factory, tmp_path, monkeypatch):
    wheels = tmp_path_factory.mktemp("wheels")
    make_wheel(wheels, "beta", "2.0")
    make_wheel(wheels, "torch", "2.1.0+cpu")
    use_only(monkeypatch, wheels, tmp_path_factory.mktemp("cache"))
    return lambda pin: run_skill(
        agent, "dependency-check", workspace=write_files(tmp_path, {"requirements.txt": pin, "app.py": ""})
    )


async def test_a_busy_service_is_asked_again(check, service):
    service.faults = [(429, "0"), (503, ""), DROPPED, (429, "Wed, 21 Oct 2015 07:28:00 GMT")]
    outcome = await check("beta==2.0")
    assert outcome.result["packages"] == [{"name": "beta", "version": "2.0", "vulnerabilities": 1}]
    assert (outcome.gaps, service.asked) == ([], {"/beta/2.0/json": 5})


@pytest.mark.parametrize(("retry_after", "tries"), [("0", 5), ("3600", 1)])
async def test_a_service_that_stays_busy_is_a_gap(check, service, retry_after, tries):
    service.faults = [(429, retry_after)] * 9
    (gap,) = (await check("beta==2.0")).gaps
    assert "beta" in gap and "HTTP 429" in gap
    assert service.asked.total() == tries


async def test_a_local_build_is_looked_up_by_its_public_version(check, service):
    (issue,) = (await check("torch==2.1.0+cpu")).result["issues"]
    assert service.asked == {"/torch/2.1.0/json": 1}
    assert (issue["message"], issue["fix"]) == ("torch 2.1.0+cpu has A-1.", "Upgrade torch to 2.2 or later.")
