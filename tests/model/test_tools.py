"""Skills and functions as a model's tools."""

import asyncio
import re

import pytest

from crewline.model._skills import tool_names
from crewline.protocol import errors, masking
from crewline.protocol.names import DESCRIBE_SKILLS
from crewline.sdk import SkillError
from harness.model_server import KEY
from harness.model_skill import FORMATS, asking, attempt

every_format = pytest.mark.parametrize("name", FORMATS)
refunding = asking(skills=["billing/refund"])


def described(**skill):
    return {DESCRIBE_SKILLS: {"skills": [{"skill": "billing/refund", **skill}]}}


@every_format
async def test_a_skill_is_offered_with_its_schema_and_its_result_goes_back(model_server, use, name):
    use(name)
    tags = {"type": "object", "additionalProperties": {"type": "string"}, "properties": {}}
    schema = {"type": "object", "properties": {"order": {"type": "integer"}, "tags": tags}}
    calls = described(description="Pay an order back.", input_schema=schema) | {
        "billing/refund": {"id": "R7"}
    }
    model_server.call("billing__refund", order=42)
    model_server.say("Done")
    outcome = await attempt(refunding, calls=calls)
    assert (outcome.result, outcome.calls) == ("Done", [("billing/refund", {"order": 42})])
    first, second = model_server.requests
    offered = first.schemas["billing__refund"]
    assert (offered.schema["properties"], offered.strict) == (schema["properties"], False)
    assert "Pay an order back." in str(first.body) and second.results == ['{"id":"R7"}']


@every_format
async def test_the_calls_of_one_response_run_together_and_identical_ones_are_two(model_server, use, name):
    use(name)
    both, numbers = asyncio.Barrier(2), iter([1, 2])

    async def refund(_):
        number = next(numbers)
        await both.wait()
        return number

    model_server.calls(*[("billing__refund", {"order": 42})] * 2)
    model_server.say("Done")
    await attempt(refunding, calls={"billing/refund": refund}, timeout=60)
    assert model_server.requests[1].results == ["1", "2"]


@every_format
async def test_every_error_of_a_tool_goes_back_to_the_model_masked(model_server, use, name):
    use(name)

    def connect(port: int) -> str:
        """Connect."""
        raise OSError(f"no way to postgres://ada:hunter2abc@db with {KEY}")

    model_server.calls(
        ("billing__refund", {}), ("connect", {"port": 1}), ("connect", {"port": "x"}), ("billing__void", {})
    )
    model_server.say("Sorry")
    refusal = SkillError("TOO_LATE", f"the order is old ({KEY})", suggested_fix="Offer a voucher.")
    work = asking(skills=["billing/*"], tools=[connect])
    assert (await attempt(work, calls={"billing/refund": refusal})).result == "Sorry"
    told = "\n".join(model_server.requests[1].results)
    for words in ("TOO_LATE: the order is old (***)", "Offer a voucher.", "valid integer", "billing__void"):
        assert words in told
    assert "OSError: no way to postgres://ada:***@db with ***" in told


@pytest.mark.parametrize("arguments", ["[1]", '"text"', '{"order": ', '{"order": NaN}', '{"sure": true}'])
async def test_arguments_that_no_skill_may_get_make_no_call(model_server, arguments):
    model_server.calls(("billing__refund", arguments))
    model_server.say("Sorry")
    outcome = await attempt(refunding, calls=described(consent=["sure"]) | {"billing/refund": "paid"})
    assert (outcome.result, outcome.calls, len(model_server.requests[1].results)) == ("Sorry", [], 1)


@pytest.mark.parametrize("error", [errors.TokenBudgetExhausted("spent"), errors.CallCancelled("cancelled")])
async def test_an_error_of_the_run_is_not_the_models_to_handle(model_server, error):
    model_server.call("billing__refund")
    outcome = await attempt(refunding, calls={"billing/refund": error})
    assert (outcome.result["code"], len(model_server.requests)) == (error.code, 1)


async def test_a_long_result_is_cut_with_a_note_and_a_known_secret_is_masked(model_server):
    masking.remember("vault-7731-secret")
    model_server.call("billing__refund")
    model_server.say("Done")
    await attempt(refunding, calls={"billing/refund": "vault-7731-secret" + "x" * 200_000})
    [result] = model_server.requests[1].results
    assert result.startswith("***xx") and len(result) < 101_000 and "200,003 characters" in result


async def test_the_last_allowed_response_has_no_effects_and_a_retry_goes_on_from_it(model_server):
    for order in range(3):
        model_server.call("billing__refund", order=order)
    work, calls = asking(skills=["billing/refund"], max_requests=3), {"billing/refund": "paid"}
    first = await attempt(work, calls=calls)
    assert (first.result["code"], len(first.calls)) == ("MODEL_REQUESTS_EXHAUSTED", 2)
    model_server.say("Done")
    assert (await attempt(work, first, calls=calls)).result == "Done"
    assert model_server.requests[3].results == ["paid"] * 3


async def test_a_replay_keeps_the_offer_the_failures_and_all_that_led_to_a_call(model_server):
    hours = iter([9, 10])

    def hour() -> int:
        """The time."""
        return next(hours)

    model_server.call("hour")
    model_server.call("billing__refund")
    model_server.fail(500)
    model_server.say("It was refused")
    work = asking(skills=["billing/*"], tools=[hour])
    first = await attempt(work, calls={"billing/refund": SkillError("TOO_LATE", "no")})
    second = await attempt(work, first, calls={"billing/refund": "paid", "billing/new": "x"})
    assert (second.result, second.calls, second.tokens_used) == ("It was refused", [], 120)
    assert model_server.requests[3].tools == ["hour", "billing__refund"]
    assert "TOO_LATE" in model_server.requests[3].results[1]


async def test_a_tool_that_fails_again_in_other_words_costs_no_new_response(model_server):
    folders = iter(["first", "second"])

    def read() -> str:
        """Read the notes."""
        raise FileNotFoundError(f"{next(folders)}/notes.txt")

    model_server.call("read")
    model_server.say("There are none")
    second = await attempt(asking(tools=[read]), await attempt(asking(tools=[read])))
    assert (second.result, second.tokens_used) == ("There are none", 0)


async def test_a_retry_makes_again_a_call_that_failed_after_the_last_effect(model_server):
    model_server.call("billing__refund")
    for _ in range(3):
        model_server.say("Sor", finish="length")
    first = await attempt(refunding, calls={"billing/refund": SkillError("BANK_DOWN", "no")})
    model_server.call("billing__refund")
    model_server.say("Done")
    await attempt(refunding, first, calls={"billing/refund": "paid"})
    assert model_server.requests[-1].results == ["paid"]


def test_tool_names_suit_every_provider_and_are_unique():
    long = "a" * 64
    skills = ["mail/send-now", "mail/send_now", "a__b/c", "a/b__c", "3d/print", "_x/y", "own/tool"]
    names = tool_names([*skills, f"{long}/one", f"{long}/two", "billing/refund"], ["own__tool"])
    assert all(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", x) for x in names)
    assert (len({*names, "own__tool"}), names[-1]) == (11, "billing__refund")
