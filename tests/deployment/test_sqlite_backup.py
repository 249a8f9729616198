import subprocess

import pytest

from deployment.operating import example


@pytest.mark.wide
def test_a_backup_of_a_running_stack_restores_its_runs_and_no_later_one(new_stack):
    stack = new_stack("")
    back_up, restore = example("sh", "python3 -c 'import sqlite3").splitlines()
    first = stack.json("call", "monitor/health-check")
    subprocess.run(back_up, shell=True, cwd=stack.folder, env=stack.variables(), check=True)
    assert (stack.folder / "backup.db").stat().st_mode & 0o777 == 0o600
    stack.json("call", "monitor/health-check")
    stack.cli("down")
    subprocess.run(restore, shell=True, cwd=stack.folder, env=stack.variables(), check=True)
    assert [run["run_id"] for run in stack.json("runs", "list")["runs"]] == [first["run_id"]]
    assert stack.json("runs", "show", first["run_id"])["result"] == first["result"]
    assert stack.json("call", "monitor/health-check")["state"] == "COMPLETED"
