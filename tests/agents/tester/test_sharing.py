"""A suite that several processes share."""

import pytest

TWO = "[tool.crewline.test]\nprocesses = 2\n"
# The first process waits for the second. Each collects the set in an order of its own.
MEETING = """
import os, time, pytest, calc

@pytest.fixture(scope="module")
def rank():
    try:
        os.mkdir("first")
    except FileExistsError:
        os.mkdir("second")
        return 1
    deadline = time.monotonic() + 120
    while not os.path.exists("second"):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return 0

@pytest.mark.parametrize("n", list(set("abcdef")))
def test_once(n, rank):
    os.mkdir(n)
    calc.negate(1) if rank else calc.add(1, 2)
"""


async def test_each_test_runs_once_and_coverage_is_added_up(run):
    result = (await run({"test_a.py": MEETING, "test_b.py": "def test_b(): ..."}, TWO)).result
    assert (result["tests_passed"], result["coverage"], result["command"]) == (7, 100.0, "python -m pytest")


async def test_what_every_process_fails_to_collect_is_told_once(fail):
    files = {
        "test_a.py": "def test_a(): ...\ndef test_b(): assert 0\ndef test_c(): ...",
        "test_broken.py": "1 / 0",
        "test_later.py": "import pytest; pytest.skip('later', allow_module_level=True)",
    }
    result = (await fail(files, TWO)).result
    assert [x["test"] for x in result["failures"]] == ["test_broken.py", "test_a.py::test_b"]
    assert (result["tests_passed"], result["skip_reasons"]) == (2, {"later": 1})


@pytest.mark.parametrize("ending", ["os._exit(0)", "pytest.exit('enough', returncode=0)"])
async def test_one_process_that_ends_early_fails_the_run(fail, ending):
    assert (await fail({"test_a.py": f"{MEETING}    if rank: {ending}\n"}, TWO)).code == "TESTS_FAILED"


@pytest.mark.wide
async def test_a_project_s_own_coverage_limit_is_held_against_all_its_tests(run):
    own = "[tool.pytest.ini_options]\naddopts = '--cov=calc --cov-fail-under=100'\n"
    tests = "import calc\ndef test_a(): calc.add(1, 2)\ndef test_b(): ...\ndef test_c(): calc.negate(1)"
    assert (await run({"test_a.py": tests}, TWO + own)).result["coverage"] == 100.0
