import json
from pathlib import Path

import pytest
from starlette.responses import JSONResponse, Response

from crewline.protocol.errors import CrewlineError


def cards(*names):
    return ["jsonrpc", *(pytest.param(name, marks=pytest.mark.wide) for name in names)]


def rpc_error(code, message):
    return JSONResponse({"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": message}})


async def failure(call):
    with pytest.raises(CrewlineError) as raised:
        await call
    return raised.value


@pytest.mark.parametrize("card", cards("rest", "grpc", "polling", "old-jsonrpc", "old-rest", "old-grpc"))
async def test_each_transport_carries_chunks_questions_and_plain_replies(card, ask, partner, tmp_path):
    result = (await ask("chunks", card, workspace=tmp_path)).result
    assert result["text"] == "one two"
    assert [(tmp_path / x).read_bytes() for x in result["files"]] == [b"\xff1\xff2"]
    assert [(x["name"], x["text"]) for x in result["artifacts"]] == [("story", "one two"), ("", "")]
    answers = iter(["a", "b", "c"])
    outcome = await ask("interview 3", card, answers={"partner: And then?": lambda *_: next(answers)})
    assert outcome.result["text"] == "a, b, c"
    assert (await ask("plain Hello", card)).result["text"] == "Hello"
    assert len({x.message_id for x in partner.received}) == len(partner.received) == 6


async def test_watchers_get_the_status_and_the_text_as_it_comes(ask):
    outcome = await ask("chunks")
    assert ([message for _, message in outcome.progress], outcome.texts) == (["working"], ["one two"])


@pytest.mark.parametrize("card", cards("grpc", "old-jsonrpc"))
async def test_data_and_files_come_back_as_they_went(card, ask, tmp_path):
    (tmp_path / "in.csv").write_bytes(b"a;\xe4\r\n")
    data = {"n": 3, "max": 2**53 - 1, "x": 0.1, "in": [None, True, {}, [], "3"]}
    result = (await ask("echo", card, more={"data": data, "files": ["in.csv"]}, workspace=tmp_path)).result
    assert json.dumps(result["data"]) == json.dumps([data], sort_keys=True)
    assert [(tmp_path / x).read_bytes() for x in result["files"]] == [b"a;\xe4\r\n"]


async def test_a_number_that_a_double_would_round_is_refused_by_name(ask, partner):
    error = await failure(ask("echo", more={"data": {"ids": [1, 2**53 + 1]}}))
    assert (error.code, error.violations[0].field, partner.received) == (
        "PARAMETER_INVALID",
        "data.ids[1]",
        [],
    )
    error = await failure(ask(f'give [{{"data": {{"id": {2**53 + 1}}}}}]'))
    assert (error.code, error.violations[0].field) == ("RESULT_INVALID", "result.data[0].id")


async def test_an_answer_that_cannot_be_sent_is_asked_for_again(ask):
    answers = {"1.1": {"seats": 2**60}, "1.2": {"seats": 2}}
    outcome = await ask("form", answers=answers)
    assert outcome.result["data"] == [{"seats": 2}]
    assert outcome.waits[0] == ("question", 'partner: {"fields": ["seats"]}')
    assert "answer.seats" in outcome.waits[1][1]


async def test_questions_that_look_alike_are_each_asked(ask):
    assert (await ask("terse 2", answers={"1.1": "a", "1.2": "b"})).result["text"] == "a, b"


async def test_a_number_as_an_answer_is_sent_as_text(ask):
    assert (await ask("form", answers={"1.1": 4})).result["text"] == "4"


async def test_an_answer_that_the_agent_refuses_is_asked_for_again(ask, partner):
    partner.faults["SendStreamingMessage"] = [None, rpc_error(-32602, "too vague")]
    outcome = await ask("interview 1", answers={"1.1": "hm", "1.2": "this"})
    assert outcome.result["text"] == "this"
    assert "too vague" in outcome.waits[1][1]


async def test_a_skill_whose_id_is_no_name_is_called_by_that_id(ask, partner):
    await ask("plain", skill="Plan_a_trip_v2")
    assert partner.received[0].metadata["skill"] == "Plan a trip/v2"


@pytest.mark.parametrize("state", ["FAILED", "REJECTED", "CANCELED", "AUTH_REQUIRED"])
async def test_a_task_that_does_not_complete_is_a_typed_error(state, ask, partner):
    error = await failure(ask(f"end {state} No seats left"))
    assert (error.code, error.retryable) == (f"A2A_{state.replace('CANCELED', 'CANCELLED')}", False)
    assert error.message.endswith(": No seats left")
    assert partner.cancelled == [error.details["task_id"]] * (state == "AUTH_REQUIRED")


async def test_a_task_with_no_artifact_gives_its_last_words(ask):
    assert (await ask("end COMPLETED It is 42")).result["text"] == "It is 42"


@pytest.mark.wide
async def test_a_deadline_cancels_the_task(ask, partner):
    # The first call loads libraries, which must not use up the timeout.
    await ask("plain")
    assert (await failure(ask("chunks never", timeout=4))).code == "SKILL_TIMEOUT"
    assert len(partner.cancelled) == 1


async def test_the_result_is_whole_though_every_stream_breaks_and_a_fetch_fails(ask, partner):
    partner.faults.update(SendStreamingMessage=["cut"], SubscribeToTask=["cut"] * 99)
    partner.faults["GetTask"] = [Response(status_code=503), rpc_error(-32603, "busy")]
    outcome = await ask("chunks")
    assert (outcome.result["text"], len(partner.received)) == ("one two", 1)
    assert "HTTP 503" in outcome.logs[0]


async def test_an_agent_that_keeps_no_tasks_is_read_from_its_stream(ask, partner):
    partner.faults["GetTask"] = [rpc_error(-32001, "no such task")] * 9
    outcome = await ask("chunks")
    assert (outcome.result["text"], outcome.approvals) == ("one two", [])


async def test_a_lost_reply_is_looked_up_and_not_sent_again(ask, partner):
    partner.faults["SendStreamingMessage"] = ["lose", "lose"]
    outcome = await ask("interview 1", answers={"1.1": "yes"})
    assert (outcome.result["text"], outcome.approvals, len(partner.received)) == ("yes", [], 2)


async def test_a_task_that_the_agent_has_forgotten_goes_to_a_person(ask, partner):
    saved = {"series": "1", "task_id": "gone", "delivered": True}
    assert (await failure(ask("echo", checkpoint=saved, approve=False))).code == "APPROVAL_REJECTED"
    assert partner.received == []
    assert (await ask("echo", checkpoint=saved)).result["text"] == "echo"


async def test_an_agent_that_is_safe_to_repeat_gets_the_same_message_id_with_no_question(ask, partner):
    options = {"a2a": {"safe_to_repeat": True}, "idempotency_key": "k", "approve": False}
    await ask("plain", **options)
    await ask("plain", checkpoint={"series": "1", "sends": 1}, attempt=2, **options)
    assert partner.received[0].message_id == partner.received[1].message_id


@pytest.mark.parametrize(
    ("reply", "code", "retryable"),
    [
        (Response(status_code=401), "A2A_AUTH_REQUIRED", False),
        (Response(status_code=429), "RATE_LIMITED", True),
        (rpc_error(-32005, "no text, please"), "A2A_REFUSED", False),
        (rpc_error(-32603, "boom"), "A2A_FAILED", False),
        (Response("<html>"), "A2A_INVALID_REPLY", False),
        (JSONResponse({"result": {"task": 3}}), "A2A_INVALID_REPLY", False),
        (JSONResponse({"result": {}}), "A2A_INVALID_REPLY", False),
        (Response(b"x", headers={"content-encoding": "gzip"}), "A2A_INVALID_REPLY", False),
    ],
)
async def test_a_reply_that_is_no_task_is_a_typed_error(reply, code, retryable, ask, partner):
    partner.faults["SendStreamingMessage"] = [reply]
    error = await failure(ask("echo"))
    assert (error.code, error.retryable) == (code, retryable)


async def test_a_file_stays_in_its_folder_whatever_its_name(ask, tmp_path):
    names = ["../../up.txt", "/etc/passwd", "..", "a\0" + "b" * 999, "C:\\отчёт.pdf"]
    parts = [{"raw": "eA==", "filename": name} for name in names]
    parts += [{"raw": raw, "mediaType": "image/png"} for raw in ("eA==", "eQ==")]
    files = (await ask(f"give {json.dumps(parts)}", workspace=tmp_path)).result["files"]
    assert len(set(files)) == 7
    assert {Path(x).parent for x in files} == {Path("a2a-files/partner")}
    assert all((tmp_path / x).is_file() for x in files)


@pytest.mark.parametrize("path", ["missing.txt", "../outside", __file__])
async def test_only_the_runs_files_can_be_sent(path, ask, partner):
    error = await failure(ask("echo", more={"files": [path]}))
    assert (error.violations[0].field, partner.received) == ("files[0]", [])
