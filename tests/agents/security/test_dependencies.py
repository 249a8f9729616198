import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from crewline.agents.security import agent
from crewline.sdk.testing import run_skill
from harness.stacks import free_port
from pyenv.wheelhouse import make_wheel, use_only, write_files

FLAW = {"id": "GHSA-1", "aliases": ["CVE-2020-1"], "summary": "Bad.", "fixed_in": ["0.9.1", "1.10", "1.2"]}
CLEAN = (200, {"vulnerabilities": []})


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    wheels = tmp_path_factory.mktemp("wheels")
    make_wheel(wheels, "alpha", requires=["beta<2"], files={"other_name.py": ""})
    make_wheel(wheels, "beta")
    make_wheel(wheels, "beta", "2.0")
    return wheels, tmp_path_factory.mktemp("cache")


@pytest.fixture
def advisories(monkeypatch):
    """The service's status and body, by `name/version`."""
    answers = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answers.get(self.path.removeprefix("/pypi/").removesuffix("/json"), (404, {}))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("CREWLINE_ADVISORY_URL", f"http://127.0.0.1:{server.server_port}/pypi/")
        yield answers
        server.shutdown()


@pytest.fixture
def check(tmp_path, index, monkeypatch):
    use_only(monkeypatch, *index)

    async def check(files):
        outcome = await run_skill(agent, "dependency-check", workspace=write_files(tmp_path, files))
        outcome.found = [(x["file"], x["line"], x["rule"], x["severity"]) for x in outcome.result["issues"]]
        outcome.known = {x["name"]: x["vulnerabilities"] for x in outcome.result["packages"]}
        return outcome

    return check


async def test_a_vulnerability_is_reported_once_with_the_next_release_that_fixes_it(check, advisories):
    twin, withdrawn = {"id": "PYSEC-1", "aliases": ["CVE-2020-1"]}, {"id": "GHSA-2", "withdrawn": "2021"}
    advisories.update({"alpha/1.0": (200, {"vulnerabilities": [FLAW, twin, withdrawn]}), "beta/1.0": CLEAN})
    outcome = await check({"requirements.txt": "# alpha is needed\nAlpha>=1\n"})
    assert outcome.found == [("requirements.txt", 2, "dependencies/vulnerability", "high")]
    (issue,) = outcome.result["issues"]
    assert (issue["message"], issue["fix"]) == (
        "alpha 1.0 has CVE-2020-1. Bad.",
        "Upgrade alpha to 1.2 or later.",
    )
    assert (outcome.known, outcome.gaps) == ({"alpha": 1, "beta": 0}, [])


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((404, {}), "does not know"),
        ((403, {}), "HTTP 403"),
        ((200, {"info": {}}), "no list of vulnerabilities"),
    ],
)
async def test_a_package_that_the_service_skips_is_a_gap(check, advisories, answer, cause):
    advisories.update({"alpha/1.0": CLEAN, "beta/1.0": answer})
    outcome = await check({"requirements.txt": "alpha"})
    assert outcome.known == {"alpha": 0, "beta": None}
    assert (
        len(outcome.gaps) == 1 and "vulnerabilities: beta (" in outcome.gaps[0] and cause in outcome.gaps[0]
    )
    assert "1 not checked for vulnerabilities" in outcome.result["summary"]


@pytest.mark.parametrize(("address", "cause"), [("off", "is off"), ("http://127.0.0.1:{}", "not be reached")])
async def test_no_service_is_a_gap(check, monkeypatch, address, cause):
    monkeypatch.setenv("CREWLINE_ADVISORY_URL", address.format(free_port()))
    outcome = await check({"requirements.txt": "alpha"})
    assert outcome.known == {"alpha": None, "beta": None}
    assert len(outcome.gaps) == 1 and "alpha, beta" in outcome.gaps[0] and cause in outcome.gaps[0]


async def test_names_are_sent_by_default_only_where_the_index_is_public(check, advisories, monkeypatch):
    monkeypatch.setattr("crewline.agents.security._advisories._DEFAULT", os.environ["CREWLINE_ADVISORY_URL"])
    monkeypatch.delenv("CREWLINE_ADVISORY_URL")
    advisories["beta/2.0"] = CLEAN
    outcome = await check({"requirements.txt": "beta==2.0"})
    assert outcome.known == {"beta": None} and "may be private" in outcome.gaps[-1]
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    monkeypatch.delenv("UV_FIND_LINKS")
    monkeypatch.setenv("UV_OFFLINE", "1")
    assert (await check({"requirements.txt": "beta==2.0"})).known == {"beta": 0}


async def test_a_conflict_is_a_fault_and_pinned_packages_are_still_looked_up(check, advisories):
    advisories["beta/2.0"] = CLEAN
    outcome = await check({"requirements.txt": "alpha\nbeta==2.0\n", "app.py": "import alpha, beta"})
    assert outcome.found == [("requirements.txt", 1, "dependencies/conflict", "high")]
    assert "beta<2" in outcome.result["issues"][0]["message"]
    assert outcome.known == {"beta": 0} and "only those pinned" in outcome.gaps[0]


async def test_a_package_that_cannot_be_installed_is_a_gap_and_no_conflict(check):
    outcome = await check({"requirements.txt": "absent"})
    assert outcome.found == [] and "Conflicts were not checked" in outcome.gaps[0]


async def test_imports_are_matched_with_what_is_declared(check):
    outcome = await check(
        {
            "pyproject.toml": """
                [project]
                name = "python-shop"
                version = "1"
                dependencies = ["alpha"]
                optional-dependencies.more = ["PyYAML", "Pillow"]
                [dependency-groups]
                dev = ["rich"]
                """,
            "src/shop/__init__.py": """\
                import os, other_name, yaml, PIL, shop.celery
                import beta
                import openpyxl
                import rich
                try:
                    import ujson
                except ImportError:
                    from . import fallback
                if TYPE_CHECKING:
                    import numpy
                def export():
                    import xlwt
                """,
            "src/shop/celery.py": "import celery",
            "src/shop/fallback.py": "import simplejson",
            "src/shop/sso/__init__.py": "import onelogin",
            "tests/test_shop.py": "import pytest",
            "docs/conf.py": "import sphinx",
            "benchmark.py": "import rival",
        }
    )
    assert {(x["message"].split("`")[1], x["rule"], x["severity"]) for x in outcome.result["issues"]} == {
        ("beta", "dependencies/indirect", "low"),
        *((name, "dependencies/undeclared", "high") for name in ("openpyxl", "rich", "celery")),
        *((name, "dependencies/undeclared", "medium") for name in ("xlwt", "simplejson", "onelogin")),
    }
