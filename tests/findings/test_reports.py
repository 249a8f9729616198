from pathlib import PurePath

import pytest

from crewline.agents.shared.reports import LISTED, Report, to_sarif
from crewline.findings import Finding, is_test_file


def finding(severity, message="wrong", **place):
    return Finding(rule=f"test/{severity}", severity=severity, message=message, **place)


def test_the_worst_come_first_and_equals_keep_their_order():
    found = [finding("low"), finding("info", "b"), finding("info", "a"), finding("critical"), finding("low")]
    report = Report.of(found, "Checked 2 files")
    assert report.issues == [found[3], found[0], found[1], found[2]]
    assert report.summary == "Checked 2 files: 4 issues (1 critical, 1 low, 2 info)."
    assert (report.faults(), report.faults(strict=True)) == (1, 2)


def test_a_cut_list_says_so_and_still_counts_everything_after_a_merge():
    first = Report.of([finding("medium", str(n)) for n in range(LISTED + 5)], "First")
    merged = Report.of([finding("high")], "Both", parts=[first, Report(issues=[finding("low")], summary="")])
    assert (len(merged.issues), merged.omitted) == (LISTED, 7)
    assert merged.summary == "Both: 1,007 issues (1 high, 1,005 medium, 1 low); the worst 1,000 are listed."
    assert merged.faults(strict=True) == 1007
    assert (
        to_sarif(merged)["runs"][0]["results"][-1]["message"]["text"] == "Findings left out of this file: 7."
    )


@pytest.mark.parametrize(
    ("name", "is_test"),
    [
        ("app/tests/data.json", True),
        ("t/unit/cases.py", True),
        ("app/models_test.py", True),
        ("runtests.py", True),
        ("app/testing/client.py", False),
        ("app/contest.py", False),
    ],
)
def test_which_files_belong_to_the_tests(name, is_test):
    assert is_test_file(PurePath(name)) is is_test
