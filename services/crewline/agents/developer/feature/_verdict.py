"""Whether a round's change stands. Only Tester's answers count, and nothing that the model says."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

from crewline.sdk import SkillError

from ._draft import Draft
from ._guard import Guard
from ._trials import Trial, Trials

_MAX_NAMED = 5


async def find_fault(
    baseline: Trial, trial: Trial, trials: Trials, draft: Draft, guard: Guard
) -> SkillError | None:
    """None also if all that fails had failed before, which is for a person to judge."""
    if fault := compare(baseline, trial):
        return fault
    if not (tests := guard.new_tests):
        # Tests that failed before and pass now were the project's own.
        return None if baseline.failed - trial.failed else trial.error or untested()
    # A new test file runs in the same process as the others, and could patch whatever they check.
    if baseline.passed or baseline.failed:
        with draft.without(tests):
            alone = await trials.run("running the earlier tests without the new ones")
        if lost := lost_tests(baseline, alone) or (alone.failed & trial.passed):
            return SkillError("TESTS_WEAKENED", f"These pass only beside the new tests: {named(lost)}.")
    with draft.without(set(draft.changed) - {*tests, "pyproject.toml"}):
        unchanged = await trials.run("running the new tests on the old code, where they should fail")
    if not gained_tests(baseline, trial) & gained_tests(unchanged, trial):
        return untested("The new tests pass without the change too, so they do not test it.")
    return None


def compare(baseline: Trial, trial: Trial) -> SkillError | None:
    # Some tests may fail for want of a server or a variable, before the change as after it.
    has_run = trial.error and (
        trial.error.code == "TESTS_FAILED" or (trial.error.code == "ENVIRONMENT_BROKEN" and trial.passed)
    )
    if trial.error and not (has_run and trial.failed and trial.failed <= baseline.failed):
        return trial.error
    silenced = (baseline.failed & trial.skipped) | _vanished(baseline, trial)
    if lost := lost_tests(baseline, trial) | silenced:
        return SkillError("TESTS_WEAKENED", f"These ran before, and are now skipped or gone: {named(lost)}.")
    if not gained_tests(baseline, trial):
        return trial.error or untested()
    return None


def lost_tests(baseline: Trial, trial: Trial) -> frozenset[str]:
    """Cases whose ids differ from run to run, as with a date in them, are counted instead."""
    before, now = (Counter(map(_function, x.passed)) for x in (baseline, trial))
    present = trial.failed | trial.skipped
    missing = baseline.passed - trial.passed
    return frozenset(x for x in missing if x in present or now[_function(x)] < before[_function(x)])


def gained_tests(baseline: Trial, trial: Trial) -> frozenset[str]:
    return lost_tests(trial, baseline)


def untested(message: str = "No new test passed, so nothing shows that the change works.") -> SkillError:
    return SkillError(
        "CHANGE_UNTESTED",
        message,
        suggested_fix="Add a test that fails without the change and passes with it.",
    )


def named(tests: Collection[str]) -> str:
    more = f" and {len(tests) - _MAX_NAMED} more" if len(tests) > _MAX_NAMED else ""
    return ", ".join(name[:200] for name in sorted(tests)[:_MAX_NAMED]) + more


def _vanished(baseline: Trial, trial: Trial) -> frozenset[str]:
    """A file that could not be collected is listed by its own name, and its tests later by theirs."""
    names = {_function(x) for x in trial.passed | trial.failed}
    known = names | {x[:n] for x in names for n, character in enumerate(x) if character == "."}
    return frozenset(x for x in baseline.failed if _function(x) not in known and not x.endswith(".py"))


def _function(test: str) -> str:
    return test.partition("[")[0]
