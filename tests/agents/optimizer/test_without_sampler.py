import importlib.metadata

from crewline.agents.optimizer import _recording


async def test_a_missing_py_spy_is_a_gap_and_the_rest_is_measured(profile, monkeypatch):
    monkeypatch.setattr(_recording, "files", lambda name: importlib.metadata.files(f"{name}-absent"))
    outcome = await profile({"app.py": "import json\nheld = b'x' * 2**26"}, "python app.py")
    (gap,) = outcome.gaps
    assert "Hot spots and waits were not measured" in gap and "py-spy is not installed" in gap
    assert outcome.result["exit_code"] == 0
    assert outcome.result["peak_memory_bytes"] > 2**26
    assert outcome.result["import_seconds"] > 0
