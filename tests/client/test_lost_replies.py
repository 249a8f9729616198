"""A call whose reply is lost is sent again only if it cannot apply twice."""

import pytest

from crewline.client import Client, errors
from crewline.config.settings import Settings
from crewline.server import serve
from harness.scripted import Scripted


@pytest.fixture
async def link(tmp_path):
    orchestrator = Scripted()
    orchestrator.lose_replies = 1
    async with (
        serve([orchestrator.service], Settings(home=tmp_path), token="t", metrics_port=None) as server,
        Client(server.address, token="t") as client,
    ):
        yield client, orchestrator.calls


async def test_a_cancel_that_applied_is_a_success(link):
    client, calls = link
    assert ((await client.cancel("run")).state, calls) == ("CANCELLED", ["CancelRun", "GetRun"])


async def test_an_answer_that_names_its_question_is_sent_again(link):
    client, calls = link
    await client.approve("run", "step", question="Go on?")
    assert calls == ["ResolveApproval"] * 2


@pytest.mark.parametrize("call", [lambda x: x.approve("run", "step"), lambda x: x.retry("run")])
async def test_a_call_that_could_apply_twice_is_not(link, call):
    client, calls = link
    with pytest.raises(errors.Unreachable) as caught:
        await call(client)
    assert (len(calls), "may have applied" in caught.value.suggested_fix) == (1, True)
