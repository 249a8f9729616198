"""`crewline test`, on a real stack and the machine's package index."""

from xml.etree import ElementTree

import pytest

from harness.archives import unpack
from harness.folders import contents
from pyenv.wheelhouse import write_files

pytestmark = pytest.mark.wide


@pytest.mark.parametrize(
    ("name", "version", "passed"),
    [
        ("schedule", "1.2.2", 81),
        ("humanize", "4.12.3", 631),
        ("tomlkit", "0.13.3", 869),
        ("python-slugify", "8.0.4", 0),
    ],
)
def test_a_published_archive_gives_its_own_figures_and_is_not_changed(stack, tmp_path, name, version, passed):
    folder = unpack(name, version, tmp_path)
    before = contents(folder)
    run = stack.json("test", folder, code=0 if passed else 1)
    assert [run["result"][f"tests_{word}"] for word in ("passed", "failed", "skipped")] == [passed, 0, 0]
    assert (run["error"] and run["error"]["code"]) == (None if passed else "NO_TESTS")
    assert contents(folder) == before


FAILING = """
    import pytest
    def test_good(): ...
    def test_bad(): raise ValueError("\\x1b[2J<wrong>")
    def test_later(): pytest.skip("later")
"""
OUTCOMES = {
    "failed": ({"test_a.py": FAILING}, ["✗ test_a.py::test_bad", "1 × later", "FAILED  1 passed, 1 failed, 1 skipped"]),
    "no tests": ({"a.py": ""}, ["NO TESTS"]),
    "broken": ({"requirements.txt": "pytest<1\npytest>2"}, ["ENVIRONMENT_BROKEN", "pytest<1"]),
}  # fmt: skip


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_each_outcome_is_named_and_is_red_in_junit(stack, tmp_path, outcome):
    files, phrases = OUTCOMES[outcome]
    report = tmp_path / "reports/junit.xml"
    done = stack.cli("test", write_files(tmp_path / "app", files), "--junit", report, code=1)
    shown = done.stderr if outcome == "broken" else done.stdout
    assert [phrase for phrase in phrases if phrase not in shown] == []
    assert "\x1b" not in shown
    root = ElementTree.parse(report)
    assert len(root.findall(".//failure") + root.findall(".//error")) == 1


def test_a_test_cannot_read_the_stack_s_token(stack, tmp_path):
    hostile = f"""
        import os, pytest
        def test_token():
            assert not [name for name in os.environ if name.startswith("CREWLINE")]
            with pytest.raises(OSError):
                open("{stack.home}/token")
    """
    shown = stack.cli("test", write_files(tmp_path, {"test_a.py": hostile, "a.py": "x = 1"})).stdout
    assert "PASSED  1 passed, 0 failed, 0 skipped; coverage 0.0%" in shown
    assert stack.token
