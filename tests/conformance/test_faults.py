"""Each fault fails its own check and no other, and each form that the orchestrator accepts passes."""

import asyncio

import pytest

from crewline.config.settings import Settings
from crewline.conformance import Example, Verdict, check_agent
from harness.bare_agent import TOKEN, bare_agent

pytestmark = pytest.mark.wide

WITHOUT_AN_EXAMPLE = {
    "connection": ["absent"],
    "health": ["no-health", "unhealthy", "health-needs-token"],
    "describe": ["describe-hangs", "bad-name", "twins"],
    "schemas": ["bad-schema", "dangling-ref", "remote-ref", "ref-loop", "inner-ref-loop", "text-input"],
    "describe-token": ["open-describe", "any-token-describe", "vague-describe"],
    "execute-token": ["open-execute", "any-token-execute", "vague-execute"],
    "unknown-skill": ["unknown-succeeds", "unknown-unanswered", "waits-for-eof", "no-execute", "rude"],
    "message-size": ["small-messages"],
    "empty-stream": ["dies-of-empty-stream"],
    "correlation": ["no-request-id", "echoes-id"],
}
WITH_ONE = {
    "unknown-skill": ["ignores-name"],
    "correlation": ["same-id-twice", "cancels-no-call"],
    "messages": [
        "wrong-type",
        "no-payload",
        "bad-partial",
        "bad-path",
        "file-cut-short",
        "no-code",
        "sends-stop",
    ],
    "result": ["wrong-result", "never-answers", "refused-result"],
    "bad-parameters": ["takes-any-parameters", "crashes-on-parameters"],
    "eof": ["eof-is-an-answer", "hangs-at-eof", "asks-and-goes-on"],
    "cancel": ["stuck-after-cancel"],
    "deadline": ["stuck-after-deadline"],
    "stop": ["ignores-stop", "aborts-at-stop", "stop-is-a-yes"],
}
# With what each leaves not checked.
ALLOWED = {
    "": [],
    "struct-forms": [],
    "refuses-by-status": [],
    "token-after-message": [],
    "parses-first": [],
    "calls": [],
    "confirms-stop": [],
    "silent-and-slow": ["eof"],
    "instant": ["eof", "cancel", "deadline"],
    "own-error": ["result"],
    "asks": ["result"],
}
EXAMPLE = Example("double", {"n": 1}, seconds=5)


def told(report):
    return "\n".join(f"{x.check}: {x.detail}" for x in report.checks if x.verdict is not Verdict.PASSED)


def cases(table):
    return [(check, fault) for check, faults in table.items() for fault in faults]


async def checked(fault, example, home):
    async with bare_agent(fault) as agent:
        return await check_agent(
            agent.address, Settings(home=home, CREWLINE_AGENT_TOKEN=TOKEN), example
        ), agent


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """A check mostly waits, so several run at once."""
    home = tmp_path_factory.mktemp("home")
    bare = [fault for _, fault in cases(WITHOUT_AN_EXAMPLE)] + ["ignores-name", "takes-any-parameters"]
    jobs = [(x, EXAMPLE) for x in (*dict.fromkeys(f for _, f in cases(WITH_ONE)), *ALLOWED)] + [
        (x, None) for x in bare
    ]

    slow = ("stuck", "hangs", "waits", "ignores-stop")
    jobs.sort(key=lambda job: not any(word in job[0] for word in slow))

    async def run():
        places = asyncio.Semaphore(10)

        async def one(fault, example):
            async with places:
                return (fault, bool(example)), await checked(fault, example, home)

        return dict(await asyncio.gather(*(one(*job) for job in jobs)))

    return asyncio.run(run())


@pytest.mark.parametrize(("check", "fault"), cases(WITHOUT_AN_EXAMPLE))
def test_a_fault_is_found_with_no_skill_run(outcomes, check, fault):
    report, agent = outcomes[fault, False]
    assert report.named(Verdict.FAILED) == [check], told(report)
    assert agent.work == []


@pytest.mark.parametrize(("check", "fault"), cases(WITH_ONE))
def test_a_fault_is_found_with_an_example(outcomes, check, fault):
    report, _ = outcomes[fault, True]
    assert report.named(Verdict.FAILED) == [check], told(report)


def test_every_check_has_a_fault_that_fails_it(outcomes):
    assert {
        x.check for x in outcomes["confirms-stop", True][0].checks
    } == WITHOUT_AN_EXAMPLE.keys() | WITH_ONE.keys()


@pytest.mark.parametrize("habit", ALLOWED)
def test_what_the_orchestrator_accepts_passes(outcomes, habit):
    report, _ = outcomes[habit, True]
    assert (report.named(Verdict.FAILED), report.named(Verdict.NOT_CHECKED)) == ([], ALLOWED[habit]), told(
        report
    )


@pytest.mark.parametrize(
    ("fault", "check"), [("ignores-name", "unknown-skill"), ("takes-any-parameters", "bad-parameters")]
)
def test_an_agent_that_would_run_anything_runs_nothing_and_does_not_pass(outcomes, fault, check):
    report, agent = outcomes[fault, False]
    assert agent.work == []
    assert check in report.named(Verdict.NOT_CHECKED)


def test_the_attempts_of_an_example_share_one_key(outcomes):
    _, agent = outcomes["", True]
    assert agent.work == [{"n": 1}] * 6
    assert len(set(agent.keys)) == 1


def test_no_approval_is_granted_and_no_call_is_made_unasked(outcomes):
    assert outcomes["asks", True][1].answers == []
    assert {x.error.code for x in outcomes["calls", True][1].answers} == {"PERMISSION_DENIED"}


@pytest.mark.parametrize("fault", ["floods", "floods-requests"])
async def test_a_flood_ends_with_the_timeout(tmp_path, fault):
    report, _ = await checked(fault, Example("double", {"n": 1}, seconds=1), tmp_path)
    assert report.named(Verdict.FAILED) == ["result"]
