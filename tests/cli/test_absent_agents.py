"""The crew's commands end with a gap when an agent that they can do without is away or turned off."""

import pytest

from harness.stacks import free_port
from pyenv.wheelhouse import write_files

pytestmark = pytest.mark.wide

FILES = {"app.py": '"""An app."""\n', "test_app.py": "import app\ndef test_it(): pass"}


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("enabled = false", "security is turned off"), ('address = "127.0.0.1:{}"', "gave no answer")],
)
def test_a_review_goes_on_without_security(new_stack, tmp_path, setting, cause):
    stack = new_stack(f"[agents.security]\n{setting.format(free_port())}\n")
    run = stack.json("review", write_files(tmp_path / "app", FILES), "--timeout", "30s", code=3)
    assert [gap for gap in run["gaps"] if "security/scan failed" in gap and cause in gap]


def test_diagnose_does_not_wait_out_the_timeouts_of_absent_agents(new_stack, tmp_path):
    away = "".join(
        f'[agents.{name}]\naddress = "127.0.0.1:{free_port()}"\n' for name in ("optimizer", "security")
    )
    run = new_stack(away).json("diagnose", write_files(tmp_path / "app", FILES), code=3)
    assert [name for name, summary in run["result"]["checks"].items() if summary] == ["health"]
