from dataclasses import replace

import pytest

from crewline.client import Job, State, errors
from harness.stacks import ended, history, step, undoable, unique, until, waiting

NUMBER = {"type": "integer"}


async def test_a_signal_sent_by_label_becomes_the_steps_result(stack, client):
    order, value = unique("order"), {"id": 9007199254740993, "text": "Привет ${{ run.id }}"}
    steps = {
        "paid": {"wait_for": "payment", "schema": {"type": "object"}},
        "use": step(value="${{ steps.paid.result }}", needs="paid"),
    }
    job = stack.job(steps, {"order": order}, inputs={"order": {}}, labels={"order": "${{ inputs.order }}"})
    run = await client.start(job)
    wait = (await waiting(client, run.run_id, "signal")).wait
    assert (run.labels, wait.key, wait.schema, wait.until) == (
        {"order": order},
        "payment",
        {"type": "object"},
        None,
    )
    assert (await client.get(run.run_id)).state in (State.PENDING, State.RUNNING)
    await client.signal("", "payment", value, labels={"order": order})
    run = await ended(client, run.run_id)
    assert (run.step("use").result, run.gaps) == (value, [])


async def test_early_signals_are_kept_in_order_and_a_repeat_counts_once(stack, client):
    steps = {
        "open": {"wait_for": "open"},
        "first": {"wait_for": "bid", "needs": "open"},
        "items": {"wait_for": "bid", "for_each": [0, 1], "needs": "first"},
        "inside": step(["receive", "bid"], ["receive", "bid"], needs="items"),
    }
    run = await client.start(stack.job(steps))
    for number in (1, 2, 2, 3, 4, 1, 5):
        await client.signal(run.run_id, "bid", number, request_id=f"bid-{number}")
    await client.signal(run.run_id, "open")
    run = await ended(client, run.run_id)
    assert [run.step(x).result for x in ("first", "items", "inside")] == [1, [2, 3], [4, 5]]
    assert (len(await history(client, run.run_id, "signal_received")), run.gaps) == (6, [])


async def test_a_value_that_does_not_fit_is_refused_before_and_during_the_wait(stack, client):
    steps = {"open": {"wait_for": "open"}, "bid": {"wait_for": "bid", "schema": NUMBER, "needs": "open"}}
    run = await client.start(stack.job(steps))
    with pytest.raises(errors.ParameterInvalid, match="integer"):
        await client.signal(run.run_id, "bid", "high")
    await client.signal(run.run_id, "open")
    await waiting(client, run.run_id, "signal", "bid")
    with pytest.raises(errors.ParameterInvalid, match="integer"):
        await client.signal(run.run_id, "bid")
    await client.signal(run.run_id, "bid", 7)
    run = await ended(client, run.run_id)
    assert (run.step("bid").result, run.gaps) == (7, [])


async def test_an_early_signal_that_turns_out_not_to_fit_is_dropped_with_a_warning(stack, client):
    run = await client.start(
        stack.job({"open": {"wait_for": "open"}, "s": step(["receive", "bid"], needs="open")})
    )
    for name, value in [("bid", "high"), ("bid", 7), ("open", None)]:
        await client.signal(run.run_id, name, value)
    assert (await ended(client, run.run_id)).step("s").result == [7]
    [warning] = await history(client, run.run_id, "log")
    assert (warning.data["level"], "bid" in warning.message) == ("warning", True)


async def test_a_signal_that_is_never_read_is_a_gap_and_a_late_one_is_refused(stack, client):
    run = await client.start(stack.job({"paid": {"wait_for": "payment"}}))
    await client.signal(run.run_id, "paymnet")
    await client.signal(run.run_id, "payment", request_id="the-payment")
    [gap] = (await ended(client, run.run_id)).gaps
    assert "paymnet" in gap
    with pytest.raises(errors.IllegalTransition):
        await client.signal(run.run_id, "payment")
    assert (await client.signal(run.run_id, "payment", request_id="the-payment")).state is State.COMPLETED


async def test_a_run_that_is_undoing_refuses_a_signal(stack, client):
    gate = unique("gate")
    steps = {"book": step(undo=step(["wait", gate])), "paid": {"wait_for": "payment", "needs": "book"}}
    run = await client.start(stack.job(steps))
    await waiting(client, run.run_id, "signal")
    await client.cancel(run.run_id)
    await stack.reached(run.run_id, gate)
    with pytest.raises(errors.IllegalTransition):
        await client.signal(run.run_id, "payment")
    stack.open(gate)


async def test_a_cancel_ends_an_undos_wait_for_a_signal_and_leaves_the_undo_owed(stack, client):
    run = await client.start(
        stack.job({"book": step(undo=step(["receive", "freed"])), "bad": step(["fail"], needs="book")})
    )
    await waiting(client, run.run_id, "signal")
    await client.cancel(run.run_id)
    assert (await ended(client, run.run_id)).owed_undos == ["book"]
    await client.undo(run.run_id)
    await waiting(client, run.run_id, "signal")
    await client.signal(run.run_id, "freed", 1)
    assert (await ended(client, run.run_id)).owed_undos == []


async def test_a_secret_is_masked_in_a_signals_name_and_refused_as_a_label(stack, client):
    job = stack.job(
        {"back": {"wait_for": "reply-${{ inputs.key }}"}},
        {"key": "hunter2"},
        inputs={"key": {"writeOnly": True}},
    )
    with pytest.raises(errors.ParameterInvalid, match=r"labels\.key: is a secret"):
        await client.start(replace(job, labels={"key": "hunter2"}))
    run = await client.start(job)
    back = await waiting(client, run.run_id, "signal")
    for name in ("unread-hunter2", "reply-hunter2"):
        await client.signal(run.run_id, name)
    assert "hunter2" not in repr([back, await ended(client, run.run_id), await history(client, run.run_id)])


async def test_a_time_out_goes_to_the_fallback_becomes_a_gap_or_undoes_the_run(stack, client):
    late = {"wait_for": "payment", "timeout": "50ms"}
    steps = {
        "book": undoable("book"),
        "handled": late | {"fallback": step(value="${{ steps.handled.error.code }}")},
        "optional": late | {"optional": True},
        "caught": step(["catch", [["receive", "payment", 0.05]]]),
    }
    run = await client.run(stack.job(steps | {"fatal": late | {"needs": list(steps)}}))
    assert [run.step(x).result for x in ("handled", "caught")] == ["WAIT_TIMEOUT"] * 2
    assert (run.state, run.error.code) == (State.FAILED, "WAIT_TIMEOUT")
    assert ["WAIT_TIMEOUT" in gap for gap in run.gaps] == [True]
    assert stack.labels(run.run_id) == ["book", "undo book"]


async def test_a_wait_that_names_its_time_out_in_retry_waits_again(stack, client):
    retry = {"on": "WAIT_TIMEOUT", "attempts": 10_000, "delay": 0}
    run = await client.start(stack.job({"paid": {"wait_for": "payment", "timeout": "50ms", "retry": retry}}))
    assert (await until(client, run.run_id, "skill_failed")).data["final"] is False
    await client.signal(run.run_id, "payment", 7)
    assert (await ended(client, run.run_id)).step("paid").result == 7


async def test_a_time_out_can_send_a_reminder_and_wait_again(stack, client):
    remind = step(["note", "remind"], value={"action": "retry"}, rounds=2)
    run = await client.run(stack.job({"paid": {"wait_for": "payment", "timeout": "20ms", "recover": remind}}))
    assert (run.error.code, stack.labels(run.run_id)) == ("WAIT_TIMEOUT", ["remind", "remind"])


async def test_the_files_of_a_reminder_reach_the_run_with_the_signal(stack, client):
    remind = step(["write", "reminder.txt", "r"], ["wait", "reminded"], value={"action": "retry"})
    steps = {
        "paid": {"wait_for": "payment", "timeout": "20ms", "recover": remind},
        "look": step(["read"], needs="paid"),
    }
    run = await client.start(stack.job(steps))
    await stack.reached(run.run_id, "reminded")
    await client.signal(run.run_id, "payment")
    stack.open("reminded")
    assert (await ended(client, run.run_id)).step("look").result == {"reminder.txt": "r"}


async def test_a_pause_keeps_a_signal_until_the_resume(stack, client):
    run = await client.start(stack.job({"paid": {"wait_for": "payment"}}))
    await waiting(client, run.run_id, "signal")
    await client.pause(run.run_id)
    run = await client.signal(run.run_id, "payment", 7)
    assert (run.state, run.step("paid").result) == (State.PAUSED, None)
    await client.resume(run.run_id)
    assert (await ended(client, run.run_id)).step("paid").result == 7


async def test_each_item_waits_for_the_signal_of_its_own_name(stack, client):
    run = await client.start(stack.job({"votes": {"for_each": ["x", "y"], "wait_for": "vote-${{ item }}"}}))
    await client.signal(run.run_id, "vote-y", False)
    await client.signal(run.run_id, "vote-x", 0)
    assert repr((await ended(client, run.run_id)).step("votes").result) == "[0, False]"


async def test_a_skill_that_fails_after_a_signal_gets_the_same_one_again(stack, client):
    script = [["receive", "bid"], ["before_attempt", 2, [["fail", "FLAKY", True]]], ["receive", "bid"]]
    run = await client.start(stack.job({"s": step(*script, retry={"delay": 0})}))
    for number in (1, 2):
        await client.signal(run.run_id, "bid", number)
    assert (await ended(client, run.run_id)).step("s").result == [1, 2]


async def test_a_nested_call_and_parallel_tasks_of_one_skill_can_wait(client):
    script = [["together", [["call", "b/do", [["receive", "x"]]]], [["receive", "y"]], [["nap", 0.05]]]]
    run = await client.start(Job("a/do", {"script": script}))
    await waiting(client, run.run_id, "signal", "do/do")
    await client.signal(run.run_id, "y", 2)
    await client.signal(run.run_id, "x", 1)
    assert (await ended(client, run.run_id)).result == [[1], [2], None]


async def test_a_retry_does_not_ask_again_for_a_signal_that_came(stack, client):
    gate = unique("gate")
    steps = {
        "paid": {"wait_for": "payment"},
        "ship": step(["unless_open", gate, [["fail"]]], value="${{ steps.paid.result }}", needs="paid"),
    }
    run = await client.start(stack.job(steps))
    await client.signal(run.run_id, "payment", 7)
    assert (await ended(client, run.run_id)).state is State.FAILED
    stack.open(gate)
    await client.retry(run.run_id)
    assert (await ended(client, run.run_id)).step("ship").result == 7
