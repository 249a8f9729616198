"""The short form of `scripts/faults`."""

import sys
from pathlib import Path

import pytest

from faults.checker import check
from faults.trial import run_trial
from faults.workload import draw_script

pytestmark = pytest.mark.wide

SHARED = ["orchestrator: kill -9", "orchestrator: long freeze", "agent: kill -9", "client link: lost replies"]
KINDS = {
    "sqlite": [*SHARED, "orchestrator: SIGTERM", "agent: short freeze", "agent link: half-open"],
    "postgresql": [*SHARED, "agent link: cut", "database link: lost replies", "PostgreSQL: crash"],
}


@pytest.mark.parametrize("database", KINDS)
async def test_runs_keep_every_rule_under_faults(tmp_path, database):
    kinds = KINDS[database]
    record = await run_trial(tmp_path, database, runs=40, faults=len(kinds), seed=1, kinds=kinds)
    assert check(record) == []
    assert sorted(fault.kind for fault in record.faults) == sorted(kinds)
    assert {x.final.state for x in record.requests} == {"COMPLETED", "FAILED", "CANCELLED"}


@pytest.mark.parametrize("database", KINDS)
async def test_runs_with_no_retry_rule_keep_every_rule(tmp_path, database):
    kinds = [
        "agent: kill -9",
        "agent: SIGTERM",
        "agent: long freeze",
        "agent link: cut",
        "orchestrator: kill -9",
    ]
    record = await run_trial(tmp_path, database, 30, len(kinds), seed=2, default_retries=True, kinds=kinds)
    assert check(record) == []
    assert sorted(fault.kind for fault in record.faults) == sorted(kinds)
    assert not any("retry" in step for x in record.requests for step in x.script.steps.values())


async def test_an_orchestrator_that_forgets_completions_is_caught(tmp_path):
    program = [sys.executable, "-P", Path(__file__).with_name("forgetful.py")]
    kinds = ["orchestrator: kill -9"]
    record = await run_trial(
        tmp_path, "sqlite", runs=12, faults=1, seed=1, kinds=kinds, mix=[draw_script], program=program
    )
    found = [x.text for x in check(record) if x.rule == "nothing runs again"]
    assert any("began after its completion" in text for text in found)
