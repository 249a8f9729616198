"""A name that pip's settings take from an in-house place must not be taken from the public index."""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from crewline.sdk import SkillError
from pyenv.wheelhouse import make_wheel


@pytest.fixture
def indexes(tmp_path, monkeypatch):
    """The address of two indexes, `public` and `inhouse`, that each have an `alpha`; and the paths asked for."""
    asked = []
    for index, name, version in (
        ("public", "alpha", "9.0"),
        ("public", "beta", "1.0"),
        ("inhouse", "alpha", "1.0"),
    ):
        (folder := tmp_path / "indexes" / index / name).mkdir(parents=True)
        make_wheel(folder, name, version)

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path / "indexes")
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.delenv("UV_FIND_LINKS")
        monkeypatch.delenv("UV_DEFAULT_INDEX")
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}/public")
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


async def test_an_extra_index_is_asked_first(indexes, project, run, monkeypatch):
    address, asked = indexes
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{address}/inhouse")
    outcome = await run(project("alpha", "beta"), "import alpha, beta; print(alpha.VERSION)")
    assert outcome.result["output"] == "1.0"
    assert "/public/beta/" in asked and "/public/alpha/" not in asked


async def test_with_no_index_only_the_named_folder_is_used(indexes, project, run, monkeypatch, tmp_path):
    _, asked = indexes
    monkeypatch.setenv("PIP_NO_INDEX", "true")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "indexes/inhouse/alpha"))
    assert (await run(project("alpha"), "import alpha; print(alpha.VERSION)")).result["output"] == "1.0"
    with pytest.raises(SkillError, match="beta was not found"):
        await run(project("beta"))
    assert asked == []
