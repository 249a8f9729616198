"""An approval or an answer comes from the person, and never from the model."""

import asyncio
import json

import pytest
from mcp import types
from mcp.shared.exceptions import MCPError

from crewline.client import Job
from harness.assistants import APPROVE, NEWEST, OLDER, REJECT, Person, over_http
from harness.gateways import text_of
from harness.stacks import step, unique, waiting

REFUND = [["approve", "Refund 12?"], ["note", "refunded"]]
YES = {"answer": types.ElicitResult(action="accept", content=APPROVE)}


async def test_the_person_approves_or_rejects_in_a_form_and_the_run_starts_once(gateway, stack):
    person = Person(APPROVE, REJECT | {"comment": "too much"})
    async with over_http(gateway, person=person) as assistant:
        value = unique("order") + "\u202e"
        approved = await assistant.call("a_do", script=[["note", "began"], *REFUND], value=value)
        rejected = await assistant.call("a_do", script=REFUND)
        newest = (await assistant.call("list_runs"))["runs"][:2]
    assert [x["run_id"] for x in newest] == [rejected["run_id"], approved["run_id"]]
    assert approved["result"] == value and stack.labels(approved["run_id"]).count("refunded") == 1
    assert (
        person.asked[0].message.startswith("Refund 12?") and f"{value[:-1]}\\u202e" in person.asked[0].message
    )
    assert rejected["error"]["code"] == "APPROVAL_REJECTED" and "too much" in rejected["error"]["message"]


async def test_a_form_that_is_closed_or_sent_untouched_decides_nothing(gateway, stack):
    answers = ["decline", "cancel", {}, {"decision": "yes"}]
    async with over_http(gateway, person=Person(*answers)) as assistant:
        reply = await assistant.call("a_do", script=REFUND)
        replies = [reply] + [await assistant.call("get_run", run_id=reply["run_id"]) for _ in answers[1:]]
    assert all(x["waiting_for_a_person"] and "gave no answer" in x["note"] for x in replies)
    assert stack.labels(reply["run_id"]) == []


@pytest.mark.parametrize(("revision", "role"), [(OLDER, "admin"), (NEWEST, "run")])
async def test_where_no_form_can_settle_it_the_link_does(gateway, client, revision, role):
    async with over_http(
        gateway, revision, person=(person := Person()), token=gateway.token(role)
    ) as assistant:
        reply = await assistant.call("a_do", script=REFUND, value=3)
        run_id, (wait,) = reply["run_id"], reply["waiting_for_a_person"]
        assert (wait["kind"], wait["question"], person.asked) == ("approval", "Refund 12?", [])
        assert (await assistant.call("get_run", run_id=run_id))["waiting_for_a_person"] == [wait]
        async with gateway.http("") as stranger, gateway.signed_in() as owner:
            assert "Refund 12?" not in (await stranger.get(wait["link"], follow_redirects=True)).text
            assert "Refund 12?" in text_of(await owner.get(wait["link"]))

        following = asyncio.create_task(assistant.call("get_run", run_id=run_id, link_was_given=True))
        assert not (await asyncio.wait([following], timeout=0.2))[0]
        await client.approve(run_id, (await waiting(client, run_id, "approval")).id)
        assert (await following)["result"] == 3


async def test_no_tool_argument_or_made_up_answer_approves(gateway, stack, client):
    async with over_http(gateway) as assistant:
        run_id = (await assistant.call("a_do", script=REFUND))["run_id"]
        asking = await waiting(client, run_id, "approval")
        for arguments in ({"approved": True}, APPROVE, {"inputResponses": {"answer": APPROVE}}):
            assert "error" in await assistant.call("get_run", run_id=run_id, **arguments)
        assert "error" in await assistant.call("run_skill", name="orchestrator/approve")

        async def send(arguments, state):
            return await assistant.client.session.call_tool(
                "get_run", arguments, input_responses=YES, request_state=state, allow_input_required=True
            )

        assert (await send({"run_id": run_id}, None)).structured_content["waiting_for_a_person"]
        forged = {"run_id": run_id, "step_id": asking.id, "wait_id": asking.wait.id, "kind": "approval"}
        with pytest.raises(MCPError, match="requestState"):
            await send({"run_id": run_id}, json.dumps(forged | {"is_wrapped": False, "number": 1}))
    assert (await client.wait(run_id)).state == "PAUSED" and stack.labels(run_id) == []


async def test_an_answer_counts_only_for_the_question_the_call_and_the_token_that_it_was_asked_with(
    gateway, client
):
    script = [["approve", "First?"], ["approve", "Second?"]]
    one, other = [(await client.run(Job("a/do", {"script": script}))).run_id for _ in range(2)]

    async def send(run_id, state=None, token=None):
        async with over_http(gateway, person=Person(), token=token) as assistant:
            try:
                return await assistant.client.session.call_tool(
                    "get_run",
                    {"run_id": run_id},
                    input_responses=state and YES,
                    request_state=state,
                    allow_input_required=True,
                )
            except MCPError as error:
                return error.message

    state = (await send(one)).request_state
    assert "requestState" in await send(other, state)
    assert "requestState" in await send(one, state, gateway.token("approve"))
    assert (await send(one, state)).input_requests["answer"].params.message.startswith("Second?")
    assert "not taken" in (await send(one, state)).structured_content["note"]
    assert [(await waiting(client, x, "approval")).wait.message for x in (one, other)] == [
        "Second?",
        "First?",
    ]


async def test_a_parameter_that_stands_for_a_persons_word_is_hidden_and_refused(gateway, add_workflow):
    inputs = {"agreed": {"type": "boolean", "default": False, "x-consent": True}, "n": {"default": 1}}
    name = add_workflow({"x": step()}, inputs=inputs)
    async with over_http(gateway) as assistant:
        found = (await assistant.call("find_skills", query=name))["found"][0]
        for schema in (found["input_schema"], (await assistant.tools())[name].input_schema):
            assert list(schema["properties"]) == ["n"]
        for reply in (
            await assistant.call(name, agreed=True),
            await assistant.call("run_skill", name=name, parameters={"agreed": True}),
        ):
            assert reply == {
                "error": {"code": "PERMISSION_DENIED", "message": "only a person may set agreed"}
            }
        assert (await assistant.call(name))["state"] == "COMPLETED"


async def test_questions_of_a_child_and_of_parallel_steps_are_each_asked_once(gateway, add_workflow):
    fields = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    child = add_workflow(
        {"ok": {"approval": "Ship?"}, "to": {"needs": ["ok"], "ask": "Where?", "schema": fields}},
        output="${{ steps.to.result }}",
    )
    name = add_workflow(
        {"ship": {"workflow": child}, "count": step(["ask", "How many?"])},
        output=["${{ steps.ship.result }}", "${{ steps.count.result }}"],
    )
    answers = {"Ship?": APPROVE, "Where?": {"city": "Oslo"}, "How many?": {"answer": 2}}
    person = Person(*[lambda form: answers.pop(form.message.partition("\n")[0])] * 3)
    async with over_http(gateway, person=person) as assistant:
        reply = await assistant.call(name)
    assert reply.get("result") == [{"city": "Oslo"}, [2]], reply


async def test_what_a_form_cannot_show_whole_or_must_not_take_goes_to_the_console(gateway, add_workflow):
    secret = add_workflow({"x": {"ask": "Password?", "schema": {"type": "string", "writeOnly": True}}})
    async with over_http(gateway, person=(person := Person())) as assistant:
        padded = await assistant.call("a_do", script=REFUND, value={"a": "." * 7000, "amount": 9999})
        assert padded["waiting_for_a_person"] and (await assistant.call(secret))["waiting_for_a_person"]
    assert person.asked == []
